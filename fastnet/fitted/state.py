"""Everything that a model knows. `fastnet.Model` gives it behaviour, and `archive` a file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from fastnet.engine.learner import Descent
from fastnet.engine.net import Group, Layer, Net, Parameters
from fastnet.inputs.encoding import TableEncoding
from fastnet.inputs.scaling import Scaling
from fastnet.kernels.optimizers import OPTIMIZERS
from fastnet.options.settings import Settings, rows_in_batch
from fastnet.targets.calibration import Calibration
from fastnet.targets.objective import Objective

Epoch = dict[str, Any]


class History:
    """The epochs so far. A longer history shares their list, so one more epoch copies nothing."""

    def __init__(self, epochs: Iterable[Epoch] = ()) -> None:
        self._epochs = list(epochs)
        self._length = len(self._epochs)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Epoch:
        return self._epochs[range(self._length)[index]]

    def __iter__(self) -> Iterator[Epoch]:
        return islice(self._epochs, self._length)

    def __add__(self, epochs: list[Epoch]) -> "History":
        self._epochs += epochs
        if self._epochs[self._length] is not epochs[0]:  # another history has gone on from here
            return History([*self, *epochs])
        longer = History()
        longer._epochs, longer._length = self._epochs, self._length + len(epochs)
        return longer


@dataclass(frozen=True)
class Bookmark:
    """Where an unfinished run stands."""

    fingerprint: str  # of its data
    batch: int = 0  # the next, within the epoch after those in the history
    loss: float = 0.0  # summed over that epoch so far
    best: Parameters | None = None
    rewound: bool = False  # to its epoch's start, since format 1 did not keep its place soundly
    table_text: str = "None"  # that formats 1 and 2 put into the fingerprint


class OptimizerState(NamedTuple):
    moments: Sequence[Parameters] = ()  # none before the first step
    steps: int = 0  # in finished epochs


@dataclass(frozen=True)
class State:
    # The encoders: of a frame's columns, of the numbers that they give, and of the targets.
    table: TableEncoding | None
    scaling: Scaling
    objective: Objective[Any]
    target_names: tuple[str, ...]
    nets: list[Net]
    optimizers: list[OptimizerState]  # one for each net
    calibration: Calibration | None = None
    # The record of its training.
    samples: int = 0
    history: History = field(default_factory=History)
    best_epoch: int | None = None
    bookmark: Bookmark | None = None
    row_counts: tuple[int, int] = (0, 0)  # for training and validation, in the first run
    findings: tuple[str, ...] = ()  # about the targets and the result, for the summary

    @property
    def settings(self) -> Settings:
        return self.objective.settings

    @property
    def net(self) -> Net:
        """For code that handles a model of exactly one."""
        (net,) = self.nets
        return net


def make_net(settings: Settings, parameters: Parameters) -> Net:
    """The layers that the settings describe, holding these values."""
    layers = []
    for values, activation in zip(parameters, [*settings.activation, None], strict=True):
        groups = {
            "weights": Group(values["weights"], decay=settings.weight_decay, l2=settings.l2),
            "biases": Group(values["biases"], rate=float(settings.bias)),
        }
        layers.append(Layer(groups, activation, settings.dropout if activation else 0.0))
    return Net(layers)


def make_descent(settings: Settings, rows: int) -> Descent:
    """The settings as the engine takes them, for training on this many rows."""
    return Descent(
        optimizer=settings.optimizer,
        constants=settings.numbers(*OPTIMIZERS[settings.optimizer].options),
        rate=settings.lr,
        cosine=settings.schedule == "cosine",
        epochs=settings.epochs,
        batch_rows=rows_in_batch(settings.batch_size, rows),
        shuffle=settings.shuffle,
        seed=settings.seed,
        sends_raw=settings.backprop == "split",
        threads=settings.threads,
    )
