"""The losses that learn the noise's shape, and the distribution that every answer comes from."""

import math
import re

import numpy as np
import pytest
import reference
from problems import heard
from scipy import special, stats

import fastnet
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.losses.family import FAMILY
from fastnet.losses.forecast import Forecast, Units
from fastnet.losses.noise import Gaussian
from fastnet.targets.distribution import TRUST, Distribution, to_position
from fastnet.targets.values import find_resolution

NOISY = [name for name, each in FAMILY.items() if each.noise]
LEVELS = np.array([0.02, 0.1, 0.5, 0.9, 0.98])
QUICK = {"task": "regression", "members": 10, "epochs": 20}


def compound(rng, mean, dispersion=2.0, power=1.5):
    """Tweedie's noise, drawn as a Poisson number of gamma amounts."""
    count = rng.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
    shape, scale = (2 - power) / (power - 1), dispersion * (power - 1) * mean ** (power - 1)
    return rng.gamma(count * shape, scale)


def drawn(loss, rng, rows=1500):
    x = rng.uniform(-1, 1, (rows, 2))
    mean = np.exp(1 + x[:, 0])
    if loss in ("poisson", "negative_binomial"):
        return x, rng.negative_binomial(2, 2 / (2 + mean))
    return x, compound(rng, mean) if loss == "tweedie" else rng.gamma(4, mean / 4)


@pytest.mark.parametrize("size", [0.01, 0.7, 3, 40, 9000])
def test_the_negative_binomial_kernel_keeps_its_digits_for_any_count(size):
    counts = np.array([0, 1, 2, 7, 300, 1e4, 1e6])[:, None]
    raws = np.linspace(-30, 30, 6001)
    raw = raws[np.abs(reference.bounded(raws, 0.005, 2, 10_000) - size).argmin()]
    z = np.float64(np.float32(np.c_[np.log(counts * 1.02 + 0.5), np.full(len(counts), raw)]))
    losses, terms = fastnet.error_term("negative_binomial", z, counts)
    exact = reference.bounded(z[:, 1:], 0.005, 2, 10_000)
    nll = -stats.nbinom.logpmf(counts, exact, exact / (exact + np.exp(z[:, :1])))
    left_out = special.gammaln(counts + 1) - special.xlogy(counts, counts) + counts
    np.testing.assert_allclose(losses, (nll - left_out)[:, 0], rtol=1e-3, atol=1e-5)
    expected = reference.error_terms("negative_binomial", "exp", z, counts)
    np.testing.assert_allclose(terms, expected, rtol=2e-3, atol=2e-4)


@pytest.mark.parametrize(
    ("loss", "options"),
    [
        ("mixture", {"components": 1}),
        ("mixture", {"components": 7}),
        ("tweedie", {"tweedie_power": 1.05}),
        ("tweedie", {"tweedie_power": 1.9}),
    ],
)
def test_a_losss_own_option_reaches_its_kernel(loss, options, rng):
    t, link = rng.gamma(1, size=(50, 2)), FAMILY[loss].value_link
    z = np.float64(rng.standard_normal((50, 6 * options.get("components", 0) or 2), np.float32))
    losses, terms = fastnet.error_term(loss, z, t, **options)
    options = {name: each for name, each in options.items() if name != "components"}
    np.testing.assert_allclose(
        losses, reference.row_losses(loss, link, z, t, **options), 1e-4, 1e-5
    )
    np.testing.assert_allclose(
        terms, reference.error_terms(loss, link, z, t, **options), 1e-3, 1e-4
    )


