"""The form in which a layer reads its inputs does not change the result."""

from unittest import mock

import numpy as np
import pytest
import scipy.sparse

from tests.support.assertions import assert_same_bits
from tests.support.forcing import OPERANDS, each_form, forced_engine
from tests.support.problems import OPTIMISERS, Problem, each_optimiser


@each_form
def test_a_sparse_matrix_trains_like_its_dense_form(form):
    problem = Problem.make((90, 30, 2), 200, density=0.1)
    with forced_engine(form):
        dense = problem.train(epochs=2)
        compressed = problem.train(scipy.sparse.csc_array(problem.x), epochs=2)
    assert_same_bits(dense, compressed)
    np.testing.assert_array_equal(
        dense.outputs(scipy.sparse.coo_matrix(problem.x)), dense.outputs(problem.x)
    )


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
@pytest.mark.parametrize("first", OPERANDS)
@pytest.mark.parametrize(
    ("widths", "batch_size"),
    [((130, 200, 97, 3), 75), ((300, 129, 250), 300), ((65, 64, 1, 150, 2), 64), ((250, 70, 2), 8)],
)
def test_skipping_inactive_units_changes_no_bit(widths, batch_size, first, optimiser):
    problem = Problem.make(widths, 450, density=0.5, activation="relu", **OPTIMISERS[optimiser])
    run = {"batch_size": batch_size, "epochs": 1, "lr": 0.001, "dropout": 0.1, "scale": "auto"}
    models = []
    for narrowest, threads in ((0, 1), (1, 1), (1, 3), (48, 2)):
        with (
            forced_engine(first),
            mock.patch("fastnet.engine.layout._skip_width", return_value=narrowest),
        ):
            models.append(problem.train(threads=threads, **run))
    for other in models[1:]:
        assert_same_bits(models[0], other)


@each_optimiser
def test_fetching_ahead_changes_no_bit(optimiser):
    problem = Problem.make((70, 150, 131, 9), 90, **optimiser)
    run = {"batch_size": 37, "epochs": 2, "lr": 0.001, "threads": 3}
    with forced_engine("dense"):
        plainly = problem.train(**run)
        with mock.patch("fastnet.engine.layout.STREAMED_CACHES", 0):
            assert_same_bits(plainly, problem.train(**run))
