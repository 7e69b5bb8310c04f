"""The checks on later rows and on new subjects."""

import pickle
import signal
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.fitting import next_rows
from fastnet.fitting.preparation import prepare
from tests.support.data_warnings import catch_data_warning
from tests.support.interrupts import interrupt_after
from tests.support.related_rows import coverage, random_walk, visits


def train(*data, **options):
    return catch_data_warning(lambda: fastnet.train(*data, **options))


def widths(model, x):
    lower, upper = catch_data_warning(lambda: model.predict_interval(x))[0]
    return upper - lower


@pytest.fixture(scope="module")
def walk():
    x, y = random_walk(np.random.default_rng(1), 1150)
    return x, y, fastnet.train(x[:1000], y[:1000], time="date")


def test_the_score_on_later_rows_leads_the_summary(walk):
    model = walk[2]
    assert model.future_scores.keys() - {"residual_check"} <= model.cv_scores.keys()
    assert model.future_scores["rmse"] > 1.3 * model.cv_scores["rmse"]
    lines = model.summary().splitlines()
    assert lines[-2].startswith("On 150 later rows by 'date'")
    assert lines[-1].startswith("Cross-validated")


def test_only_later_rows_get_wider_intervals(walk):
    x, y, model = walk
    assert np.median(widths(model, x[1000:])) > 1.3 * np.median(widths(model, x[:1000]))
    assert coverage(model, x[1000:], y[1000:]) > 0.8


def test_a_row_gets_the_same_interval_alone_and_after_saving(walk, tmp_path):
    x, _, model = walk
    model.save(tmp_path / "m")
    expected = widths(model, x[995:1005])
    for copy in (fastnet.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert copy.future_scores == model.future_scores
        assert [widths(copy, dict(x.iloc[row]))[0] for row in range(995, 1005)] == list(expected)


def test_further_training_moves_the_horizon(walk):
    x, y, model = walk
    model = pickle.loads(pickle.dumps(model)).partial_fit(x[1000:1020], y[1000:1020])
    before, after = widths(model, x[1019:1021].assign(v=0))
    assert after > 1.3 * before
    assert model.future_scores is None


@pytest.mark.sweep
@pytest.mark.parametrize("loss", ["poisson", "negative_binomial", "gamma", "tweedie", "mixture"])
def test_every_noise_model_is_widened(rng, loss):
    x = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=1000)})
    y = 1 + rng.poisson(np.where(np.arange(1000) < 850, 50, 90))
    model = train(x, y, loss=loss, time="date")[0]
    last, following = widths(
        model, pd.DataFrame({"date": x["date"].iloc[-1] + pd.to_timedelta([0, 1], "D")})
    )
    assert following > 100
    assert following > 1.5 * last


def test_a_date_is_checked_unasked(rng):
    x, y = random_walk(rng)
    model, said = train(x.assign(born=x["date"].to_numpy()[rng.permutation(1000)]), y)
    assert "later rows: on the latest by 'date', R2 is" in said
    assert "time='date'" in said
    assert model.future_scores["rmse"] > 2 * model.cv_scores["rmse"]


