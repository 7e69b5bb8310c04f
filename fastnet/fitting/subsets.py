"""The rows of a run, and samples of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Indices, Values
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.runner import Examples
from fastnet.targets.intercepts import mean_target
from fastnet.targets.links import unlink
from fastnet.targets.sides import Sides


class Subset(NamedTuple):
    """Training or validation rows, with the targets also as the caller gave them."""

    examples: Examples
    y: NDArray[Any]

    def only(self, order: Indices) -> Subset:
        return Subset(self.examples._replace(order=order), self.y)


class Subsets(NamedTuple):
    training: Subset
    validation: Subset | None = None
    # The training rows that each member holds out, if any. Together they are `validation`.
    folds: Sequence[Indices] = ()
    # The caller's own, with no class weights, to score the folds.
    sample_weight: Values | None = None
    sides: Sides | None = None

    def of_member(self, member: int) -> Subsets:
        if not self.folds:
            return self
        order, fold = self.training.examples.order, self.folds[member]
        kept = np.delete(order, np.searchsorted(order, fold))
        return Subsets(self.training.only(kept), self.training.only(fold))


def sample_rows(examples: Examples, most: int) -> Examples:
    """Evenly spaced rows, each as likely as it is heavy, so that they need no sample weights."""
    order = examples.order
    if examples.sample_weight is None:
        count = min(most, len(order))
        return examples._replace(
            order=order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]
        )
    sizes = examples.sample_weight[order].astype(float)
    total = np.cumsum(sizes)
    count = min(most, round(total[-1] ** 2 / (sizes * sizes).sum())) if total[-1] else 1
    places = np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)
    return examples._replace(order=order[places], sample_weight=None)


def row_shares(examples: Examples) -> Values:
    """Each row's share of the total sample weight."""
    _, order, _, sample_weight = examples
    sizes = np.ones(len(order)) if sample_weight is None else sample_weight[order].astype(float)
    return np.asarray(sizes / (sizes.sum() or 1))


def constant_guess(kernel: ErrorKernel, examples: Examples) -> Values:
    """The z that gives each target's mean."""
    mean = mean_target(kernel, examples.targets[examples.order], row_shares(examples))
    return unlink(kernel.link, mean)