@pytest.mark.parametrize("loss", ["gaussian", "mixture", "student", "negative_binomial"])
def test_a_kernel_and_its_noise_model_are_one_likelihood(loss, rng):
    """Up to a term in the target alone, and with each target's own resolution."""
    function, steps = FAMILY[loss], np.array([0.25, 0.5])
    kernel = ErrorKernel(function, function.value_link, 2, (3,), resolutions=tuple(steps))
    z, t = rng.standard_normal((40, kernel.outputs), np.float32) / 2, np.tile([0.5, 1.0], (40, 1))
    losses = kernel.errors(z, t)[0]
    expected = reference.row_losses(loss, kernel.link, np.float64(z), t, resolution=steps)
    np.testing.assert_allclose(losses, expected, atol=1e-4)
    outputs = np.float64(kernel.apply_link(z))[None]
    forecast = function.noise.components(outputs, Units(0, 1 / steps, np.ones(2)), [3])
    assert np.ptp(function.noise.nll(t / steps, forecast).sum(axis=1) - losses) < 1e-4


@pytest.mark.parametrize("loss", NOISY)
def test_each_cdf_is_the_sum_of_its_density(loss):
    function, constants = FAMILY[loss], {"mixture": [2], "tweedie": [1.4]}.get(loss, [0.3])
    noise, count = function.noise, function.outputs_per_target(constants)
    outputs = np.linspace(2, 0.5, count).reshape(1, 1, -1)
    forecast = noise.components(outputs, Units(*np.c_[[0.0, 1.0, 0.0]]), np.array(constants))
    forecast = noise.dispersed(forecast, 60.0 if loss == "quantile" else 0.7, 0.0)
    values = np.arange(12.0) if noise.counts else np.linspace(0.01, 8, 4001)
    density = np.exp(-noise.nll(values[:, None], forecast))[:, 0]
    steps = density[1:] if noise.counts else (density[1:] + density[:-1]) / 2 * np.diff(values)
    cdf = forecast.average(noise.cdfs(values[:, None], forecast))[:, 0]
    np.testing.assert_allclose(cdf[1:] - cdf[0], steps.cumsum(), atol=1e-5)
    ends = forecast.average(noise.cdfs(np.c_[[-1e6, 1e6]], forecast))
    np.testing.assert_allclose(ends, [[0], [1]], atol=1e-9)


def test_tweedies_cdf_is_near_that_of_its_draws(rng):
    noise, draws = FAMILY["tweedie"].noise, compound(rng, np.full(200_000, 1.5))
    forecast = noise.components(np.full((1, 1, 1), 1.5), Units(*np.c_[[0.0, 1.0, 0.0]]), [1.5])
    values = np.c_[[0, 0.5, 1, 2, 5, 10]]
    cdf = noise.cdfs(values, noise.dispersed(forecast, 2**0.5, 0))[0, :, 0]
    np.testing.assert_allclose(cdf, (draws <= values).mean(axis=1), atol=0.012)


def test_the_search_inverts_even_a_cdf_of_far_and_sharp_humps(rng):
    centre, spread = rng.normal(0, 30, (6, 500, 1)), np.exp(rng.uniform(-5, 3, (6, 500, 1)))
    shares = rng.dirichlet(np.full(6, 0.3), (500, 1)).transpose(2, 0, 1)
    distribution = Distribution(Gaussian(), Forecast(centre, spread, shares=shares), TRUST)
    for level in (1e-9, 1e-4, 0.05, 0.5, 0.77, 1 - 1e-5):
        found = distribution.locate(to_position(np.array([[level]])), np.zeros((500, 1), int))[0]
        slack = 1e-4 * (distribution.width + np.abs(found - distribution.mean))
        assert (distribution.cdf(found - slack) <= level).all()
        assert (distribution.cdf(found + slack) >= level).all()


TRUTHS = {
    "student": lambda x: stats.t(3, 10 + 4 * x, np.exp(x / 2)),
    "negative_binomial": lambda x: stats.nbinom(2, 2 / (2 + np.exp(3 + x))),
    "mixture": lambda x: stats.norm(10 + 4 * x, np.exp(x)),
}


