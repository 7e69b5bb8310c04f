"""After training, the mean prediction equals the mean target."""

import numpy as np
import pytest

import fastnet
from tests.support.marks import ignore_no_signal_warning


@ignore_no_signal_warning
@pytest.mark.parametrize(
    "options",
    [
        {},
        pytest.param({"loss": "gaussian"}, marks=pytest.mark.slow),
        pytest.param({"loss": "poisson"}, marks=pytest.mark.slow),
        pytest.param({"loss": "gamma"}, marks=pytest.mark.slow),
        {"loss": "gamma", "validation": 0, "recipe": "plain"},
        pytest.param({"target_transform": "log"}, marks=pytest.mark.slow),
        pytest.param({"target_transform": "sqrt", "loss": "gaussian"}, marks=pytest.mark.slow),
        pytest.param({"dropout": 0.3, "validation": 0}, marks=pytest.mark.slow),
        {"schedule": "constant", "validation": 0, "epochs": 5},
        {"loss": "poisson", "epochs": 1},
    ],
)
@pytest.mark.sweep
def test_the_mean_prediction_is_the_mean(options, rng, tmp_path):
    x, later = rng.normal(size=(2, 5000, 12))
    y = rng.lognormal(3.5 + 0.3 * x[:, 0], 1.5)
    for seed in range(3):
        fastnet.train(x, y, seed=seed, **options).save(tmp_path / "m")
        model = fastnet.load(tmp_path / "m")
        assert model.predict(x).mean() == pytest.approx(y.mean(), 1e-3)
        assert model.predict(later).mean() == pytest.approx(y.mean(), 0.08)


@ignore_no_signal_warning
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
    smoothed = (3000 * np.bincount(y, weights) / weights.sum() + 1 / len(shares)) / 3001
    np.testing.assert_allclose(found, smoothed, rtol=2e-3)
