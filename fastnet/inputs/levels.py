"""A text column for the binned operand: a level for each common category, and one for the rest.

The rest would lose all that they say of the target. So if they differ by more than chance, each
also gives its mean target, shrunk towards that of them all. A common category gives none: beside
its level, a mean that leaves out a row's own fold would tell the net what was left out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base import checks
from fastnet.base.types import Indices, Values
from fastnet.errors import InputError

FEWEST_ROWS = 5  # for a level of its own
FEW_CATEGORIES = 12
MOST_LEVELS = 2000  # each step sweeps the weights of them all
CLEAR_DEVIATIONS = 3
FOLDS = 10


class KnownTargets(NamedTuple):
    """Of the training rows, as a few standardised columns."""

    order: Indices
    columns: Values  # a row for each column, with a value for each row in `order`


def _prior_rows(numbers: Indices, counts: Indices, target: Values) -> float:
    """The variance within categories over that between them. Infinite if they are alike."""
    rows, groups = len(numbers), np.count_nonzero(counts)
    if not 1 < groups < rows:
        return np.inf
    between = np.sum(np.bincount(numbers, target, len(counts)) ** 2 / np.maximum(counts, 1))
    within = max(np.sum(target**2) - between, 1e-9) / (rows - groups)
    excess = between / (groups - 1) / within - 1
    if excess < CLEAR_DEVIATIONS * np.sqrt(2 / (groups - 1) + 2 / (rows - groups)):
        return np.inf
    return float((rows - np.sum(counts**2) / rows) / (groups - 1) / excess + 1e-6)


def _rare_targets(is_rare: NDArray[np.bool_], known: KnownTargets) -> Values:
    columns = known.columns[:, is_rare]
    return np.asarray(columns - columns.sum(axis=1, keepdims=True) / max(int(is_rare.sum()), 1))


@dataclass(frozen=True, eq=False)
class Levels:
    """Both have an entry for each category, and a last one for any that training never saw."""

    of_category: Indices
    means: Values  # a row for each input that holds a mean target

    @classmethod
    def learn(cls, numbers: Indices, categories: int, known: KnownTargets) -> Levels:
        """`numbers` are the training rows' categories."""
        counts = np.bincount(numbers, minlength=categories + 1)
        # Among many classes, a few means could not say which one a category points to.
        tells_class = len(known.columns) > 1 and any(
            _prior_rows(numbers, counts, target) < 1 for target in known.columns
        )
        fewest = 1 if categories <= FEW_CATEGORIES or tells_class else FEWEST_ROWS
        common = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
        common = np.sort(common[counts[common] >= fewest])
        of_category = np.full(categories + 1, len(common) if len(common) < categories else -1)
        of_category[common], counts[common] = np.arange(len(common)), 0
        is_rare, means = counts[numbers] > 0, np.zeros((len(known.columns), categories + 1))
        for mean, target in zip(means, _rare_targets(is_rare, known), strict=True):
            prior = _prior_rows(numbers[is_rare], counts, target)
            mean[:] = np.bincount(numbers[is_rare], target, len(counts)) / (counts + prior)
        return cls(of_category, means if means.any() else means[:0])

    @cached_property
    def count(self) -> int:
        return int(self.of_category.max()) + 1

    def check(self, categories: int) -> Levels:
        checks.finite_arrays(self, (len(self.means), categories + 1), "means")
        levels = self.of_category
        if levels.shape != (categories + 1,) or levels.dtype.kind != "i" or self.count < 1:
            raise InputError("its levels do not fit its categories")
        return self

    def inputs(self, numbers: Indices, known: KnownTargets | None) -> list[Values]:
        """A training row's means leave out its own fold, or they would give its target away."""
        levels, means = self.of_category[numbers], self.means[:, numbers]
        if known and len(means):
            is_rare = levels[known.order] == self.of_category[-1]
            rows = known.order[is_rare]
            own = numbers[rows] % len(self.of_category)
            cells = own * FOLDS + np.random.default_rng(0).integers(FOLDS, size=len(own))
            counts = np.bincount(own)
            other_rows = counts[own] - np.bincount(cells)[cells]
            for mean, target in zip(means, _rare_targets(is_rare, known), strict=False):
                others = np.bincount(own, target)[own] - np.bincount(cells, target)[cells]
                mean[rows] = others / (other_rows + _prior_rows(own, counts, target))
        return [levels.astype(np.float64), *means]
