"""Keep a few wild values from squeezing the rest of their column into a point.

Between two knees a value is left as it is. Past them it grows as a logarithm, so that a larger
value always stays larger.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base import checks
from fastnet.base.types import Values

# Distances are in spans of a column's bulk.
NEAR_KNEE = 2  # on a side where training has wild values
FAR_KNEE = 10  # on any other, so that a trend goes on well past the training range
UNIT = 0.25
BOUNDED_KNEE, BOUNDED_UNIT = 1.1, 0.02
CLEAR_LEAD = 0.05  # in the share of a target's variance that is explained
WILD_GAP, CODE_GAP = 10, 3  # the second is for what looks like a code
FEWEST_VARIED = 8
MOST_ISOLATED = 0.1  # of the values, unless they are one code


class Taming(NamedTuple):
    """What a column's tails depend on, apart from its values."""

    amounts: Callable[[], Values | None]  # a regression's targets, for the training rows
    bounded: bool  # whether the net has units that saturate


class Tails(NamedTuple):
    low: float
    high: float
    unit: float  # one unit past a knee, the slope has halved

    @classmethod
    def checked(cls, saved: Any) -> Tails:
        low, high, unit = checks.several(checks.finite, 3)("tails", saved)
        return cls(low, high, checks.positive("a tail's unit", unit))

    def outside(self, values: Values) -> NDArray[np.bool_]:
        return (values < self.low) | (values > self.high)

    def curve(self, values: Values) -> Values:
        """`compress`, with the same steps for every value."""
        knees = values.clip(self.low, self.high)
        beyond = values - knees
        growth = np.logaddexp(0, np.log(np.abs(beyond)) - np.log(self.unit))  # never overflows
        curved: Values = knees + np.copysign(self.unit * growth, beyond)
        return curved

    def compress(self, values: Values) -> Values:
        outside = np.flatnonzero(self.outside(values))
        if len(outside) == 0:
            return values
        values = values.copy()
        values[outside] = self.curve(values[outside])
        return values

    def slope(self, values: Values) -> Values:
        beyond: Values = np.abs(values - values.clip(self.low, self.high))
        return 1 / (1 + beyond / self.unit)


def distant_tails(low: float, high: float, bounded: bool) -> Tails | None:
    """For a column with nothing wild between these extremes.

    A net of `bounded` units levels off within about a span. Further out it wanders as one unit
    after another saturates, and may turn back, so its inputs are held close.
    """
    span = high - low
    knee, unit = (BOUNDED_KNEE, BOUNDED_UNIT) if bounded else (FAR_KNEE, UNIT)
    tails = Tails(low - knee * span, high + knee * span, unit * span)
    return tails if tails.unit > 0 and np.isfinite(tails).all() else None


