"""Summarise the targets as a few standardised columns, for supervised encoders of the inputs."""

import numpy as np

from fastnet.base.types import Indices, RawArray, Values
from fastnet.parsed.targets import as_columns, strata_of
from fastnet.targets.values import transform

MOST_COLUMNS = 8  # the most targets, or classes, that get a column
MOST_CODE_COLUMNS = 64  # Where all must be covered, more than this share columns by random codes.
LEAST_SQUARES_PASSES = 8  # Clipping this often keeps a few wild targets from swamping a fit.
MOST_DEVIATIONS = 5  # Values are clipped at this many standard deviations from the mean.


def _random_codes(count: int) -> Values:
    """Return a column of random signs for each of `count` classes or targets."""
    bits = np.random.default_rng(0).integers(2, size=(MOST_CODE_COLUMNS, count))
    return np.asarray(2 * bits - 1, np.float64)


def _class_columns(strata: RawArray, every_class: bool) -> Values:
    _, firsts, numbers, counts = np.unique_all(strata)
    ranks = np.argsort(np.lexsort((firsts, -counts)))[numbers]  # The commonest class has rank 0.
    if every_class and len(counts) > MOST_CODE_COLUMNS:
        return _random_codes(len(counts))[:, ranks]
    width = len(counts) if every_class else min(len(counts), MOST_COLUMNS)
    return np.asarray(ranks == np.arange(1 if len(counts) == 2 else width)[:, None], np.float64)


def _standardise(columns: Values, passes: int) -> Values:
    """Centre, scale and clip each row of `columns`. A later pass sees the outliers clipped."""
    for _ in range(passes):
        columns = columns / (np.abs(columns).max(axis=1, keepdims=True) + 1e-300)
        columns -= columns.mean(axis=1, keepdims=True)
        columns /= columns.std(axis=1, keepdims=True) + 1e-300
        columns = columns.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
    return np.asarray(columns - columns.mean(axis=1, keepdims=True))


def standardised_targets(
    y: RawArray, rows: Indices, task: str, power: float | None, every_class: bool = False
) -> Values:
    """Return the targets of `rows`, centred, scaled and clipped, with the shape (columns, rows).

    Classes give an indicator column for each of the commonest ones, and two classes give only one.
    `every_class` asks for columns that cover every class or target, to fit by least squares.
    `power` is a regression's target transform.
    """
    if (strata := strata_of(y[rows], task)) is not None:
        return _standardise(_class_columns(strata, every_class), passes=2)
    values = transform(as_columns(y), power)
    if not every_class:
        return _standardise(np.ascontiguousarray(values[rows, :MOST_COLUMNS].T), passes=2)
    columns = _standardise(np.ascontiguousarray(values[rows].T), passes=LEAST_SQUARES_PASSES)
    if len(columns) <= MOST_CODE_COLUMNS:
        return columns
    return _standardise(np.einsum("ck,kr->cr", _random_codes(len(columns)), columns), passes=1)