@pytest.mark.parametrize("loss", TRUTHS)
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
    forecast = model.state.objective.forecast(model._map(fresh[:500], lambda z: z))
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
    model = fastnet.train(x, compound(rng, 1.0 + 3 * x[:, 0]), loss="tweedie")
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
    model = heard(lambda: fastnet.train(x[:120], y[:120], loss=loss))[0]
    ideal = -stats.norm.logpdf(y, x[:, 0], spread).mean()
    assert model.evaluate(x[120:], y[120:])["nll"] < ideal + 0.4  # one spread costs 1.4


@pytest.mark.parametrize("loss", ["mixture", "student", "gaussian", "squared"])
@pytest.mark.parametrize("step", [1, 0.01])
def test_a_target_with_few_values_gives_no_runaway_density(loss, step, rng):
    x = rng.integers(5, size=(1000, 1))
    model = fastnet.train(x, x[:, 0] * step, loss=loss, task="regression")
    assert model.evaluate(x, x[:, 0] * step)["nll"] == pytest.approx(math.log(step), abs=0.1)


def test_only_values_that_repeat_have_a_resolution(rng):
    assert find_resolution(rng.normal(size=500)) == 0
    assert find_resolution(np.append(rng.integers(9, size=500) / 2, 1.234)) == 0.5
    assert find_resolution(np.where(rng.random(500) < 0.9, 0, rng.normal(10, 0.1, 500))) < 0.01


@pytest.mark.parametrize("loss", NOISY)
def test_quantiles_intervals_and_crps_come_from_one_distribution(loss, rng):
    (x, y), (fresh, truth) = drawn(loss, rng), drawn(loss, rng, 400)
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
    x, y = drawn(loss, rng)
    model = fastnet.train(x, y, loss=loss, **QUICK)
    means = [member.predict(x) for member in model.members]
    np.testing.assert_allclose(model.predict(x), np.mean(means, axis=0), rtol=1e-9)
    for rows in np.arange(3)[:, None]:
        each = [member.evaluate(x[rows], y[rows])["nll"] for member in model.members]
        mixed = -np.log(np.mean(np.exp(-np.array(each))))
        assert model.evaluate(x[rows], y[rows])["nll"] == pytest.approx(mixed)


@pytest.mark.parametrize("options", [{}, {"target_transform": "log"}, {"recipe": "plain"}])
@pytest.mark.parametrize("loss", ["mixture", "student", "quantile"])
def test_each_of_several_targets_has_its_own_quantiles(loss, options, rng):
    x, y = drawn(loss, rng, 3000)
    y = np.c_[y, 1000 * np.exp(x[:, 1] + rng.normal(0, 0.1, len(x)))]
    model = fastnet.train(x[:1500], y[:1500], loss=loss, **options)
    quantiles = model.predict_quantiles(x[1500:], LEVELS)
    assert quantiles.shape == (1500, 2, len(LEVELS))
    below = (y[1500:, :, None] < quantiles).mean(axis=0)
    np.testing.assert_allclose(below, [LEVELS] * 2, atol=0.11 if "recipe" in options else 0.045)
    assert model.predict_quantiles(x[:0], [0.5]).shape == (0, 2, 1)


@pytest.mark.parametrize("loss", ["gaussian", "student", "mixture"])
@pytest.mark.parametrize("rate", [0.3, 1])
@pytest.mark.parametrize("seed", [0, 4])
def test_intervals_hold_beside_a_spike_at_zero(loss, rate, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(5000, 3))
    y = rng.gamma(2 * rng.poisson(rate * np.exp(x[:, 0] / 2)), 100)
    model, said = heard(lambda: fastnet.train(x[:1500], y[:1500], loss=loss))
    lower, upper = model.predict_interval(x[1500:])
    # An interval that takes in the zeros can miss only above, where a twentieth of the rows lie.
    assert 0.865 < np.mean((lower <= y[1500:]) & (y[1500:] <= upper)) < 0.965
    assert "No signal" not in said or (loss, rate) == ("student", 0.3)  # whose centre is always 0


