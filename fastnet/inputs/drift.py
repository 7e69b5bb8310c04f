"""Notice the columns of new rows that no longer look like the training rows'."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Values
from fastnet.inputs.column import Column
from fastnet.messages import list_some

FAR_SPANS = 15  # past the training range; the tails of ordinary columns reach a few
RAREST_CHANCE = 1e-4
USUALLY_OUTSIDE = 0.01  # the share of ordinary cells that may lie a span past the training range


def _is_most(count: int, rows: int, usual: float) -> bool:
    """Whether `count` is most of what a `usual` share leaves, and more than chance explains."""
    if 2 * count <= (1 + usual) * rows:
        return False
    if usual == 0:
        return True
    share, rest = count / rows, 1 - count / rows
    divergence = share * math.log(share / usual) + (rest and rest * math.log(rest / (1 - usual)))
    return math.exp(-rows * divergence) < RAREST_CHANCE  # Chernoff's bound


def _ordinary_range(rule: Column) -> tuple[float, float]:
    """Wild cells in training do not widen it on the other side. An old model's clipping ends it."""
    low, high = rule.seen
    if rule.is_fenced:
        return min(low, rule.clipped[0]), max(high, rule.clipped[1])
    knees = rule.tails if rule.tails and rule.wild_extremes else (low, high)
    return (
        low - FAR_SPANS * (min(high, knees[1]) - low),
        high + FAR_SPANS * (high - max(low, knees[0])),
    )


class Drift:
    """Gathers what one call has to warn of."""

    def __init__(self) -> None:
        self.far: list[str] = []
        self.blank: list[str] = []
        self.unseen: list[str] = []
        self.notes: list[str] = []  # whole sentences

    def check_gaps(self, rule: Column, gaps: int, rows: int) -> None:
        if _is_most(gaps, rows, rule.gap_share):
            self.blank.append(repr(rule.name))

    def check_categories(self, rule: Column, unseen: int, filled: int) -> None:
        if _is_most(unseen, filled, rule.novel_share):
            self.unseen.append(repr(rule.name))

    def check_share(self, name: str, far: NDArray[np.bool_], usual: float) -> None:
        if _is_most(int(np.count_nonzero(far)), len(far), usual):
            self.far.append(name)

    def check_range(self, rule: Column, column: Any, values: Values) -> None:
        """One cell that is far out, or most cells a span out, as after a change of unit."""
        from fastnet.tables.cells import place

        (low, high), (below, above) = rule.seen, _ordinary_range(rule)
        if low == high:  # the net ignores a constant column
            return
        far = (values < below) | (values > above)
        outside = (values < 2 * low - high) | (values > 2 * high - low)
        if _is_most(int(np.count_nonzero(outside)), len(values), USUALLY_OUTSIDE):
            far |= outside
        if far.any():
            row, more = int(far.argmax()), np.count_nonzero(far) - 1
            others = f", and {more:,} more" if more else ""
            self.far.append(f"{place(column, row)} ({column.iloc[row]}{others})")

    def sentences(self) -> list[str]:
        if not (self.far or self.blank or self.unseen):
            return self.notes
        described = {
            "Far outside the training range": self.far,
            "Columns that went blank": self.blank,
            "Columns of mostly unseen categories": self.unseen,
        }
        return self.notes + [
            f"{title}: {list_some(found, 20, '; ')}." for title, found in described.items() if found
        ]
