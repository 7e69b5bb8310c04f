"""Fit ridge regressions to sparse rows, and predict each row from a fit that did not see it."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Array, Indices, RawArray, Values
from fastnet.engine.rows import Compressed
from fastnet.kernels.memory import address_of, allocate
from fastnet.kernels.ridge import MODELS, ridge_pass

PASSES = 8  # With rows of about unit length, more passes hardly change the predictions.


class RidgeFit(NamedTuple):
    weights: Array  # from all the examples; the shape is (targets, columns)
    held_out: Array  # each example's prediction from the other folds; (targets, examples)


def cross_fit_ridge(
    matrix: Compressed, rows: Indices, targets: Values, folds: Indices, penalty: float, threads: int
) -> RidgeFit:
    """Minimise the sum of squared errors plus `penalty` times that of the squared weights.

    `matrix` holds float32. `rows` gives each example's row in it, and `folds` its fold, which is
    below MODELS - 1. `targets` has a row for each target, which should have a mean of 0.
    """
    if folds.max() >= MODELS - 1:
        raise ValueError(f"ridge regression takes at most {MODELS - 1} folds")
    rows = np.ascontiguousarray(rows, np.int64)
    is_used = (folds[:, None] != np.arange(MODELS)).astype(np.float32)  # The last model uses all.
    unused = np.zeros_like(is_used)  # A last pass with this only predicts.
    run = ridge_pass.run

    def fit(target: Array) -> tuple[Array, Array]:
        duals, predictions = allocate(is_used.size), allocate(is_used.size)
        weights = allocate(matrix.width * MODELS)
        arrays: list[RawArray] = [matrix.starts, matrix.columns, matrix.values, rows, target]
        arrays += [duals, predictions, weights]
        generator = np.random.default_rng(0)
        for mask in [*[is_used] * PASSES, unused]:
            order = generator.permutation(len(rows))
            run(*map(address_of, [*arrays, mask, order]), len(order), penalty)
        held_out = predictions.reshape(-1, MODELS)[np.arange(len(rows)), folds]
        return weights[MODELS - 1 :: MODELS].copy(), held_out

    with ThreadPoolExecutor(threads) as pool:
        weights, held_out = zip(*pool.map(fit, targets.astype(np.float32, order="C")), strict=True)
    return RidgeFit(np.array(weights), np.array(held_out))
