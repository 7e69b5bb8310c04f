"""Fill and flag the *gaps* in an array: its cells that are NaN or infinite.

A table's numeric columns treat theirs in the same way, in `columns/number.py`.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fastnet.base import checks
from fastnet.base.fields import Count, Share
from fastnet.base.types import Flags, Indices, Values
from fastnet.engine.rows import Rows
from fastnet.errors import InputError
from fastnet.inputs.drift import Drift

Gap = Literal[-1, 0, 1]  # It is 0 for NaN, and otherwise the sign of an infinity.
SAMPLE_ROWS = 1024  # A column with no gaps takes its median from about this many rows.


def is_gap(values: Values, gap: Gap) -> Flags:
    found: Flags = values == gap * np.inf if gap else np.isnan(values)
    return found


def _as_floats(rows: Rows) -> Values:
    return np.asarray(rows.dense(np.arange(rows.count)), np.float64)


@dataclass(frozen=True, eq=False)
class Gaps:
    """Each column's median, which fills its gaps, and the gaps that get an input to flag them."""

    fills: Values
    # Each is a column's position, a sort of gap that it had, and the share of rows that had it.
    flagged: tuple[tuple[Count, Gap, Share], ...]

    def __post_init__(self) -> None:
        checks.finite_arrays(self, (len(self.fills),), "fills")
        if any(position >= len(self.fills) for position, _, _ in self.flagged):
            raise InputError("a flagged column lies outside the array")

    @classmethod
    def learn(cls, rows: Rows, training: Indices) -> Gaps:
        """Take the medians from the `training` rows. The held-out rows' gaps get flags too."""
        if rows.are_finite:
            sample = rows.dense(training[:: len(training) // SAMPLE_ROWS + 1])
            return cls(np.quantile(sample, 0.5, axis=0, method="lower").astype(np.float64), ())
        fills, flagged = [], []
        gaps: tuple[Gap, ...] = (0, -1, 1)
        for position, values in enumerate(_as_floats(rows).T):
            present = values[training][np.isfinite(values[training])]
            fills.append(np.median(present) if len(present) else 0.0)
            shares = {gap: float(is_gap(values, gap).mean()) for gap in gaps}
            flagged += [(position, gap, share) for gap, share in shares.items() if share]
        return cls(np.array(fills), tuple(flagged))

    def fill(self, values: Values) -> Values:
        """Return the filled columns, and then the flags. An unforeseen infinity stays as it is."""
        filled = np.where(np.isnan(values), self.fills, values)
        for sign in (-1, 1):
            if positions := [position for position, gap, _ in self.flagged if gap == sign]:
                is_known = np.isin(np.arange(len(self.fills)), positions)
                is_filled = values == np.where(is_known, sign * np.inf, np.nan)
                filled = np.where(is_filled, self.fills, filled)
        flags = [is_gap(values[:, [position]], gap) * 1.0 for position, gap, _ in self.flagged]
        return np.hstack([filled, *flags]) if flags else filled

    def encode(self, rows: Rows, drift: Drift) -> Rows:
        """Return the rows with gaps filled and flagged, and tell `drift` of any that went blank."""
        if not self.flagged and rows.are_finite:
            return rows
        values = _as_floats(rows)
        usual = {position: share for position, gap, share in self.flagged if gap == 0}
        for position, missing in enumerate(np.isnan(values).sum(axis=0).tolist()):
            drift.check_missing(position, missing, rows.count, usual.get(position, 0.0))
        return Rows(self.fill(values))
