"""Prediction intervals cover the share of rows that they claim."""

import numpy as np
import pytest

import fastnet
from fastnet.losses.family import FAMILY
from tests.support.data_warnings import catch_data_warning
from tests.support.noise import is_covered

REGRESSION_LOSSES = [name for name, each in FAMILY.items() if each.value_link]


@pytest.mark.filterwarnings("ignore:The targets are not whole")
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_every_loss_fits_and_covers_with_its_default_rate(loss, optimizer):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(16_000, 3))
    y = 20 + x @ [2, -1, 0.5] + rng.normal(0, 0.5, len(x))
    model = fastnet.train(x[:10_000], y[:10_000], loss=loss, optimizer=optimizer, validation=0.3)
    x, y = x[10_000:], y[10_000:]
    assert model.evaluate(x, y)["rmse"] < (0.6 if optimizer == "adam" else 0.8)
    assert 0.875 < is_covered(model, x, y).mean() < 0.925
    assert 0.46 < is_covered(model, x, y, 0.5).mean() < 0.54


def test_poisson_intervals_cover_overdispersed_counts():
    rng = np.random.default_rng(0)
    x = rng.random((8000, 2))
    y = rng.poisson(rng.gamma(0.7, 1 + 8 * x[:, 0]))
    model = fastnet.train(x[:6000], y[:6000], loss="poisson")
    assert 0.9 <= is_covered(model, x[6000:], y[6000:]).mean() < 0.98
    assert model.predict_interval(x)[0].min() == 0


def test_intervals_without_held_out_rows_say_so(line):
    model = fastnet.train(*line, validation=0, epochs=1)
    with pytest.warns(fastnet.DataWarning, match="too narrow"):
        model.predict_interval(line[0])


@pytest.mark.parametrize("loss", ["gaussian", "student", "mixture"])
@pytest.mark.parametrize("rate", [0.3, 1])
@pytest.mark.parametrize("seed", [0, 4])
@pytest.mark.sweep
def test_intervals_hold_beside_a_spike_at_zero(loss, rate, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(5000, 3))
    y = rng.gamma(2 * rng.poisson(rate * np.exp(x[:, 0] / 2)), 100)
    model, said = catch_data_warning(lambda: fastnet.train(x[:1500], y[:1500], loss=loss))
    lower, upper = model.predict_interval(x[1500:])
    # An interval that takes in the zeros can miss only above, where a twentieth of the rows lie.
    assert 0.865 < np.mean((lower <= y[1500:]) & (y[1500:] <= upper)) < 0.965
    assert "No signal" not in said or (loss, rate) == ("student", 0.3)  # whose centre is always 0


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


def calibrated_on(held, rng):
    """Return a model that predicts 0, so that its residuals are the held-out targets."""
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
