"""A model that comes back is sound: its mean is the mean, and a failed run is not a success."""

import numpy as np
import pytest
from problems import heard, without_signal

import fastnet


@without_signal
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss": "gaussian"},
        {"loss": "poisson"},
        {"loss": "gamma"},
        {"loss": "gamma", "validation": 0, "recipe": "plain"},
        {"target_transform": "log"},
        {"target_transform": "sqrt", "loss": "gaussian"},
        {"dropout": 0.3, "validation": 0},
        {"schedule": "constant", "validation": 0, "epochs": 5},
        {"loss": "poisson", "epochs": 1},
    ],
)
def test_the_mean_prediction_is_the_mean(options, rng, tmp_path):
    x, later = rng.normal(size=(2, 5000, 12))
    y = rng.lognormal(3.5 + 0.3 * x[:, 0], 1.5)
    for seed in range(3):
        fastnet.train(x, y, seed=seed, **options).save(tmp_path / "m")
        model = fastnet.load(tmp_path / "m")
        assert model.predict(x).mean() == pytest.approx(y.mean(), 1e-3)
        assert model.predict(later).mean() == pytest.approx(y.mean(), 0.08)


@without_signal
@pytest.mark.parametrize("shares", [(0.97, 0.03), (0.9, 0.06, 0.03, 0.01)])
def test_the_mean_probabilities_are_the_weighted_class_shares(shares, rng):
    x, y, weights = (
        rng.normal(size=(3000, 12)),
        rng.choice(len(shares), 3000, p=shares),
        rng.random(3000),
    )
    model = fastnet.train(x, y, task="classification", sample_weight=weights)
    assert model.state.best_epoch < len(model.history) / 2
    found = np.average(model.predict_proba(x), axis=0, weights=weights)
    np.testing.assert_allclose(found, np.bincount(y, weights) / weights.sum(), rtol=2e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"lr": 100},
        {"lr": 10, "validation": 0},
        {"lr": 3, "activation": "relu"},
        {"lr": 1e4, "loss": "naive"},
        {"lr": 100, "loss": "gaussian"},
    ],
)
@pytest.mark.parametrize(("recipe", "advice"), [("plain", "try lr=0.0"), ("table", "try lr=0.")])
def test_a_saturated_net_is_not_a_success(diamonds, options, recipe, advice):
    with pytest.raises(fastnet.DivergenceError, match=advice):
        fastnet.train(diamonds.x_train, diamonds.y_train, epochs=5, recipe=recipe, **options)


def test_a_saturated_classifier_is_not_a_success(mnist):
    with pytest.raises(fastnet.DivergenceError, match="a lower rate does better"):
        fastnet.train(mnist.x_train[:3000], mnist.y_train[:3000], hidden=(64,), lr=30)


def test_a_high_rate_that_works_and_a_low_one_are_no_divergence(blobs, line):
    assert fastnet.train(*blobs, lr=0.5).evaluate(*blobs)["accuracy"] > 0.95
    assert fastnet.train(*line, lr=1e-9, epochs=3).evaluate(*line)["r2"] < 0.5


@pytest.mark.parametrize("rows", [400, 5000])
@pytest.mark.parametrize(
    "options", [{}, {"loss": "naive"}, {"hidden": ()}, {"task": "classification"}]
)
def test_noise_is_said_to_hold_no_signal(rows, options, rng):
    x, y = rng.normal(size=(rows, 5)), rng.normal(size=rows)
    model, said = heard(lambda: fastnet.train(x, y > 0 if "task" in options else y, **options))
    assert "No signal" in said
    assert said in model.summary()


def calibrated_on(held, rng):
    """A model that predicts 0, so that its residuals are the held-out targets."""
    start = {"weights": [np.zeros((1, 1))], "bias": False, "scale": None, "epochs": 1}
    rows = np.zeros((len(held), 1))
    return fastnet.train(rows, rng.normal(size=len(held)), validation=(rows, held), **start)


@pytest.mark.parametrize(
    ("rows", "level", "expected"),
    [
        (19, 0.9, (-4, 14)),
        (38, 0.9, (-4, 33)),
        (39, 0.9, (-3, 33)),
        (99, 0.5, (20, 70)),
        (12, 0.9, (-7, 7)),
    ],
)
def test_intervals_end_at_the_conformal_ranks(rows, level, expected, rng):
    model = calibrated_on(rng.permutation(rows) - 4.0, rng)
    assert np.ravel(model.predict_interval([[0]], level)) == pytest.approx(expected)


def test_a_level_that_the_rows_cannot_support_is_refused(rng):
    with pytest.raises(ValueError, match="needs 99 held-out rows, but this model has 98"):
        calibrated_on(rng.normal(size=98), rng).predict_interval([[0]], 0.99)
    assert calibrated_on(np.arange(99.0), rng).predict_interval([[0]], 0.99)[1] == pytest.approx(98)
