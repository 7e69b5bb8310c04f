"""Find a column's outliers, and compress them so that they do not swamp its other values.

A few values such as -9999 inflate a column's standard deviation. Standardising would then squeeze
all its ordinary values into one point. These words are used here:

- A *far value* is an outlier: one that lies far from the rest of its column.
- A *sentinel* is a far value that is a code and not a measurement, such as -9999 for "unknown".
- The *bulk* is the range of a column's ordinary values. See `find_bulk`.
- The two *knees* are the thresholds at which compression starts. Between them a value is left as it
  is. In the *tails* beyond them it grows as a logarithm, so values keep their order.
- The *gain* is the column's standard deviation before compression, divided by that after it.
"""

from typing import NamedTuple

import numpy as np

from fastnet.base.fields import Finite, Positive
from fastnet.base.types import Flags, RawArray, Values
from fastnet.inputs.training_rows import TrainingRows

# The next five constants are multiples of the bulk's width. For a column with no far values, they
# are multiples of the width of its whole training range.

# A value further than this from the bulk is far. On a side that has one, the knee goes here.
NEAR_KNEE = 2
# On a side with no far values the knee is this far out, so that the net can extrapolate a trend.
FAR_KNEE = 10
TAIL_SCALE = 0.25  # the usual value of `Tails.unit`
# For a column with no far values, these replace FAR_KNEE and TAIL_SCALE if the net has a bounded
# activation, such as the sigmoid. Far outside the training range its neurons saturate one after
# another, so the prediction is erratic and may even reverse its trend. Compression therefore starts
# sooner and is stronger.
SATURATING_KNEE = 1.1
SATURATING_TAIL_SCALE = 0.02

# A value is *isolated* if the gap between it and the rest is over this many times their range.
ISOLATING_GAP = 10
SENTINEL_GAP = 3  # the same multiple for a value that looks like a sentinel

# Far values are taken as real if they raise the R2 of a linear fit to a target by this much.
R2_MARGIN = 0.05
# A gap is compared with the range of the remaining values. That range is trusted only if at least
# this many of them differ from the median.
FEWEST_VARIED = 8
# At most this share of a column's values can be isolated, unless they are all the same sentinel.
MOST_ISOLATED = 0.1
SAMPLE_ROWS = 20_000  # the most rows of a table that are used to find a column's bulk
# Compress a table's column only if its standard deviation shrinks by at least this factor. The
# factor can be low, because the part that is removed becomes an extra input: see `NumberColumn`.
LEAST_TABLE_GAIN = 1.15
# A column whose bulk spans more powers of ten than this gets a logarithmic scale. Standardised and
# cast to float32, its smaller values would all become one.
MOST_DECADES = 5
FEWEST_SIZES = 20  # With fewer distinct sizes, a column does not show how they are spread.


class Tails(NamedTuple):
    """The compression of one column: its two knees, `low` and `high`, and the scale of its tails.

    A value at a distance d beyond a knee is moved to the distance `unit * log(1 + d / unit)`.
    """

    low: Finite
    high: Finite
    unit: Positive  # the distance beyond a knee at which the slope has fallen to one half

    @property
    def is_logarithmic(self) -> bool:
        """Whether the knees lie so near 0 that the whole column is on a logarithmic scale."""
        return -self.low == self.high == self.unit

    def outside(self, values: Values) -> Flags:
        return (values < self.low) | (values > self.high)

    def _curve(self, values: Values) -> Values:
        """Apply the compression formula to every value. It changes none between the knees."""
        clipped = values.clip(self.low, self.high)
        beyond = values - clipped
        # This is log(1 + |beyond| / unit), in a form that cannot overflow.
        growth = np.logaddexp(0, np.log(np.abs(beyond)) - np.log(self.unit))
        curved: Values = clipped + np.copysign(self.unit * growth, beyond)
        return curved

    def compress(self, values: Values) -> Values:
        """Return the values with those beyond the knees compressed. The argument is not changed."""
        # During ONNX export the values are symbolic, so the far ones cannot be picked out.
        if not isinstance(values, np.ndarray):
            return self._curve(values)
        outside = np.flatnonzero(self.outside(values))
        if len(outside) == 0:
            return values
        values = values.copy()
        values[outside] = self._curve(values[outside])
        return values


