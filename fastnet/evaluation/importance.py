"""Permutation importance: how much the loss rises when one column is shuffled."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fastnet.base.types import Indices, Values
from fastnet.engine.rows import Compressed, Rows
from fastnet.evaluation.spans import Span, owners_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ENOUGH_ROWS = 10_000  # Fewer rows than this are shuffled several times, to reduce the noise.
MOST_REPEATS = 10  # By default, no column is shuffled more often than this.
MOST_SHUFFLES = 500  # With many columns, the repeats are cut to keep to about this many in all.
BATCH_ENTRIES = 2**20  # Changed sparse rows are built and scored about this many non-zeros at once.

# This takes some rows, and the positions of the rows that they stand in for. It returns what each
# adds to the mean loss.
Scorer = Callable[[Rows, Indices], Values]


def _dense_rises(
    rows: Rows, spans: Sequence[Span], orders: Sequence[Indices], score: Scorer, usual: Values
) -> Iterator[float]:
    """Yield each span's rise, summed over the `orders`. All shuffles share one copy of the rows."""
    everyone = np.arange(rows.count)
    work = rows.dense(everyone).copy()
    for span in spans:
        original = work[:, span].copy()
        rise = 0.0
        if (original != original[0]).any():
            for order in orders:
                work[:, span] = original[order]
                rise += float(np.sum(score(Rows(work), everyone) - usual))
            work[:, span] = original
        yield rise


def _sparse_rises(
    rows: Rows, spans: Sequence[Span], order: Indices, score: Scorer, usual: Values
) -> Values:
    """Return each span's rise under one shuffle.

    A shuffle changes a row only if it or its *donor*, the row that it takes the span from, has a
    non-zero there. Only those rows are scored, so the cost follows the non-zeros and not the width.
    """
    assert rows.sparse is not None
    matrix = rows.as_scipy()
    owners = owners_of(spans, rows.width)
    donors = np.arange(rows.count).repeat(np.diff(matrix.indptr))
    keys = owners[matrix.indices] * rows.count
    changes = np.union1d(keys + donors, keys + np.argsort(order)[donors])

    def keeping(taken: Indices, shuffled: Indices, is_within: bool) -> csr_array:
        """Return the rows `taken`, each with only the entries within its span, or outside it."""
        part = matrix[taken]
        is_kept = (owners[part.indices] == shuffled.repeat(np.diff(part.indptr))) == is_within
        starts = np.append(0, np.cumsum(is_kept))[part.indptr]
        kept = Compressed(starts, part.indices[is_kept], part.data[is_kept], rows.width)
        return Rows(kept).as_scipy()

    rises = np.zeros(len(spans))
    step = BATCH_ENTRIES * rows.count // max(matrix.nnz, 1) + 1
    for top in range(0, len(changes), step):
        shuffled, changed = np.divmod(changes[top : top + step], rows.count)
        new = keeping(changed, shuffled, False) + keeping(order[changed], shuffled, True)
        rises += np.bincount(shuffled, score(Rows(new), changed) - usual[changed], len(spans))
    return rises


def permutation_importance[Name](
    rows: Rows, spans: Mapping[Name, Span], score: Scorer, repeats: int | None, seed: int
) -> dict[Name, float]:
    """Return the mean rise in the loss for each named column, largest first.

    `spans` gives the encoded columns that each original column became. Rows are encoded
    independently, so shuffling those is the same as shuffling the original.
    """
    if not repeats:
        repeats = min(-(-ENOUGH_ROWS // rows.count), MOST_REPEATS, MOST_SHUFFLES // len(spans) + 1)
    generator = np.random.default_rng(seed)
    usual = score(rows, np.arange(rows.count))
    orders = [generator.permutation(rows.count) for _ in range(repeats)]
    listed = list(spans.values())
    if rows.sparse:
        rises = np.sum(
            [_sparse_rises(rows, listed, order, score, usual) for order in orders], axis=0
        )
    else:
        rises = np.array(list(_dense_rises(rows, listed, orders, score, usual)))
    found = zip(spans, (rises / repeats).tolist(), strict=True)
    return dict(sorted(found, key=lambda item: -item[1]))
