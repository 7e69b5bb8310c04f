"""The encoded rows that a run trains and validates on, and samples of them."""

from collections.abc import Sequence
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from fastnet.base.processor import thread_limit
from fastnet.base.types import Indices, Values
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.rows import Rows
from fastnet.engine.runner import Examples
from fastnet.engine.statistics import Statistics, column_statistics
from fastnet.fitted.state import State
from fastnet.inputs.drift import Drift
from fastnet.parsed.data import Data
from fastnet.parsed.splits import Fold, Split, Splitter
from fastnet.parsed.splits.base import deal_at_random
from fastnet.parsed.targets import Targets
from fastnet.targets.intercepts import mean_target
from fastnet.targets.links import unlink
from fastnet.targets.objective import Objective


class Subset(NamedTuple):
    """Some rows as the engine reads them, with the targets also as the caller gave them."""

    examples: Examples
    targets: Targets

    def only(self, rows: Indices) -> Subset:
        return Subset(self.examples._replace(order=rows), self.targets)


class Subsets(NamedTuple):
    training: Subset
    validation: Subset | None = None
    # If there are folds, each member holds out its own part of `training`, and together these parts
    # are `validation`. Otherwise all the members use both subsets whole.
    folds: Sequence[Fold] = ()
    splitter: Splitter | None = None  # It made the split, and holds the data that it was made of.

    @classmethod
    def of_split(cls, whole: Subset, split: Split) -> Subsets:
        validation = whole.only(split.held_out) if len(split.held_out) else None
        folds = split.folds if split.folds[1:] else ()
        return cls(whole.only(split.training), validation, folds, split.splitter)

    def deal_folds(self, rows: Indices) -> Indices:
        """Give each of some validation rows a fold number, in the way that the rows were split."""
        assert self.validation is not None
        was_split = self.validation.examples.rows is self.training.examples.rows
        return (
            self.splitter.deal_folds(rows) if self.splitter and was_split else deal_at_random(rows)
        )

    def of_member(self, member: int) -> Subsets:
        if not self.folds:
            return self
        fold = self.folds[member]
        return Subsets(self.training.only(fold.training), self.training.only(fold.held_out))


def encode_targets(
    objective: Objective[Any], rows: Rows, targets: Targets, order: Indices
) -> Subset:
    objective.check_sides(targets.sides)
    encoded = objective.encode(targets.y, targets.sides)
    return Subset(Examples(rows, order, encoded, objective.weigh_rows(targets, order)), targets)


def encode_data(state: State, data: Data, drift: Drift) -> Subset:
    """Encode rows other than those that the model's encoders were learnt from."""
    rows = state.encode(state.read(data.x), drift, read_often=True)
    return encode_targets(state.objective, rows, data.targets, data.targets.counted_rows())


def statistics_of(subset: Subset, threads: int | None, name: str = "x") -> Statistics:
    """Finding the statistics also refuses any cell that is not finite."""
    examples = subset.examples
    return column_statistics(examples.rows, examples.order, thread_limit(threads), name)


def validation_subset(state: State, data: Data) -> Subset:
    subset = encode_data(state, data, Drift())
    statistics_of(subset, state.settings.threads, "the validation x")
    return subset


def locate_in_folds(folds: Sequence[Fold]) -> Indices:
    """For each held-out row, return its positions among all the folds' held-out rows in a line.

    The shape is (most folds that any row is in, rows). A row in fewer folds repeats its positions.
    """
    rows = np.concatenate([fold.held_out for fold in folds])
    counts = np.bincount(rows)
    counts = counts[counts > 0]
    repeats = np.arange(counts.max())[:, None] % counts
    return np.asarray(np.argsort(rows, kind="stable")[counts.cumsum() - counts + repeats])


def sample_rows(examples: Examples, most: int) -> Examples:
    """Pick evenly spaced rows. Heavier ones are picked more often, so the sample has no weights.

    The few heaviest rows count only as much as the next, or the sample would hold little else.
    """
    order = examples.order
    if examples.sample_weight is None:
        count = min(most, len(order))
        positions = (2 * np.arange(count) + 1) * len(order) // (2 * count)
    else:
        weights = examples.sample_weight[order].astype(float)
        if len(counted := np.sort(weights[weights > 0])):
            weights = weights.clip(max=counted[-isqrt(len(counted))])
        total = np.cumsum(weights)
        count = min(most, round(total[-1] ** 2 / (weights * weights).sum())) if total[-1] else 1
        positions = np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)
    return examples._replace(order=order[positions], sample_weight=None)


def row_shares(examples: Examples) -> Values:
    """Return each row's share of the total sample weight."""
    if examples.sample_weight is None:
        return np.ones(len(examples.order)) / len(examples.order)
    weights = examples.sample_weight[examples.order].astype(float)
    return np.asarray(weights / (weights.sum() or 1))


def constant_guess(kernel: ErrorKernel, examples: Examples) -> Values:
    """Return the z whose output is each target's mean."""
    mean = mean_target(kernel, examples.targets[examples.order], row_shares(examples))
    return unlink(kernel.link, mean)
