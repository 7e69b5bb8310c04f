"""Permutation importance: how much the loss rises when one column is shuffled."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from fastnet.base.types import Indices
from fastnet.engine.rows import Compressed, Rows

ENOUGH_ROWS, MOST_REPEATS = 10_000, 10  # few rows are shuffled several times, to calm the noise
MOST_SHUFFLES = 500  # past which many columns get fewer repeats

# Gives the rows with one span of their columns in another order, or None if that changes nothing.
Shuffler = Callable[[slice, Indices], Rows | None]


def _dense_shuffler(rows: Rows) -> Shuffler:
    """One copy of the rows serves for every span."""
    work = rows.dense(np.arange(rows.count)).copy()
    moved, kept = slice(0), work[:, :0]

    def shuffled(span: slice, order: Indices) -> Rows | None:
        nonlocal moved, kept
        work[:, moved] = kept
        moved, kept = span, work[:, span].copy()
        work[:, span] = kept[order]
        return Rows(work) if (kept != kept[0]).any() else None

    return shuffled


def _sparse_shuffler(rows: Compressed) -> Shuffler:
    from scipy.sparse import csr_array

    starts, columns, values, width = rows
    matrix = csr_array((values.astype(np.float64), columns, starts), (len(starts) - 1, width))
    is_lit = np.bincount(columns, minlength=width) > 0

    def shuffled(span: slice, order: Indices) -> Rows | None:
        if not is_lit[span].any():
            return None
        own = matrix.copy()
        own.data *= (span.start <= own.indices) & (own.indices < span.stop)
        own.eliminate_zeros()
        return Rows(matrix - own + own[order])

    return shuffled


def permutation_importance(
    rows: Rows,
    spans: Mapping[Any, slice],
    mean_loss: Callable[[Rows], float],
    repeats: int | None,
    seed: int,
) -> dict[Any, float]:
    """The largest first. Rows are encoded one by one, so shuffling a column shuffles its span."""
    repeats = repeats or min(
        -(-ENOUGH_ROWS // rows.count), MOST_REPEATS, MOST_SHUFFLES // len(spans) + 1
    )
    generator, usual = np.random.default_rng(seed), mean_loss(rows)
    orders = [generator.permutation(rows.count) for _ in range(repeats)]
    shuffled = _sparse_shuffler(rows.sparse) if rows.sparse else _dense_shuffler(rows)

    def rises(span: slice) -> Iterator[float]:
        for order in orders:
            changed = shuffled(span, order)
            yield mean_loss(changed) - usual if changed else 0.0

    found = {name: sum(rises(span)) / repeats for name, span in spans.items()}
    return dict(sorted(found.items(), key=lambda item: -item[1]))
