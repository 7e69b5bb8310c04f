"""A target that reaches down to zero, and never below, gets nothing negative."""

import numpy as np
import pytest

import fastnet
from tests.support.related_rows import coverage


@pytest.fixture
def spending(rng):
    x = rng.normal(size=(3000, 4))
    buys = x[:, 0] + rng.normal(0, 0.3, 3000) > 0.5
    return x, buys * rng.gamma(2, 50 * np.exp(0.4 * x[:, 1]))


@pytest.mark.parametrize(
    "options", [{}, {"hidden": (16,)}, {"loss": "quantile", "quantiles": (0.1, 0.5), "members": 1}]
)
def test_no_prediction_or_bound_is_negative(spending, options):
    x, y = spending
    model = fastnet.train(x[:2000], y[:2000], **options)
    assert model.predict(x).min() == 0
    assert model.predict_quantiles(x, [0.01]).min() == 0
    assert coverage(model, x[2000:], y[2000:]) > 0.87


def test_only_such_a_target_has_a_floor(rng):
    x = np.linspace(0, 1, 500)[:, None]
    model = fastnet.train(x, np.c_[x, x - 0.01, x + 1], hidden=())
    assert model.predict([[-1.1]])[0].tolist() == pytest.approx([0, -1.1, -0.1], abs=0.05)


def test_a_negative_target_in_later_training_takes_the_floor_away(rng):
    x = np.linspace(0, 1, 500)[:, None]
    model = fastnet.train(x, x[:, 0], hidden=()).partial_fit(x - 1, x[:, 0] - 1)
    assert model.predict([[-0.5]])[0] == pytest.approx(-0.5, abs=0.05)


def test_amounts_that_only_come_near_zero_have_a_floor_too(rng):
    x = rng.normal(size=(1500, 2))
    model = fastnet.train(x, rng.gamma(1, np.exp(x[:, 0])), hidden=())
    assert model.predict(x).min() == model.predict_interval(x)[0].min() == 0
