"""Keep a few far values, such as the code -9999, from squeezing the rest of a column into a point.

Between two *knees* a value is left as it is. In the *tails* past them it grows as a logarithm, so
that a larger value always stays larger. A column's *bulk* is the range of its ordinary values.
"""

from typing import NamedTuple

import numpy as np

from fastnet.base.types import Finite, Flags, Positive, RawArray, Values
from fastnet.inputs.training_rows import TrainingRows

# These distances are in widths of the bulk.
NEAR_KNEE = 2  # The knee is this close on a side where training has far values.
FAR_KNEE = 10  # On any other side, a trend can go on well past the training range.
UNIT = 0.25
# Saturating units level off within about one training range. Further out, their net wanders as one
# unit after another saturates, and may turn back. So its inputs are held closer.
SATURATING_KNEE = 1.1
SATURATING_UNIT = 0.02
WILD_GAP = 10  # A value is isolated if the gap before it is this many times the range of the rest.
CODE_GAP = 3  # A smaller gap is enough for a value that looks like a code.

CLEAR_LEAD = 0.05  # It is a share of a target's variance.
FEWEST_VARIED = 8  # Fewer values than this are no range to measure a gap by.
MOST_ISOLATED = 0.1  # A larger share of the values is not a few, unless they are all one code.
SAMPLE_ROWS = 20_000
# Compressing must divide a column's deviation by this. It is low because a table's column keeps
# what is compressed away in an input of its own.
LEAST_TABLE_GAIN = 1.15


class Tails(NamedTuple):
    """The two knees of a column, and how sharply it is compressed past them."""

    low: Finite
    high: Finite
    unit: Positive  # One unit past a knee, the slope has halved.

    def outside(self, values: Values) -> Flags:
        return (values < self.low) | (values > self.high)

    def _curve(self, values: Values) -> Values:
        clipped = values.clip(self.low, self.high)
        beyond = values - clipped
        growth = np.logaddexp(0, np.log(np.abs(beyond)) - np.log(self.unit))  # It never overflows.
        curved: Values = clipped + np.copysign(self.unit * growth, beyond)
        return curved

    def compress(self, values: Values) -> Values:
        if not isinstance(values, np.ndarray):  # An exported graph cannot skip the ordinary values.
            return self._curve(values)
        outside = np.flatnonzero(self.outside(values))
        if len(outside) == 0:
            return values
        values = values.copy()
        values[outside] = self._curve(values[outside])
        return values


