"""Summarise the targets as a few standardised columns, for supervised encoders of the inputs."""

import numpy as np

from fastnet.base.types import Indices, RawArray, Values
from fastnet.parsed.targets import as_columns, strata_of
from fastnet.targets.values import transform

MOST_COLUMNS = 8  # the most targets, or classes, that get a column
MOST_DEVIATIONS = 5  # Values are clipped at this many standard deviations from the mean.


def standardised_targets(y: RawArray, rows: Indices, task: str, power: float | None) -> Values:
    """Return the targets of `rows`, centred, scaled and clipped, with the shape (columns, rows).

    Classes give an indicator column for each of the commonest ones, and two classes give only one.
    `power` is a regression's target transform.
    """
    strata = strata_of(y[rows], task)
    if strata is None:
        columns = np.ascontiguousarray(transform(as_columns(y), power)[rows, :MOST_COLUMNS].T)
    else:
        classes, firsts, counts = np.unique(strata, return_index=True, return_counts=True)
        commonest = classes[np.lexsort((firsts, -counts))]
        columns = (strata == commonest[: 1 if len(classes) == 2 else MOST_COLUMNS, None]) * 1.0
    for _ in range(2):  # The second pass sees the outliers clipped.
        columns = columns / (np.abs(columns).max(axis=1, keepdims=True) + 1e-300)
        columns -= columns.mean(axis=1, keepdims=True)
        columns /= columns.std(axis=1, keepdims=True) + 1e-300
        columns = columns.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
    return np.asarray(columns - columns.mean(axis=1, keepdims=True))
