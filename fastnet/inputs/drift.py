"""Detect *drift*: columns of new rows that no longer look like those of the training rows."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fastnet.base.types import Values
from fastnet.messages import list_some

if TYPE_CHECKING:
    from fastnet.tables.cells import Cells

RAREST_CHANCE = 1e-4  # A change is reported only if chance would give it less often than this.
# Even without drift, this share of cells may lie outside the training range by more than its width.
USUALLY_OUTSIDE = 0.01
LEAST_RISE = 0.1  # New blanks or categories are reported from about this share of the rows.


def is_commoner(count: int, rows: int, usual_share: float, least_rise: float = LEAST_RISE) -> bool:
    """Tell whether a problem, such as a missing cell, is in clearly more rows than usual.

    It is in `count` of the `rows`. That share must be over `least_rise` of the way from
    `usual_share` to 1, and must also be too high to be chance.
    """
    if count <= (usual_share + least_rise * (1 - usual_share)) * rows:
        return False
    if usual_share == 0:
        return True
    share = count / rows
    divergence = share * math.log(share / usual_share)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - usual_share))
    # Chernoff's bound on the chance of so high a count, from the Kullback-Leibler divergence.
    return math.exp(-rows * divergence) < RAREST_CHANCE


def is_mostly_affected(count: int, rows: int, usual_share: float) -> bool:
    return is_commoner(count, rows, usual_share, least_rise=0.5)


class Drift:
    """A collector of the drift that one call finds, so that the call gives a single warning."""

    def __init__(self, notes: Sequence[str] = ()) -> None:
        self.far: list[str] = []  # columns or cells that lie far outside the training range
        self.blank: list[str] = []  # columns that are now missing in more rows
        self.unseen: list[str] = []  # columns with categories that training never saw
        self.notes = list(notes)  # any other warnings, as whole sentences

    def check_missing(self, name: str | int, missing: int, rows: int, usual_share: float) -> None:
        if is_commoner(missing, rows, usual_share):
            self.blank.append(f"{name!r} ({missing:,} of {rows:,} rows)")

    def name_unseen(self, name: str, categories: Sequence[str]) -> None:
        if categories:
            quoted = [repr(category[:40]) for category in dict.fromkeys(categories)]
            self.unseen.append(f"{name!r} ({list_some(quoted, 3)})")

    def check_range(
        self, cells: Cells, values: Values, seen: tuple[float, float], allowed: tuple[float, float]
    ) -> None:
        """Record a numeric column's cells that lie far outside `seen`, its training range.

        Any cell outside `allowed` counts. So do cells that are outside `seen` by more than its
        width, if most of them are, as after a change from metres to millimetres.
        """
        low, high = seen
        if low == high:  # The net ignores a constant column.
            return
        far = (values < allowed[0]) | (values > allowed[1])
        outside = (values < 2 * low - high) | (values > 2 * high - low)
        if is_mostly_affected(int(np.count_nonzero(outside)), len(values), USUALLY_OUTSIDE):
            far |= outside
        if far.any():
            row = int(far.argmax())
            more = np.count_nonzero(far) - 1
            others = f", and {more:,} more" if more else ""
            self.far.append(f"{cells.locate(row)} ({cells.series.iloc[row]}{others})")

    def sentences(self) -> list[str]:
        """Return the sentences of the warning, or none if there was no drift."""
        if not (self.far or self.blank or self.unseen):
            return self.notes
        described = {
            "Far outside the training range": self.far,
            "Columns that went blank": self.blank,
            "Columns with unseen categories": self.unseen,
        }
        return self.notes + [
            f"{title}: {list_some(found, 20, '; ')}." for title, found in described.items() if found
        ]
