"""The usual way of splitting: at random, with each class in the same proportion in every part."""

from itertools import pairwise

import numpy as np

from fastnet.base.types import Flags, Indices
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.splits import INNER_FOLDS, Fold, Splitter
from fastnet.parsed.targets import strata_of


class RandomSplitter(Splitter):
    @classmethod
    def suits(cls, data: Data, choices: Choices) -> bool:
        return True

    def _shuffle_by_class(self, rows: Indices) -> tuple[Indices, Flags]:
        """Shuffle the rows with each class together, and flag the first row of each class."""
        shuffled = np.random.default_rng(self.seed).permutation(rows)
        is_first = np.zeros(len(rows), bool)
        is_first[0] = True
        strata = strata_of(self.data.targets.y, self.task)
        if strata is None:
            return shuffled, is_first
        _, firsts, classes = np.unique(strata[shuffled], return_index=True, return_inverse=True)
        # Classes are ranked by where they first appear, so that their names do not matter.
        ranks = np.argsort(np.argsort(firsts)).astype(np.min_scalar_type(len(firsts)))[classes]
        by_class = np.argsort(ranks, kind="stable")
        is_first[1:] = np.diff(ranks[by_class]) != 0
        return shuffled[by_class], is_first

    def _hold_out_once(self, rows: Indices, share: float) -> list[Indices]:
        """Each class gives its share, to within one row, and keeps at least one row."""
        shuffled, is_first = self._shuffle_by_class(rows)
        eligible = shuffled[~is_first]
        count = min(max(round(share * len(rows)), 1), len(eligible))
        if count == 0:
            return []
        return [eligible[((np.arange(count) + 0.5) * len(eligible) / count).astype(int)]]

    def _hold_out_in_turn(self, rows: Indices, share: float, count: int) -> list[Indices]:
        """Folds overlap only once they have covered all the rows.

        The only row of a class is never held out, since no member could learn it from the others.
        """
        shuffled, is_first = self._shuffle_by_class(rows)
        eligible = shuffled[~(is_first & np.append(is_first[1:], True))]
        if len(eligible) < 2:
            return []
        # The rows are dealt out like cards, so that any run of a fold's length has every class.
        hands = min(max(round(1 / share), 2), len(eligible))
        ring = eligible[np.argsort(np.arange(len(eligible)) % hands, kind="stable")]
        bounds = np.round(np.arange(count + 1) * max(share * len(ring), 1)).astype(int)
        return [
            ring.take(np.arange(first, min(stop, first + len(ring) - 1)), mode="wrap")
            for first, stop in pairwise(bounds)
        ]

    def folds(self, rows: Indices, share: float, count: int) -> list[Fold]:
        parts = (
            self._hold_out_once(rows, share)
            if count == 1
            else self._hold_out_in_turn(rows, share, count)
        )
        return [Fold(rows[np.isin(rows, held, invert=True, kind="table")], held) for held in parts]

    def deal_folds(self, rows: Indices) -> Indices:
        return np.random.default_rng(0).integers(INNER_FOLDS, size=len(rows))
