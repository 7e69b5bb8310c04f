"""Dates are read alike however they are spelt."""

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.tables.cells import Cells
from fastnet.tables.dates import parse_date, parse_iso_dates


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
