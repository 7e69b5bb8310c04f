"""Permutation importance: how much the loss rises when one column is shuffled."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from fastnet.base.types import Indices
from fastnet.engine.rows import Rows

ENOUGH_ROWS = 10_000  # Fewer rows than this are shuffled several times, to reduce the noise.
MOST_REPEATS = 10  # By default, no column is shuffled more often than this.
MOST_SHUFFLES = 500  # With many columns, the repeats are cut to keep to about this many in all.

# A shuffler returns the rows with one span of columns reordered, or None if nothing would change.
Shuffler = Callable[[slice, Indices], Rows | None]


def _dense_shuffler(rows: Rows) -> Shuffler:
    """Build a shuffler that reuses one copy of the rows, undoing each shuffle before the next."""
    work = rows.dense(np.arange(rows.count)).copy()
    moved = slice(0)
    original = work[:, :0]

    def shuffled(span: slice, order: Indices) -> Rows | None:
        nonlocal moved, original
        work[:, moved] = original
        moved = span
        original = work[:, span].copy()
        work[:, span] = original[order]
        return Rows(work) if (original != original[0]).any() else None

    return shuffled


def _sparse_shuffler(rows: Rows) -> Shuffler:
    """Build a shuffler that keeps the rows sparse."""
    matrix = rows.as_scipy().astype(np.float64)
    is_used = np.bincount(matrix.indices, minlength=rows.width) > 0

    def shuffled(span: slice, order: Indices) -> Rows | None:
        if not is_used[span].any():
            return None
        in_span = matrix.copy()
        in_span.data *= (span.start <= in_span.indices) & (in_span.indices < span.stop)
        in_span.eliminate_zeros()
        return Rows(matrix - in_span + in_span[order])

    return shuffled


def permutation_importance[Name](
    rows: Rows,
    spans: Mapping[Name, slice],
    mean_loss: Callable[[Rows], float],
    repeats: int | None,
    seed: int,
) -> dict[Name, float]:
    """Return the mean rise in the loss for each named column, largest first.

    `spans` gives the encoded columns that each original column became. Rows are encoded
    independently, so shuffling those is the same as shuffling the original.
    """
    if not repeats:
        repeats = min(-(-ENOUGH_ROWS // rows.count), MOST_REPEATS, MOST_SHUFFLES // len(spans) + 1)
    generator = np.random.default_rng(seed)
    baseline = mean_loss(rows)
    orders = [generator.permutation(rows.count) for _ in range(repeats)]
    shuffled = _sparse_shuffler(rows) if rows.sparse else _dense_shuffler(rows)

    def rises(span: slice) -> Iterator[float]:
        for order in orders:
            changed = shuffled(span, order)
            yield mean_loss(changed) - baseline if changed else 0.0

    found = {name: sum(rises(span)) / repeats for name, span in spans.items()}
    return dict(sorted(found.items(), key=lambda item: -item[1]))
