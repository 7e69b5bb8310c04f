"""Everything that a model knows. `fastnet.Model` gives it behaviour, and `archive` a file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from fastnet.engine.arena import Parameters
from fastnet.inputs.encoding import TableEncoding
from fastnet.inputs.scaling import Scaling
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

    def __reduce__(self) -> tuple[type, tuple[list[Epoch]]]:
        return History, (list(self),)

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


@dataclass(frozen=True)
class State:
    objective: Objective
    scaling: Scaling
    parameters: Parameters
    table: TableEncoding | None = None
    target_names: tuple[str, ...] = ()
    moments: list[Parameters] = field(default_factory=list)
    steps: int = 0  # in finished epochs
    samples: int = 0
    history: History = field(default_factory=History)
    best_epoch: int | None = None
    calibration: Calibration | None = None
    bookmark: Bookmark | None = None
    row_counts: tuple[int, int] = (0, 0)  # for training and validation, in the first run
    findings: tuple[str, ...] = ()  # about the targets and the result, for the summary
