"""Fit ridge regressions to sparse rows, and predict each row from a fit that did not see it."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Array, Indices, RawArray, Values
from fastnet.engine.rows import Compressed
from fastnet.kernels.memory import address_of, allocate
from fastnet.kernels.ridge import MODELS, ridge_pass

PASSES = 10  # With rows of about unit length, more passes hardly change the predictions.


class RidgeFit(NamedTuple):
    weights: Array  # from all the examples; the shape is (targets, columns)
    held_out: Array  # each example's prediction from the other folds; (targets, examples)


class RidgeProblem(NamedTuple):
    """The examples to fit. The last axis of each array is the examples."""

    rows: Indices  # each one's row in the matrix
    targets: Values  # It has a row for each target, which should have a mean of 0.
    sample_weight: Values
    folds: Indices  # Each is below MODELS - 1.


def cross_fit_ridge(
    matrix: Compressed, problem: RidgeProblem, penalty: float, threads: int
) -> RidgeFit:
    """Minimise the weighted squared errors plus `penalty` times the squared weights.

    `matrix` holds float32. An example's held-out prediction comes from the last pass, in which its
    own fold's model has all but converged.
    """
    rows, targets, sample_weight, folds = problem
    if folds.max() >= MODELS - 1:
        raise ValueError(f"ridge regression takes at most {MODELS - 1} folds")
    rows = np.ascontiguousarray(rows, np.int64)
    is_used = folds[:, None] != np.arange(MODELS)  # The last model uses every example.
    shares = (is_used * sample_weight[:, None]).astype(np.float32)
    run = ridge_pass.run

    def fit(target: Array) -> tuple[Array, Array]:
        duals, predictions = allocate(shares.size), allocate(shares.size)
        weights = allocate(matrix.width * MODELS)
        arrays: list[RawArray] = [matrix.starts, matrix.columns, matrix.values, rows, target]
        arrays += [duals, predictions, weights, shares]
        generator = np.random.default_rng(0)
        for _ in range(PASSES):
            order = generator.permutation(len(rows))
            run(*map(address_of, [*arrays, order]), len(order), penalty)
        held_out = predictions.reshape(-1, MODELS)[np.arange(len(rows)), folds]
        return weights[MODELS - 1 :: MODELS].copy(), held_out

    with ThreadPoolExecutor(threads) as pool:
        weights, held_out = zip(*pool.map(fit, targets.astype(np.float32, order="C")), strict=True)
    return RidgeFit(np.array(weights), np.array(held_out))
