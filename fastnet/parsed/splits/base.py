"""Split the rows into training and held-out rows: the interface, and the stratified random way.

A model is an ensemble of one or more nets, its *members*. A `Fold` is one member's training rows
and held-out rows, a `Split` is the folds of all the members, and a `Splitter` makes them.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from fastnet.base.types import Flags, Indices
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.relations import renumber
from fastnet.parsed.targets import strata_of

# Cross-fitting within the training rows, as in target encoding, uses this many folds.
INNER_FOLDS = 10


def deal_at_random(rows: Indices) -> Indices:
    """Give each row a random fold number below INNER_FOLDS. The seed is fixed."""
    return np.random.default_rng(0).integers(INNER_FOLDS, size=len(rows))


class Fold(NamedTuple):
    """One member's training rows and held-out rows, as positions in the data."""

    training: Indices
    held_out: Indices


class Split(NamedTuple):
    """The folds of all the members. Whatever learns from the targets takes its rows from here."""

    folds: Sequence[Fold]  # There is one for each member, or just one if they all share it.
    training: Indices  # These are the rows that the model as a whole learns from.
    held_out: Indices  # These are the rows that any member holds out.
    splitter: Splitter


@dataclass(frozen=True)
class Splitter(ABC):
    """A way of splitting rows. A subclass defines `suits` and `folds`, and registers itself."""

    data: Data
    task: str
    seed: Sequence[int]

    kinds: ClassVar[list[type[Splitter]]] = []  # every subclass, the latest defined first

    def __init_subclass__(cls) -> None:
        cls.kinds.insert(0, cls)

    @classmethod
    @abstractmethod
    def suits(cls, data: Data, choices: Choices) -> bool:
        """Tell whether to split this data this way. The last splitter defined is asked first."""

    @abstractmethod
    def folds(self, rows: Indices, share: float, count: int) -> list[Fold]:
        """Return `count` folds of `rows` that each hold out about `share` of them.

        Return an empty list if the rows cannot be split.
        """

    def test_folds(self, rows: Indices, share: float) -> list[Fold]:
        """Return a list of one fold whose held-out rows serve as a test set, or an empty list."""
        return self.folds(rows, share, 1)

    def check(self, rows: Indices, folds: list[Fold]) -> None:  # noqa: B027
        """Let a subclass refuse folds that cannot honour the caller's options."""

    def deal_folds(self, rows: Indices) -> Indices:
        """Give each of these training rows a fold number, for cross-fitting on them.

        A row that no fold holds out gets the number INNER_FOLDS.
        """
        numbers = np.full(len(self.data.targets.y), INNER_FOLDS)
        for number, fold in enumerate(self.folds(rows, 1 / INNER_FOLDS, INNER_FOLDS)):
            numbers[fold.held_out] = number
        return numbers[rows]

    def split(self, rows: Indices, share: float, members: int) -> Split:
        """Make a fold for each member. If no rows can be held out, all members train on all."""
        folds = []
        if share:
            folds = self.folds(rows, share, members)
            self.check(rows, folds)
        if not folds:
            return Split([Fold(rows, rows[:0])], rows, rows[:0], self)
        folds = [Fold(np.sort(fold.training), np.sort(fold.held_out)) for fold in folds]
        if members == 1:
            return Split(folds, folds[0].training, folds[0].held_out, self)
        held_out = np.flatnonzero(np.bincount(np.concatenate([fold.held_out for fold in folds])))
        return Split(folds, rows, held_out, self)


class RandomSplitter(Splitter):
    """The default splitter, which holds rows out at random, stratified by class."""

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
        classes = renumber(strata[shuffled])
        ranks = classes.astype(np.min_scalar_type(classes.max()))  # A small type sorts faster.
        by_class = np.argsort(ranks, kind="stable")
        is_first[1:] = np.diff(ranks[by_class]) != 0
        return shuffled[by_class], is_first

    def _hold_out_once(self, rows: Indices, share: float) -> list[Indices]:
        """Return the held-out rows of a single fold, in a list of one.

        Each class gives its share, to within one row, and keeps at least one row for training.
        """
        shuffled, is_first = self._shuffle_by_class(rows)
        eligible = shuffled[~is_first]
        count = min(max(round(share * len(rows)), 1), len(eligible))
        if count == 0:
            return []
        return [eligible[((np.arange(count) + 0.5) * len(eligible) / count).astype(int)]]

    def _hold_out_in_turn(self, rows: Indices, share: float, count: int) -> list[Indices]:
        """Return the held-out rows of `count` folds, which overlap only once all rows are used.

        The only row of a class is never held out, since no member could learn it from the others.
        """
        shuffled, is_first = self._shuffle_by_class(rows)
        eligible = shuffled[~(is_first & np.append(is_first[1:], True))]
        if len(eligible) < 2:
            return []
        # Reorder the rows, which are sorted by class, by taking every `stride`-th one. Each stretch
        # of a fold's length then has the classes in proportion. The folds are consecutive stretches
        # of this ring, and wrap around its end.
        stride = min(max(round(1 / share), 2), len(eligible))
        ring = eligible[np.argsort(np.arange(len(eligible)) % stride, kind="stable")]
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
        return deal_at_random(rows)
