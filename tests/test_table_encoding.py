"""Data frames: what is learnt from their columns, and how later rows are matched to it."""

import numpy as np
import pandas as pd
import pytest
from problems import peak_bytes
from scipy.sparse import csr_array

import fastnet


@pytest.fixture
def houses():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "house_id": rng.permutation(9000)[:600],
            "owner": [f"owner {row}" for row in range(600)],
            "area": rng.uniform(50, 150, 600),
            "town": rng.choice(["Ayr", "Ely", "Rye"], 600),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1000, 600), "D"),
            "garden": rng.random(600) < 0.5,
            "floors": pd.array(rng.choice([1, 2, None], 600), "Int64"),
            "country": "UK",
        }
    )
    days = (x["sold"] - x["sold"].min()).dt.days
    return x, x["area"] + 40 * (x["town"] == "Ely") + days / 20 + 20 * x["garden"] + 30 * x[
        "floors"
    ].isna()


def test_every_kind_of_column_is_used_and_identifiers_are_not(houses, tmp_path):
    x, y = houses
    before = x.copy()
    fastnet.train(x, y).save(tmp_path / "m")
    model = fastnet.load(tmp_path / "m")
    pd.testing.assert_frame_equal(x, before)
    assert model.evaluate(x, y)["r2"] > 0.99
    notes = "\n".join(model.state.table.notes())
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


def test_unseen_categories_and_new_gaps_predict(houses):
    x, y = houses
    with pytest.warns(fastnet.DataWarning, match="no cell of column 'town'"):
        predicted = fastnet.train(x, y).predict(x.assign(town="Wye", area=np.nan))
    assert y.min() < predicted.min() < predicted.max() < y.max()


def test_one_wild_cell_wrecks_neither_training_nor_a_prediction(houses):
    x, y = houses
    wild = x.copy()
    wild.loc[[7, 8], "area"] = [1e12, -99999]
    assert fastnet.train(wild, y).evaluate(x, y)["r2"] > 0.97
    with pytest.warns(fastnet.DataWarning, match="row 7, column 'area'"):
        predicted = fastnet.train(x, y, activation="relu").predict(wild)
    assert abs(predicted - y).max() < 70


def test_a_column_that_counts_is_kept_when_it_is_the_signal():
    for x in (pd.DataFrame({"n": range(200)}), pd.DataFrame({"day": range(200), "z": 0})):
        assert fastnet.train(x, np.arange(200) * 0.5).evaluate(x, np.arange(200) * 0.5)["r2"] > 0.99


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


def test_rare_large_values_can_still_carry_the_signal():
    amount = np.random.default_rng(0).random(2000)
    amount[::150] = 50
    x = pd.DataFrame({"amount": amount})
    assert fastnet.train(x, amount > 30).evaluate(x, amount > 30)["accuracy"] == 1


def test_an_unnamed_counter_is_left_out_with_a_warning(houses):
    with pytest.warns(fastnet.DataWarning, match="'n' only counts the rows"):
        fastnet.train(houses[0].assign(n=range(600)), houses[1], epochs=1)


def test_booleans_match_zeros_and_ones_and_targets_match_by_name(houses):
    x, y = houses[0], pd.DataFrame({"u": houses[1], "v": houses[0]["area"]})
    model = fastnet.train(x, y, epochs=1)
    assert model.evaluate(x.astype({"garden": float}), y[["v", "u"]]) == model.evaluate(x, y)


@pytest.mark.parametrize("columns", [5, 300])
def test_a_model_of_a_frame_reads_a_sparse_matrix_without_making_it_dense(columns):
    rng = np.random.default_rng(0)
    x = rng.random((400, columns)) * (rng.random((400, columns)) < 0.3)
    x[3, 1] = np.nan if columns == 5 else 0
    model = fastnet.train(pd.DataFrame(x), rng.normal(size=400), epochs=1)
    assert model.state.table.pixels == (columns == 300)
    x[7, 2] = np.nan
    for rows in (x[:7], x):
        np.testing.assert_array_equal(model.predict(csr_array(rows)), model.predict(rows))
    many = csr_array(([0.5, np.nan], ([0, 1], [2, 2])), (20_000, columns))
    _, peak = peak_bytes(lambda: model.rows_of(many))
    assert peak < 5e6
