"""A warning names inputs that give the target away, and rows that may be paired wrongly."""

import numpy as np
import pytest

import fastnet
from tests.support.data_warnings import catch_data_warning


def warning_of(x, y):
    return catch_data_warning(lambda: fastnet.train(x, y, epochs=1, time=False))[1]


@pytest.mark.parametrize(
    "spell",
    [
        lambda y: y.mask(y.index == 4),
        lambda y: (y / 1000).round(5),
        np.log,
        lambda y: y.map("${:,.2f}".format),
    ],
)
def test_a_column_that_is_the_target(houses, spell):
    x, y = houses
    assert "spelt out in column 'cost'," in warning_of(x.assign(cost=spell(y)), y)


@pytest.mark.parametrize("names", [["low", "high"], [7, 3], ["closed", None]])
def test_a_column_that_spells_out_the_class(houses, names):
    x, y = houses[0], houses[1] > 200
    assert "column 'band'," in warning_of(x.assign(band=np.array(names)[y * 1]), y)


def test_an_arrays_column_is_named_by_its_position(line):
    assert "column 3," in warning_of(np.c_[line], line[1])


def test_a_merely_good_column_draws_no_warning(houses, rng):
    x, y = houses
    assert not warning_of(x.assign(estimate=y + rng.normal(size=600)), y)
    assert not warning_of(x.assign(band=(y > 200) ^ (x.index == 301)), y > 200)


def test_the_same_index_in_another_order(houses):
    x, y = houses
    assert "y.loc[x.index]" in warning_of(x.sort_values("area"), y)
    assert not warning_of(x, y.set_axis(y.index + 1))
    model = fastnet.train(x, y, epochs=1, time=False)
    assert "index" in catch_data_warning(lambda: model.evaluate(x[::-1], y))[1]
    assert not catch_data_warning(lambda: model.evaluate(x[::-1], y[::-1]))[1]
