"""A trained model goes on learning from further rows."""

import pickle

import numpy as np
import pytest

import fastnet
from tests.support.assertions import assert_same_bits
from tests.support.marks import ignore_far_values_warning


def test_training_goes_on_after_save_and_load(blobs, tmp_path):
    x, y = blobs
    model = fastnet.train(x[:120], y[:120], classes=["oak", "ash", "elm"], epochs=20)
    model.save(tmp_path / "m.npz")
    loaded = fastnet.load(tmp_path / "m.npz")
    assert "oak" not in loaded.predict(x)
    with pytest.warns(fastnet.DataWarning, match="outside"):
        loaded.predict(x * 100)
    for _ in range(150):
        for each in (model, loaded):
            each.partial_fit(x[60:], y[60:]).partial_fit(x[:60], y[:60])
    assert_same_bits(model, loaded)
    assert loaded.evaluate(x, y)["accuracy"] > 0.95
    with pytest.raises(ValueError, match="unknown class 'fir'"):
        loaded.partial_fit(x[:1], ["fir"])


def test_partial_fit_keeps_the_optimisers_state(line):
    options = {"schedule": "constant", "validation": 0, "dropout": 0}
    assert_same_bits(
        fastnet.train(*line, epochs=1, **options).partial_fit(*line),
        fastnet.train(*line, epochs=2, **options),
    )


def test_a_failed_partial_fit_changes_nothing(line):
    model = fastnet.train(*line, optimizer="sgd", epochs=1)
    before = pickle.loads(pickle.dumps(model))
    with pytest.raises(fastnet.DivergenceError):
        model.partial_fit(*line, lr=1e9)
    assert_same_bits(model, before)


def test_what_was_constant_at_first_is_learnt_later(line):
    x, y = line
    model = fastnet.train(x[:40] * [0, 1, 1], np.full(40, 20.5), epochs=1)
    for _ in range(60):
        model.partial_fit(x, y)
    assert model.evaluate(x, y)["r2"] > 0.9


def test_later_chunks_keep_the_batch_size_and_class_weights(blobs):
    x, y = blobs
    options = {"optimizer": "sgd", "batch_size": "full", "epochs": 1, "hidden": (), "lr": 1e-4}
    assert fastnet.train(x[::9], y[::9], **options).partial_fit(x, y).state.optimizers[0].steps == 2
    model = fastnet.train(x, y, class_weight={"ash": 4}, **options)
    plain = model.evaluate(x[:1], y[:1])["loss"]
    assert model.partial_fit(x[:1], y[:1]).history[-1]["loss"] == pytest.approx(2 * plain, 1e-4)


@pytest.mark.slow
def test_a_constant_target_is_left_row_by_row(line):
    x, y = line[0], 5000 + 1000 * line[0][:, 0]
    model = fastnet.train(x[:40], np.zeros(40), task="regression", epochs=1)
    for row in range(2000):
        model.partial_fit(x[row : row + 1], y[row : row + 1])
    assert model.evaluate(x, y)["r2"] > 0.8


def test_a_small_chunk_does_not_replace_the_calibration(line):
    x, y = line
    model = fastnet.train(x, y, target_transform="log")
    before = model.predict(x)
    model.partial_fit(x[:60], y[:60] * np.append(100, np.ones(59)), lr=1e-9)
    np.testing.assert_allclose(model.predict(x), before, rtol=1e-4)


@ignore_far_values_warning
def test_partial_fit_learns_past_the_first_rows_knees(rng):
    x = rng.uniform(0, 1, (500, 1))
    model, later = fastnet.train(x, x[:, 0], activation="tanh"), rng.uniform(0, 8, (500, 1))
    for _ in range(300):
        model.partial_fit(later, later[:, 0])
    assert model.evaluate(later, later[:, 0])["r2"] > 0.98


def test_a_column_that_was_constant_joins_in(rng):
    x = rng.normal(size=(1500, 3)) * [1, 0, 1]
    model = fastnet.train(x, x.sum(axis=1))
    x = rng.normal(size=(1500, 3))
    for _ in range(15):
        model.partial_fit(x, x.sum(axis=1))
    assert model.evaluate(x, x.sum(axis=1))["r2"] > 0.95
