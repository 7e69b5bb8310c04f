"""Data frames: what is learnt from their columns, and how later rows are matched to it."""

import re

import numpy as np
import pandas as pd
import pytest
from problems import assert_same_bits, heard, peak_bytes
from scipy.sparse import csr_array

import fastnet


@pytest.fixture
def houses():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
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


def test_unseen_categories_and_new_gaps_predict(houses):
    x, y = houses
    with pytest.warns(fastnet.DataWarning, match="blank: 'area'.*unseen categories: 'town'"):
        predicted = fastnet.train(x, y).predict(x.assign(town="Wye", area=np.nan))
    assert y.min() < predicted.min() < predicted.max() < y.max()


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


def test_booleans_match_zeros_and_ones_and_targets_match_by_name(houses):
    x, y = houses[0], pd.DataFrame({"u": houses[1], "v": houses[0]["area"]})
    model = fastnet.train(x, y, epochs=1)
    assert model.evaluate(x.astype({"garden": float}), y[["v", "u"]]) == model.evaluate(x, y)


@pytest.mark.parametrize("columns", [5, 300])
def test_a_model_of_a_frame_reads_a_sparse_matrix_without_making_it_dense(columns):
    rng = np.random.default_rng(0)
    x = rng.random((400, columns)) * (rng.random((400, columns)) < 0.3)
    x[3, 1] = np.nan if columns == 5 else 0
    model = fastnet.train(
        pd.DataFrame(x),
        rng.normal(size=400),
        epochs=1,
        image_shape=(15, 20) if columns == 300 else None,
    )
    assert model.state.table.pixels == (columns == 300)
    x[7, 2] = np.nan
    for rows in (x[:7], x):
        np.testing.assert_array_equal(model.predict(csr_array(rows)), model.predict(rows))
    many = csr_array(([0.5, np.nan], ([0, 1], [2, 2])), (20_000, columns))
    _, peak = peak_bytes(lambda: model.rows_of(many))
    assert peak < 5e6


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_frames_work_as_pandas_does(houses, library):
    pytest.importorskip("narwhals")
    module, (x, y) = pytest.importorskip(library), houses
    x = x.astype({"country": "category"})
    columns = {name: [None if pd.isna(c) else c for c in column] for name, column in x.items()}
    columns["sold"] = x["sold"].dt.date.tolist()
    make = module.DataFrame if library == "polars" else module.table
    frame, targets = make(columns), make({"price": y.tolist()})
    expected, model = (
        fastnet.train(x, y, epochs=2),
        fastnet.train(frame, targets["price"], epochs=2),
    )
    assert_same_bits(model, expected)
    turned = frame.select(list(x)[::-1])
    others = [turned.lazy()] if library == "polars" else turned.to_batches()
    for rows in (turned, *others):
        np.testing.assert_array_equal(model.predict(rows), expected.predict(x))
    assert model.evaluate(turned, targets) == expected.evaluate(x, y)
    with pytest.raises(ValueError, match=r"lacks 1 column.*'area'"):
        model.predict(frame.select(list(x)[1:]))
    assert fastnet.compare(frame, targets["price"], ["squared"], 1, lr=0.01)["best"] == "squared"


@pytest.mark.parametrize("mark", "./-")
@pytest.mark.parametrize("form", ["%m/%d/%Y", "%d/%m/%Y", "%d/%m/%y"])
def test_a_date_does_not_depend_on_its_neighbours(form, mark):
    days = pd.date_range("2024-01-01", periods=360)
    x = pd.DataFrame({"d": days.strftime(form.replace("/", mark))})
    model = fastnet.train(x, np.arange(360) + 0.5, hidden=())
    assert model.predict(x[10:11]) == model.predict(x)[10] == pytest.approx(10.5, abs=0.5)
    assert model.predict(x[10:11]) == model.predict(pd.DataFrame({"d": days[10:11]}))


