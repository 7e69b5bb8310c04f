"""Where numeric columns are cut into bins.

Most edges are quantiles. Where the targets jump, one more lies on each side, to make a sharp step.
"""

from typing import NamedTuple

import numpy as np

from fastnet.base.types import Array, Values
from fastnet.engine.bins import NARROWEST_PIECE, Bins, Counts
from fastnet.engine.rows import Rows
from fastnet.engine.runner import InputMap
from fastnet.inputs.levels import KnownTargets

SAMPLE_ROWS = 8192
MOST_THRESHOLDS = 5
CLEAR_GAIN = 20  # in a target's sum of squares, of which a cut by chance gains about 10 at most
OVERHANG = 0.125  # as a share of the outermost piece
FEWEST_ROWS = 5  # on each side of a threshold


class Leaf(NamedTuple):
    """A run of the distinct values, and its best cut."""

    gain: float
    cut: int
    first: int
    stop: int


def _quantiles(counts: Counts, pieces: int) -> Counts:
    """Places among the distinct values. A value counts for at most a bin, or it would eat edges."""
    if len(counts) <= pieces + 1:
        return np.arange(len(counts))
    total = np.cumsum(np.minimum(counts, counts.sum() / pieces))
    return np.searchsorted(total, np.linspace(total[0], total[-1], pieces + 1))


def _thresholds(counts: Counts, sums: Values, most: int) -> Counts:
    """The cuts of a small tree on this column alone. `sums` has each target's, by value."""
    rows = np.append(0, np.cumsum(counts))
    totals = np.column_stack([np.zeros(len(sums)), np.cumsum(sums, axis=1)])

    def leaf(first: int, stop: int) -> Leaf:
        if stop - first < 2:
            return Leaf(0.0, first, first, stop)
        size, left = rows[stop] - rows[first], rows[first + 1 : stop] - rows[first]
        risen = totals[:, first + 1 : stop + 1] - totals[:, first, None]
        gaps = risen[:, :-1] - risen[:, -1:] * (left / size)
        gains = (gaps * gaps).sum(axis=0) * size / (left * (size - left))
        gains *= np.minimum(left, size - left) >= FEWEST_ROWS
        return Leaf(gains.max(), first + 1 + int(gains.argmax()), first, stop)

    leaves = [leaf(0, len(counts))]
    while len(leaves) <= most and (best := max(leaves)).gain > CLEAR_GAIN:
        leaves.remove(best)
        leaves += [leaf(best.first, best.cut), leaf(best.cut, best.stop)]
    return np.array([each.first for each in leaves if each.first], np.int64)


def _cut(values: Array, targets: Values, pieces: int) -> tuple[Array, Values]:
    """A number's edges, and the centres of its inputs."""
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if pieces == 0 or len(distinct) < 3:
        return distinct[:1], np.zeros(1)
    sums = np.array([np.bincount(places, target) for target in targets], np.float64)
    cuts = _thresholds(counts, sums, min(MOST_THRESHOLDS, pieces // 4))
    chosen = np.concatenate([_quantiles(counts, pieces - 2 * len(cuts)), cuts - 1, cuts])
    edges = distinct[np.unique(chosen)]
    edges = edges[np.diff(edges, prepend=-np.inf) >= 2 * NARROWEST_PIECE]
    if len(distinct) > pieces + 1 and len(edges) > 1:
        # A lone extreme falls just short of the column's true end. A slope that turned there would
        # trap an optimiser that searches up to that end.
        edges[[0, -1]] += OVERHANG * (edges[[0, -1]] - edges[[1, -2]]) * (counts[[0, -1]] == 1)
    # The mean of min(x, edge) rises across a piece by its width times its ramp's mean.
    below, wide = np.searchsorted(distinct, edges), edges.astype(np.float64)
    rows, totals = (np.append(0, np.cumsum(each))[below] for each in (counts, counts * distinct))
    capped = (totals + (len(values) - rows) * wide) / len(values)
    return edges, np.append(0, (np.diff(capped) / np.diff(wide)).clip(0, 1))


def learn_bins(
    rows: Rows, inputs: InputMap, levels: Counts, known: KnownTargets, pieces: int
) -> Bins:
    count = len(known.order)
    sample = np.sort(np.random.default_rng(0).choice(count, min(count, SAMPLE_ROWS), replace=False))
    columns = rows.columns(known.order[sample], np.arange(rows.width))
    edges, centres, targets = [], [], known.columns[:, sample]
    for values, shift, scale, level in zip(columns, *inputs[:2], levels, strict=True):
        if level:
            shares = np.bincount(values.astype(np.intp), minlength=level) / len(values)
            own = np.zeros(1, np.float32), shares
        else:
            own = _cut(((values - shift) * scale).astype(np.float32), targets, pieces)
        edges.append(own[0])
        centres.append(own[1])
    depth = np.arange(max(map(len, edges)))
    padded = np.column_stack([each.take(depth, mode="clip") for each in edges])
    return Bins(padded, levels, np.concatenate(centres, dtype=np.float32))
