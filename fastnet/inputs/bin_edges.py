"""Choose the edges at which numeric inputs are cut into bins.

Most edges are quantiles. Where the targets jump, an edge lies on each side, to make a sharp step.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Array, Indices, Values
from fastnet.engine.bins import NARROWEST_PIECE, Bins
from fastnet.engine.rows import Rows
from fastnet.inputs.scaling import Scaling
from fastnet.inputs.training_rows import TargetColumns

SAMPLE_ROWS = 8192
MOST_JUMPS = 5
CLEAR_GAIN = 20  # A jump must cut the targets' sum of squares by this. Chance gives at most 10.
FEWEST_ROWS = 5  # A jump needs this many on each side.
OVERHANG = 0.125  # The outer edges lie this share of a bin beyond a lone extreme value.


class Leaf(NamedTuple):
    """A run of an input's sorted distinct values, and the best place to cut it."""

    gain: float
    cut: int
    first: int
    stop: int


def _quantiles(counts: Indices, bins: int) -> Indices:
    """Return positions among the distinct values, which have these `counts`."""
    if len(counts) <= bins + 1:
        return np.arange(len(counts))
    # A common value counts for at most one bin, or it would use up several edges.
    total = np.cumsum(np.minimum(counts, counts.sum() / bins))
    return np.searchsorted(total, np.linspace(total[0], total[-1], bins + 1))


def _jumps(counts: Indices, sums: Values, most: int) -> Indices:
    """Return the cuts of a small decision tree on one input.

    `sums` holds each target's sum over the rows of each distinct value.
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

    leaves = [leaf(0, len(counts))]
    while len(leaves) <= most and (best := max(leaves)).gain > CLEAR_GAIN:
        leaves.remove(best)
        leaves += [leaf(best.first, best.cut), leaf(best.cut, best.stop)]
    return np.array([each.first for each in leaves if each.first], np.int64)


def _cut(values: Array, targets: Values, bins: int) -> tuple[Array, Values]:
    """Return a number's edges, and the means of what `Bins` makes of it: itself and its ramps."""
    distinct, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    if bins == 0 or len(distinct) < 3:
        return distinct[:1], np.zeros(1)
    sums = np.array([np.bincount(positions, target) for target in targets], np.float64)
    jumps = _jumps(counts, sums, min(MOST_JUMPS, bins // 4))
    chosen = np.concatenate([_quantiles(counts, bins - 2 * len(jumps)), jumps - 1, jumps])
    edges = distinct[np.unique(chosen)]
    edges = edges[np.diff(edges, prepend=-np.inf) >= 2 * NARROWEST_PIECE]
    if len(distinct) > bins + 1 and len(edges) > 1:
        # A lone extreme falls just short of the input's true end. A slope that turned there would
        # trap an optimiser that searches up to that end.
        edges[[0, -1]] += OVERHANG * (edges[[0, -1]] - edges[[1, -2]]) * (counts[[0, -1]] == 1)
    # Across a bin, the mean of min(value, edge) rises by the bin's width times its ramp's mean.
    below = np.searchsorted(distinct, edges)
    exact_edges = edges.astype(np.float64)
    rows, totals = (np.append(0, np.cumsum(each))[below] for each in (counts, counts * distinct))
    capped_means = (totals + (len(values) - rows) * exact_edges) / len(values)
    return edges, np.append(0, (np.diff(capped_means) / np.diff(exact_edges)).clip(0, 1))


def with_bins(
    scaling: Scaling, rows: Rows, level_counts: Indices, targets: TargetColumns, bins: int
) -> Scaling:
    """Cut each number into at most so many `bins`. An input that holds levels is left unscaled."""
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