def test_a_sorted_column_of_weeks_is_checked_unasked(rng):
    x, y = random_walk(rng)
    assert "time='week'" in train(pd.DataFrame({"week": np.arange(1000) // 5, "v": x["v"]}), y)[1]


def test_months_are_checked_unasked_and_later_ones_get_wider_intervals(rng, tmp_path):
    x, y = random_walk(rng)
    months = pd.period_range("2018-01", periods=51, freq="M").astype(str)
    model, said = train(pd.DataFrame({"month": months[np.arange(1000) // 20], "v": x["v"]}), y)
    assert "time='month'" in said
    model.save(tmp_path / "m")
    last, following = widths(fastnet.load(tmp_path / "m"), {"month": months[-2:], "v": [0, 0]})
    assert following > 1.3 * last


def test_a_mistyped_year_does_not_move_the_end_of_the_training_rows(walk):
    x, y, _ = walk
    mistyped = x[:1000].copy()
    mistyped.loc[500, "date"] = pd.Timestamp("2099-01-01")
    model = train(mistyped, y[:1000], time="date")[0]
    assert coverage(model, x[1000:], y[1000:]) > 0.8


def test_a_date_that_does_not_matter_draws_no_warning_and_no_width(rng):
    x, _ = random_walk(rng, 2200)
    y = x["v"] + rng.normal(size=2200)
    model = fastnet.train(x[:2000], y[:2000])
    assert model.future_scores["r2"] == pytest.approx(0.5, abs=0.12)
    assert np.median(widths(model, x[2000:])) == pytest.approx(2 * 1.645, rel=0.15)


@pytest.mark.parametrize("form", ["runs", "shuffled", "in batches", "dropped", "array"])
def test_subjects_are_checked_unasked(rng, form):
    x, y = visits(rng)
    if form in ("shuffled", "in batches"):
        order = rng.permutation(1000)
        x, y = x.iloc[order], y[order]
    if form == "in batches":
        x = x.assign(batch=np.arange(1000) // 25 * 7)
    if form == "dropped":
        x = x.astype({"patient": object})
    if form == "array":
        x = x.assign(patient=np.arange(1000) // 10).to_numpy()
    said = train(x, y, **{"drop": "patient"} if form == "dropped" else {})[1]
    assert ("new values of column 5" if form == "array" else "groups='patient'") in said


def test_subjects_that_do_not_matter_draw_no_warning(rng):
    x = pd.DataFrame({"shop": np.arange(1000) // 10 * 7, "v": rng.normal(size=1000)})
    with mock.patch.object(next_rows, "prepare", wraps=next_rows.prepare) as prepare:
        assert train(x, x["v"] + rng.normal(size=1000))[1] == ""
    assert prepare.call_count == 1


def test_no_check_runs_without_a_suspect_or_when_switched_off(rng, diamonds):
    with mock.patch.object(next_rows, "prepare") as prepare:
        plain = fastnet.train(diamonds.x_train[:1000], diamonds.y_train[:1000], epochs=2)
        undated = fastnet.train(*random_walk(rng), time=False, epochs=2)
        fastnet.train(*visits(rng), groups=False, epochs=2)
    assert not prepare.called
    assert plain.future_scores is undated.future_scores is None


def test_the_check_changes_no_prediction(rng):
    x, y = random_walk(rng)
    checked, unchecked = (train(x, y, time=time, epochs=5)[0] for time in (None, False))
    np.testing.assert_array_equal(checked.predict(x), unchecked.predict(x))


def test_classes_that_first_appear_late_are_checked(rng):
    x, _ = random_walk(rng)
    y = np.where(np.arange(1000) >= 900, "new", np.where(x["v"] > 0, "up", "down"))
    assert fastnet.train(x, y, time="date").future_scores["recall"]["new"] == 0


def shops_by_week(rng):
    x = pd.DataFrame({"shop": np.arange(900) % 30, "week": np.arange(900) // 30})
    x["v"] = rng.normal(size=900)
    return x, x["v"] + x["week"] / 9 + rng.normal(size=900) * np.where(x["v"] > 0, 2, 0.2)


@pytest.mark.parametrize(
    "options", [{"time": "week"}, {"groups": "shop"}, {"groups": "shop", "time": "week"}]
)
def test_resuming_and_threads_change_no_bit(rng, tmp_path, options):
    x, y = shops_by_week(rng)
    unbroken = train(x, y, epochs=6, threads=1, **options)[0]
    with interrupt_after(3), pytest.raises(KeyboardInterrupt):
        fastnet.train(x, y, epochs=6, checkpoint=tmp_path / "m", **options)
    resumed = train(x, y, resume=tmp_path / "m")[0]
    assert resumed.summary() == unbroken.summary()
    later = x.assign(week=x["week"] + 5)
    np.testing.assert_array_equal(widths(resumed, later), widths(unbroken, later))


def test_a_run_does_not_resume_with_other_groups(rng, tmp_path):
    x, y = shops_by_week(rng)
    with interrupt_after(3), pytest.raises(KeyboardInterrupt):
        fastnet.train(x, y, groups=x["shop"], checkpoint=tmp_path / "m")
    with pytest.raises(ValueError, match="the rows held out"):
        fastnet.train(x, y, groups=x["week"], resume=tmp_path / "m")


@pytest.mark.filterwarnings("default::fastnet.errors.DataWarning")
def test_the_command_line_leads_with_later_rows_and_speaks_in_flags(cli, rng):
    x, y = random_walk(rng)
    x.assign(y=y).to_csv("t.csv", index=False)
    command = ("train", "t.csv", "--target", "y", "--out", "m")
    assert "give --time date; otherwise give --time none" in cli(*command).err
    assert "Later rows' R2" in cli(*command, "--time", "date", "--members", 1).out
    found = cli(*command, "--time", "date", "--json").json
    assert found["future"]["r2"] == found["test"]["r2"] == fastnet.load("m").future_scores["r2"]


def test_an_interrupt_during_a_check_arrives_once_the_model_is_saved(rng, tmp_path):
    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        return prepare(*arguments)

    with mock.patch.object(next_rows, "prepare", interrupted), pytest.raises(KeyboardInterrupt):
        fastnet.train(*random_walk(rng), time="date", epochs=2, checkpoint=tmp_path / "m")
    assert fastnet.load(tmp_path / "m").future_scores is not None
