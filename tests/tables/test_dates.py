"""Dates are read alike however they are spelt."""

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.tables.cells import Cells
from fastnet.tables.dates import parse_date, parse_iso_dates
from tests.support.marks import needs


@pytest.mark.parametrize("mark", "./-")
@pytest.mark.parametrize("form", ["%m/%d/%Y", "%d/%m/%Y", "%d/%m/%y"])
def test_a_date_does_not_depend_on_its_neighbours(form, mark):
    days = pd.date_range("2024-01-01", periods=360)
    x = pd.DataFrame({"d": days.strftime(form.replace("/", mark))})
    model = fastnet.train(x, np.arange(360) + 0.5, hidden=(), recipe="plain")
    assert model.predict(x[10:11]) == model.predict(x)[10] == pytest.approx(10.5, abs=0.5)
    assert model.predict(x[10:11]) == model.predict(pd.DataFrame({"d": days[10:11]}))


def test_a_later_spelling_of_dates_is_not_settled_by_other_rows():
    x = pd.DataFrame({"d": pd.date_range("2024-01-01", periods=360)})
    model = fastnet.train(x, np.arange(360) + 0.5, epochs=1, time=False)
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
    assert model.state.encoding.columns[0].seen[1] == 2_932_896
    assert model.evaluate(x, y)["r2"] > 0.99


def test_iso_dates_read_all_at_once_agree_with_those_read_one_by_one():
    cells = ["2024-02-29", "0001-01-01", "9999-12-31 23:59:59.999999", "2024-03-01T12:30"]
    cells += ["2024-03-01T12:30:15+05:30", "2024-03-01 12:30:15.25Z", "1969-12-31 23:59:59"]
    expected = [parse_date(cell, None) for cell in cells]
    np.testing.assert_allclose(parse_iso_dates(cells), expected, rtol=1e-15)
    others = ["2023-02-29", "0000-01-01", "2024", "20240105", "today", "now", ""]
    assert np.isnan(parse_iso_dates(others)).all()


def test_nanoseconds_in_one_cell_do_not_cost_a_distant_date_its_value():
    cells = Cells(pd.Series(["2024-03-01 00:00:00.123456789", "9999-12-31"]))
    np.testing.assert_allclose(cells.numbers(cells.format), [19_783, 2_932_896], atol=1e-5)


@pytest.fixture
def office(rng):
    """Hours of one year, and a target that is high from 9 to 5."""
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 24 * 365, 2000), "h")
    return when, 10 * ((when.hour >= 9) & (when.hour < 17)) + rng.normal(0, 0.3, 2000)


@pytest.mark.parametrize(
    "form", [str, pd.Timestamp, lambda text: text.replace("T", " ")[:-3] + "00"]
)
def test_the_time_of_day_is_the_local_one(office, rng, form):
    when, y = office
    texts = when.strftime("%Y-%m-%dT%H:%M:%S") + rng.choice(["+09:00", "-05:00", "+01:00"], 2000)
    model = fastnet.train(pd.DataFrame({"t": pd.Series(map(form, texts), dtype=object)}), y)
    elsewhere = pd.DataFrame({"t": ["2024-05-07T12:00+03:00", "2024-05-07T22:00Z"]})
    np.testing.assert_allclose(model.predict(elsewhere), [10, 0], atol=1)


def test_times_of_one_zone_may_lose_it_or_be_stored_in_utc(office):
    when, y = office
    zoned = when.tz_localize("Asia/Tokyo")
    model = fastnet.train(pd.DataFrame({"t": zoned}), y, epochs=3)
    expected = model.predict(pd.DataFrame({"t": zoned}))
    for same in (when, zoned.tz_convert("UTC"), zoned.astype(str)):
        np.testing.assert_allclose(model.predict(pd.DataFrame({"t": same})), expected, atol=1e-4)


def test_utc_in_place_of_a_zone_with_summer_time_is_named(office):
    when, y = office
    zoned = when.tz_localize("UTC").tz_convert("Europe/Paris")
    model = fastnet.train(pd.DataFrame({"t": zoned}), y, epochs=3, time=False)
    with pytest.warns(fastnet.DataWarning, match="'t' is now in UTC"):
        model.predict(pd.DataFrame({"t": zoned.tz_convert("UTC")}))


@needs("polars")
def test_a_polars_column_keeps_its_zone(office):
    import polars as pl

    when, y = office
    x = pl.DataFrame({"t": when.to_numpy()})
    x = x.with_columns(pl.col("t").dt.replace_time_zone("Asia/Tokyo"))
    assert fastnet.train(x, y, epochs=1).state.encoding.columns[0].offsets == (9 / 24,)
