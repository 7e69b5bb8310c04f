"""Summarise the targets as a few standardised columns, for supervised encoders of the inputs."""

import numpy as np

from fastnet.base.types import Indices, RawArray, Values
from fastnet.parsed.targets import as_columns, strata_of
from fastnet.targets.values import transform

MOST_COLUMNS = 8  # the most targets, or classes, that get a column
MOST_CODE_COLUMNS = 48  # the same limit where every class must be told from the others
MOST_DEVIATIONS = 5  # Values are clipped at this many standard deviations from the mean.


def _class_columns(strata: RawArray, every_class: bool) -> Values:
    _, firsts, numbers, counts = np.unique_all(strata)
    ranks = np.argsort(np.lexsort((firsts, -counts)))[numbers]  # The commonest class has rank 0.
    if every_class and len(counts) > MOST_CODE_COLUMNS:  # Each class gets a random binary code.
        codes = np.random.default_rng(0).integers(2, size=(MOST_CODE_COLUMNS, len(counts)))
        return codes[:, ranks].astype(np.float64)
    width = len(counts) if every_class else min(len(counts), MOST_COLUMNS)
    return np.asarray(ranks == np.arange(1 if len(counts) == 2 else width)[:, None], np.float64)


def standardised_targets(
    y: RawArray, rows: Indices, task: str, power: float | None, every_class: bool = False
) -> Values:
    """Return the targets of `rows`, centred, scaled and clipped, with the shape (columns, rows).

    Classes give an indicator column for each of the commonest ones, and two classes give only one.
    `every_class` asks for enough columns to tell them all apart. `power` is a regression's target
    transform.
    """
    strata = strata_of(y[rows], task)
    if strata is None:
        most = MOST_CODE_COLUMNS if every_class else MOST_COLUMNS
        columns = np.ascontiguousarray(transform(as_columns(y), power)[rows, :most].T)
    else:
        columns = _class_columns(strata, every_class)
    for _ in range(2):  # The second pass sees the outliers clipped.
        columns = columns / (np.abs(columns).max(axis=1, keepdims=True) + 1e-300)
        columns -= columns.mean(axis=1, keepdims=True)
        columns /= columns.std(axis=1, keepdims=True) + 1e-300
        columns = columns.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
    return np.asarray(columns - columns.mean(axis=1, keepdims=True))
