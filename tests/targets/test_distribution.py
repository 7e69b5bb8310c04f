"""Quantiles, intervals and scores all come from one predictive distribution."""

import numpy as np
import pytest

import fastnet
from fastnet.losses.family import FAMILY
from fastnet.losses.forecast import Forecast
from fastnet.losses.noise import Gaussian
from fastnet.targets.distribution import TRUST, Distribution, to_position
from tests.support.noise import LEVELS, LOSSES_WITH_NOISE, QUICK, draw_rows


def test_the_search_inverts_even_a_cdf_of_far_and_sharp_humps(rng):
    centre, spread = rng.normal(0, 30, (6, 500, 1)), np.exp(rng.uniform(-5, 3, (6, 500, 1)))
    shares = rng.dirichlet(np.full(6, 0.3), (500, 1)).transpose(2, 0, 1)
    distribution = Distribution(Gaussian(), Forecast(centre, spread, shares=shares), TRUST)
    for level in (1e-9, 1e-4, 0.05, 0.5, 0.77, 1 - 1e-5):
        found = distribution.locate(to_position(np.array([[level]])), np.zeros((500, 1), int))[0]
        slack = 1e-4 * (distribution.width + np.abs(found - distribution.mean))
        assert (distribution.cdf(found - slack) <= level).all()
        assert (distribution.cdf(found + slack) >= level).all()


@pytest.mark.parametrize("loss", LOSSES_WITH_NOISE)
@pytest.mark.sweep
def test_quantiles_intervals_and_crps_come_from_one_distribution(loss, rng):
    (x, y), (fresh, truth) = draw_rows(loss, rng), draw_rows(loss, rng, 400)
    model, levels = fastnet.train(x, y, loss=loss, **QUICK), np.arange(0.0025, 1, 0.005)
    quantiles = model.predict_quantiles(fresh, levels)
    assert (np.diff(quantiles) >= 0).all()
    misses = truth[:, None] - quantiles
    pinball = np.maximum(levels * misses, (levels - 1) * misses).mean()
    assert model.evaluate(fresh, truth)["crps"] == pytest.approx(2 * pinball, rel=0.01)
    lower, upper = model.predict_interval(fresh, 0.8)
    inner, outer = (model.predict_quantiles(fresh, [each, 1 - each]).T for each in (0.1, 0.096))
    assert ((outer[0] <= lower) & (lower <= inner[0]) & (inner[1] <= upper)).all()
    assert (upper <= outer[1]).all()
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.74
    alone = [model.predict_quantiles(row[None], [0.9, 0.1])[0] for row in fresh[:5]]
    np.testing.assert_array_equal(alone, model.predict_quantiles(fresh, [0.1, 0.9])[:5, ::-1])
    if FAMILY[loss].noise.counts:
        assert (quantiles == np.round(quantiles)).all()


@pytest.mark.parametrize("loss", ["squared", "gaussian", "mixture", "student", "negative_binomial"])
def test_members_are_mixed(loss, rng):
    x, y = draw_rows(loss, rng)
    model = fastnet.train(x, y, loss=loss, **QUICK)
    means = [member.predict(x) for member in model.members]
    np.testing.assert_allclose(model.predict(x), np.mean(means, axis=0), rtol=1e-9)
    for rows in np.arange(3)[:, None]:
        each = [member.evaluate(x[rows], y[rows])["nll"] for member in model.members]
        mixed = -np.log(np.mean(np.exp(-np.array(each))))
        assert model.evaluate(x[rows], y[rows])["nll"] == pytest.approx(mixed)


@pytest.mark.parametrize("options", [{}, {"target_transform": "log"}, {"recipe": "plain"}])
@pytest.mark.parametrize("loss", ["mixture", "student", "quantile"])
@pytest.mark.sweep
def test_each_of_several_targets_has_its_own_quantiles(loss, options, rng):
    x, y = draw_rows(loss, rng, 3000)
    y = np.c_[y, 1000 * np.exp(x[:, 1] + rng.normal(0, 0.1, len(x)))]
    model = fastnet.train(x[:1500], y[:1500], loss=loss, **options)
    quantiles = model.predict_quantiles(x[1500:], LEVELS)
    assert quantiles.shape == (1500, 2, len(LEVELS))
    below = (y[1500:, :, None] < quantiles).mean(axis=0)
    np.testing.assert_allclose(below, [LEVELS] * 2, atol=0.11 if "recipe" in options else 0.045)
    assert model.predict_quantiles(x[:0], [0.5]).shape == (0, 2, 1)


def test_quantiles_never_cross(line):
    x, y = line
    values = fastnet.train(x, y, loss="quantile", quantiles=(0.49, 0.5, 0.51), epochs=1).predict(x)
    assert (np.diff(values) >= 0).all()
