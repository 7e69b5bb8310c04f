"""A net with no inputs learns the statistic that minimises its error function."""

import numpy as np
import pytest

import fastnet
from tests.support import reference

SKEWED = np.random.default_rng(0).gamma(2, 3, 2001)
NO_INPUTS = {"hidden": (), "batch_size": "full", "epochs": 1500, "lr": 0.03, "validation": 0}


@pytest.mark.parametrize(
    ("options", "optimum"),
    [
        ({"loss": "squared"}, SKEWED.mean()),
        ({"loss": "gaussian"}, SKEWED.mean()),
        ({"loss": "poisson"}, SKEWED.mean()),
        ({"loss": "gamma"}, SKEWED.mean()),
        ({"loss": "naive"}, np.median(SKEWED)),
        ({"loss": "absolute"}, np.median(SKEWED)),
        ({"loss": "huber", "huber_delta": 0.01}, np.median(SKEWED)),
        ({"loss": "huber", "huber_delta": 100}, SKEWED.mean()),
        ({"loss": "quantile", "quantiles": 0.9}, np.quantile(SKEWED, 0.9)),
        ({"loss": "quantile", "quantiles": (0.8, 0.1)}, np.quantile(SKEWED, (0.8, 0.1))),
        *(({"target_transform": each}, SKEWED.mean()) for each in ("log", "sqrt", 0.3, 2)),
        *(({"target_transform": each, "loss": "naive"}, np.median(SKEWED)) for each in ("log", -1)),
    ],
)
def test_a_net_with_no_inputs_learns_the_statistic(options, optimum):
    model = fastnet.train(np.zeros((len(SKEWED), 1)), SKEWED, **NO_INPUTS, **options)
    np.testing.assert_allclose(model.predict([[0]])[0], optimum, rtol=0.01)


def test_gaussian_with_no_inputs_learns_the_deviation():
    model = fastnet.train(np.zeros((len(SKEWED), 1)), SKEWED, loss="gaussian", **NO_INPUTS)
    spread = reference.gaussian_spread(model.outputs([[0]])[0, 1])
    assert spread == pytest.approx(1, 0.01)  # in units of the targets' standard deviation


@pytest.mark.parametrize("counts", [(70, 30), (50, 30, 20)])
def test_cross_entropy_with_no_inputs_learns_the_class_shares(counts):
    x, y = np.zeros((100, 1)), np.repeat(range(len(counts)), counts)
    shares = fastnet.train(x, y, **NO_INPUTS).predict_proba([[0]])[0]
    np.testing.assert_allclose(shares, np.divide(counts, 100), atol=1e-3)
    balanced = fastnet.train(x, y, class_weight="balanced", **NO_INPUTS).predict_proba([[0]])
    np.testing.assert_allclose(balanced, 1 / len(counts), atol=1e-3)
