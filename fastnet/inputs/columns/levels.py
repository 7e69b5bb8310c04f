"""Encode a column of categories for a net with bins.

Such a net reads a category as an integer id, its *level*, and learns a row of weights for each
level, like an embedding. Each common category has its own level, and all the rare ones share one.

Sharing a level hides the differences between rare categories. So if their targets differ by more
than chance, extra inputs hold each one's mean target, shrunk towards the mean of all the rare rows.
This is target encoding.

Those inputs are 0 for a common category. In training, a row's mean leaves out the row's own fold. A
net that also knew the category could use that mean to infer the targets that were left out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastnet.base import checks
from fastnet.base.types import Flags, Indices, Values
from fastnet.errors import InputError
from fastnet.inputs.training_rows import TargetColumns

FEWEST_ROWS = 5  # a category with fewer training rows is rare
FEW_CATEGORIES = 12  # in a column with at most this many categories, none is rare
# Only this many of the commonest categories get a level of their own, because every training step
# updates the weights of all the levels.
MOST_LEVELS = 2000
# Mean targets are used only if the ANOVA F statistic is this many standard errors above 1, which is
# the value that chance gives.
LEAST_Z_SCORE = 3


def _shrinkage_rows(numbers: Indices, counts: Indices, target: Values) -> float:
    """Return the k in a category's shrunk mean, (sum of its targets) / (its rows + k).

    k is the variance within categories divided by the variance between them, as one-way ANOVA
    estimates those. It is infinite if the categories differ no more than chance. `numbers` holds
    each row's category, `counts` each category's rows, and `target` each row's centred target.
    """
    rows = len(numbers)
    groups = np.count_nonzero(counts)
    if not 1 < groups < rows:
        return np.inf
    between = np.sum(np.bincount(numbers, target, len(counts)) ** 2 / np.maximum(counts, 1))
    within = max(np.sum(target**2) - between, 1e-9) / (rows - groups)
    excess = between / (groups - 1) / within - 1
    if excess < LEAST_Z_SCORE * np.sqrt(2 / (groups - 1) + 2 / (rows - groups)):
        return np.inf
    return float((rows - np.sum(counts**2) / rows) / (groups - 1) / excess + 1e-6)


def _centred_targets(is_rare: Flags, targets: Values) -> Values:
    """Return the targets of the rows whose category is rare, minus their mean."""
    columns = targets[:, is_rare]
    return np.asarray(columns - columns.sum(axis=1, keepdims=True) / max(int(is_rare.sum()), 1))


@dataclass(frozen=True, eq=False)
class Levels:
    """The level and the mean targets of each category in one column.

    Both arrays have an entry for each category, and a last one for categories that training never
    saw.
    """

    # Each category's level. An unseen category gets the rare ones' level, or -1 if none is rare.
    of_category: Indices
    # The shrunk mean targets, with a row for each target column. It has no rows if all would be 0.
    means: Values

    @classmethod
    def learn(cls, numbers: Indices, categories: int, targets: TargetColumns) -> Levels:
        """Assign the levels and find the means. `numbers` holds each training row's category."""
        counts = np.bincount(numbers, minlength=categories + 1)
        # With several target columns, as for three or more classes, a category may nearly decide
        # the class. The means cover only a few classes, and would lose that. So no category then
        # counts as rare, up to MOST_LEVELS, and any beyond that get a mean for every class.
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
        columns = targets.values
        if tells_class and is_rare.any():
            columns = max(columns, targets.every_class(), key=len)
        means = np.zeros((len(columns), categories + 1))
        for mean, target in zip(means, _centred_targets(is_rare, columns), strict=True):
            shrinkage = _shrinkage_rows(numbers[is_rare], counts, target)
            mean[:] = np.bincount(numbers[is_rare], target, len(counts)) / (counts + shrinkage)
        return cls(of_category, means if means.any() else means[:0])

    @cached_property
    def count(self) -> int:
        return int(self.of_category.max()) + 1

    def check(self, categories: int) -> None:
        """Raise InputError unless arrays from a model file suit this many categories."""
        checks.finite_arrays(self, (len(self.means), categories + 1), "means")
        levels = self.of_category
        if levels.shape != (categories + 1,) or levels.dtype.kind != "i" or self.count < 1:
            raise InputError("its levels do not fit its categories")

    def inputs(self, numbers: Indices, targets: TargetColumns | None) -> list[Values]:
        """Return the inputs for rows with these category numbers: the level, then the means.

        `targets` is given only in training. Each training row's means are then computed from the
        other folds, so that they do not leak its own target.
        """
        levels = self.of_category[numbers]
        means = self.means[:, numbers]
        if targets and len(means):
            is_rare = levels[targets.rows] == self.of_category[-1]
            rows = targets.rows[is_rare]
            category = numbers[rows] % len(self.of_category)
            folds = targets.deal_folds(rows)
            # Give each pair of a category and a fold its own integer.
            in_fold = category * (folds.max(initial=0) + 1) + folds
            counts = np.bincount(category)
            other_rows = counts[category] - np.bincount(in_fold)[in_fold]
            columns = targets.every_class() if len(means) > len(targets.values) else targets.values
            for mean, target in zip(means, _centred_targets(is_rare, columns), strict=False):
                total = np.bincount(category, target)[category]
                others = total - np.bincount(in_fold, target)[in_fold]
                mean[rows] = others / (other_rows + _shrinkage_rows(category, counts, target))
        return [levels.astype(np.float64), *means]