def test_a_later_spelling_of_dates_is_not_settled_by_other_rows():
    x = pd.DataFrame({"d": pd.date_range("2024-01-01", periods=360)})
    model = fastnet.train(x, np.arange(360) + 0.5, epochs=1)
    clear = pd.DataFrame(
        {"d": ["25/01/2024", "01/25/2024", "25 Jan 2024 1:00 AM +0100", "Jan 25, 2024"]}
    )
    np.testing.assert_array_equal(model.predict(clear), model.predict(x[24:25]).repeat(4))
    with pytest.raises(ValueError, match=r"row 1.*day or the month"):
        model.predict(pd.DataFrame({"d": ["25/01/2024", "11/01/2024"]}))


@pytest.mark.parametrize(
    "form",
    [np.datetime_as_string, lambda days: days.astype(object), lambda days: days.astype("M8[s]")],
)
def test_open_ended_dates_spare_the_others(form, rng):
    days, is_open = rng.integers(0, 1000, 2000), rng.random(2000) < 0.5
    ends = np.where(is_open, np.datetime64("9999-12-31"), np.datetime64("2020-01-01") + days)
    x, y = pd.DataFrame({"end": form(ends)}), np.where(is_open, 200, days) + 0.5
    model = fastnet.train(x, y)
    assert model.state.table.columns[0].seen[1] == 2_932_896
    assert model.evaluate(x, y)["r2"] > 0.99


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


def test_training_labels_that_look_alike_are_named(blobs):
    x, y = blobs[0], np.where(blobs[1] == "oak", "Ash", blobs[1])
    assert "'Ash' and 'ash' are two classes" in heard(lambda: fastnet.train(x, y))[1]
    assert len(fastnet.train(x, y, classes=["Ash", "ash", "elm"]).classes) == 3


def test_ordinary_rows_draw_no_warning(diamonds, rng):
    model = fastnet.train(diamonds.x_train, diamonds.y_train, epochs=1)
    assert not heard(lambda: model.predict(diamonds.x_test))[1]
    x = pd.DataFrame(rng.lognormal(0, 1, (2000, 12))).add_prefix("amount")
    x = x.mask(rng.random(x.shape) < 0.1).assign(
        shop=rng.zipf(1.5, 2000).astype(str).astype(object) + "th street"
    )
    model = fastnet.train(x[:1000], rng.normal(size=1000), epochs=1)
    for rows in (x[1000:], *(x[row : row + 1] for row in range(1000, 1050))):
        assert not heard(lambda rows=rows: model.predict(rows))[1]


def test_one_warning_names_every_column_that_drifted(houses):
    x, y = houses
    model = fastnet.train(x, y, validation=0, epochs=1)
    later = x.assign(
        area=x["area"] * 10.76, garden=None, town=x["town"].replace(["Ayr", "Ely"], "Wye")
    )
    later.loc[5, "floors"] = 999
    for call in (model.predict, model.predict_interval, lambda rows: model.evaluate(rows, y)):
        said = heard(lambda call=call: call(later))[1]
        assert re.search(
            "'area'.*row 5, column 'floors'.*blank: 'garden'.*categories: 'town'", said
        )
        assert "sold" not in said


def test_a_dask_frame_gives_the_model_that_its_pandas_frame_gives(houses):
    dask, (x, y) = pytest.importorskip("dask.dataframe"), houses
    lazy_x, lazy_y = (dask.from_pandas(each, npartitions=3) for each in (x, pd.Series(y)))
    expected = fastnet.train(x, y, epochs=2).predict(x)
    np.testing.assert_array_equal(fastnet.train(lazy_x, lazy_y, epochs=2).predict(lazy_x), expected)


@pytest.mark.parametrize("dtype", ["Int128", "UInt128"])
@pytest.mark.parametrize("unit", [1, 2**70])
def test_polars_128_bit_integers_are_numbers(dtype, unit, rng):
    polars, counts = pytest.importorskip("polars"), rng.integers(1, 9, 200)
    cells = [None, *(unit * count for count in counts[1:].tolist())]
    wide = polars.DataFrame({"n": polars.Series(cells, dtype=getattr(polars, dtype))})
    plain = pd.DataFrame({"n": np.array(cells, float)})
    y = polars.Series(counts, dtype=getattr(polars, dtype))
    found = fastnet.train(wide, y, sample_weight=y, task="regression", epochs=2).predict(wide)
    model = fastnet.train(plain, counts, sample_weight=counts, task="regression", epochs=2)
    np.testing.assert_array_equal(found, model.predict(plain))
