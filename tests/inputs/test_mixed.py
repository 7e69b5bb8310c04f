"""Numbers among words, infinities, gaps in an array, and codes that look like numbers."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fastnet
from tests.support.data_warnings import catch_data_warning


@pytest.fixture
def years(rng):
    """Years with both ends open and one word, and a target that the word changes."""
    number = rng.integers(0, 30, 1500)
    spelt = [">20" if n > 20 else "ask" if n == 3 else str(n) if n else "<1" for n in number]
    y = np.select([number > 20, number == 3], [25, -10], number) + rng.normal(0, 0.5, 1500)
    return pd.DataFrame({"years": spelt}), y


@pytest.mark.parametrize("recipe", ["table", "plain"])
def test_words_keep_their_meaning_and_numbers_their_order(years, recipe):
    model, said = catch_data_warning(lambda: fastnet.train(*years, recipe=recipe))
    assert said.startswith("Column 'years' has '>20', ")
    new = pd.DataFrame({"years": ["<1", "7", "12.5", ">20", "ASK"]})
    for copy in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.predict(new), [0, 7, 12.5, 25, -10], atol=1)
    assert model.predict({"years": 7}) == pytest.approx(7, abs=1)
    slopes = model.input_gradients(new)[:, 0]
    assert slopes[2] == pytest.approx(1, abs=0.5)
    assert np.isnan(slopes[4])
    assert (
        "'years' ('call us')" in catch_data_warning(lambda: model.predict({"years": "call us"}))[1]
    )


def test_a_word_in_a_column_that_had_none_is_refused_with_every_other_fault(houses):
    x, y = houses
    model = fastnet.train(x, y, epochs=1, time=False)
    with pytest.raises(
        ValueError, match=r"(?s)'area': 'ask'.*'sold': 'soon'.*'floors' is infinite"
    ):
        model.predict(x.assign(area="ask", sold="soon", floors=np.inf))


def test_a_word_among_dates(rng):
    days = rng.integers(0, 700, 600)
    spelt = np.where(days % 5, np.datetime_as_string(np.datetime64("2020-01-01") + days), "ongoing")
    y = np.where(days % 5, days, 2000) + 0.5
    with pytest.warns(fastnet.DataWarning, match="'ongoing' among its dates"):
        model = fastnet.train(pd.DataFrame({"end": spelt}), y, time=False)
    new = pd.DataFrame({"end": ["ongoing", "2020-04-11"]})
    np.testing.assert_allclose(model.predict(new), [2000, 101], atol=30)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, lambda x: pd.DataFrame(x.astype(str))])
def test_nan_and_each_infinity_are_told_apart(form, rng):
    x = rng.normal(size=(1200, 2))
    y = x.sum(axis=1)
    for start, gap, value in ((0, np.nan, 9), (1, np.inf, -9), (2, -np.inf, 5)):
        x[start::10, 0], y[start::10] = gap, value
    model = fastnet.train(form(x), y)
    np.testing.assert_allclose(model.predict(form(x[:10])), y[:10], atol=0.6)
    assert np.isnan(model.input_gradients(form(x[:4]))[:, 0]).tolist() == [True] * 3 + [False]
    assert len(model.importance(form(x), y)) == 2


def test_an_array_that_had_no_gap_may_have_one_later(line):
    x, y = line
    model = fastnet.train(x, y, epochs=5)
    with pytest.warns(fastnet.DataWarning, match="went blank: 1"):
        found = model.predict(np.array([[1, np.nan, 0]]))
    assert found == pytest.approx(22, abs=0.5)
    with pytest.raises(ValueError, match="infinite value at row 0, column 1"):
        model.predict(np.array([[1, np.inf, 0]]))
    with pytest.raises(ValueError, match="NaN"):
        fastnet.train(np.where(x > 2, np.nan, x), y, hidden=8)


@pytest.fixture
def codes(rng):
    """Whole numbers that each have an effect of their own."""
    code, which = rng.choice(99_999, 200, replace=False), rng.integers(0, 200, 3000)
    return code[which], rng.normal(size=200)[which] + rng.normal(0, 0.1, 3000)


def test_leading_zeros_make_codes(cli, codes):
    pd.DataFrame({"zip": [f"{n:05}" for n in codes[0]], "y": codes[1]}).to_csv("t.csv", index=False)
    assert "Categories: zip (200)" in cli("train", "t.csv", "--target", "y", "--out", "m").err
    assert fastnet.load("m").evaluate(pd.DataFrame({"zip": codes[0]}), codes[1])["r2"] > 0.95


def test_one_leading_zero_among_amounts_does_not(rng):
    x = pd.DataFrame({"a": ["07", *rng.integers(0, 5000, 99).astype(str)]})
    assert "Numbers: a" in fastnet.train(x, rng.normal(size=100), epochs=1).summary()


@pytest.mark.parametrize(
    ("form", "name"), [(np.asarray, 0), (lambda x: pd.DataFrame(x, columns=["shop"]), "Shop")]
)
def test_categorical_names_a_column_of_whole_numbers(codes, form, name):
    x, y = form(codes[0][:, None]), codes[1]
    model = fastnet.train(x, y, categorical=name, validation=(x[:99], y[:99]))
    assert model.history[-1]["validation_loss"] < 0.05
    assert model.evaluate(x, y)["r2"] > 0.95
    assert np.asarray(x).dtype.kind == "i"


def test_a_padded_measurement_keeps_its_order(rng):
    minutes = rng.integers(0, 1440, 400)
    x = pd.DataFrame({"leaves": [f"{n // 60:02}{n % 60:02}" for n in minutes]})
    assert fastnet.train(x, minutes / 7).cv_scores["r2"] > 0.95


def test_a_sentence_among_numbers_is_not_saved(tmp_path, rng):
    sentence = "I would rather not say, but it is less than my brother earns"
    x = pd.DataFrame({"pay": [*rng.integers(0, 10**6, 200).astype(str), *[sentence] * 20]})
    with pytest.warns(fastnet.DataWarning, match="I would rather"):
        fastnet.train(x, rng.normal(size=220), epochs=1).save(tmp_path / "m")
    assert b"not say" not in (tmp_path / "m").read_bytes()
