"""Several nets in one model: their folds, threads, scores, calibration and checkpoints."""

from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from problems import assert_same_bits, forced_engine, needs
from test_resume import interrupt_after

import fastnet
from fastnet.fitting.holdout import draw_folds
from fastnet.losses.family import FAMILY


@pytest.fixture
def shops(rng):
    """Amounts above 0, which depend on a number, a weekday and many rare categories."""
    shop, days = rng.integers(500, size=1500), rng.integers(18_000, 19_000, 1500)
    x = pd.DataFrame({"size": rng.normal(size=1500), "day": days.astype("M8[D]")})
    x["shop"] = [f"shop {number}" for number in shop]
    return x, rng.gamma(20, np.exp(0.4 * x["size"] + 0.5 * (shop % 2) + 0.5 * (days % 7 < 2)))


def test_folds_are_stratified_and_cover_every_row_alike():
    y = np.repeat([0, 1, 2], [90, 10, 1])
    folds = draw_folds(y, np.arange(101), 0.2, 10, "classification", 0)
    assert [np.bincount(y[fold]).tolist() for fold in folds] == [[18, 2]] * 10
    assert np.bincount(np.concatenate(folds), minlength=101).tolist() == [2] * 100 + [0]


@pytest.mark.parametrize("share", [0.001, 0.3, 0.99])
@pytest.mark.parametrize("rows", [2, 3, 11, 500])
def test_every_member_has_rows_on_both_sides(share, rows):
    for fold in draw_folds(np.zeros(rows), np.arange(rows), share, 7, "regression", 0):
        assert 0 < len(set(fold)) == len(fold) < rows
        assert abs(len(fold) - share * rows) <= 1


@pytest.mark.parametrize("options", [{}, {"batch_size": 700}, {"recipe": "plain", "members": 3}])
def test_any_number_of_threads_gives_the_same_bits(shops, options):
    with forced_engine(), mock.patch("fastnet.fitting.run.POOL_WORK", 0):
        one, *others = (fastnet.train(*shops, epochs=4, threads=n, **options) for n in (1, 2, 7))
    for other in others:
        assert_same_bits(one, other)
        assert one.cv_scores == other.cv_scores


@pytest.mark.parametrize("jobs", [1, 6, 11])
@pytest.mark.parametrize("options", [{}, {"validation": 0}, {"members": 1}, {"loss": "gaussian"}])
def test_resuming_gives_the_same_bits(shops, options, jobs, tmp_path, monkeypatch):
    monkeypatch.setattr("fastnet.engine.layout.SWEPT_WEIGHTS", 2**15)  # several jobs in each epoch
    monkeypatch.setattr("fastnet.fitting.run.NOISY", 1.0)  # so that `relax` acts
    options, path = {"epochs": 12, "sample_weight": np.arange(1500) % 5} | options, tmp_path / "m"
    with interrupt_after(jobs), pytest.raises(KeyboardInterrupt):
        fastnet.train(*shops, checkpoint=path, **options)
    assert len(fastnet.load(path).history) < jobs
    resumed = fastnet.train(*shops, sample_weight=options["sample_weight"], resume=path)
    whole = fastnet.train(*shops, **options)
    assert_same_bits(resumed, whole)
    assert resumed.summary() == whole.summary()


@pytest.mark.filterwarnings("ignore:The targets are not whole")
@pytest.mark.parametrize("loss", sorted(FAMILY.keys() - {"cross_entropy"}))
def test_every_error_function_fits_saves_and_goes_on(shops, loss, tmp_path):
    x, y = shops
    model = fastnet.train(x[:1200], y[:1200], loss=loss)
    model.save(tmp_path / "m")
    loaded = fastnet.load(tmp_path / "m")
    assert (loaded.cv_scores, loaded.summary()) == (model.cv_scores, model.summary())
    np.testing.assert_array_equal(loaded.predict(x), model.predict(x))
    assert model.evaluate(x[1200:], y[1200:])["r2"] > 0.6
    lower, upper = model.predict_interval(x[1200:])
    assert 0.85 < np.mean((lower < y[1200:]) & (y[1200:] < upper)) < 0.96
    assert_same_bits(*(each.partial_fit(x[1200:], y[1200:]) for each in (loaded, model)))
    assert model.cv_scores is None


def test_a_member_is_a_whole_model(blobs, tmp_path):
    members = fastnet.train(*blobs, members=3).members
    members[1].save(tmp_path / "m")
    alone = fastnet.load(tmp_path / "m")
    assert (len(members), alone.config["members"], len(alone.members)) == (3, 1, 1)
    assert alone.partial_fit(*blobs).evaluate(*blobs)["accuracy"] > 0.97


def test_the_cross_validated_score_does_not_see_what_was_learnt_by_heart(rng):
    x = rng.normal(size=(4500, 20))
    y = x[:, 0] + rng.normal(size=4500)
    model = fastnet.train(x[:500], y[:500])
    found, best = model.cv_scores["r2"], 1 - np.var(y[:500] - x[:500, 0]) / np.var(y[:500])
    assert best - 0.1 < found < best + 0.01
    assert found < model.evaluate(x[:500], y[:500])["r2"] - 0.02
    assert f"Cross-validated on 500 rows: R2 {found:.4f}" in model.summary()
    assert fastnet.train(x, y, epochs=1, validation=(x, y)).cv_scores is None


@pytest.mark.parametrize("loss", ["cross_entropy", "squared", "naive"])
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_calibrated_whatever_the_loss(loss, classes, rng):
    x = rng.normal(size=(6000, 3))
    y = (1.5 * x[:, :classes] + rng.gumbel(size=(6000, classes))).argmax(axis=1)
    shares = fastnet.train(x[:2000], y[:2000], loss=loss).predict_proba(x[2000:])
    hits = shares.argmax(axis=1) == y[2000:]
    assert shares.max(axis=1).mean() == pytest.approx(hits.mean(), abs=0.035)


def test_calibration_changes_no_label(rng):
    x = rng.normal(size=(600, 2))
    y = x[:, 0] + rng.normal(size=600) > 0
    options = {"loss": "naive", "targets": (0.2, 0.99), "epochs": 1, "lr": 0.1}
    raw, tempered = (fastnet.train(x, y, calibrate=each, **options) for each in (False, True))
    np.testing.assert_array_equal(raw.predict(x), tempered.predict(x))
    assert tempered.evaluate(x, y)["log_loss"] < raw.evaluate(x, y)["log_loss"]


@needs("matplotlib")
def test_the_members_curves_are_drawn(cli):
    assert cli("train", "penguins", "--epochs", 5, "--plot", "p.svg", "--out", "m").status == 0
    assert "epoch kept" in Path("p.svg").read_text("utf-8")


def test_the_command_line_trains_on_every_row(cli, shops):
    shops[0].assign(y=shops[1]).to_csv("t.csv", index=False)
    command = "train", "t.csv", "--target", "y", "--epochs", 10, "--out", "m"
    trained = cli(*command, "--json")
    model = fastnet.load("m")
    assert trained.json["test"]["r2"] == model.cv_scores["r2"]
    assert "1,500 rows for training" in trained.err
    assert "optimistic" in trained.err
    assert "Cross-validated R2" in cli(*command).out
    for flags in (("--members", 1), ("--validation", 0)):
        assert "300 are held out" in cli(*command, *flags).err
        whole = fastnet.load("m")
        with interrupt_after(2):
            assert cli(*command, *flags).status == 130
        assert cli("train", "t.csv", "--resume", "m").status == 0
        assert_same_bits(fastnet.load("m"), whole)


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
