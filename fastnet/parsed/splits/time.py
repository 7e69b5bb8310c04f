"""Split rows that are ordered in time: validate on blocks of time, and test on the latest rows.

As in `groups.py`, rows are assigned to *buckets*, and each fold holds out one or more buckets.
"""

import numpy as np

from fastnet.base.types import Indices, RawArray, Values
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.splits.base import Fold
from fastnet.parsed.splits.groups import GroupSplitter

# A bucket is this many blocks, spread over the whole period, so that every net sees every season.
BLOCKS_PER_BUCKET = 5
# A group with rows in the test set must give up its earlier rows. Further groups are tested only
# while training loses at most this share of all the earlier rows.
MOST_LOST = 0.25


class TimeSplitter(GroupSplitter):
    """The splitter for data with a time column.

    Rows with the same time form a group, which stays whole. If the caller named groups, those stay
    whole instead.
    """

    @classmethod
    def suits(cls, data: Data, choices: Choices) -> bool:
        return data.relations.times is not None

    @property
    def _times(self) -> Values:
        assert self.data.relations.times is not None
        return self.data.relations.times

    def _labels(self) -> RawArray:
        groups = self.data.relations.groups
        return self._times if groups is None else groups

    def _assign(self, rows: Indices, groups: Indices, buckets: int) -> Indices:
        """Cut the groups into blocks in order of time, and assign those to buckets round-robin."""
        sizes = np.bincount(groups)
        ranks = np.unique(self._times[rows], return_inverse=True)[1]
        in_order = np.argsort(np.bincount(groups, ranks) / sizes, kind="stable")
        rows_before = np.cumsum(sizes[in_order]) - sizes[in_order]
        blocks = rows_before * (BLOCKS_PER_BUCKET * buckets) // len(rows)
        assigned = np.empty_like(in_order)
        assigned[in_order] = np.unique(blocks, return_inverse=True)[1] % buckets
        return assigned

    def test_folds(self, rows: Indices, share: float) -> list[Fold]:
        """Hold out the latest rows, and train only on earlier ones.

        A group with rows on both sides of the cut gives either its later rows to the test or its
        earlier rows to training, never both. The groups that lose the fewest earlier rows for each
        later one are tested first.
        """
        times = self._times[rows]
        start = np.quantile(times, 1 - share, method="higher")
        is_later = times >= start if start > times.min() else times > start
        groups = self._groups(rows)
        earlier, later = np.bincount(groups, ~is_later), np.bincount(groups, is_later)
        tested = np.flatnonzero(later)
        tested = tested[np.argsort(earlier[tested] / later[tested], kind="stable")]
        affordable = np.count_nonzero(np.cumsum(earlier[tested]) <= MOST_LOST * earlier.sum())
        is_tested = np.isin(groups, tested[: max(int(affordable), 1)])
        fold = Fold(rows[~is_later & ~is_tested], rows[is_later & is_tested])
        return [fold] if len(fold.training) and len(fold.held_out) else []
