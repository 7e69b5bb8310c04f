"""A warning names targets that look like codes or typing errors."""

import pandas as pd
import pytest

import fastnet
from fastnet.parsed.holdout import TEST, TEST_SHARE
from tests.support.data_warnings import catch_data_warning
from tests.support.splits import draw_folds


@pytest.mark.parametrize("code", [999_999, -9999])
def test_a_wild_target_is_named_with_its_row(line, code):
    x, y = line
    y[[7, 2000]] = code
    assert (
        f"{code} in row 7, {code} in row 2000"
        in catch_data_warning(lambda: fastnet.train(x, y, epochs=1))[1]
    )


@pytest.mark.filterwarnings("default::fastnet.errors.DataWarning")
@pytest.mark.parametrize("held_out", [False, True])
def test_a_wild_target_in_a_file_is_named_with_its_line(cli, line, held_out):
    x, y = line
    row = draw_folds(y, TEST_SHARE, purpose=TEST)[0][held_out][7]
    y[row] = 999_999
    pd.DataFrame({"x": x[:, 0], "y": y}).to_csv("t.csv", index=False)
    assert f"999999 on line {row + 2}" in cli("train", "t.csv", "--target", "y", "--epochs", 1).err


def test_skewed_and_zero_inflated_targets_are_not_wild(line, rng):
    for y in (rng.lognormal(3, 1.5, 3000), (rng.random(3000) < 0.7) * rng.normal(1000, 5, 3000)):
        assert not catch_data_warning(lambda y=y: fastnet.train(line[0], y, epochs=1))[1]


@pytest.mark.parametrize(
    ("rows", "codes"), [([7, 8, 9], [-9999, -999, -99]), (slice(7, None, 8), -9999), ([7], 999)]
)
def test_codes_among_the_targets_are_named(line, rows, codes):
    x, y = line[0], 50 + 15 * line[0][:, 0]
    y[rows] = codes
    assert f"{y[7]:g} in row 7" in catch_data_warning(lambda: fastnet.train(x, y, epochs=1))[1]