def test_amounts_are_not_taken_for_counts(rng):
    x, y = drawn("gamma", rng)
    assert "not whole" in heard(lambda: fastnet.train(x, y, loss="negative_binomial", **QUICK))[1]
    trial = heard(lambda: fastnet.compare(x, y / 100, ["gamma", "poisson"], 1, members=1))[0]
    assert trial["metric"] == "crps"


def test_intervals_hold_where_poissons_cdf_has_rounded_off(rng):
    x = rng.uniform(-1, 1, (8000, 1))
    y = rng.negative_binomial(3, 3 / (3 + np.exp(8 + x[:, 0])))
    lower, upper = fastnet.train(x[:4000], y[:4000], loss="poisson").predict_interval(x[4000:])
    assert np.mean((lower <= y[4000:]) & (y[4000:] <= upper)) == pytest.approx(0.9, abs=0.02)


def test_levels_past_the_held_out_rows_follow_the_noise_model(line):
    x, y = line
    model = fastnet.train(x[:200], y[:200])
    widths = np.diff(model.predict_quantiles(x, [1e-4, 0.05, 0.95, 1 - 1e-4])).mean(axis=0)
    assert (widths[[0, 2]] / widths[1] > 0.3).all()
    assert (widths[[0, 2]] / widths[1] < 1.2).all()  # a Gaussian's is 0.63


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda x, y: fastnet.train(x, y, components=3), "no effect with loss='squared'"),
        (lambda x, y: fastnet.train(x, y, loss="mixture", components=0), "at least 1"),
        (lambda x, y: fastnet.train(x, y, loss="tweedie", tweedie_power=2), "below 2"),
        (lambda x, y: fastnet.train(x, -y, loss="negative_binomial"), "0 or more"),
        (lambda x, y: fastnet.train(x, y, epochs=1).predict_quantiles(x, [0.5, 1]), "between 0"),
        (lambda x, y: fastnet.train(x, y, epochs=1).predict_quantiles(x, []), "at least 1"),
        (lambda x, y: fastnet.train(x, y > 20).predict_quantiles(x, 0.5), "for regression"),
    ],
)
def test_mistakes_are_named(ask, message, line):
    with pytest.raises((ValueError, TypeError), match=message):
        ask(*line)


SYMPTOMS = {
    "two humps: try loss='mixture'": lambda r, m: (
        m + r.choice([-1, 1], len(m)) + r.normal(0, 0.3, len(m))
    ),
    "overdispersed.*'negative_binomial'": lambda r, m: r.negative_binomial(1, 1 / (1 + m)),
    "spike at zero.*'tweedie'": lambda r, m: np.round(500 * compound(r, m, 4)),
    "heavy tails.*'student'": lambda r, m: m + r.standard_t(2, len(m)) / 4,
}


@pytest.mark.parametrize("advice", SYMPTOMS)
def test_the_residual_check_names_a_loss_that_ends_its_complaint(advice, rng):
    x = rng.uniform(-1, 1, (3000, 1))
    y = SYMPTOMS[advice](rng, np.exp(1 + x[:, 0]))
    said = fastnet.train(x, y, task="regression").cv_scores["residual_check"]
    assert re.search(advice, said)
    cured = fastnet.train(x, y, loss=re.search(r"loss='(\w+)'", said)[1])
    assert "residual_check" not in cured.cv_scores


@pytest.mark.parametrize("rows", [70, 400, 5000])
@pytest.mark.parametrize("noise", ["uniform", "normal", "rounded"])
def test_one_hump_draws_no_advice(noise, rows, rng):
    x = rng.uniform(-1, 1, (rows, 1))
    y = (
        20
        + 3 * x[:, 0]
        + (rng.uniform(-1, 1, rows) if noise == "uniform" else rng.normal(size=rows))
    )
    model = fastnet.train(x, np.round(y) if noise == "rounded" else y, task="regression")
    assert "residual_check" not in model.cv_scores
