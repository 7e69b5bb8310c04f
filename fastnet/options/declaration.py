"""Every training option, declared once. Keywords, flags, help and checks all come from here."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any

from fastnet.base import checks
from fastnet.base.limits import MAX_EPOCHS, MAX_WIDTH
from fastnet.errors import InputTypeError, unknown_name
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.kernels.optimizers import OPTIMIZERS
from fastnet.losses.definition import CLASSIFICATION, REGRESSION
from fastnet.losses.family import FAMILY

LINKS = ("sigmoid", "softmax", "linear", "exp")
GIVEN_ROWS = "given"  # `validation`, when the caller supplied the rows


def option(check: checks.Check, help_text: str, default: Any = MISSING) -> Any:
    """An option with no default gets one from the data, in `fastnet.defaults`."""
    return field(default=default, metadata={"check": check, "help": help_text})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of one run, with every default filled in."""

    hidden: tuple[int, ...] = option(
        checks.or_word(checks.several(checks.whole(1, MAX_WIDTH)), **{"none": (), "": ()}),
        "Widths of the hidden layers, such as 256,128; none is a linear model.",
    )
    activation: tuple[str, ...] = option(
        checks.several(checks.one_of(ACTIVATIONS)),
        f"{', '.join(ACTIVATIONS)}, or one for each layer. Default: sigmoid.",
    )
    loss: str = option(
        lambda _, value: value,  # a name or a custom function, which `find_error_function` checks
        f"The error function: {', '.join(FAMILY)}, or FILE.py:NAME. "
        "Default: cross_entropy for classes, else squared.",
    )
    output: str = option(checks.one_of(LINKS), f"The link: {', '.join(LINKS)}. Default: by loss.")
    targets: tuple[float, float] = option(
        checks.several(checks.finite, 2), "OFF,ON: the targets for classes on sigmoid outputs."
    )
    task: str = option(
        checks.one_of(("auto", CLASSIFICATION, REGRESSION)), "auto, classification or regression."
    )
    target_transform: float | None = option(
        checks.or_word(checks.finite, log=0.0, sqrt=0.5, none=None),
        "Fit log, sqrt or this power of the target.",
        None,
    )
    quantiles: tuple[float, ...] = option(
        checks.several(checks.probability, least=1), "The levels for the quantile loss.", (0.5,)
    )
    huber_delta: float = option(
        checks.positive, "Where the huber loss turns linear, in scaled units.", 1.0
    )
    backprop: str = option(
        checks.one_of(("exact", "split")), "exact, or split to send raw errors back.", "exact"
    )
    bias: bool = option(checks.boolean, "Whether units have biases.", True)
    recipe: str | None = option(
        checks.one_of(("classic",)), "classic: 784-200-10, squared error, one sample a step.", None
    )
    optimizer: str = option(checks.one_of(OPTIMIZERS), f"{' or '.join(OPTIMIZERS)}.", "adam")
    momentum: float = option(checks.fraction, "SGD's momentum.", 0.0)
    nesterov: bool = option(checks.boolean, "Whether SGD's momentum looks ahead.", False)
    betas: tuple[float, float] = option(
        checks.several(checks.fraction, 2), "Adam's two decay rates.", (0.9, 0.999)
    )
    epsilon: float = option(
        checks.real("at least 1e-14", lambda value: value >= 1e-14), "Adam's epsilon.", 1e-8
    )
    lr: float = option(checks.positive, "The peak learning rate. Default: by loss and optimiser.")
    schedule: str = option(
        checks.one_of(("cosine", "constant")), "cosine (with warm-up) or constant.", "cosine"
    )
    epochs: int = option(checks.whole(1, MAX_EPOCHS), "Passes over the data. Default: by its size.")
    batch_size: int | str = option(
        checks.or_word(checks.whole(1), full="full"), "Rows to a step, or full. Default: 128."
    )
    weight_decay: float = option(checks.non_negative, "Decoupled decay; it spares biases.", 0.0)
    l2: float = option(checks.non_negative, "An L2 penalty, as scikit-learn's alpha.", 0.0)
    dropout: float = option(checks.fraction, "The share of hidden units dropped at a step.", 0.0)
    class_weight: str | tuple[tuple[object, float], ...] | None = option(
        checks.weights_by_label, "balanced, or LABEL=WEIGHT,...", None
    )
    validation: float | str = option(
        checks.fraction, "The share of rows held out to pick the best epoch; 0 keeps the last."
    )
    patience: int | None = option(
        checks.whole(1), "Stop after this many epochs without improvement.", None
    )
    scale: str | None = option(
        checks.or_word(checks.one_of(("auto", "none")), auto="auto", none=None),
        "auto, or none to take inputs and targets as they are.",
        "auto",
    )
    image_shape: tuple[int, int] | bool | None = option(
        checks.shape_or_false,
        "HEIGHT,WIDTH if the rows are images, or none if they are not. Default: by the data.",
        None,
    )
    drop: tuple[str, ...] = option(checks.several(checks.column), "Leave this column out.", ())
    keep: tuple[str, ...] = option(
        checks.several(checks.column), "Use this column, though it seems only to identify rows.", ()
    )
    seed: int = option(checks.whole(0), "Fixes the split, the weights and the order.", 0)
    threads: int | None = option(
        checks.whole(1), "The most threads to use. It never changes the result.", None
    )
    shuffle: bool = option(
        checks.boolean, "Whether each epoch takes the rows in a new order.", True
    )


OPTIONS = {each.name: each for each in fields(Settings)}


def rows_in_batch(batch_size: int | str, rows: int) -> int:
    return rows if isinstance(batch_size, str) else min(batch_size, rows)


def check_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options in their plain form. None means "the default", except for `scale`."""
    checked = {}
    for name, value in given.items():
        if name not in OPTIONS:
            raise InputTypeError(unknown_name("option", name, OPTIONS, most=len(OPTIONS)))
        if value is not None:
            checked[name] = OPTIONS[name].metadata["check"](name, value)
        elif name == "scale":
            checked[name] = None
    return checked
