"""With `time`, folds are blocks of time, and test rows are the latest."""

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.holdout import TEST, hold_out
from tests.support.marks import target_among_inputs
from tests.support.related_rows import keeps_whole, random_walk, recorded_splits


@target_among_inputs
def test_folds_are_blocks_that_cover_every_row_whatever_its_place(rng):
    day = rng.permutation(1000) // 2
    x = pd.DataFrame({"day": day, "v": rng.normal(size=1000)})
    with recorded_splits() as splits:
        model = fastnet.train(x, x["v"], time="day", epochs=1)
    folds = splits[0].folds
    assert keeps_whole(folds, day // 20)
    assert np.bincount(np.concatenate([fold.training for fold in folds])).tolist() == [8] * 1000
    assert "day" in model.numeric_columns


def test_a_column_that_numbers_the_rows_stays_an_input(line):
    x = pd.DataFrame({"n": np.arange(3000), "v": line[0][:, 0]})
    assert fastnet.train(x, line[1], time="n", epochs=1).numeric_columns == ["n", "v"]


def test_a_lone_net_trains_on_the_latest_rows(rng):
    with recorded_splits() as splits:
        fastnet.train(*random_walk(rng), time="date", members=1, epochs=1)
    assert set(range(850, 1000)) <= set(splits[0].training)


def take_test_rows(x, **options):
    choices = Choices({"task": "regression", **options})
    data = Data.read(x, np.arange(len(x)) / 2).surveyed(choices)
    return (each.x.frame for each in hold_out(data, choices, 0.2, TEST))


def test_test_rows_are_the_latest_and_a_blank_is_the_earliest(rng):
    x = pd.DataFrame({"day": rng.permutation(np.r_[np.arange(95.0), [np.nan] * 5])})
    kept, held = take_test_rows(x, time="day")
    assert (len(kept), sorted(held["day"])) == (80, list(range(75, 95)))


MONTHS = pd.period_range("2015-01", periods=100, freq="M")


@pytest.mark.parametrize(
    "times",
    [
        MONTHS,
        MONTHS.astype(str),
        pd.period_range("1995Q1", periods=100, freq="Q").astype(str),
        [f"{2020 + week // 52}-W{week % 52 + 1}" for week in range(100)],
        pd.Categorical(MONTHS.to_timestamp()),
        pd.Categorical(np.arange(100)),
    ],
)
def test_periods_and_categories_of_dates_give_the_order(rng, times):
    x = pd.DataFrame({"when": times, "rank": np.arange(100) / 2}).sample(frac=1, random_state=rng)
    _, held = take_test_rows(x, time="when")
    assert sorted(2 * held["rank"]) == list(range(80, 100))


def test_with_groups_too_the_test_rows_are_later_and_of_other_groups():
    x = pd.DataFrame({"shop": np.arange(1000) % 20, "week": np.arange(1000) // 20})
    kept, held = take_test_rows(x, time="week", groups="shop")
    assert kept["week"].max() < held["week"].min()
    assert (kept["shop"].nunique(), held["shop"].nunique()) == (15, 5)
    assert not set(kept["shop"]) & set(held["shop"])


@pytest.mark.parametrize(
    ("time", "said"),
    [("town", "dates or numbers"), ("nothing", "unknown column"), ("one", "same in every row")],
)
def test_an_unusable_column_is_refused(houses, time, said):
    with pytest.raises(ValueError, match=said):
        fastnet.train(houses[0].assign(one=1), houses[1], time=time)


def test_an_arrays_time_is_given_by_position(line):
    assert fastnet.train(*line, time=-1, epochs=4).future_scores["r2"] > 0.8
    with pytest.raises(ValueError, match="position of one of its 3 columns"):
        fastnet.train(*line, time="date")
