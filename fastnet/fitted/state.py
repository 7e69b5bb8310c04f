"""Everything that a model knows. `fastnet.Model` gives it behaviour, and `archive` a file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fastnet.base.types import Array
from fastnet.engine.distortion import Distortion
from fastnet.engine.learner import Descent
from fastnet.engine.net import Group, Layer, Net, Parameters
from fastnet.engine.rows import Rows
from fastnet.errors import InputError
from fastnet.inputs.drift import Drift
from fastnet.inputs.encoding import TableEncoding
from fastnet.inputs.framing import Framing
from fastnet.inputs.learning import encoded_rows
from fastnet.inputs.picture_files import are_pictures
from fastnet.inputs.scaling import Scaling
from fastnet.kernels.optimizers import OPTIMIZERS
from fastnet.options.declaration import LBFGS
from fastnet.options.settings import Settings, rows_in_batch
from fastnet.targets.calibration import Calibration
from fastnet.targets.objective import Objective

Epoch = dict[str, Any]
GATE_RATE = 5.0
SPARSITY_RANGE = 20.0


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

    def __add__(self, epochs: list[Epoch]) -> History:
        self._epochs += epochs
        if self._epochs[self._length] is not epochs[0]:  # another history has gone on from here
            return History([*self, *epochs])
        longer = History()
        longer._epochs, longer._length = self._epochs, self._length + len(epochs)
        return longer


class Place(NamedTuple):
    """Of one net, within the epoch after those in the history."""

    batch: int = 0  # the next
    loss: float = 0.0  # summed so far
    best: Parameters | None = None  # at the best epoch before


@dataclass(frozen=True)
class Bookmark:
    """Where an unfinished run stands."""

    fingerprint: str  # of its data
    places: Sequence[Place]  # one for each net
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
    framing: Framing | None = None  # if the rows are images
    # Models of formats before 8 were given EMNIST's files as stored, and must go on getting that.
    upright_emnist: bool = True
    # The record of its training.
    samples: int = 0
    history: History = field(default_factory=History)
    best_epoch: int | None = None
    bookmark: Bookmark | None = None
    row_counts: tuple[int, int] = (0, 0)  # for training and validation, in the first run
    findings: tuple[str, ...] = ()  # about the targets and the result, for the summary
    strength: float = 1.0  # of the dropout, decay and sparsity, after `relax`
    cv_scores: dict[str, Any] | None = None  # of each member on its own fold

    @property
    def settings(self) -> Settings:
        return self.objective.settings

    @property
    def widths(self) -> tuple[int, ...]:
        """Of each net."""
        return self.nets[0].widths

    @property
    def net(self) -> Net:
        """For code that handles a model of exactly one."""
        (net,) = self.nets
        return net

    def picture_rows(self, pictures: Any) -> Array:
        from fastnet.inputs.pictures import list_pictures, picture_rows

        if self.framing is None:
            raise InputError("pictures were given, but the model is not known to be one of images")
        return picture_rows(list_pictures(pictures), self.framing)

    def rows_of(self, x: Any, drift: Drift, read_often: bool = False) -> Rows:
        """`x` checked and, if it is a table or pictures, encoded."""
        if type(x) is not np.ndarray and self.framing and are_pictures(x):
            rows = Rows(self.picture_rows(x))
        else:
            rows = encoded_rows(x, self.table, self.scaling, drift, read_often)
        if self.framing:
            drift.notes += self.framing.ink_warnings(rows)
        return rows

    def without_moments(self) -> State:
        if self.bookmark:
            raise InputError("an unfinished run needs its moments to go on; finish it first")
        return replace(self, optimizers=[OptimizerState()] * len(self.nets))

    def of_member(self, index: int) -> State:
        bookmark, count = self.bookmark, len(self.nets)
        return replace(
            self,
            objective=replace(self.objective, settings=self.settings.changed(members=1)),
            nets=[self.nets[index]],
            optimizers=[self.optimizers[index]],
            samples=self.samples // count,
            bookmark=bookmark and replace(bookmark, places=[bookmark.places[index]]),
            row_counts=self.row_counts if count == 1 else (0, 0),
            cv_scores=None,
        )


def make_net(settings: Settings, parameters: Parameters, member: int = 0) -> Net:
    """The layers that the settings describe, holding these values.

    Tables differ in how much sparsity they want, so the members run from little to much.
    """
    place = member / (settings.members - 1) - 0.5 if settings.members > 1 else 0
    layers, sparsity = [], settings.sparsity * SPARSITY_RANGE**place
    for values, activation in zip(parameters, [*settings.activation, None], strict=True):
        groups = {
            "weights": Group(values["weights"], 1.0, settings.weight_decay, settings.l2, sparsity),
            "biases": Group(values["biases"], rate=float(settings.bias)),
        }
        if "gates" in values:
            rate = GATE_RATE * settings.gates
            groups["gates"] = Group(values["gates"], rate, sparsity=sparsity / 2)
        layers.append(Layer(groups, activation, settings.dropout if activation else 0.0))
        sparsity = 0.0  # it is for the first layer alone
    return Net(layers)


def member_seed(seed: int, member: int) -> int:
    """Unlike seed + member, it shares no net with the next seed's model."""
    return int(np.random.default_rng([seed, 5, member]).integers(2**62)) if member else seed


def make_descent(
    settings: Settings, rows: int, member: int = 0, framing: Framing | None = None
) -> Descent:
    """The settings as the engine takes them, for training on this many rows."""
    if settings.optimizer == LBFGS:  # the learner then only holds the weights, and predicts
        settings = settings.changed(optimizer="sgd", threads=1)
    return Descent(
        optimizer=settings.optimizer,
        constants=settings.numbers(*OPTIMIZERS[settings.optimizer].options),
        rate=settings.lr,
        cosine=settings.schedule == "cosine",
        epochs=settings.epochs,
        batch_rows=rows_in_batch(settings.batch_size, rows),
        shuffle=settings.shuffle,
        seed=member_seed(settings.seed, member),
        bfloat16=settings.precision == "bfloat16",
        sends_raw=settings.backprop == "split",
        threads=settings.threads if settings.members == 1 else 1,
        distortion=Distortion(framing.layout, settings.distort)
        if framing and settings.distort
        else None,
    )
