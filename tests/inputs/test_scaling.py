"""Columns of any size are scaled, by statistics of the training rows alone."""

import numpy as np

import fastnet
from tests.support.splits import draw_folds


def test_scaling_is_learnt_from_the_training_rows_only(line):
    x, y = line
    ((kept, held),) = draw_folds(y, 0.1)
    x[held] += 100
    model = fastnet.train(x, y, validation=0.1, epochs=1, members=1)
    np.testing.assert_allclose(model.state.scaling.shift, x[kept].mean(axis=0), atol=1e-12)


def test_constant_tiny_and_huge_columns(line):
    x, y = line
    odd = np.column_stack(
        [1e-200 * x[:, 0], 1e9 + 1e-3 * x[:, 1], 1e200 * x[:, 2], np.full(len(x), 0.1)]
    )
    model = fastnet.train(odd, y)
    assert model.evaluate(odd, y)["rmse"] < 0.55
    np.testing.assert_array_equal(model.predict(odd + np.array([0, 0, 0, 5])), model.predict(odd))
