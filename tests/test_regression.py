"""Likelihoods, intervals and the residual check."""

import numpy as np
import pytest
import scipy.stats
from problems import without_signal

import fastnet
from fastnet.losses.family import FAMILY

FOR_VALUES = [name for name, each in FAMILY.items() if each.value_link]


def coverage(model, x, y, level=0.9):
    lower, upper = model.predict_interval(x, level)
    return (lower <= y) & (y <= upper)


@pytest.mark.filterwarnings("ignore:The targets are not whole")
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("loss", FOR_VALUES)
def test_every_loss_fits_and_covers_with_its_default_rate(loss, optimizer):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(16_000, 3))
    y = 20 + x @ [2, -1, 0.5] + rng.normal(0, 0.5, len(x))
    model = fastnet.train(x[:10_000], y[:10_000], loss=loss, optimizer=optimizer, validation=0.3)
    x, y = x[10_000:], y[10_000:]
    assert model.evaluate(x, y)["rmse"] < (0.6 if optimizer == "adam" else 0.8)
    assert 0.875 < coverage(model, x, y).mean() < 0.925
    assert 0.46 < coverage(model, x, y, 0.5).mean() < 0.54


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
def test_nll_matches_the_noise_that_made_the_data(name):
    options, noise = NOISES[name]
    x = np.random.default_rng(0).random((12_000, 1))
    truth = noise(10 + 20 * x[:, 0])
    y = truth.rvs(random_state=0)
    model = fastnet.train(x, y, loss=name.partition(":")[0], task="regression", **options)
    ideal = -(truth.logpmf if name == "poisson" else truth.logpdf)(y).mean()
    assert model.evaluate(x, y)["nll"] == pytest.approx(ideal, abs=0.015)


def test_hubers_density_integrates_to_one():
    noise, residuals = FAMILY["huber"].noise, np.linspace(-40, 40, 80_001)
    assert np.trapezoid(np.exp(-noise.penalty(residuals, 0.5)), residuals) == pytest.approx(
        noise.area
    )


@pytest.mark.parametrize(
    ("options", "most"),
    [
        ({"loss": "gaussian"}, 7.0),
        ({"target_transform": "log"}, 6.9),
        ({"loss": "gaussian", "target_transform": "log"}, 6.9),
    ],
)
@pytest.mark.parametrize(("recipe", "widest"), [("plain", 0.93), ("table", 0.95)])
def test_diamonds_with_a_spread_that_grows(diamonds, options, most, recipe, widest):
    model = fastnet.train(diamonds.x_train, diamonds.y_train, recipe=recipe, **options)
    x, y = diamonds.x_test, diamonds.y_test.to_numpy()
    scores = model.evaluate(x, y)
    assert scores["nll"] <= most
    assert scores["r2"] >= 0.97
    for third in np.array_split(coverage(model, x, y)[np.argsort(model.predict(x))], 3):
        assert 0.87 <= third.mean() <= widest


def test_the_residual_check_names_a_remedy(diamonds, line):
    model = fastnet.train(diamonds.x_train, diamonds.y_train, epochs=10)
    assert (
        "target_transform='log'"
        in model.evaluate(diamonds.x_test, diamonds.y_test)["residual_check"]
    )
    x, y = line
    assert "residual_check" not in fastnet.train(x, y).evaluate(x, y)
    wild = y + np.random.default_rng(1).standard_t(2, len(y))
    assert "loss='huber'" in fastnet.train(x, wild).evaluate(x, wild)["residual_check"]


def test_gaussian_does_not_collapse_on_a_hundred_rows(line):
    x, y = line
    for seed in range(5):
        model = fastnet.train(x[:100], y[:100], loss="gaussian", seed=seed)
        assert model.evaluate(x[100:1100], y[100:1100])["nll"] < 1.5  # 0.73 is ideal
        assert coverage(model, x[100:1100], y[100:1100]).mean() > 0.75


def test_poisson_intervals_cover_overdispersed_counts():
    rng = np.random.default_rng(0)
    x = rng.random((8000, 2))
    y = rng.poisson(rng.gamma(0.7, 1 + 8 * x[:, 0]))
    model = fastnet.train(x[:6000], y[:6000], loss="poisson")
    assert 0.9 <= coverage(model, x[6000:], y[6000:]).mean() < 0.98
    assert model.predict_interval(x)[0].min() == 0


@pytest.mark.parametrize("loss", ["squared", "gaussian", "gamma", "quantile"])
def test_several_targets_keep_their_own_units(line, loss):
    x, y = line
    targets = np.column_stack([y, 1e5 + 1e4 * x[:, 0]])
    model = fastnet.train(x, targets, loss=loss)
    assert model.predict(x).shape == model.predict_interval(x)[0].shape == targets.shape
    assert model.evaluate(x, targets)["r2"] > 0.95


def test_quantiles_never_cross(line):
    x, y = line
    values = fastnet.train(x, y, loss="quantile", quantiles=(0.49, 0.5, 0.51), epochs=1).predict(x)
    assert (np.diff(values) >= 0).all()


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "poisson"},
        {"loss": "gamma"},
        {"target_transform": "log"},
        {"target_transform": 0.5},
    ],
)
def test_a_target_out_of_range_is_refused_by_row(line, options):
    x, y = line
    y[1234] = -2
    with pytest.raises(ValueError, match="row 1234 is -2"):
        fastnet.train(x, y, **options)


def test_intervals_without_held_out_rows_say_so(line):
    model = fastnet.train(*line, validation=0, epochs=1)
    with pytest.warns(fastnet.DataWarning, match="too narrow"):
        model.predict_interval(line[0])


def test_the_model_says_what_it_predicts(line):
    names = [
        fastnet.train(*line, loss=loss, epochs=1).predicts
        for loss in ("gamma", "naive", "quantile")
    ]
    assert names == ["mean", "median", "median"]


@without_signal
def test_the_back_transformed_mean_follows_the_sample_weights():
    heavy = np.arange(4000) % 2 == 0
    weights, y = np.where(heavy, 20, 1), np.where(heavy, 1.0, 3.0)
    model = fastnet.train(np.zeros((4000, 1)), y, sample_weight=weights, target_transform="log")
    assert model.predict([[0]]) == pytest.approx(np.average(y, weights=weights), 0.02)


def test_a_small_chunk_does_not_replace_the_calibration(line):
    x, y = line
    model = fastnet.train(x, y, target_transform="log")
    before = model.predict(x)
    model.partial_fit(x[:60], y[:60] * np.append(100, np.ones(59)), lr=1e-9)
    np.testing.assert_allclose(model.predict(x), before, rtol=1e-4)
