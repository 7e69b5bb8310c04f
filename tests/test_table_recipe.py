"""When the table recipe is chosen, and what it learns."""

from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from problems import assert_same_bits, heard, peak_bytes

import fastnet
from fastnet.inputs.cycles import CYCLES


def r2(x, y, **options):
    cut = len(y) * 3 // 4
    return fastnet.train(x[:cut], y[:cut], **options).evaluate(x[cut:], y[cut:])["r2"]


@pytest.mark.parametrize(
    ("form", "options", "recipe"),
    [
        (np.asarray, {}, "table"),
        (pd.DataFrame, {"loss": "huber", "lr": 0.001, "dropout": 0.1}, "table"),
        (scipy.sparse.csr_array, {}, "plain"),
        (scipy.sparse.csr_array, {"recipe": "table"}, "table"),
        (lambda x: np.tile(x, 11), {}, "plain"),
        (lambda x: x.reshape(-1, 7, 7), {}, "plain"),
        (pd.DataFrame, {"image_shape": (7, 7)}, "plain"),
        (np.asarray, {"hidden": 8}, "plain"),
        (np.asarray, {"activation": "relu"}, "plain"),
        (np.asarray, {"optimizer": "adam"}, "plain"),
        (np.asarray, {"scale": None}, "plain"),
        (np.asarray, {"weights": [np.zeros((49, 1))]}, "plain"),
    ],
)
def test_the_choice_of_recipe(form, options, recipe, rng):
    x = rng.normal(size=(80, 49))
    assert fastnet.train(form(x), x[:, 0], epochs=1, **options).config["recipe"] == recipe


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_small_flat_images_are_no_table(form, mnist):
    x = mnist.x_train[:500].reshape(-1, 28, 28)[:, ::2, ::2].reshape(500, -1)
    assert fastnet.train(form(x), mnist.y_train[:500], epochs=1).config["recipe"] == "plain"


def test_the_recipe_is_only_a_set_of_defaults(blobs):
    model = fastnet.train(*blobs, epochs=9)
    assert_same_bits(fastnet.train(*blobs, **model.config | {"recipe": "plain"}), model)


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
    assert r2(x, np.sin(x[:, 0])) > 0.99


def test_a_smooth_function_with_no_noise_is_fitted_as_well_as_by_a_plain_net(rng):
    x = rng.uniform(-2, 2, (3000, 3))
    y = np.sin(x[:, 0]) * x[:, 1] + x[:, 2] ** 2
    relaxed = r2(x, y)
    assert relaxed > r2(x, y, recipe="plain")
    assert 1 - relaxed < (1 - r2(x, y, relax=False)) / 2


@pytest.mark.parametrize("recipe", ["table", "plain"])
def test_a_date_has_a_weekday_a_season_and_an_hour(recipe, rng):
    moments = pd.DatetimeIndex(rng.integers(0, 4 * 365 * 24, 4000).astype("M8[h]"))
    y = np.cos(moments.day_of_year / 58.1) + 2 * (moments.day_of_week > 4) + (moments.hour > 17)
    x = pd.DataFrame({"when": moments})
    assert r2(x, y.to_numpy() + 0.2 * rng.normal(size=4000), recipe=recipe) > 0.93


def test_cycles_follow_the_calendar(rng):
    moments = pd.DatetimeIndex(rng.integers(-(10**8), 10**8, 2000).astype("M8[m]"))
    days = ((moments - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
    minutes = moments.hour * 60 + moments.minute
    expected = moments.day_of_week / 7, (moments.day_of_year - 1) / 366, minutes / 1440
    for cycle, phases in zip(CYCLES.values(), expected, strict=True):
        np.testing.assert_allclose(cycle.phase(days), phases, atol=1e-12)


@pytest.mark.parametrize(
    ("step", "cycles"), [("D", "weekday"), ("7D", "place in the year"), ("h", "time of day")]
)
def test_a_date_gives_only_the_cycles_that_training_covers(step, cycles, rng):
    x = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=60, freq=step)})
    assert f"when (with {cycles})" in fastnet.train(x, rng.normal(size=60), epochs=1).summary()


def test_rare_categories_do_no_harm(rng):
    x = pd.DataFrame(rng.normal(size=(800, 5)), columns=list("abcde"))
    y = x.a + np.abs(x.b) + 0.4 * rng.normal(size=800)
    named = x.assign(name=[f"model {number}" for number in rng.integers(0, 600, 800)])
    assert r2(named, y) > r2(x, y) - 0.02


@pytest.mark.parametrize(("shops", "least"), [(280, 0.9), (3000, 0.72)])
def test_many_categories_keep_what_they_say_and_leak_nothing(shops, least, rng):
    shop = rng.integers(shops, size=12_000)
    x, y = pd.DataFrame({"shop": [f"s{n}" for n in shop]}), shop % 7 + 0.5 * rng.normal(size=12_000)
    model = fastnet.train(x[:9000], y[:9000], epochs=8)
    found = model.evaluate(x[9000:], y[9000:])["r2"]
    assert model.state.widths[0] < 1000
    assert found > least
    assert model.cv_scores["r2"] < found + 0.01


@pytest.mark.parametrize(("categories", "rows"), [(500, 6000), (60, 240)])
def test_each_category_can_point_to_its_own_class(categories, rows, rng):
    codes = rng.integers(categories, size=rows)
    x, y = pd.DataFrame({"code": [f"k{n}" for n in codes]}), [f"c{n % 30}" for n in codes]
    assert fastnet.train(x, y).evaluate(x, y)["accuracy"] > 0.97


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


@pytest.mark.parametrize("recipe", ["table", "plain"])
def test_a_few_rows_are_encoded_as_many_are(recipe, rng):
    x = pd.DataFrame({"wild": rng.normal(size=400), "count": rng.poisson(3, 400)})
    x = x.assign(flag=x.wild > 0, code=pd.Categorical(rng.choice([1, 20, 300], 400)))
    x = x.assign(small=np.float32(x.wild), town=rng.choice(["Ayr", "Ely", "", "None"], 400))
    x["day"] = rng.integers(18_000, 19_000, 400).astype("M8[D]")
    if recipe == "table":
        x["shop"] = [f"s{n}" for n in np.arange(400) % 130]
    y = np.arange(400) % 130 + rng.normal(size=400)
    x.loc[::9, "wild"], x.loc[::31, "wild"] = np.nan, -9999
    model = fastnet.train(x, y, recipe=recipe, epochs=1)
    x.loc[:5, "town"], x.loc[6:9, "town"], x.loc[10:12, "count"] = "ELY ", "Rye", 500
    for row in range(70):
        rows = x.iloc[row : row + 1 + row % 3, ::-1]
        quick = heard(lambda rows=rows: model.predict(rows).tolist())
        with mock.patch("fastnet.inputs.encoding.FEW_ROWS", 0):
            assert quick == heard(lambda rows=rows: model.predict(rows).tolist())


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_the_inputs_are_never_expanded(form, rng):
    x = rng.normal(size=(100_000, 30))
    table, y = form(x), x.sum(axis=1)
    model, peak = peak_bytes(lambda: fastnet.train(table, y, epochs=1))
    assert model.state.widths[0] > 1000
    assert peak < 3 * x.nbytes
