"""Everything that a model knows. `fastnet.Model` gives it behaviour, and `archive` a file."""

from dataclasses import dataclass, field
from typing import Any

from fastnet.calibration import Calibration
from fastnet.engine.arena import Parameters
from fastnet.objective import Objective
from fastnet.scaling import Scaling
from fastnet.tables.encoding import TableEncoding

Epoch = dict[str, Any]


@dataclass(frozen=True)
class Bookmark:
    """Where an unfinished run stands."""

    fingerprint: str  # of its data
    batch: int = 0  # the next, within the epoch after those in the history
    loss: float = 0.0  # summed over that epoch so far
    best: Parameters | None = None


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
    history: list[Epoch] = field(default_factory=list)
    best_epoch: int | None = None
    calibration: Calibration | None = None
    bookmark: Bookmark | None = None
