"""The choice between classification and regression is made from the targets."""

import numpy as np
import pandas as pd
import pytest

import fastnet


def task_of(y):
    return fastnet.train(np.zeros((len(y), 1)), y, epochs=1, validation=0).config["task"]


@pytest.mark.parametrize(
    ("labels", "rows"),
    [
        (range(10), [50] * 10),
        (range(10), [1] * 10),
        ([-1, 1], [990, 10]),
        ([2, 4], [70, 30]),
        ([1, 2, 3], [700, 200, 100]),
        ([0, 1, 2], [950, 35, 15]),
        ([0, 1, 2, 3], [600, 250, 100, 50]),
        ([0, 1, 2, 3], [60, 60, 60, 1]),
        ([3, 5, 8], [40] * 3),
        ([1, 2, 3, 5, 6, 7], [70, 76, 17, 13, 9, 29]),
        (range(1, 8), [2118, 2833, 358, 27, 95, 174, 205]),
    ],
)
def test_class_codes_need_no_task(labels, rows):
    assert (
        task_of(np.repeat(labels, rows))
        == task_of(np.repeat(labels, rows) * 1.0)
        == "classification"
    )


AMOUNTS = {
    "rare events": lambda rng, n: rng.poisson(0.3, n),
    "counts": lambda rng, n: rng.poisson(0.8, n),
    "larger counts": lambda rng, n: rng.poisson(4, n),
    "capped visits": lambda rng, n: np.minimum(rng.negative_binomial(0.7, 0.2, n), 15),
    "many zeros": lambda rng, n: (rng.random(n) < 0.4) * rng.poisson(4, n),
    "steps": lambda rng, n: rng.integers(1, 9, n) * 500,
    "small steps": lambda rng, n: rng.integers(0, 4, n) * 5,
    "doublings": lambda rng, n: 2 ** rng.integers(0, 5, n),
    "years": lambda rng, n: rng.integers(2010, 2020, n),
}


@pytest.mark.parametrize("rows", [300, 5000])
@pytest.mark.parametrize("make", AMOUNTS.values(), ids=AMOUNTS)
def test_counts_and_steps_are_never_taken_for_classes(make, rows, rng):
    y = make(rng, rows)
    with pytest.raises(ValueError, match="task='regression'"):
        task_of(y)
    assert task_of(pd.Series(y, dtype="category")) == "classification"


def test_a_few_prices_are_amounts():
    assert task_of(np.array([210_000, 185_500, 320_000, 99_000, 150_000])) == "regression"


@pytest.mark.parametrize(
    ("y", "options", "task"),
    [
        (np.arange(60) % 20, {}, "classification"),
        (np.arange(60) % 3 * 1.0, {}, "classification"),
        (np.arange(60) * 3, {}, "regression"),
        (np.arange(60) % 3 + 0.5, {}, "regression"),
        (np.arange(60) % 3, {"loss": "poisson"}, "regression"),
        (np.arange(60) % 3, {"target_transform": "sqrt"}, "regression"),
        (np.arange(60) % 30, {"loss": "cross_entropy"}, "classification"),
    ],
)
def test_the_task_is_guessed(y, options, task):
    assert fastnet.train(np.eye(60), y, epochs=1, **options).config["task"] == task


def test_many_consecutive_whole_numbers_need_a_task():
    with pytest.raises(ValueError, match="task='regression'"):
        fastnet.train(np.eye(60), np.arange(60) % 21)
