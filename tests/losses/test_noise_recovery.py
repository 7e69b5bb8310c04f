"""A trained model recovers the noise that made its data."""

import numpy as np
import pytest
import scipy.stats
from scipy import stats

import fastnet
from fastnet.evaluation.inference import Question
from fastnet.losses.family import FAMILY
from tests.support.data_warnings import catch_data_warning
from tests.support.noise import LEVELS, draw_tweedie, is_covered

TRUTHS = {
    "student": lambda x: stats.t(3, 10 + 4 * x, np.exp(x / 2)),
    "negative_binomial": lambda x: stats.nbinom(2, 2 / (2 + np.exp(3 + x))),
    "mixture": lambda x: stats.norm(10 + 4 * x, np.exp(x)),
}


@pytest.mark.parametrize("loss", TRUTHS)
@pytest.mark.slow
def test_the_true_noise_is_recovered(loss, rng):
    x, fresh = rng.uniform(-1, 1, (2, 20_000, 1))
    truth = TRUTHS[loss](fresh[:, 0])
    model = fastnet.train(x, TRUTHS[loss](x[:, 0]).rvs(random_state=1), loss=loss)
    y = truth.rvs(random_state=2)
    ideal = -(truth.logpmf if FAMILY[loss].noise.counts else truth.logpdf)(y).mean()
    assert model.evaluate(fresh, y)["nll"] == pytest.approx(ideal, abs=0.01)
    misses = model.predict_quantiles(fresh, LEVELS) - truth.ppf(LEVELS[:, None]).T
    assert np.abs(misses / truth.std()[:, None]).mean() < 0.1
    assert np.abs((model.predict(fresh) - truth.mean()) / truth.std()).mean() < 0.04
    (z,) = model.inference.answer(fresh[:500], [Question(lambda z, _: z)])
    forecast = model.state.objective.forecast(z)
    if loss != "mixture":
        assert np.median(forecast.shape) == pytest.approx(3 if loss == "student" else 2, rel=0.15)


def test_a_mixture_finds_two_humps_and_their_weights(rng):
    x = rng.uniform(-1, 1, (6000, 1))
    share = 0.5 + 0.3 * x[:, 0]
    y = np.where(rng.random(6000) < share, rng.normal(3, 0.5, 6000), rng.normal(-2, 0.2, 6000))
    model = fastnet.train(x, y, loss="mixture")
    found = model.predict_quantiles([[-2 / 3], [2 / 3]], [0.15, 0.35, 0.65, 0.85])
    for row, lower in zip(found, (0.7, 0.3), strict=True):
        cdf = lower * stats.norm.cdf(row, -2, 0.2) + (1 - lower) * stats.norm.cdf(row, 3, 0.5)
        np.testing.assert_allclose(cdf, [0.15, 0.35, 0.65, 0.85], atol=0.04)
    assert model.predict([[0]]) == pytest.approx(0.5, abs=0.2)
    assert "residual_check" not in model.evaluate(x, y)


def test_tweedie_recovers_the_mean_and_the_chance_of_zero(rng):
    x = rng.integers(2, size=(30_000, 1))
    model = fastnet.train(x, draw_tweedie(rng, 1.0 + 3 * x[:, 0]), loss="tweedie")
    np.testing.assert_allclose(model.predict([[0], [1]]), [1, 4], rtol=0.04)
    zeros = (model.predict_quantiles([[0], [1]], np.arange(0.005, 1, 0.01)) == 0).mean(axis=1)
    np.testing.assert_allclose(zeros, np.exp([-1, -2]), atol=0.025)
    assert "nll" not in model.cv_scores


def test_a_mixture_costs_little_where_the_noise_is_gaussian(line):
    (x, y), found = line, {}
    for loss in ("gaussian", "mixture"):
        found[loss] = fastnet.train(x[:1000], y[:1000], loss=loss).evaluate(x[1000:], y[1000:])
    assert found["mixture"]["nll"] < found["gaussian"]["nll"] + 0.03


@pytest.mark.parametrize("loss", ["gaussian", "mixture"])
def test_a_small_table_learns_noise_that_varies_sharply(loss, rng):
    x = rng.random((3120, 1))
    spread = np.where(x[:, 0] < 0.5, 0.03, 1)
    y = x[:, 0] + rng.normal(0, spread)
    model = catch_data_warning(lambda: fastnet.train(x[:120], y[:120], loss=loss))[0]
    ideal = -stats.norm.logpdf(y, x[:, 0], spread).mean()
    assert model.evaluate(x[120:], y[120:])["nll"] < ideal + 0.4  # a constant spread adds 1.4


NOISES = {
    "squared": ({}, lambda centre: scipy.stats.norm(centre, 3)),
    "gaussian": ({}, lambda centre: scipy.stats.norm(centre, centre / 5)),
    "naive": ({}, lambda centre: scipy.stats.laplace(centre, 2)),
    "quantile": ({"quantiles": 0.2}, lambda centre: scipy.stats.laplace_asymmetric(0.5, centre)),
    "poisson": ({}, scipy.stats.poisson),
    "gamma": ({}, lambda centre: scipy.stats.gamma(4, scale=centre / 4)),
    "squared:log": (
        {"target_transform": "log"},
        lambda centre: scipy.stats.lognorm(0.5, scale=centre),
    ),
}


@pytest.mark.parametrize("name", NOISES)
@pytest.mark.sweep
def test_nll_matches_the_noise_that_made_the_data(name):
    options, noise = NOISES[name]
    x = np.random.default_rng(0).random((12_000, 1))
    truth = noise(10 + 20 * x[:, 0])
    y = truth.rvs(random_state=0)
    model = fastnet.train(x, y, loss=name.partition(":")[0], task="regression", **options)
    ideal = -(truth.logpmf if name == "poisson" else truth.logpdf)(y).mean()
    assert model.evaluate(x, y)["nll"] == pytest.approx(ideal, abs=0.015)


@pytest.mark.parametrize(
    ("options", "most"),
    [
        ({"loss": "gaussian"}, 7.0),
        ({"target_transform": "log"}, 6.9),
        ({"loss": "gaussian", "target_transform": "log"}, 6.9),
    ],
)
@pytest.mark.parametrize(
    ("recipe", "widest"), [("plain", 0.93), pytest.param("table", 0.95, marks=pytest.mark.slow)]
)
def test_diamonds_with_a_spread_that_grows(diamonds, options, most, recipe, widest):
    # The bounds were measured with random folds, and a few diamonds are listed twice.
    model = fastnet.train(
        diamonds.x_train, diamonds.y_train, recipe=recipe, groups=False, **options
    )
    x, y = diamonds.x_test, diamonds.y_test.to_numpy()
    scores = model.evaluate(x, y)
    assert scores["nll"] <= most
    assert scores["r2"] >= 0.97
    for third in np.array_split(is_covered(model, x, y)[np.argsort(model.predict(x))], 3):
        assert 0.87 <= third.mean() <= widest


def test_gaussian_does_not_collapse_on_a_hundred_rows(line):
    x, y = line
    for seed in range(5):
        model = fastnet.train(x[:100], y[:100], loss="gaussian", seed=seed)
        assert model.evaluate(x[100:1100], y[100:1100])["nll"] < 1.5  # 0.73 is ideal
        assert is_covered(model, x[100:1100], y[100:1100]).mean() > 0.75
