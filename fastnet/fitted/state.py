"""Everything that a model knows. `fastnet.Model` gives it behaviour, and `archive` a file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fastnet.base.fields import Count, Finite, Share
from fastnet.base.types import Array, Flags, UserData, Values
from fastnet.engine.net import Net, Parameters
from fastnet.engine.rows import Rows
from fastnet.errors import InputError
from fastnet.inputs.drift import Drift
from fastnet.inputs.framing import Framing
from fastnet.inputs.learning import Encoding
from fastnet.inputs.picture_files import are_pictures
from fastnet.inputs.scaling import Scaling
from fastnet.options.settings import Settings
from fastnet.parsed.data import Data
from fastnet.parsed.relations import TimeColumn
from fastnet.parsed.sides import Sides
from fastnet.parsed.targets import Targets
from fastnet.tables.table import Pictures, Table
from fastnet.targets.calibration import Calibration
from fastnet.targets.objective import Objective

Epoch = dict[str, Any]  # It is one epoch's record, as `Model.history` shows it.
Scores = dict[str, Any]  # It is what `Model.evaluate` returns.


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
        if self._epochs[self._length] is not epochs[0]:  # Another history went on from here.
            return History([*self, *epochs])
        longer = History()
        longer._epochs, longer._length = self._epochs, self._length + len(epochs)
        return longer


class Place(NamedTuple):
    """Where one net stands in the epoch after the last in the history."""

    batch: int = 0  # This is the next one to train on.
    loss: float = 0.0  # It is summed over the epoch so far.
    best: Parameters | None = None  # These are the parameters of the best earlier epoch.


@dataclass(frozen=True)
class Bookmark:
    """Where an unfinished run stands."""

    fingerprint: str  # It is a hash of the run's data.
    places: Sequence[Place]  # There is one for each net.
    rewound: bool = False  # Format 1 lost the place, so such a run repeats its epoch.
    table_text: str = "None"  # Formats 1 and 2 hashed this text into the fingerprint.


@dataclass(frozen=True)
class Horizon:
    """Where the training rows end in time, and how much less is known of the rows after that."""

    column: TimeColumn
    latest: Finite
    checked_rows: Count  # The check on later rows scored so many.
    added_spread: Values | None  # In a regression, later rows get this on top of their own spread.

    def are_later(self, x: Table | Rows) -> Flags:
        """Flag the rows after the training rows. Without the column, any row may be one."""
        times = self.column.read(x)
        return np.ones(x.count, bool) if times is None else times > self.latest

    def extended(self, x: Table | Rows) -> Horizon:
        """Move the end on, now that the model has trained on these rows too."""
        times = self.column.read(x)
        return (
            self if times is None else replace(self, latest=float(times.max(initial=self.latest)))
        )


class OptimizerState(NamedTuple):
    moments: Sequence[Parameters] = ()  # There are none before the first step.
    steps: int = 0  # Only those of finished epochs count.


@dataclass(frozen=True)
class State:
    # A row goes through the encoding, the scaling, the nets, the objective and the calibration.
    encoding: Encoding
    scaling: Scaling
    nets: list[Net]
    objective: Objective[Any]
    optimizers: list[OptimizerState]  # There is one for each net.
    target_names: tuple[str, ...]
    calibration: Calibration | None = None
    horizon: Horizon | None = None  # Only a model with a time column has one.
    framing: Framing | None = None  # Only a model of images has one.
    # Models of formats before 8 were given EMNIST's files as stored, and must go on getting that.
    upright_emnist: bool = True

    # The rest is the record of its training.
    samples: Count = 0  # It counts each row once for each epoch and net that trained on it.
    history: History = field(default_factory=History)
    best_epoch: Count | None = None
    bookmark: Bookmark | None = None
    row_counts: tuple[Count, Count] = (0, 0)  # The first run trained on and held out so many.
    copy_count: Count = 0  # So many rows repeated an earlier one, and stayed in its fold.
    group_count: Count = 0  # The folds kept so many of the caller's groups whole.
    findings: tuple[str, ...] = ()  # These are warnings about the targets and the result.
    strength: Share = 1.0  # `relax` multiplies the dropout, decay and sparsity by this.
    cv_scores: Scores | None = None
    future_scores: Scores | None = None

    @property
    def settings(self) -> Settings:
        return self.objective.settings

    @property
    def widths(self) -> tuple[int, ...]:
        """The widths of each net, from its inputs to its outputs."""
        return self.nets[0].widths

    @property
    def net(self) -> Net:
        """The net of a model that has exactly one."""
        (net,) = self.nets
        return net

    def picture_rows(self, pictures: UserData) -> Array:
        from fastnet.inputs.pictures import list_pictures, picture_rows

        if self.framing is None:
            raise InputError("pictures were given, but the model is not known to be one of images")
        return picture_rows(list_pictures(pictures), self.framing)

    def read(self, x: UserData) -> Table | Rows:
        """Check the form of `x`. What this returns can be encoded many times with one parse."""
        if self.framing and type(x) is not np.ndarray and are_pictures(x):
            return Rows(self.picture_rows(x))
        if type(x) is Pictures:
            return Rows(self.picture_rows(x.pictures))
        return self.encoding.read(x)

    def read_data(
        self, x: UserData, y: UserData, sample_weight: UserData = None, sides: Sides | None = None
    ) -> Data:
        """Read labelled rows for this model to score, or to train on further."""
        inputs = self.read(x)
        names = self.target_names, self.objective.side_names
        return Data(inputs, Targets.read(y, inputs.count, sample_weight, sides, *names))

    def encode(self, x: Table | Rows, drift: Drift, read_often: bool = False) -> Rows:
        """Turn what `read` returned into the nets' inputs."""
        rows = self.encoding.encode(x, drift, None, read_often)
        if self.framing:
            drift.notes += self.framing.ink_warnings(rows)
        return rows

    def without_moments(self) -> State:
        if self.bookmark:
            raise InputError("an unfinished run needs its moments to go on; finish it first")
        return replace(self, optimizers=[OptimizerState()] * len(self.nets))

    def of_member(self, index: int) -> State:
        count = len(self.nets)
        return replace(
            self,
            objective=replace(self.objective, settings=self.settings.changed(members=1)),
            nets=[self.nets[index]],
            optimizers=[self.optimizers[index]],
            samples=self.samples // count,
            bookmark=self.bookmark and replace(self.bookmark, places=[self.bookmark.places[index]]),
            row_counts=self.row_counts if count == 1 else (0, 0),
            cv_scores=None,
            future_scores=None,
        )
