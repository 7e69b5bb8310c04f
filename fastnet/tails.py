"""Keep a few wild values from squeezing the rest of their column into a point.

Between two knees a value is left as it is. Past them it grows as a logarithm, so that a larger
value always stays larger.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet import checks

Values = NDArray[np.float64]

# Distances are in spans of a column's bulk.
NEAR_KNEE = 2  # on a side where training has wild values
FAR_KNEE = 10  # on any other, so that a trend goes on well past the training range
UNIT = 0.25
BOUNDED_KNEE, BOUNDED_UNIT = 1.1, 0.02
CLEAR_LEAD = 0.05  # in the share of a target's variance that is explained
WILD_GAP = 10
MOST_ISOLATED = 0.1  # of the values; more, such as the zeros among claims, are no mistake


class Taming(NamedTuple):
    """What a column's tails depend on, apart from its values."""

    amounts: Values | None  # a regression's targets, for the training rows
    bounded: bool  # whether the net has units that saturate


class Tails(NamedTuple):
    low: float
    high: float
    unit: float  # one unit past a knee, the slope has halved

    @classmethod
    def checked(cls, saved: Any) -> "Tails":
        low, high, unit = checks.several(checks.finite, 3)("tails", saved)
        return cls(low, high, checks.positive("a tail's unit", unit))

    def compress(self, values: Values) -> Values:
        outside = np.flatnonzero((values < self.low) | (values > self.high))
        if len(outside) == 0:
            return values
        values, knees = values.copy(), values[outside].clip(self.low, self.high)
        beyond = values[outside] - knees
        growth = np.logaddexp(0, np.log(np.abs(beyond)) - np.log(self.unit))  # never overflows
        values[outside] = knees + np.copysign(self.unit * growth, beyond)
        return values


def distant_tails(low: float, high: float, bounded: bool) -> Tails | None:
    """For a column with nothing wild between these extremes.

    A net of `bounded` units levels off within about a span. Further out it wanders as one unit
    after another saturates, and may turn back, so its inputs are held close.
    """
    span = high - low
    knee, unit = (BOUNDED_KNEE, BOUNDED_UNIT) if bounded else (FAR_KNEE, UNIT)
    tails = Tails(low - knee * span, high + knee * span, unit * span)
    return tails if tails.unit > 0 and np.isfinite(tails).all() else None


def find_bulk(samples: Values) -> tuple[Values, Values]:
    """For each row of `samples`, the range of its distinct values without the outer twentieths.

    A code such as -9999 counts once, however many cells hold it.
    """
    ordered = np.sort(samples, axis=1)
    ranks = np.zeros(ordered.shape, np.int32)
    np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1, out=ranks[:, 1:])
    top, rows = ranks[:, -1], np.arange(len(ordered))

    def value(rank: NDArray[np.integer]) -> Values:
        return np.asarray(ordered[rows, (ranks >= rank[:, None]).argmax(axis=1)], np.float64)

    trimmed = np.maximum(top // 20, np.minimum(top // 3, 3))
    low, high = value(trimmed), value(top - trimmed)
    if (top == 2).any():  # of three values, the two that lie closer
        middle = value(top // 2)
        low_pair = middle - low <= high - middle
        low = np.where((top == 2) & ~low_pair, middle, low)
        high = np.where((top == 2) & low_pair, middle, high)
    return low, high


def find_tails(
    samples: Values, extremes: Values, deviations: Values, least_gain: float
) -> dict[int, Tails]:
    """Tails for the columns whose deviation they would divide by at least `least_gain`.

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
            if deviation / tails.unit >= least_gain * tamed and np.isfinite(tails).all():
                found[column] = tails
    return found


def isolated(columns: Values) -> NDArray[np.bool_]:
    """In each row of `columns`, the few values past a gap of many times the others' range."""
    lows, highs = find_bulk(columns[:, :: -(-columns.shape[1] // 1000)])
    apart, spans = np.zeros(columns.shape, bool), highs - lows
    for sign, far_edges in ((1, lows), (-1, highs)):
        furthest = (sign * columns).max(axis=1) - sign * far_edges
        for column in np.flatnonzero((furthest > WILD_GAP * spans) & (spans > 0)):
            reach = sign * (columns[column] - far_edges[column])
            outer = np.unique(reach[reach >= spans[column]])
            beyond = reach >= outer[1:][np.diff(outer) > WILD_GAP * outer[:-1]].min(initial=np.inf)
            apart[column] |= beyond & (beyond.mean() <= MOST_ISOLATED)
    return apart


def is_followed(values: Values, tails: Tails, amounts: Values | None) -> bool:
    """Whether a regression's targets follow the far values out, which shows them to be real."""
    far = values[(values < tails.low) | (values > tails.high)]
    if amounts is None or (len(far) > 1 and np.ptp(far) == 0):  # one value, repeated, is a code
        return False
    known = ~np.isnan(values)
    values, amounts = values[known], amounts[known]

    def standardised(columns: Values) -> Values:
        columns = columns / np.abs(columns).max(axis=0)
        return np.asarray((columns - columns.mean(axis=0)) / columns.std(axis=0))

    with np.errstate(all="ignore"):
        forms = standardised(np.column_stack([values, tails.compress(values)]))
        raw, compressed = (np.einsum("ij,ik->jk", forms, standardised(amounts)) / len(values)) ** 2
    return bool((raw > compressed + CLEAR_LEAD).any())