def _close_wide_gaps(ordered: Values) -> None:
    """Move a minority that lies far off to the majority's edge. Codes may outnumber real values."""
    rows = np.arange(len(ordered) if ordered.shape[1] > 1 else 0)
    while len(rows):
        values, each = ordered[rows], np.arange(len(rows))
        cuts = np.diff(values, axis=1).argmax(axis=1)
        below, above = (values[each, cuts + side].astype(np.float64) for side in (0, 1))
        is_low = 2 * cuts < values.shape[1] - 2
        rest = np.where(is_low, values[:, -1] - above, below - values[:, 0])
        wide = above - below > CODE_GAP * rest
        low, high = np.where(is_low, above, values[:, 0]), np.where(is_low, values[:, -1], below)
        rows, values = rows[wide], values[wide]
        closed = values.clip(low[wide, None], high[wide, None])
        # Zeros and one small value are no range to measure a gap by.
        varied = ((closed == values) & (values != values[:, [values.shape[1] // 2]])).sum(axis=1)
        rows = rows[varied >= FEWEST_VARIED]
        ordered[rows] = closed[varied >= FEWEST_VARIED]


def find_bulk(samples: Values) -> tuple[Values, Values]:
    """For each row of `samples`, the range of its distinct values without the outer twentieths.

    A code such as -9999 counts once, however many cells hold it.
    """
    ordered = np.sort(samples, axis=1)
    _close_wide_gaps(ordered)
    ranks = np.zeros(ordered.shape, np.int32)
    np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1, out=ranks[:, 1:])
    top, rows = ranks[:, -1], np.arange(len(ordered))

    def value(rank: NDArray[np.integer]) -> Values:
        return np.asarray(ordered[rows, (ranks >= rank[:, None]).argmax(axis=1)], np.float64)

    trimmed = np.maximum(top // 20, np.minimum(top // 3, 3))
    return value(trimmed), value(top - trimmed)


def find_tails(
    samples: Values, extremes: Values, deviations: Values, least_gain: float
) -> dict[int, tuple[Tails, float]]:
    """Tails for the columns whose deviation they would divide by `least_gain`, and that gain.

    `samples` has a row of values for each column. `extremes` (2 x columns) and `deviations` are
    those of all the training rows.
    """
    found = {}
    with np.errstate(all="ignore"):
        lows, highs = find_bulk(samples)
        spans = highs - lows
        wild = np.array([lows - extremes[0], extremes[1] - highs]) > NEAR_KNEE * spans
        for column in np.flatnonzero(wild.any(axis=0) & (UNIT * spans > 0)).tolist():
            below, above = np.where(wild[:, column], NEAR_KNEE, FAR_KNEE) * spans[column]
            knees = lows[column] - below, highs[column] + above
            tails = Tails(*map(float, (*knees, UNIT * spans[column])))
            tamed = np.std(tails.compress(samples[column].astype(np.float64)) / tails.unit)
            deviation = np.fmin(deviations[column], np.ptp(extremes[:, column]))
            gain = float(deviation / tails.unit / tamed)
            if gain >= least_gain and np.isfinite(tails).all():
                found[column] = tails, gain
    return found


def _past_a_gap(values: Values, reach: Values, span: float) -> NDArray[np.bool_]:
    """`reach` is each value's distance from the bulk's far edge."""
    outer, first, counts = np.unique(reach, return_index=True, return_counts=True)
    sizes = np.abs(values[first])
    is_code = (counts > 2) | ((sizes >= 99) & (np.log10(sizes + 1) % 1 == 0))  # repeats, or nines
    gaps = np.where(is_code, CODE_GAP, WILD_GAP)[1:] * np.maximum(outer[:-1], span)
    beyond = reach >= outer[1:][np.diff(outer) > gaps].min(initial=np.inf)
    is_one_code = beyond.any() and np.ptp(values[beyond]) == 0 and values[beyond][0] != 0
    return np.asarray(beyond & (beyond.mean() <= MOST_ISOLATED or bool(is_one_code)))


def isolated(columns: Values) -> NDArray[np.bool_]:
    """In each row of `columns`, the few values past a gap of many times the others' range."""
    with np.errstate(all="ignore"):
        lows, highs = find_bulk(columns[:, :: -(-columns.shape[1] // 1000)])
        apart, spans = np.zeros(columns.shape, bool), highs - lows
        for sign, far_edges, ends in ((1, lows, columns.max(1)), (-1, highs, columns.min(1))):
            furthest = sign * (ends - far_edges)
            for column in np.flatnonzero((furthest > (1 + CODE_GAP) * spans) & (spans > 0)):
                reach = sign * (columns[column] - far_edges[column])
                apart[column] |= _past_a_gap(columns[column], reach, spans[column])
    return apart


def _explained(values: Values, amounts: Values) -> Values:
    """The share of each target's variance that a line through `values` explains."""
    both = np.column_stack([values, amounts])
    with np.errstate(all="ignore"):
        both /= np.abs(both).max(axis=0)
        both = (both - both.mean(axis=0)) / both.std(axis=0)
    return np.asarray(np.mean(both[:, :1] * both[:, 1:], axis=0) ** 2)


def is_followed(values: Values, tails: Tails, amounts: Values | None) -> bool:
    """Whether a regression's targets follow the far values out, which shows them to be real."""
    if amounts is None:
        return False
    known = ~np.isnan(values)
    values, amounts = values[known], amounts[known]
    follows = _explained(values, amounts) > _explained(tails.compress(values), amounts) + CLEAR_LEAD
    if (far := tails.outside(values)).sum() > 1:  # then also from one of them to the next
        follows &= _explained(values[far], amounts[far]) > 0.25
    return bool(follows.any())
