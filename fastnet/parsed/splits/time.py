"""Folds that are blocks of time, and test rows that are the latest."""

import numpy as np

from fastnet.base.types import Indices, RawArray, Values
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.splits.base import Fold
from fastnet.parsed.splits.groups import GroupSplitter

# A fold is several blocks, spread over the whole time, so that every member sees every season.
BLOCKS_PER_HAND = 5
MOST_LOST = 0.25  # To keep groups whole, a test may cost this share of the earlier rows.


class TimeSplitter(GroupSplitter):
    """Rows of one moment stay together. If the caller named groups, those stay whole instead."""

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

    def _deal(self, rows: Indices, groups: Indices, hands: int) -> Indices:
        """Cut the groups into blocks, in the order of time, and deal the blocks out in turn."""
        sizes = np.bincount(groups)
        ranks = np.unique(self._times[rows], return_inverse=True)[1]
        in_order = np.argsort(np.bincount(groups, ranks) / sizes, kind="stable")
        rows_before = np.cumsum(sizes[in_order]) - sizes[in_order]
        blocks = rows_before * (BLOCKS_PER_HAND * hands) // len(rows)
        dealt = np.empty_like(in_order)
        dealt[in_order] = np.unique(blocks, return_inverse=True)[1] % hands
        return dealt

    def test_folds(self, rows: Indices, share: float) -> list[Fold]:
        """Hold out the latest rows, and train only on earlier ones.

        A group that has rows on both sides gives either its later rows or its earlier ones.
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
