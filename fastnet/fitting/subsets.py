"""The rows of a run, and samples of them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.engine.runner import Examples
from fastnet.losses.noise import Values


class Subset(NamedTuple):
    """Training or validation rows, with the targets also as the caller gave them."""

    examples: Examples
    y: NDArray[Any]


class Subsets(NamedTuple):
    training: Subset
    validation: Subset | None = None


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
