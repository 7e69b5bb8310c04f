"""A date also gives its weekday, its place in the year and its time of day."""

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.inputs.cycles import CYCLES
from tests.support.tables import held_out_r2


@pytest.mark.parametrize("recipe", ["table", "plain"])
def test_a_date_has_a_weekday_a_season_and_an_hour(recipe, rng):
    moments = pd.DatetimeIndex(rng.integers(0, 4 * 365 * 24, 4000).astype("M8[h]"))
    y = np.cos(moments.day_of_year / 58.1) + 2 * (moments.day_of_week > 4) + (moments.hour > 17)
    x = pd.DataFrame({"when": moments})
    assert held_out_r2(x, y.to_numpy() + 0.2 * rng.normal(size=4000), recipe=recipe) > 0.93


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
