"""The order in which an epoch visits the rows."""

import numpy as np

import fastnet
from tests.support.problems import ONE_STEP, Problem


def test_shuffling_meets_every_row_once_an_epoch():
    x = np.eye(50)
    options = {"hidden": (), "bias": False, "weights": [np.zeros((50, 1))], "task": "regression"}
    run = ONE_STEP | {"lr": 0.5, "batch_size": 1, "epochs": 2, "validation": 0, "scale": None}
    model = fastnet.train(x, np.ones(50), **options | run)
    np.testing.assert_array_equal(model.weights[0], 0.75)


def test_the_seed_sets_the_order():
    problem = Problem.make((3, 4, 1), 40)
    first, second = (problem.train(shuffle=True, batch_size=4, epochs=1, seed=s) for s in (0, 1))
    assert not np.array_equal(first.weights[0], second.weights[0])
