"""What the table recipe can learn with its defaults."""

from pathlib import Path

import numpy as np
import pytest

import fastnet
from tests.support.tables import held_out_r2


def test_a_few_rows_do_nearly_as_well_as_least_squares(rng):
    scores, covered = [], []
    for seed in range(8):
        x = rng.normal(size=(1040, 3))
        y = x @ [1, 2, -1] + rng.normal(size=1040)
        model = fastnet.train(x[:40], y[:40], seed=seed)
        lower, upper = model.predict_interval(x[40:])
        scores.append(model.evaluate(x[40:], y[40:])["r2"])
        covered.append(np.mean((lower < y[40:]) & (y[40:] < upper)))
    assert np.mean(scores) > 0.78
    assert 0.85 < np.mean(covered) < 0.96


@pytest.mark.parametrize("seed", range(4))
def test_a_file_of_xor_is_learnt_whole(cli, seed):
    Path("xor.csv").write_text("a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n")
    trained = cli("train", "xor.csv", "--target", "y", "--seed", seed, "--out", "m", "--json")
    assert trained.json["test"] is None
    assert cli("predict", "m", "xor.csv").out.split() == ["prediction", "0", "1", "1", "0"]


def test_a_wave_is_learnt(rng):
    x = rng.uniform(0, 50, (2500, 1))
    assert held_out_r2(x, np.sin(x[:, 0])) > 0.99


def test_a_smooth_function_with_no_noise_is_fitted_as_well_as_by_a_plain_net(rng):
    x = rng.uniform(-2, 2, (3000, 3))
    y = np.sin(x[:, 0]) * x[:, 1] + x[:, 2] ** 2
    relaxed = held_out_r2(x, y)
    assert relaxed > held_out_r2(x, y, recipe="plain")
    assert 1 - relaxed < (1 - held_out_r2(x, y, relax=False)) / 2


def test_a_trend_rises_past_the_bins_and_goes_on_in_full_without_them(rng):
    x = np.arange(400.0)[:, None]
    y, later = 2 * x[:, 0] + 10 * rng.normal(size=400), [[400.0], [500], [600]]
    assert (np.diff(fastnet.train(x, y).predict(later)) > 30).all()
    assert fastnet.train(x, y, bins=0).predict(later) == pytest.approx([800, 1000, 1200], 0.05)


def test_with_no_rows_held_out_a_classifier_stays_modest(rng):
    x = rng.normal(size=(3000, 5))
    y = x[:, 0] + rng.normal(size=3000) > 0
    model = fastnet.train(x[:1000], y[:1000], validation=0)
    assert model.evaluate(x[1000:], y[1000:])["log_loss"] < 0.56  # the least possible is 0.5


def test_sgd_is_not_undone_by_the_penalty(line):
    assert fastnet.train(*line, recipe="table", optimizer="sgd", members=2).cv_scores["rmse"] < 0.6
