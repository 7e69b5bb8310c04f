"""Notice the columns of new rows that no longer look like the training rows."""

import math
from typing import TYPE_CHECKING

import numpy as np

from fastnet.base.types import Values
from fastnet.messages import list_some

if TYPE_CHECKING:
    from fastnet.tables.cells import Cells

RAREST_CHANCE = 1e-4  # A change is reported only if chance would give it less often than this.
USUALLY_OUTSIDE = 0.01  # So many ordinary cells may lie a whole range past the training range.


def is_most(count: int, rows: int, usual_share: float) -> bool:
    """Tell whether `count` is most of what the usual share leaves, and more than chance gives."""
    if 2 * count <= (1 + usual_share) * rows:
        return False
    if usual_share == 0:
        return True
    share = count / rows
    divergence = share * math.log(share / usual_share)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - usual_share))
    return math.exp(-rows * divergence) < RAREST_CHANCE  # This is Chernoff's bound.


class Drift:
    """It gathers what one call has to warn of, so that the call can give a single warning."""

    def __init__(self) -> None:
        self.far: list[str] = []
        self.blank: list[str] = []
        self.unseen: list[str] = []
        self.notes: list[str] = []  # These are whole sentences.

    def check_missing(self, name: str, missing: int, rows: int, usual_share: float) -> None:
        if is_most(missing, rows, usual_share):
            self.blank.append(repr(name))

    def check_unseen(self, name: str, unseen: int, rows: int, usual_share: float) -> None:
        if is_most(unseen, rows, usual_share):
            self.unseen.append(repr(name))

    def check_range(
        self, cells: Cells, values: Values, seen: tuple[float, float], allowed: tuple[float, float]
    ) -> None:
        """Note any cell outside `allowed`, or most cells well outside `seen`, as in a new unit."""
        low, high = seen
        if low == high:  # The net ignores a constant column.
            return
        far = (values < allowed[0]) | (values > allowed[1])
        outside = (values < 2 * low - high) | (values > 2 * high - low)
        if is_most(int(np.count_nonzero(outside)), len(values), USUALLY_OUTSIDE):
            far |= outside
        if far.any():
            row = int(far.argmax())
            more = np.count_nonzero(far) - 1
            others = f", and {more:,} more" if more else ""
            self.far.append(f"{cells.locate(row)} ({cells.series.iloc[row]}{others})")

    def sentences(self) -> list[str]:
        described = {
            "Far outside the training range": self.far,
            "Columns that went blank": self.blank,
            "Columns of mostly unseen categories": self.unseen,
        }
        return self.notes + [
            f"{title}: {list_some(found, 20, '; ')}." for title, found in described.items() if found
        ]