def _close_wide_gaps(ordered: Values) -> None:
    """In each sorted row, move a minority that lies far off to the edge of the majority."""
    rows = np.arange(len(ordered) if ordered.shape[1] > 1 else 0)
    while len(rows):
        values = ordered[rows]
        cuts = np.diff(values, axis=1).argmax(axis=1)
        below, above = (values[np.arange(len(rows)), cuts + side].astype(float) for side in (0, 1))
        minority_is_low = 2 * cuts < values.shape[1] - 2
        low = np.where(minority_is_low, above, values[:, 0])
        high = np.where(minority_is_low, values[:, -1], below)
        is_wide = above - below > CODE_GAP * (high - low)
        rows, values = rows[is_wide], values[is_wide]
        closed = values.clip(low[is_wide, None], high[is_wide, None])
        medians = values[:, [values.shape[1] // 2]]
        is_varied = ((closed == values) & (values != medians)).sum(axis=1) >= FEWEST_VARIED
        rows = rows[is_varied]
        ordered[rows] = closed[is_varied]


def find_bulk(samples: Values) -> tuple[Values, Values]:
    """For each row of `samples`, return the 5th and 95th percentiles of its distinct values.

    A code such as -9999 thus counts once, however many cells hold it.
    """
    ordered = np.sort(samples, axis=1)
    _close_wide_gaps(ordered)
    ranks = np.zeros(ordered.shape, np.int32)
    np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1, out=ranks[:, 1:])
    top_rank = ranks[:, -1]

    def value_at(rank: RawArray) -> Values:
        positions = (ranks >= rank[:, None]).argmax(axis=1)
        return np.asarray(ordered[np.arange(len(ordered)), positions], np.float64)

    trimmed = np.maximum(top_rank // 20, np.minimum(top_rank // 3, 3))
    return value_at(trimmed), value_at(top_rank - trimmed)


def find_tails(
    samples: Values, extremes: Values, deviations: Values, least_gain: float
) -> dict[int, tuple[Tails, float]]:
    """Find the columns whose deviation compressing would divide by at least `least_gain`.

    Return the tails and the gain of each, by its position. `samples` has a row of values for each
    column. `extremes`, of shape (2, columns), and `deviations` are those of all the training rows.
    """
    found = {}
    with np.errstate(all="ignore"):
        lows, highs = find_bulk(samples)
        spans = highs - lows
        is_far = np.array([lows - extremes[0], extremes[1] - highs]) > NEAR_KNEE * spans
        for column in np.flatnonzero(is_far.any(axis=0) & (UNIT * spans > 0)).tolist():
            below, above = np.where(is_far[:, column], NEAR_KNEE, FAR_KNEE) * spans[column]
            knees = lows[column] - below, highs[column] + above
            tails = Tails(*map(float, (*knees, UNIT * spans[column])))
            compressed = np.std(tails.compress(samples[column].astype(np.float64)) / tails.unit)
            deviation = np.fmin(deviations[column], np.ptp(extremes[:, column]))
            gain = float(deviation / tails.unit / compressed)
            if gain >= least_gain and np.isfinite(tails).all():
                found[column] = tails, gain
    return found


def _explained(values: Values, amounts: Values) -> Values:
    """Return the share of each target's variance that a line through `values` explains."""
    both = np.column_stack([values, amounts])
    with np.errstate(all="ignore"):
        both /= np.abs(both).max(axis=0)
        both = (both - both.mean(axis=0)) / both.std(axis=0)
    return np.asarray(np.mean(both[:, :1] * both[:, 1:], axis=0) ** 2)


def targets_follow(values: Values, tails: Tails, amounts: Values | None) -> bool:
    """Tell whether a regression's targets follow the far values out, which shows they are real."""
    if amounts is None:
        return False
    is_present = ~np.isnan(values)
    values, amounts = values[is_present], amounts[is_present]
    follows = _explained(values, amounts) > _explained(tails.compress(values), amounts) + CLEAR_LEAD
    far = tails.outside(values)
    if far.sum() > 1:  # Then they must also follow from one far value to the next.
        follows &= _explained(values[far], amounts[far]) > 0.25
    return bool(follows.any())


def learn_column_tails(values: Values, training: TrainingRows) -> Tails | None:
    """Place the knees of a table's column. Without far values, they lie well outside its range."""
    present = values[~np.isnan(values)]
    low, high = float(present.min()), float(present.max())
    sample = present[None, :: -(-len(present) // SAMPLE_ROWS)]
    with np.errstate(all="ignore"):
        deviation = present.std(keepdims=True)
    for tails, _ in find_tails(sample, np.c_[[low, high]], deviation, LEAST_TABLE_GAIN).values():
        if not targets_follow(values, tails, training.amounts):
            return tails
    span = high - low
    saturates = training.settings.saturates
    knee, unit = (SATURATING_KNEE, SATURATING_UNIT) if saturates else (FAR_KNEE, UNIT)
    tails = Tails(low - knee * span, high + knee * span, unit * span)
    return tails if tails.unit > 0 and np.isfinite(tails).all() else None


def _past_a_gap(values: Values, distances: Values, span: float) -> Flags:
    """`distances` are measured from the opposite edge of the bulk, whose width is `span`."""
    distinct, first, counts = np.unique(distances, return_index=True, return_counts=True)
    sizes = np.abs(values[first])
    # A code repeats, or is all nines.
    is_code = (counts > 2) | ((sizes >= 99) & (np.log10(sizes + 1) % 1 == 0))
    gaps = np.where(is_code, CODE_GAP, WILD_GAP)[1:] * np.maximum(distinct[:-1], span)
    beyond = distances >= distinct[1:][np.diff(distinct) > gaps].min(initial=np.inf)
    is_one_code = beyond.any() and np.ptp(values[beyond]) == 0 and values[beyond][0] != 0
    return np.asarray(beyond & (beyond.mean() <= MOST_ISOLATED or bool(is_one_code)))


def isolated(columns: Values) -> Flags:
    """In each row of `columns`, flag the few values past a gap of many times the others' range."""
    with np.errstate(all="ignore"):
        lows, highs = find_bulk(columns[:, :: -(-columns.shape[1] // 1000)])
        spans = highs - lows
        flags = np.zeros(columns.shape, bool)
        for sign, edges, ends in ((1, lows, columns.max(1)), (-1, highs, columns.min(1))):
            furthest = sign * (ends - edges)
            for column in np.flatnonzero((furthest > (1 + CODE_GAP) * spans) & (spans > 0)):
                distances = sign * (columns[column] - edges[column])
                flags[column] |= _past_a_gap(columns[column], distances, spans[column])
    return flags
