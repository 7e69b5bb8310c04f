"""Numeric targets: their units, range and resolution, and what a model predicts of them."""

import math

import numpy as np
import pytest

import fastnet
from fastnet.targets.values import find_resolution
from tests.support.data_warnings import catch_data_warning
from tests.support.noise import QUICK, draw_rows


@pytest.mark.parametrize("loss", ["squared", "gaussian", "gamma", "quantile"])
@pytest.mark.sweep
def test_several_targets_keep_their_own_units(line, loss):
    x, y = line
    targets = np.column_stack([y, 1e5 + 1e4 * x[:, 0]])
    model = fastnet.train(x, targets, loss=loss)
    assert model.predict(x).shape == model.predict_interval(x)[0].shape == targets.shape
    assert model.evaluate(x, targets)["r2"] > 0.95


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


def test_the_model_says_what_it_predicts(line):
    names = [
        fastnet.train(*line, loss=loss, epochs=1).predicts
        for loss in ("gamma", "naive", "quantile")
    ]
    assert names == ["mean", "median", "median"]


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


def test_amounts_are_not_taken_for_counts(rng):
    x, y = draw_rows("gamma", rng)
    assert (
        "not whole"
        in catch_data_warning(lambda: fastnet.train(x, y, loss="negative_binomial", **QUICK))[1]
    )
    trial = catch_data_warning(
        lambda: fastnet.compare(x, y / 100, ["gamma", "poisson"], 1, members=1)
    )[0]
    assert trial["metric"] == "crps"
