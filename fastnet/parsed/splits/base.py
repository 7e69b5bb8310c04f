"""A split says which rows each member trains on, and which it holds out."""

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

INNER_FOLDS = 10


def deal_at_random(rows: Indices) -> Indices:
    return np.random.default_rng(0).integers(INNER_FOLDS, size=len(rows))


class Fold(NamedTuple):
    """One member's rows, as positions in the data."""

    training: Indices
    held_out: Indices


class Split(NamedTuple):
    """Everything that learns from the targets takes its rows from here."""

    folds: Sequence[Fold]  # There is one for each member, or just one if they all share it.
    training: Indices  # These are the rows that the model as a whole learns from.
    held_out: Indices  # These are the rows that any member holds out.
    splitter: Splitter


@dataclass(frozen=True)
class Splitter(ABC):
    """A way of splitting. A subclass defines `suits` and `folds`, and needs no other edit."""

    data: Data
    task: str
    seed: Sequence[int]

    kinds: ClassVar[list[type[Splitter]]] = []

    def __init_subclass__(cls) -> None:
        cls.kinds.insert(0, cls)

    @classmethod
    @abstractmethod
    def suits(cls, data: Data, choices: Choices) -> bool:
        """Tell whether to split this data this way. The last splitter defined is asked first."""

    @abstractmethod
    def folds(self, rows: Indices, share: float, count: int) -> list[Fold]:
        """Return `count` folds of `rows` that each hold out about `share`, or none if it cannot."""

    def test_folds(self, rows: Indices, share: float) -> list[Fold]:
        """Return one fold whose held-out rows stand for new ones, or none if it cannot."""
        return self.folds(rows, share, 1)

    def check(self, rows: Indices, folds: list[Fold]) -> None:  # noqa: B027
        """Refuse folds that are too poor for what the caller asked."""

    def deal_folds(self, rows: Indices) -> Indices:
        """Give each of some training rows a fold number, for an encoder that cross-fits on them."""
        numbers = np.full(len(self.data.targets.y), INNER_FOLDS)
        for number, fold in enumerate(self.folds(rows, 1 / INNER_FOLDS, INNER_FOLDS)):
            numbers[fold.held_out] = number
        return numbers[rows]

    def split(self, rows: Indices, share: float, members: int) -> Split:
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
    """The usual way: at random, with each class in the same proportion in every part."""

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
        return deal_at_random(rows)
