"""Dropout masks units in training, and only there."""

import numpy as np
import pytest

from tests.support.problems import ONE_STEP, Problem


def test_dropout_steps_on_the_gradient_of_the_masked_net():
    problem = Problem.make((4, 400, 2), 1, activation="tanh")
    model = problem.train(dropout=0.3, **ONE_STEP)
    kept = model.biases[0] != problem.biases[0]
    assert 0.62 < kept.mean() < 0.78
    by_weight, _ = problem.net().gradients(problem.x, problem.t, np.ones(1), [kept / 0.7])
    for start, end, gradient in zip(problem.weights, model.weights, by_weight, strict=True):
        np.testing.assert_allclose(start - end, gradient, rtol=1e-3, atol=1e-6)


def test_dropout_is_off_in_validation_and_prediction():
    problem = Problem.make((4, 400, 2), 30, activation="tanh", bias=False)
    model = problem.train(
        dropout=0.5, **ONE_STEP | {"lr": 0.01, "validation": (problem.x, problem.t)}
    )
    problem.weights = model.weights
    net = problem.net()
    np.testing.assert_allclose(model.outputs(problem.x), net.forward(problem.x)[1][-1], atol=1e-5)
    expected = net.losses(problem.x, problem.t).mean()
    assert model.history[0]["validation_loss"] == pytest.approx(expected, 1e-5)


def test_dropout_masks_differ_between_rows_and_steps():
    problem = Problem.make((4, 400, 2), 2)
    for run in ({"batch_size": 2, "lr": 0.01}, {"batch_size": 1, "lr": 0.01}):
        model = problem.train(dropout=0.5, **ONE_STEP | run)
        assert 0.67 < (model.biases[0] != problem.biases[0]).mean() < 0.83
