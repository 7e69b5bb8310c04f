"""`State`: the data of a trained model, an ensemble of one or more nets (*members*).

`fastnet.Model` wraps a state with methods for users, and `archive.py` saves and loads it.
"""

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
from fastnet.parsed.sides import Sides
from fastnet.parsed.targets import Targets
from fastnet.parsed.time_column import TimeColumn, find_end
from fastnet.tables.frames import index_warnings
from fastnet.tables.table import Pictures, Table
from fastnet.targets.calibration import Calibration
from fastnet.targets.objective import Objective

Epoch = dict[str, Any]  # one epoch's record, as `Model.history` shows it
Scores = dict[str, Any]  # what `Model.evaluate` returns


class History:
    """The records of the epochs so far, as an immutable sequence.

    `history + epochs` shares the underlying list, so adding an epoch copies nothing.
    """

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
        # Another history has already extended the shared list, so this one needs its own.
        if self._epochs[self._length] is not epochs[0]:
            return History([*self, *epochs])
        longer = History()
        longer._epochs, longer._length = self._epochs, self._length + len(epochs)
        return longer


class Place(NamedTuple):
    """How far one net of an unfinished run has got through its current epoch."""

    batch: int = 0  # the next batch to train on
    loss: float = 0.0  # the sum of the loss over the epoch so far
    best: Parameters | None = None  # the parameters of the best earlier epoch


@dataclass(frozen=True)
class Bookmark:
    """What an unfinished run needs in order to resume where it stopped."""

    fingerprint: str  # a hash of the run's data
    places: Sequence[Place]  # There is one for each net.
    rewound: bool = False  # File format 1 lost the place, so such a run repeats its epoch.
    table_text: str = "None"  # Formats 1 and 2 hashed this text into the fingerprint.


@dataclass(frozen=True)
class Horizon:
    """Where the training rows end in time, and how much less certain later predictions are."""

    column: TimeColumn
    latest: Finite  # the time of the latest training row
    checked_rows: Count  # the number of late rows on which `State.future_scores` were measured
    # In a regression, this widens the predicted distribution of each row after `latest`.
    added_spread: Values | None

    def are_later(self, x: Table | Rows) -> Flags:
        """Flag the rows after the training rows. Without the column, any row may be one."""
        times = self.column.read(x)
        return np.ones(x.count, bool) if times is None else times > self.latest

    def extended(self, x: Table | Rows) -> Horizon:
        """Return the horizon with `latest` moved on, now that the model has trained on `x` too."""
        times = self.column.read(x)
        return self if times is None else replace(self, latest=max(self.latest, find_end(times)))


class OptimizerState(NamedTuple):
    moments: Sequence[Parameters] = ()  # running averages, such as Adam's; none before a first step
    steps: int = 0  # the number of updates in finished epochs


@dataclass(frozen=True)
class State:
    """A model's encoders, nets and calibration, and the record of its training.

    A row goes through `encoding` (columns to numbers), `scaling`, `nets`, `objective` and
    `calibration`, in that order. The objective holds the loss and the encoder of the targets, and
    turns the nets' outputs into predictions.
    """

    encoding: Encoding
    scaling: Scaling
    nets: list[Net]
    objective: Objective[Any]
    optimizers: list[OptimizerState]  # There is one for each net.
    target_names: tuple[str, ...]
    calibration: Calibration | None = None
    horizon: Horizon | None = None  # Only a model with a time column has one.
    # For a model of images, this says how to fit a picture into a row.
    framing: Framing | None = None
    # EMNIST's files store images transposed. Models from before file format 8 trained on them that
    # way, so for those models they are not turned upright.
    upright_emnist: bool = True

    # The rest is the record of its training.
    samples: Count = 0  # the rows trained on, counted once for each epoch and net
    history: History = field(default_factory=History)
    best_epoch: Count | None = None
    bookmark: Bookmark | None = None  # Only an unfinished run has one.
    row_counts: tuple[Count, Count] = (0, 0)  # the first run's training rows and held-out rows
    copy_count: Count = 0  # the number of rows that duplicated an earlier one
    group_count: Count = 0  # the number of the caller's groups, each of which was held out whole
    findings: tuple[str, ...] = ()  # warnings about the targets and the result, for the summary
    strength: Share = 1.0  # the factor by which `relax` scaled the dropout, decay and sparsity
    cv_scores: Scores | None = None  # the scores on the rows that members held out
    # the scores on the latest rows, from a net trained on earlier ones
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
        """Turn picture files or images into rows of pixels like those that the model trained on."""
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
        targets = Targets.read(y, inputs.count, sample_weight, sides, *names)
        return Data(inputs, targets, notes=index_warnings(x, y=y, sample_weight=sample_weight))

    def encode(self, x: Table | Rows, drift: Drift, read_often: bool = False) -> Rows:
        """Turn what `read` returned into the nets' inputs. `drift` collects any warnings."""
        rows = self.encoding.encode(x, drift, None, read_often)
        if self.framing:
            drift.notes += self.framing.ink_warnings(rows)
        return rows

    def without_moments(self) -> State:
        """Return the state without the optimisers' running averages, for a smaller file."""
        if self.bookmark:
            raise InputError("an unfinished run needs its moments to go on; finish it first")
        return replace(self, optimizers=[OptimizerState()] * len(self.nets))

    def of_member(self, index: int) -> State:
        """Return the state of a model that has only the net with this index."""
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
