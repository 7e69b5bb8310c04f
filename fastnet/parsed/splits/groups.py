"""Folds that keep each group of rows whole, and each row with its duplicates (*copies*).

A group is, for example, one patient's visits. The groups are first assigned to *buckets* of about
equal size and class balance. Each fold then holds out one or more buckets.
"""

from fractions import Fraction

import numpy as np

from fastnet.base.types import Indices, RawArray
from fastnet.errors import InputError
from fastnet.messages import option
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.relations import merge_groups, renumber
from fastnet.parsed.splits.base import Fold, Splitter
from fastnet.parsed.targets import strata_of

FEWEST_GROUPS = 3  # With two, each net would learn from one group and be judged on the other.
NEVER_HELD_OUT = -1  # This is the bucket of a group that always stays in the training rows.


class GroupSplitter(Splitter):
    """The splitter for data in which the caller named groups, or duplicates were found."""

    @classmethod
    def suits(cls, data: Data, choices: Choices) -> bool:
        return data.relations.groups is not None or data.relations.copies is not None

    def _labels(self) -> RawArray | None:
        """Return values that are equal for rows that must stay together, copies aside."""
        return self.data.relations.groups

    def _groups(self, rows: Indices) -> Indices:
        """Return each row's group, numbered from 0. Groups that share a duplicate are merged."""
        labels, copies = self._labels(), self.data.relations.copies
        groups = np.arange(len(rows)) if labels is None else labels[rows]
        return renumber(groups) if copies is None else merge_groups(groups, copies[rows])

    def _assign(self, rows: Indices, groups: Indices, buckets: int) -> Indices:
        """Return each group's bucket, so that all buckets have about the same share of each class.

        The method is greedy. The groups that hold the largest shares of their classes go first,
        each to the bucket that most lacks those classes. Groups with the same count of each class
        are assigned round-robin in one step, so that many small groups cost little.
        """
        generator = np.random.default_rng(self.seed)
        strata = strata_of(self.data.targets.y[rows], self.task)
        classes = np.zeros_like(rows) if strata is None else renumber(strata)
        totals, sizes = np.bincount(classes), np.bincount(groups)
        # Summing a random code for each row's class hashes a group's class counts: its profile.
        class_codes = generator.integers(2**30, size=len(totals))
        profiles = renumber(np.bincount(groups, class_codes[classes]))
        shuffled = generator.permutation(len(sizes))
        by_profile = shuffled[np.argsort(profiles[shuffled], kind="stable")]
        alike_groups = np.split(by_profile, np.cumsum(np.bincount(profiles))[:-1])
        weights = np.bincount(groups, 1 / totals[classes])
        classes_by_group = classes[np.argsort(groups, kind="stable")]
        stops = np.cumsum(sizes)

        # A bucket's row has its share of each class so far, and lastly its share of all the rows.
        loads = np.zeros((buckets, len(totals) + 1))
        assigned = np.full(len(sizes), NEVER_HELD_OUT)
        for alike in sorted(alike_groups, key=lambda each: -weights[each[0]]):
            stop, size = stops[alike[0]], sizes[alike[0]]
            shares = np.bincount(classes_by_group[stop - size : stop], None, len(totals)) / totals
            # This group is exactly one whole class, so no other group could teach that class.
            if shares.max() == shares.sum() == 1:
                continue
            load = np.append(shares, size / len(rows))
            neediest = np.argsort((loads * load).sum(axis=1), kind="stable")
            assigned[alike] = np.resize(neediest, len(alike))
            loads += np.bincount(assigned[alike], minlength=buckets)[:, None] * load
        # Shuffle the buckets, but put last any whose size is off by more than half, as with one
        # huge group. A single net holds out the first bucket, so that should be a typical one.
        is_uneven = np.abs(loads[:, -1] * buckets - 1) > 0.5
        places = np.argsort(np.lexsort((generator.random(buckets), is_uneven)))
        return np.where(assigned == NEVER_HELD_OUT, assigned, places[assigned])

    def folds(self, rows: Indices, share: float, count: int) -> list[Fold]:
        if len(rows) < 2:
            return []
        groups = self._groups(rows)
        # A share of 3/10, for example, needs 10 buckets, of which each fold holds out 3.
        fraction = Fraction(share).limit_denominator(max(round(1 / share), 10))
        assigned = self._assign(rows, groups, min(max(fraction.denominator, 2), len(rows)))[groups]
        # With few groups, some buckets are empty, and are left out here.
        buckets = np.unique(assigned[assigned != NEVER_HELD_OUT])
        if len(buckets) < 2:
            return []
        size = min(max(round(share * len(buckets)), 1), len(buckets) - 1)
        fold_buckets = np.resize(buckets, (count, size))
        held = (np.isin(assigned, own, kind="table") for own in fold_buckets)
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