def _close_wide_gaps(ordered: Values) -> None:
    """Clip away outlying clusters, in place. Each row of `ordered` is one column's sorted values.

    A row is cut at its widest gap. If that gap is over SENTINEL_GAP times the range of the side
    with more values, the other side is clipped to that range. This repeats until no such gap is
    left.
    """
    rows = np.arange(len(ordered) if ordered.shape[1] > 1 else 0)
    while len(rows):
        values = ordered[rows]
        cuts = np.diff(values, axis=1).argmax(axis=1)
        below, above = (values[np.arange(len(rows)), cuts + side].astype(float) for side in (0, 1))
        minority_is_low = 2 * cuts < values.shape[1] - 2
        low = np.where(minority_is_low, above, values[:, 0])
        high = np.where(minority_is_low, values[:, -1], below)
        is_wide = above - below > SENTINEL_GAP * (high - low)
        rows, values = rows[is_wide], values[is_wide]
        closed = values.clip(low[is_wide, None], high[is_wide, None])
        medians = values[:, [values.shape[1] // 2]]
        is_varied = ((closed == values) & (values != medians)).sum(axis=1) >= FEWEST_VARIED
        rows = rows[is_varied]
        ordered[rows] = closed[is_varied]


def find_bulk(samples: Values) -> tuple[Values, Values]:
    """Return the low and high ends of each column's bulk. `samples` has a row for each column.

    The ends are the 5th and 95th percentiles of the distinct values, after outlying clusters are
    clipped away. Using distinct values makes a sentinel count once, however many cells hold it.
    """
    ordered = np.sort(samples, axis=1)
    _close_wide_gaps(ordered)
    ranks = np.zeros(ordered.shape, np.int32)
    np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1, out=ranks[:, 1:])
    top_rank = ranks[:, -1]

    def value_at(rank: RawArray) -> Values:
        positions = (ranks >= rank[:, None]).argmax(axis=1)
        return np.asarray(ordered[np.arange(len(ordered)), positions], np.float64)

    # Trim 5% from each end. With few distinct values, trim up to 3, but no more than a third.
    trimmed = np.maximum(top_rank // 20, np.minimum(top_rank // 3, 3))
    return value_at(trimmed), value_at(top_rank - trimmed)


def find_tails(
    samples: Values, extremes: Values, deviations: Values, least_gain: float
) -> dict[int, tuple[Tails, float]]:
    """Find the columns that have far values, and whose gain would be at least `least_gain`.

    Return {the column's index: (its tails, its gain)}. `samples` has a row of sampled values for
    each column. `extremes` holds the minima and maxima, with shape (2, columns), and `deviations`
    the standard deviations. Those two describe all the training rows, and not only the sample.
    """
    found = {}
    with np.errstate(all="ignore"):
        lows, highs = find_bulk(samples)
        spans = highs - lows
        is_far = np.array([lows - extremes[0], extremes[1] - highs]) > NEAR_KNEE * spans
        for column in np.flatnonzero(is_far.any(axis=0) & (TAIL_SCALE * spans > 0)).tolist():
            below, above = np.where(is_far[:, column], NEAR_KNEE, FAR_KNEE) * spans[column]
            knees = lows[column] - below, highs[column] + above
            tails = Tails(*map(float, (*knees, TAIL_SCALE * spans[column])))
            compressed = np.std(tails.compress(samples[column].astype(np.float64)) / tails.unit)
            deviation = np.fmin(deviations[column], np.ptp(extremes[:, column]))
            gain = float(deviation / tails.unit / compressed)
            if gain >= least_gain and np.isfinite(tails).all():
                found[column] = tails, gain
    return found


def _r_squared(values: Values, targets: Values) -> Values:
    """Return the R2 of a linear fit from `values` to each column of `targets`."""
    both = np.column_stack([values, targets])
    with np.errstate(all="ignore"):
        both /= np.abs(both).max(axis=0)
        both = (both - both.mean(axis=0)) / both.std(axis=0)
    return np.asarray(np.mean(both[:, :1] * both[:, 1:], axis=0) ** 2)


def targets_follow(values: Values, tails: Tails, targets: Values | None) -> bool:
    """Tell whether the far values predict a regression target, and so should not be compressed.

    They do if a straight line fits some target clearly better on the raw values than on the
    compressed ones. `targets` is None for classification, and the answer is then False.
    """
    if targets is None:
        return False
    is_present = ~np.isnan(values)
    values, targets = values[is_present], targets[is_present]
    follows = _r_squared(values, targets) > _r_squared(tails.compress(values), targets) + R2_MARGIN
    far = tails.outside(values)
    # Several far values must also predict the target among themselves, with an R2 over 0.25.
    if far.sum() > 1:
        follows &= _r_squared(values[far], targets[far]) > 0.25
    return bool(follows.any())


def logarithmic_tails(sample: Values) -> Tails | None:
    """Return tails that take logarithms, if the column's sizes are spread over many decades.

    Sizes in two clusters do not count. The lower one is more likely the rounding error of zeros.
    """
    sizes = np.abs(sample[sample != 0], dtype=np.float64)
    if len(sizes) == 0 or sizes.max() / 10**MOST_DECADES <= sizes.min():
        return None
    decades = np.log10(np.unique(sizes))
    bulk = decades[len(decades) // 20 : len(decades) - len(decades) // 20]
    span = bulk[-1] - bulk[0]
    if len(decades) < FEWEST_SIZES or span <= MOST_DECADES or np.diff(bulk).max() > span / 2:
        return None
    unit = float(10 ** max(decades[0], bulk[0] - span / 10, -290))
    return Tails(-unit, unit, unit)


def learn_column_tails(values: Values, training: TrainingRows) -> Tails | None:
    """Choose the compression of a table's column from its training values, which may hold NaN.

    If nothing needs compressing, the knees go outside the training range, where they affect only
    new rows. Return None if no knees can be placed, as for a constant column.
    """
    present = values[~np.isnan(values)]
    low, high = float(present.min()), float(present.max())
    sample = present[None, :: -(-len(present) // SAMPLE_ROWS)]
    logarithmic = logarithmic_tails(sample[0])
    if logarithmic and not targets_follow(values, logarithmic, training.amounts):
        return logarithmic
    with np.errstate(all="ignore"):
        deviation = present.std(keepdims=True)
    for tails, _ in find_tails(sample, np.c_[[low, high]], deviation, LEAST_TABLE_GAIN).values():
        if not targets_follow(values, tails, training.amounts):
            return tails
    span = high - low
    saturates = training.settings.saturates
    knee, unit = (SATURATING_KNEE, SATURATING_TAIL_SCALE) if saturates else (FAR_KNEE, TAIL_SCALE)
    tails = Tails(low - knee * span, high + knee * span, unit * span)
    return tails if tails.unit > 0 and np.isfinite(tails).all() else None


def _past_a_gap(values: Values, distances: Values, span: float) -> Flags:
    """Flag the isolated values at one end of a column.

    `distances` says how far each value lies towards that end, measured from the bulk's opposite
    edge. `span` is the bulk's width.
    """
    distinct, first, counts = np.unique(distances, return_index=True, return_counts=True)
    sizes = np.abs(values[first])
    # A value looks like a sentinel if it occurs three times or more, or is 99, 999 and so on.
    is_sentinel = (counts > 2) | ((sizes >= 99) & (np.log10(sizes + 1) % 1 == 0))
    gaps = np.where(is_sentinel, SENTINEL_GAP, ISOLATING_GAP)[1:] * np.maximum(distinct[:-1], span)
    beyond = distances >= distinct[1:][np.diff(distinct) > gaps].min(initial=np.inf)
    is_one_sentinel = beyond.any() and np.ptp(values[beyond]) == 0 and values[beyond][0] != 0
    return np.asarray(beyond & (beyond.mean() <= MOST_ISOLATED or bool(is_one_sentinel)))


def isolated(columns: Values) -> Flags:
    """Flag the few values that a wide gap separates from the rest of their column.

    `columns` has a row for each column, and so has the result. Up to 1,000 values of each are used
    to find its bulk.
    """
    with np.errstate(all="ignore"):
        lows, highs = find_bulk(columns[:, :: -(-columns.shape[1] // 1000)])
        spans = highs - lows
        flags = np.zeros(columns.shape, bool)
        for sign, edges, ends in ((1, lows, columns.max(1)), (-1, highs, columns.min(1))):
            furthest = sign * (ends - edges)
            for column in np.flatnonzero((furthest > (1 + SENTINEL_GAP) * spans) & (spans > 0)):
                distances = sign * (columns[column] - edges[column])
                flags[column] |= _past_a_gap(columns[column], distances, spans[column])
    return flags
