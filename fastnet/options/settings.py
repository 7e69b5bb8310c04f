"""`Settings`: the value of every option for one run. `options.settling` produces them."""

from typing import Literal, NamedTuple, Self

from msgspec import Struct, structs

from fastnet.options.solvers import SOLVERS, Solver

GIVEN_ROWS = "given"  # This is the `validation` setting when the caller supplied the rows.


class Settings(Struct, frozen=True):
    """Every option, with the type that it has after its check. `declaration` explains each."""

    recipe: str
    hidden: tuple[int, ...]
    activation: tuple[str, ...]
    bias: bool
    init: str
    members: int
    bins: int
    gates: bool
    monotone: tuple[tuple[str, int], ...]
    loss: str
    output: str
    targets: tuple[float, float]
    task: str
    target_transform: float | None
    quantiles: tuple[float, ...]
    huber_delta: float
    components: int
    tweedie_power: float
    backprop: str
    class_weight: Literal["balanced"] | tuple[tuple[object, float], ...] | None
    optimizer: str
    momentum: float
    nesterov: bool
    betas: tuple[float, float]
    epsilon: float
    lr: float
    schedule: str
    epochs: int
    batch_size: int | Literal["full"]
    weight_decay: float
    l2: float
    dropout: float
    sparsity: float
    relax: bool
    precision: str
    shuffle: bool
    validation: float | str
    groups: str | Literal[False] | None
    time: str | Literal[False] | None
    patience: int | None
    calibrate: bool
    seed: int
    threads: int | None
    scale: str | None
    image_shape: tuple[int, int] | Literal[False]
    distort: float
    centre_pixels: bool
    drop: tuple[str, ...]
    keep: tuple[str, ...]
    categorical: tuple[str, ...]
    text: tuple[str, ...]

    @property
    def solver(self) -> Solver:
        return SOLVERS[self.optimizer]

    @property
    def relates_rows(self) -> bool:
        """Whether duplicates, groups or time may affect which rows are held out together.

        Models from files before format 10 load with this off.
        """
        return not (self.groups is False and self.time is False)

    def as_dict(self) -> dict[str, object]:
        return structs.asdict(self)

    def changed(self, **changes: object) -> Self:
        return structs.replace(self, **changes)

    def numbers(self, *names: str) -> tuple[float, ...]:
        """Return the values of these options as one flat tuple, as the kernels take them."""
        values = (getattr(self, name) for name in names)
        tuples = (value if isinstance(value, tuple) else (value,) for value in values)
        return tuple(float(number) for each in tuples for number in each)


class InputSettings(NamedTuple):
    """The part of the options that the input encoders need.

    These are decided before `Settings`, because the default net depends on the number of inputs
    that the encoders produce.
    """

    scaled: bool
    centres_columns: bool
    centres_pixels: bool
    saturates: bool  # The net has units that level off, as sigmoids do.
    is_monotone: bool  # The prediction must be monotone in some columns.
    # Whether the first layer expands numbers into bins, and categories from their integer codes.
    # Gates, the learned multipliers on columns, need such a layer too, even with 0 bins.
    binned: bool
    bins: int
    image_shape: tuple[int, int] | bool | None
    target_transform: float | None
    threads: int | None


def rows_in_batch(batch_size: int | str, rows: int) -> int:
    """Return the actual batch size. "full" means all the rows."""
    return rows if isinstance(batch_size, str) else min(batch_size, rows)
