"""Ridge regression by coordinate descent agrees with the normal equations."""

import numpy as np
from scipy import sparse

from fastnet.engine.ridge import RidgeProblem, cross_fit_ridge
from fastnet.engine.rows import Rows


def test_the_weights_and_the_held_out_predictions(rng):
    matrix = sparse.random_array((80, 50), density=0.1, format="csr", rng=rng, dtype=np.float32)
    rows, folds, targets = (
        rng.integers(80, size=120),
        rng.integers(11, size=120),
        rng.normal(size=(2, 120)),
    )
    x = matrix.toarray()[rows].astype(float)

    shares = rng.uniform(0, 2, 120)

    def solve(used):
        weighted = x.T * shares * used
        return np.linalg.solve(weighted @ x + 3 * np.eye(50), weighted @ targets.T).T

    problem = RidgeProblem(rows, targets, shares, folds)
    fit = cross_fit_ridge(Rows(matrix).sparse, problem, penalty=3.0, threads=2)
    np.testing.assert_allclose(fit.weights, solve(folds >= 0), atol=0.01)
    expected = np.transpose(
        [solve(folds != fold) @ row for fold, row in zip(folds, x, strict=True)]
    )
    np.testing.assert_allclose(fit.held_out, expected, atol=0.01)
