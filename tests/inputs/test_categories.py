"""Columns of categories, from a few to very many."""

import numpy as np
import pandas as pd
import pytest

import fastnet
from tests.support.tables import held_out_r2


def test_many_categories_beside_large_numbers():
    rng = np.random.default_rng(0)
    codes, stamp = rng.integers(300, size=6000), 1.7e9 + 100 * rng.normal(size=6000)
    x, y = (
        pd.DataFrame({"shop": [f"s{code}" for code in codes], "stamp": stamp}),
        codes % 7 + (stamp - 1.7e9) / 50,
    )
    assert fastnet.train(x, y).evaluate(x, y)["r2"] > 0.98


def test_too_many_categories_are_refused():
    x = pd.DataFrame({"c": pd.Categorical(np.arange(240_000) // 2)})
    with pytest.raises(ValueError, match=r"categories in column 'c'.*limit"):
        fastnet.train(x, np.arange(240_000) % 2)


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        ([10, 20], ["10.0", "20.00"]),
        (["10.0", "20.0"], [10, 20]),
        ([1.5, 2.5], ["1.50", "2,5"]),
        (["007", "010"], [7, 10]),
        (["No", "Yes"], ["NO", "yes."]),
        ([False, True], ["FALSE", "1.0"]),
    ],
)
def test_categories_and_labels_match_however_they_are_spelt(trained, later):
    x = pd.DataFrame({"k": pd.Categorical(trained * 20)})
    model = fastnet.train(x, x["k"])
    assert model.predict(pd.DataFrame({"k": later})).tolist() == trained
    assert model.evaluate(x[:2], later)["accuracy"] == 1
    model.partial_fit(x[:2], later)


def test_rare_categories_do_no_harm(rng):
    x = pd.DataFrame(rng.normal(size=(800, 5)), columns=list("abcde"))
    y = x.a + np.abs(x.b) + 0.4 * rng.normal(size=800)
    named = x.assign(name=[f"model {number}" for number in rng.integers(0, 600, 800)])
    assert held_out_r2(named, y) > held_out_r2(x, y) - 0.02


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


def test_categories_beyond_the_levels_still_tell_every_class(rng, monkeypatch):
    monkeypatch.setattr("fastnet.inputs.columns.levels.MOST_LEVELS", 100)
    shelf, product = rng.integers(20, size=600), rng.integers(600, size=6000)
    x, y = pd.DataFrame({"product": product.astype(str)}), shelf[product].astype(str)
    model = fastnet.train(x[:5000], y[:5000], categorical="product", members=2)
    assert model.evaluate(x[5000:], y[5000:])["accuracy"] > 0.95
