"""A row's sample weight counts as that many copies of the row."""

import numpy as np
import pandas as pd
import pytest

import fastnet
from tests.support.marks import ignore_no_signal_warning
from tests.support.problems import each_loss_and_link, outputs_per_target, random_targets


@each_loss_and_link
def test_a_weight_of_two_is_the_row_twice(loss, link):
    rng = np.random.default_rng(0)
    x, t = rng.normal(size=(12, 3)), random_targets(rng, loss, link, 12, 2)
    counts, widths = np.arange(12) % 3, (3, 2 * outputs_per_target(loss))
    options = {
        "loss": loss,
        "output": link,
        "task": "regression",
        "scale": None,
        "batch_size": "full",
        "optimizer": "sgd",
        "lr": 0.02,
        "epochs": 5,
        "weights": [np.full(widths, 0.1)],
    }
    repeated = fastnet.train(x.repeat(counts, 0), t.repeat(counts, 0), **options)
    for factor in (1, 1000):
        weighted = fastnet.train(x, t, sample_weight=counts * factor, **options)
        np.testing.assert_allclose(weighted.weights[0], repeated.weights[0], atol=1e-6)


@pytest.mark.parametrize("form", ["labels", "several labels", "values"])
def test_a_weight_scores_as_so_many_copies(form, rng):
    x, copies = rng.normal(size=(200, 3)), rng.integers(0, 4, 200)
    noisy = x + rng.normal(size=x.shape)
    y = {"labels": noisy.argmax(axis=1), "several labels": noisy > 0, "values": noisy}[form]
    model = fastnet.train(x, y, epochs=3)
    weighed = model.evaluate(x, y, sample_weight=copies)
    copied = model.evaluate(x.repeat(copies, axis=0), y.repeat(copies, axis=0))
    for name in copied.keys() - {"residual_check"}:
        assert weighed[name] == pytest.approx(copied[name])


def test_the_cross_validated_score_heeds_sample_weights(rng):
    x, is_light = rng.normal(size=(1000, 2)), np.arange(1000) >= 300
    model = fastnet.train(x, (x[:, 0] > 0) ^ is_light, sample_weight=np.where(is_light, 0.001, 1))
    assert model.cv_scores["accuracy"] > 0.95


@ignore_no_signal_warning
def test_the_back_transformed_mean_follows_the_sample_weights():
    heavy = np.arange(4000) % 2 == 0
    weights, y = np.where(heavy, 20, 1), np.where(heavy, 1.0, 3.0)
    model = fastnet.train(np.zeros((4000, 1)), y, sample_weight=weights, target_transform="log")
    assert model.predict([[0]]) == pytest.approx(np.average(y, weights=weights), 0.02)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_targets_and_weights_of_any_size(line, size):
    x, y = line
    model = fastnet.train(x, y * size, sample_weight=np.full(len(y), size * 1e107))
    assert np.std(model.predict(x) / size - y) < 0.55


def test_one_heavy_row_leaves_the_others_to_set_the_intervals(line):
    x, y = line
    model = fastnet.train(x[:2000], y[:2000], sample_weight=np.r_[1e4, np.ones(1999)])
    lower, upper = model.predict_interval(x[2000:], 0.99)
    assert np.mean((lower <= y[2000:]) & (y[2000:] <= upper)) > 0.97


def test_the_command_line_takes_weights_from_a_column(cli, line):
    x, y = pd.DataFrame(line[0][:400], columns=list("abc")).round(3), line[1][:400].round(3)
    weights = np.arange(400) % 3
    x.assign(w=weights, y=y).to_csv("t.csv", index=False)
    outcome = cli("train", "t.csv", "--target", "y", "--weight", "w", "--epochs", 3, "--out", "m")
    assert "Left out column 'w': it holds the rows' weights." in outcome.err
    model = fastnet.train(x, y, sample_weight=weights, epochs=3)
    np.testing.assert_array_equal(fastnet.load("m").predict(x), model.predict(x))
    expected = model.evaluate(x, y, weights)["rmse"]
    assert cli("evaluate", "m", "t.csv", "--json").json["rmse"] == pytest.approx(expected)
    x.assign(w=weights - 1, y=y).to_csv("t.csv", index=False)
    assert "line 2, column 'w'" in cli("train", "t.csv", "--target", "y", "--weight", "w").mistake
