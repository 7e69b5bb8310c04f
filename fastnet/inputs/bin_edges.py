"""Choose the edges at which numeric inputs are cut into bins.

Bins are a piecewise linear encoding, which `engine/bins.py` applies. The net gets the number
itself, and for each bin a *ramp*: an input that rises from 0 to 1 across that bin.

Most edges are quantiles. A *jump* is a place where the mean target changes abruptly between two
neighbouring values. Both of those values become edges, so that the net can make a sharp step.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Array, Indices, Values
from fastnet.engine.bins import Bins
from fastnet.engine.rows import Rows
from fastnet.inputs.scaling import Scaling
from fastnet.inputs.training_rows import TargetColumns

SAMPLE_ROWS = 8192  # the most training rows that are used to choose the edges
MOST_JUMPS = 5  # for each input
# A split of pure noise reduces the standardised targets' sum of squared errors by up to this.
NOISE_GAIN = 10
LEAST_JUMP_GAIN = 2 * NOISE_GAIN
FEWEST_ROWS = 5  # the rows that a jump needs on each side
# If an input's minimum or maximum occurs only once, its edge moves out by this share of a bin.
OVERHANG = 0.125
# Standardised values that are closer than this, relative to their size, may differ by rounding.
# No bin lies between them, so that the net cannot learn from it.
ROUNDING = 2**-20


class Leaf(NamedTuple):
    """A leaf of the tree in `_jumps`: the distinct values [first:stop], and their best split."""

    gain: float  # how much the split reduces the sum of squared errors
    cut: int  # the index of the first value to the right of the split
    first: int
    stop: int


def _quantiles(counts: Indices, bins: int) -> Indices:
    """Return the indices of the distinct values that cut the rows into `bins` about equal parts.

    `counts` holds the number of rows that have each distinct value, in order of value.
    """
    if len(counts) <= bins + 1:
        return np.arange(len(counts))
    # A common value counts for at most one bin, or it would use up several edges.
    total = np.cumsum(np.minimum(counts, counts.sum() / bins))
    return np.searchsorted(total, np.linspace(total[0], total[-1], bins + 1))


def _line_gain(values: Array, counts: Indices, sums: Values) -> float:
    """Return how much a line through these distinct values reduces the sum of squared errors."""
    centred = values - np.average(values.astype(np.float64), weights=counts)
    return float(np.sum((sums * centred).sum(axis=1) ** 2) / np.sum(counts * centred**2))


def _jumps(distinct: Array, counts: Indices, sums: Values, most: int) -> Indices:
    """Find up to `most` jumps, by growing a regression tree on one input, best split first.

    Return the index of the distinct value just after each jump. `counts` holds the number of rows
    that have each distinct value, and `sums` each target's sum over those rows. A split is a jump
    only if it fits its leaf clearly better than a line, or noise would cut a slope into steps.
    """
    rows = np.append(0, np.cumsum(counts))
    totals = np.column_stack([np.zeros(len(sums)), np.cumsum(sums, axis=1)])

    def leaf(first: int, stop: int) -> Leaf:
        if stop - first < 2:
            return Leaf(0.0, first, first, stop)
        size = rows[stop] - rows[first]
        left = rows[first + 1 : stop] - rows[first]
        left_sums = totals[:, first + 1 : stop + 1] - totals[:, first, None]
        gaps = left_sums[:, :-1] - left_sums[:, -1:] * (left / size)
        gains = (gaps * gaps).sum(axis=0) * size / (left * (size - left))
        gains *= np.minimum(left, size - left) >= FEWEST_ROWS
        return Leaf(gains.max(), first + 1 + int(gains.argmax()), first, stop)

    leaves, jumps = [leaf(0, len(counts))], []
    while len(leaves) <= most and (best := max(leaves)).gain > LEAST_JUMP_GAIN:
        leaves.remove(best)
        leaves += [leaf(best.first, best.cut), leaf(best.cut, best.stop)]
        own = slice(best.first, best.stop)
        if best.gain > _line_gain(distinct[own], counts[own], sums[:, own]) + NOISE_GAIN:
            jumps.append(best.cut)
    return np.array(jumps, np.int64)


def _cut(values: Array, targets: Values, bins: int) -> tuple[Array, Values]:
    """Return one numeric input's bin edges, and the means by which `Bins` centres its inputs.

    The first mean is for the number itself, and is always 0. The rest are those of its ramps.
    """
    distinct, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    if bins == 0 or len(distinct) < 3:
        return distinct[:1], np.zeros(1)
    sums = np.array([np.bincount(positions, target) for target in targets], np.float64)
    jumps = _jumps(distinct, counts, sums, min(MOST_JUMPS, bins // 4))
    chosen = np.concatenate([_quantiles(counts, bins - 2 * len(jumps)), jumps - 1, jumps])
    edges = distinct[np.unique(chosen)]
    edges = edges[np.diff(edges, prepend=-np.inf) >= ROUNDING * np.maximum(np.abs(edges), 1)]
    if len(distinct) > bins + 1 and len(edges) > 1:
        # A minimum or maximum that occurs once probably falls just short of the input's true limit.
        # The model's slope can change sign at an edge, which would trap someone who optimises the
        # prediction over that input. So those edges are moved outwards.
        edges[[0, -1]] += OVERHANG * (edges[[0, -1]] - edges[[1, -2]]) * (counts[[0, -1]] == 1)
    # Find the ramps' means without building the ramps. From a bin's lower edge to its upper one,
    # the mean of min(value, edge) rises by the bin's width times its ramp's mean.
    below = np.searchsorted(distinct, edges)
    exact_edges = edges.astype(np.float64)
    rows, totals = (np.append(0, np.cumsum(each))[below] for each in (counts, counts * distinct))
    capped_means = (totals + (len(values) - rows) * exact_edges) / len(values)
    return edges, np.append(0, (np.diff(capped_means) / np.diff(exact_edges)).clip(0, 1))


def with_bins(
    scaling: Scaling, rows: Rows, level_counts: Indices, targets: TargetColumns, bins: int
) -> Scaling:
    """Return `scaling` with bins added, at most `bins` of them for each numeric input.

    An input whose `level_counts` is not 0 holds a category's integer id, or *level* (see
    `columns/levels.py`). It is neither scaled nor cut, and its means are each level's share of the
    rows.
    """
    shifts = np.where(level_counts, 0.0, scaling.shift)
    scales = np.where(level_counts, 1.0, scaling.scale)
    count = len(targets.rows)
    sample = np.sort(np.random.default_rng(0).choice(count, min(count, SAMPLE_ROWS), replace=False))
    columns = rows.columns(targets.rows[sample], np.arange(rows.width))
    sample_targets = targets.values[:, sample]
    found = []
    for values, shift, scale, levels in zip(columns, shifts, scales, level_counts, strict=True):
        if levels:
            shares = np.bincount(values.astype(np.intp), minlength=levels) / len(values)
            found.append((np.zeros(1, np.float32), shares))
        else:
            found.append(_cut(((values - shift) * scale).astype(np.float32), sample_targets, bins))
    edges, centres = zip(*found, strict=True)
    depths = np.arange(max(map(len, edges)))
    padded_edges = np.column_stack([each.take(depths, mode="clip") for each in edges])
    learnt = Bins(padded_edges, level_counts, np.concatenate(centres, dtype=np.float32))
    return replace(scaling, shift=shifts, scale=scales, density=None, bins=learnt)
