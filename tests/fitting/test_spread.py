"""Default intervals follow the noise."""

import numpy as np
import pandas as pd
import pytest

import fastnet
from tests.support.related_rows import coverage


def noisy_group(rng, rows):
    x = pd.DataFrame(
        {"g": rng.choice(["a", "b"], rows, p=[0.85, 0.15]), "v": rng.normal(size=rows)}
    )
    return x, 3 * x["v"] + rng.normal(size=rows) * np.where(x["g"] == "b", 5, 1)


@pytest.mark.parametrize("options", [{}, {"loss": "huber"}, {"members": 1, "validation": 0.4}])
def test_a_noisy_group_and_a_quiet_one_are_both_covered(rng, options):
    model = fastnet.train(*noisy_group(rng, 3000), **options)
    x, y = noisy_group(rng, 8000)
    for group in "ab":
        assert 0.83 < coverage(model, x[x["g"] == group], y[x["g"] == group]) < 0.95


def test_each_target_has_its_own_spread(rng):
    x = rng.uniform(-1, 1, (6000, 2))
    y = rng.normal(size=(6000, 2)) * np.c_[np.exp(1.5 * x[:, 0]), np.ones(6000)] + x[:, 1:]
    lower, upper = fastnet.train(x, y).predict_interval([[-0.8, 0], [0.8, 0]])
    quiet, noisy = upper - lower
    assert noisy / quiet == pytest.approx([np.exp(2.4), 1], rel=0.25)


def test_even_noise_gets_no_spread_nets(line):
    assert fastnet.train(*line).state.calibration.spread_nets is None


def test_the_spread_improves_the_likelihood_and_changes_no_prediction(rng, tmp_path):
    x, y = noisy_group(rng, 2000)
    y = np.exp(y / 10)
    fastnet.train(x, y, target_transform="log").save(tmp_path / "m")
    model = fastnet.load(tmp_path / "m")
    even = fastnet.train(x, y, target_transform="log", calibrate=False)
    np.testing.assert_array_equal(model.predict(x), even.predict(x))
    assert model.evaluate(x, y)["nll"] < even.evaluate(x, y)["nll"] - 0.2


def test_a_column_that_begins_to_vary_leaves_the_spread_alone(rng):
    x, y = noisy_group(rng, 2000)
    model = fastnet.train(x.assign(new=0.0), y)
    model.partial_fit(x[:20].assign(new=rng.normal(size=20)), y[:20])
    lower, upper = model.predict_interval({"g": ["a", "b"], "v": [0, 0], "new": [1, 1]})
    assert upper - lower == pytest.approx([3.3, 16.5], rel=0.3)


def test_further_training_on_many_rows_keeps_the_spread(rng):
    model = fastnet.train(*noisy_group(rng, 2000)).partial_fit(*noisy_group(rng, 4000))
    x, y = noisy_group(rng, 8000)
    for group in "ab":
        with pytest.warns(fastnet.DataWarning, match="No rows were held out"):
            assert 0.83 < coverage(model, x[x["g"] == group], y[x["g"] == group]) < 0.95
