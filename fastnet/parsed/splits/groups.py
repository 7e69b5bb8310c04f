"""Folds that keep each group of rows whole, and each row together with its copies.

The groups are dealt into *hands* of about one size, as cards are. A fold is one or more hands.
"""

from fractions import Fraction

import numpy as np

from fastnet.base.types import Indices, RawArray
from fastnet.errors import InputError
from fastnet.messages import option
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.relations import renumber
from fastnet.parsed.splits.base import Fold, Splitter
from fastnet.parsed.targets import strata_of

FEWEST_GROUPS = 3  # With two, each member would learn from one group and be judged on the other.
NEVER_HELD_OUT = -1


def merge_groups(first: Indices, second: Indices) -> Indices:
    """Number the rows so that two share a number if either grouping links them."""
    first, second = renumber(first), renumber(second)
    owners = np.empty_like(first)
    owners[second] = first
    if (owners[second] == first).all():  # This usual case spares the import below.
        return first
    from scipy.sparse import coo_array, csgraph

    size = len(first)
    links = coo_array((np.ones(size, bool), (first, size + second)), (2 * size, 2 * size))
    return renumber(csgraph.connected_components(links, directed=False)[1][first])


class GroupSplitter(Splitter):
    @classmethod
    def suits(cls, data: Data, choices: Choices) -> bool:
        return data.relations.groups is not None or data.relations.copies is not None

    def _labels(self) -> RawArray | None:
        """Return values that are equal for rows that must stay together, copies aside."""
        return self.data.relations.groups

    def _groups(self, rows: Indices) -> Indices:
        """Number the groups of these rows from 0. A copy joins the groups that it appears in."""
        labels, copies = self._labels(), self.data.relations.copies
        groups = np.arange(len(rows)) if labels is None else labels[rows]
        return renumber(groups) if copies is None else merge_groups(groups, copies[rows])

    def _deal(self, rows: Indices, groups: Indices, hands: int) -> Indices:
        """Give each group a hand, so that every hand has about the same share of each class.

        The groups that weigh most go first, each to the hand that most lacks its classes. Groups
        with the same count of each class are dealt in one step, so many small ones cost little.
        """
        generator = np.random.default_rng(self.seed)
        strata = strata_of(self.data.targets.y[rows], self.task)
        classes = np.zeros_like(rows) if strata is None else renumber(strata)
        totals, sizes = np.bincount(classes), np.bincount(groups)
        class_codes = generator.integers(2**30, size=len(totals))
        kinds = renumber(np.bincount(groups, class_codes[classes]))
        shuffled = generator.permutation(len(sizes))
        by_kind = shuffled[np.argsort(kinds[shuffled], kind="stable")]
        alike_groups = np.split(by_kind, np.cumsum(np.bincount(kinds))[:-1])
        weights = np.bincount(groups, 1 / totals[classes])
        classes_by_group = classes[np.argsort(groups, kind="stable")]
        stops = np.cumsum(sizes)

        # Each hand holds these shares of each class, and lastly of all the rows.
        loads = np.zeros((hands, len(totals) + 1))
        dealt = np.full(len(sizes), NEVER_HELD_OUT)
        for alike in sorted(alike_groups, key=lambda each: -weights[each[0]]):
            stop, size = stops[alike[0]], sizes[alike[0]]
            shares = np.bincount(classes_by_group[stop - size : stop], None, len(totals)) / totals
            if shares.max() == shares.sum() == 1:  # No other group could teach its one class.
                continue
            load = np.append(shares, size / len(rows))
            neediest = np.argsort((loads * load).sum(axis=1), kind="stable")
            dealt[alike] = np.resize(neediest, len(alike))
            loads += np.bincount(dealt[alike], minlength=hands)[:, None] * load
        # A lone net holds out the first hand, so a hand with one huge group goes last.
        is_odd = np.abs(loads[:, -1] * hands - 1) > 0.5
        places = np.argsort(np.lexsort((generator.random(hands), is_odd)))
        return np.where(dealt == NEVER_HELD_OUT, dealt, places[dealt])

    def folds(self, rows: Indices, share: float, count: int) -> list[Fold]:
        if len(rows) < 2:
            return []
        groups = self._groups(rows)
        fraction = Fraction(share).limit_denominator(max(round(1 / share), 10))
        dealt = self._deal(rows, groups, min(max(fraction.denominator, 2), len(rows)))[groups]
        hands = np.unique(dealt[dealt != NEVER_HELD_OUT])  # With few groups, some hands are empty.
        if len(hands) < 2:
            return []
        size = min(max(round(share * len(hands)), 1), len(hands) - 1)
        turns = np.resize(hands, (count, size))
        held = (np.isin(dealt, turn, kind="table") for turn in turns)
        return [Fold(rows[~is_held], rows[is_held]) for is_held in held]

    def check(self, rows: Indices, folds: list[Fold]) -> None:
        if self.data.relations.groups is None:
            return
        count = self._groups(rows).max() + 1
        if count < FEWEST_GROUPS:
            raise InputError(
                t"{option('groups')} needs at least {FEWEST_GROUPS} groups, so that some can be "
                t"held out whole, but the training rows have {count}"
            )
        if not folds:
            raise InputError(
                t"{option('groups')} gives each class a group of its own, so there are too few "
                t"groups to hold any out"
            )
