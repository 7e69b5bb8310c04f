"""Categories for a net with bins. Each common one has a *level*, and the rare ones share one more.

Pooled like that, the rare categories would say nothing of the target. So if they differ by more
than chance, each also gives its mean target, shrunk towards that of them all (target encoding).
A common category gives no mean. Beside its level, a mean that leaves out a row's own fold would
tell the net what was left out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastnet.base import checks
from fastnet.base.types import Flags, Indices, Values
from fastnet.errors import InputError
from fastnet.inputs.training_rows import TargetColumns

FEWEST_ROWS = 5  # A category with fewer is rare, unless the column has only a few categories.
FEW_CATEGORIES = 12
MOST_LEVELS = 2000  # Every step of training updates the weights of them all.
CLEAR_DEVIATIONS = 3  # Categories must differ by this many times what chance would give.


def _shrinkage_rows(numbers: Indices, counts: Indices, target: Values) -> float:
    """Return how many rows' worth a category's mean is pulled towards the overall mean.

    That is the variance within categories over that between them. It is infinite if they are alike.
    """
    rows = len(numbers)
    groups = np.count_nonzero(counts)
    if not 1 < groups < rows:
        return np.inf
    between = np.sum(np.bincount(numbers, target, len(counts)) ** 2 / np.maximum(counts, 1))
    within = max(np.sum(target**2) - between, 1e-9) / (rows - groups)
    excess = between / (groups - 1) / within - 1
    if excess < CLEAR_DEVIATIONS * np.sqrt(2 / (groups - 1) + 2 / (rows - groups)):
        return np.inf
    return float((rows - np.sum(counts**2) / rows) / (groups - 1) / excess + 1e-6)


def _centred_targets(is_rare: Flags, targets: TargetColumns) -> Values:
    columns = targets.values[:, is_rare]
    return np.asarray(columns - columns.sum(axis=1, keepdims=True) / max(int(is_rare.sum()), 1))


@dataclass(frozen=True, eq=False)
class Levels:
    """Both arrays have an entry for each category, and a last one for any that is unseen."""

    of_category: Indices  # If no category is rare, an unseen one has level -1.
    means: Values  # There is a row for each input that holds a mean target.

    @classmethod
    def learn(cls, numbers: Indices, categories: int, targets: TargetColumns) -> Levels:
        """`numbers` holds the category of each training row."""
        counts = np.bincount(numbers, minlength=categories + 1)
        # Among many classes, a few means could not say which class a category points to.
        tells_class = len(targets.values) > 1 and any(
            _shrinkage_rows(numbers, counts, target) < 1 for target in targets.values
        )
        fewest = 1 if categories <= FEW_CATEGORIES or tells_class else FEWEST_ROWS
        common = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
        common = np.sort(common[counts[common] >= fewest])
        of_category = np.full(categories + 1, len(common) if len(common) < categories else -1)
        of_category[common] = np.arange(len(common))
        counts[common] = 0
        is_rare = counts[numbers] > 0
        means = np.zeros((len(targets.values), categories + 1))
        for mean, target in zip(means, _centred_targets(is_rare, targets), strict=True):
            shrinkage = _shrinkage_rows(numbers[is_rare], counts, target)
            mean[:] = np.bincount(numbers[is_rare], target, len(counts)) / (counts + shrinkage)
        return cls(of_category, means if means.any() else means[:0])

    @cached_property
    def count(self) -> int:
        return int(self.of_category.max()) + 1

    def check(self, categories: int) -> None:
        checks.finite_arrays(self, (len(self.means), categories + 1), "means")
        levels = self.of_category
        if levels.shape != (categories + 1,) or levels.dtype.kind != "i" or self.count < 1:
            raise InputError("its levels do not fit its categories")

    def inputs(self, numbers: Indices, targets: TargetColumns | None) -> list[Values]:
        """A training row's means leave out its own fold, or they would give its target away."""
        levels = self.of_category[numbers]
        means = self.means[:, numbers]
        if targets and len(means):
            is_rare = levels[targets.rows] == self.of_category[-1]
            rows = targets.rows[is_rare]
            category = numbers[rows] % len(self.of_category)
            folds = targets.deal_folds(rows)
            in_fold = category * (folds.max(initial=0) + 1) + folds  # It numbers each such pair.
            counts = np.bincount(category)
            other_rows = counts[category] - np.bincount(in_fold)[in_fold]
            for mean, target in zip(means, _centred_targets(is_rare, targets), strict=False):
                total = np.bincount(category, target)[category]
                others = total - np.bincount(in_fold, target)[in_fold]
                mean[rows] = others / (other_rows + _shrinkage_rows(category, counts, target))
        return [levels.astype(np.float64), *means]
