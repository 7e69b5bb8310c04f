"""The gradients of a prediction by its inputs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse

import fastnet
from fastnet.losses.family import FAMILY
from tests.support.marks import ignore_no_signal_warning
from tests.support.memory import peak_bytes
from tests.support.tables import NUMBERS, mixed_table, target_for


def assert_slopes(found, predict, moved, steps):
    """Compare gradients with central differences of `predict`.

    Only most must agree, because for a few rows the step crosses a kink in the net.
    """
    measured = np.stack(
        [(predict(moved(at, h)) - predict(moved(at, -h))) / (2 * h) for at, h in steps.items()], -1
    )
    assert found.shape == measured.shape
    known = ~np.isnan(found)
    misses = np.abs(found - measured) / np.abs(measured).mean(axis=0)
    assert np.quantile(misses[known], 0.8) < 0.02


@pytest.mark.parametrize("recipe", ["table", "plain"])
@pytest.mark.parametrize(
    "options",
    [
        *({"loss": name} for name in FAMILY),
        *({"loss": name, "target_transform": "log"} for name in ("squared", "naive", "mixture")),
        {"loss": "quantile", "quantiles": (0.9, 0.2)},
    ],
    ids=str,
)
@ignore_no_signal_warning
@pytest.mark.sweep
def test_input_gradients_of_a_table(recipe, options):
    x, signal = mixed_table()
    model = fastnet.train(x, target_for(options["loss"], signal), recipe=recipe, **options)
    x = mixed_table(150, seed=1)[0].query("coded > -9999")
    found = model.input_gradients(x)
    assert model.numeric_columns == NUMBERS
    assert (np.isnan(found.reshape(len(x), -1, 3)[:, 0]) == x[NUMBERS].isna()).all(axis=None)
    assert_slopes(
        found,
        model.predict if model.classes is None else model.predict_proba,
        lambda name, step: x.assign(**{name: x[name] + step}),
        {"size": 1, "gappy": 1e-3, "coded": 1e-3},
    )


@pytest.mark.parametrize("options", [{}, {"activation": "tanh"}, {"hidden": ()}], ids=str)
def test_input_gradients_of_an_array_with_two_classes(line, options):
    x, y = line[0] * [1, 100, 1], line[1] + np.random.default_rng(1).normal(0, 3, 3000) > 20
    model, rows = fastnet.train(x, y, **options), x[:100] + 0.01
    assert_slopes(
        model.input_gradients(rows),
        lambda rows: model.predict_proba(rows)[:, 1],
        lambda column, step: rows + step * np.eye(3)[column],
        {0: 1e-3, 1: 0.1, 2: 1e-3},
    )


@pytest.mark.filterwarnings("ignore::fastnet.errors.DataWarning")
@pytest.mark.parametrize("form", [np.array, pd.DataFrame])
def test_input_gradients_follow_the_compression_of_far_values(line, form):
    x, y = line[0].copy(), line[1]
    x[::97, 1] = -9999
    model, rows = fastnet.train(form(x), y, activation="tanh"), x[1:60] + np.array([14, 45, 0])
    assert_slopes(
        model.input_gradients(rows),
        model.predict,
        lambda column, step: rows + step * np.eye(3)[column],
        {0: 0.1, 1: 0.3, 2: 0.01},
    )


def test_input_gradients_of_a_linear_model_are_its_coefficients(line, rng):
    x, exposure = sparse.csr_array(line[0]), rng.uniform(1, 5, 3000)
    model = fastnet.train(x, np.column_stack([line[1], -3 * line[1]]), hidden=())
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(model.input_gradients, [x, x[:1], x[:7], x[:200]]):
            expected = np.broadcast_to(np.outer([1, -3], [2, -1, 0.5]), found.shape)
            np.testing.assert_allclose(found, expected, rtol=0.05)
    counts = rng.poisson(exposure * np.exp(line[0][:, 0] / 2))
    model = fastnet.train(x, counts, hidden=(), loss="poisson", exposure=exposure)
    found = model.input_gradients(x, exposure=exposure)[:, 0]
    np.testing.assert_allclose(found, model.predict(x, exposure=exposure) / 2, rtol=0.05)


@pytest.mark.parametrize("method", ["L-BFGS-B", "BFGS", "SLSQP"])
@pytest.mark.parametrize("options", [{}, {"recipe": "plain"}, {"activation": "silu"}], ids=str)
def test_scipy_finds_a_surrogates_minimum(method, options, rng):
    x, best = rng.uniform(-3, 3, (4000, 3)), np.array([1, -0.5, 0.2])
    model = fastnet.train(x, np.square(x - best).sum(axis=1), **options)
    result = optimize.minimize(
        lambda point: model.predict(point[None])[0],
        np.array([-2.0, 2, -2]),
        jac=lambda point: model.input_gradients(point[None])[0],
        method=method,
        bounds=None if method == "BFGS" else [(-3, 3)] * 3,
    )
    assert np.abs(result.x - best).max() < 0.25


@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "gaussian"}, {"loss": "mixture"}, {"loss": "quantile", "quantiles": (0.1, 0.9)}],
    ids=str,
)
def test_each_of_several_targets_has_its_own_slopes(options, rng):
    x = rng.normal(size=(600, 2))
    y = x @ [[1, -2, 3], [2, 1, -1]] + rng.normal(0, 0.3, (600, 3))
    model = fastnet.train(x, y, members=2, bins=0, activation="tanh", recipe="table", **options)
    steps = dict.fromkeys(range(2), 0.01)
    assert_slopes(
        model.input_gradients(x), model.predict, lambda at, h: x + h * np.eye(2)[at], steps
    )


def test_many_targets_take_little_memory(rng):
    x = rng.normal(size=(200, 4))
    model = fastnet.train(x, x @ rng.normal(size=(4, 300)), epochs=1)
    found, peak = peak_bytes(lambda: model.input_gradients(x[:1]))
    assert found.shape == (1, 300, 4)
    assert peak < 50e6
