"""A split says which rows each member trains on, and which it holds out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from fastnet.base.types import Indices
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data

INNER_FOLDS = 10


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
