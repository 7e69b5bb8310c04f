"""What is learnt from a frame's columns, and how later rows are matched to it."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest

import fastnet
from tests.support.data_warnings import catch_data_warning
from tests.support.memory import peak_bytes


def test_every_kind_of_column_is_used_and_identifiers_are_not(houses, tmp_path):
    x, y = houses
    ids = np.random.default_rng(0).permutation(9000)[:600]
    x = x.assign(house_id=ids, owner=[f"owner {row}" for row in range(600)])
    before = x.copy()
    with pytest.warns(fastnet.DataWarning, match="'house_id'.*'owner'"):
        fastnet.train(x, y).save(tmp_path / "m")
    model = fastnet.load(tmp_path / "m")
    pd.testing.assert_frame_equal(x, before)
    assert model.evaluate(x, y)["r2"] > 0.99
    notes = model.summary()
    assert "'house_id': it only identifies" in notes
    assert "'owner': it only identifies" in notes
    np.testing.assert_array_equal(
        model.predict(x.drop(columns=["house_id", "owner"])), model.predict(x)
    )


def test_columns_match_by_name(houses):
    x, y = houses
    model = fastnet.train(x, y, epochs=1)
    moved = x.iloc[:, ::-1].assign(extra=1).rename(columns={"area": " Area"})
    np.testing.assert_array_equal(model.predict(moved), model.predict(x))
    with pytest.raises(ValueError, match=r"lacks 1 column.*'town'"):
        model.predict(x.drop(columns="town"))


def test_booleans_match_zeros_and_ones_and_targets_match_by_name(houses):
    x, y = houses[0], pd.DataFrame({"u": houses[1], "v": houses[0]["area"]})
    model = fastnet.train(x, y, epochs=1)
    assert model.evaluate(x.astype({"garden": float}), y[["v", "u"]]) == model.evaluate(x, y)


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
        quick = catch_data_warning(lambda rows=rows: model.predict(rows).tolist())
        with mock.patch("fastnet.inputs.table_encoding.FEW_ROWS", 0):
            assert quick == catch_data_warning(lambda rows=rows: model.predict(rows).tolist())


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_the_inputs_are_never_expanded(form, rng):
    x = rng.normal(size=(100_000, 30))
    table, y = form(x), x.sum(axis=1)
    model, peak = peak_bytes(lambda: fastnet.train(table, y, epochs=1))
    assert model.state.widths[0] > 1000
    assert peak < 3 * x.nbytes
