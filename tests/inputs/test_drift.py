"""A warning names the columns in which new rows differ from the training rows."""

import re

import numpy as np
import pandas as pd
import pytest

import fastnet
from tests.support.data_warnings import catch_data_warning
from tests.support.marks import frame_and_array


def test_unseen_categories_and_new_gaps_predict(houses):
    x, y = houses
    with pytest.warns(fastnet.DataWarning, match="blank: 'area'.*unseen categories: 'town'"):
        predicted = fastnet.train(x, y, time=False).predict(x.assign(town="Wye", area=np.nan))
    assert y.min() < predicted.min() < predicted.max() < y.max()


def test_ordinary_rows_draw_no_warning(diamonds, rng):
    model = fastnet.train(diamonds.x_train, diamonds.y_train, epochs=1)
    assert not catch_data_warning(lambda: model.predict(diamonds.x_test))[1]
    x = pd.DataFrame(rng.lognormal(0, 1, (2000, 12))).add_prefix("amount")
    x = x.mask(rng.random(x.shape) < 0.1).assign(
        shop=rng.zipf(1.5, 2000).astype(str).astype(object) + "th street"
    )
    model = fastnet.train(x[:1000], rng.normal(size=1000), epochs=1)
    for rows in (x[1000:], *(x[row : row + 1] for row in range(1000, 1050))):
        assert not catch_data_warning(lambda rows=rows: model.predict(rows))[1]


def test_one_warning_names_every_column_that_drifted(houses):
    x, y = houses
    model = fastnet.train(x, y, validation=0, epochs=1)
    later = x.assign(
        area=x["area"] * 10.76, garden=None, town=x["town"].replace(["Ayr", "Ely"], "Wye")
    )
    later.loc[5, "floors"] = 999
    for call in (model.predict, model.predict_interval, lambda rows: model.evaluate(rows, y)):
        said = catch_data_warning(lambda call=call: call(later))[1]
        assert re.search(
            "'area'.*row 5, column 'floors'.*blank: 'garden'.*categories: 'town'", said
        )
        assert "sold" not in said


def test_a_far_cell_of_an_array_is_named_by_its_column(line):
    x, y = line
    model = fastnet.train(x, y, epochs=1)
    x[7, 2] = 1e6
    assert catch_data_warning(lambda: model.predict(x))[1].endswith("range in column 2.")


@frame_and_array
def test_compression_does_not_hide_a_change_of_unit(form, line):
    x, y = line
    x[::100, 1] = -9999
    model = fastnet.train(form(x), y, epochs=1)
    assert re.search(
        "column '?1", catch_data_warning(lambda: model.predict(form(x * [1, 1000, 1])))[1]
    )


def test_prediction_checks_its_rows(mnist):
    x = mnist.x_train[:500]
    model = fastnet.train(x, mnist.y_train[:500], hidden=(20,), epochs=1)
    assert model.predict(x[:0]).shape == (0,)
    with pytest.raises(ValueError, match="783 columns"):
        model.predict(x[:, 1:])
    for factor in (1 / 255, 255.0):
        with pytest.warns(fastnet.DataWarning, match="outside the training range"):
            model.predict(x * factor)


def test_a_third_of_the_rows_is_enough_and_the_category_is_named(houses):
    x, y = houses
    model = fastnet.train(x, y, epochs=1, time=False)
    later = x.assign(town=x["town"].replace("Ely", "Eli"), area=x["area"].mask(x.index % 3 == 0))
    said = catch_data_warning(lambda: model.predict(later))[1]
    assert "'area' (200 of 600 rows)" in said
    assert "'town' ('Eli')" in said
