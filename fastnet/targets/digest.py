"""The targets as a few standardised columns, for the encoders of x that look at them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Indices
from fastnet.inputs.levels import KnownTargets
from fastnet.targets.arrays import strata_of
from fastnet.targets.values import as_columns, transform

MOST_COLUMNS = 8
FURTHEST = 5  # deviations


def digest_targets(y: NDArray[Any], order: Indices, task: str, power: float | None) -> KnownTargets:
    """Classes give a column for each of the commonest, and two classes only one."""
    if (strata := strata_of(y[order], task)) is None:
        columns = np.ascontiguousarray(transform(as_columns(y), power)[order, :MOST_COLUMNS].T)
    else:
        classes, firsts, counts = np.unique(strata, return_index=True, return_counts=True)
        commonest = classes[np.lexsort((firsts, -counts))]
        columns = (strata == commonest[: 1 if len(classes) == 2 else MOST_COLUMNS, None]) * 1.0
    for _ in range(2):  # the second time without the wild values
        columns = columns / (np.abs(columns).max(axis=1, keepdims=True) + 1e-300)
        columns -= columns.mean(axis=1, keepdims=True)
        columns = (columns / (columns.std(axis=1, keepdims=True) + 1e-300)).clip(
            -FURTHEST, FURTHEST
        )
    return KnownTargets(order, columns - columns.mean(axis=1, keepdims=True))
