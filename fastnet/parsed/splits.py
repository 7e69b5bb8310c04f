"""A split says which rows each member trains on, and which it holds out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from fastnet.base.types import Flags, Indices
from fastnet.errors import InputError
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.targets import strata_of

INNER_FOLDS = 10
TEST_SHARE = 0.2
VALIDATION, TEST = 0, 2  # Each has a random stream, so that one seed draws the two independently.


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

    def deal_folds(self, rows: Indices) -> Indices:
        """Give each of some training rows a fold number, for an encoder that cross-fits on them."""
        numbers = np.full(len(self.data.targets.y), INNER_FOLDS)
        for number, fold in enumerate(self.folds(rows, 1 / INNER_FOLDS, INNER_FOLDS)):
            numbers[fold.held_out] = number
        return numbers[rows]

    def split(self, rows: Indices, share: float, members: int) -> Split:
        folds = self.folds(rows, share, members) if share else []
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


def choose_splitter(data: Data, choices: Choices, purpose: int = VALIDATION) -> Splitter:
    kind = next(kind for kind in Splitter.kinds if kind.suits(data, choices))
    return kind(data, choices["task"], [choices["seed"], purpose])


def hold_out(data: Data, choices: Choices, share: float, purpose: int) -> tuple[Data, Data]:
    """Return the rows that are kept, and those that are held out. These lose their weights."""
    split = choose_splitter(data, choices, purpose).split(np.arange(data.x.count), share, 1)
    if len(split.held_out) == 0:
        raise InputError("there are too few rows of each class to hold any out; give test rows")
    unweighted = data._replace(targets=data.targets._replace(sample_weight=None))
    return data.take(split.training), unweighted.take(split.held_out)
