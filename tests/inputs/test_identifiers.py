"""Columns that only identify a row are left out, and measurements are kept."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastnet
from tests.support.data_warnings import catch_data_warning
from tests.support.marks import target_among_inputs


def is_left_out(rng, name, values, **options):
    """Train with a column of these values, and say whether fastnet left it out."""
    x = pd.DataFrame({name: values, "z": rng.normal(size=len(values))})
    model, said = catch_data_warning(lambda: fastnet.train(x, x["z"] ** 2, epochs=1, **options))
    assert (f"Left out column {name!r}" in model.summary()) == (f"Left out column {name!r}" in said)
    return bool(said)


IDENTIFIERS = {
    "a count": lambda rng: np.arange(1, 201),
    "floats": lambda rng: np.arange(200.0),
    "with a gap": lambda rng: np.append(np.arange(199), np.nan),
    "a row entered twice": lambda rng: np.append(np.arange(199), 5),
    "shuffled": lambda rng: 10_001 + rng.permutation(200),
    "a sample of the rows": lambda rng: np.sort(rng.permutation(900)[:200]),
    "names": lambda rng: [f"call {row}" for row in range(200)],
}


@pytest.mark.parametrize("make", IDENTIFIERS.values(), ids=IDENTIFIERS)
def test_an_identifier_is_left_out_unless_it_is_kept(make, rng):
    assert is_left_out(rng, "image", make(rng))
    assert not is_left_out(rng, "image", make(rng), keep="Image")


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("row_count", lambda rng: rng.choice(10**7, 400, replace=False)),
        ("id", lambda rng: rng.integers(0, 50, 400)),
        ("dose", lambda rng: np.arange(0, 1000, 5)),
        ("season", lambda rng: np.arange(1950, 2020)),
        ("sold", lambda rng: pd.date_range("2020", periods=1000).strftime("%Y%m%d").astype(int)),
        ("day", lambda rng: np.arange(200)),
    ],
)
def test_a_measurement_is_kept_whatever_its_name(name, make, rng):
    assert not is_left_out(rng, name, make(rng))


@target_among_inputs
def test_an_empty_column_is_named_and_a_lone_count_is_kept(rng):
    assert is_left_out(rng, "note", [None] * 100)
    x, y = pd.DataFrame({"n": range(200), "z": 0}), np.arange(200) * 0.5
    assert fastnet.train(x, y).evaluate(x, y)["r2"] > 0.99


@pytest.mark.filterwarnings("default::fastnet.errors.DataWarning")
@pytest.mark.parametrize("command", [("train",), ("compare", "--seeds", 1, "--losses", "squared")])
def test_a_counter_is_judged_before_the_split(cli, rng, command):
    table = {"sample": range(1, 22), "a": rng.normal(size=21), "kind": np.repeat(list("pqr"), 7)}
    pd.DataFrame(table).to_csv("t.csv", index=False)
    assert (
        "Left out column 'sample'" in cli(*command, "t.csv", "--target", "kind", "--epochs", 1).err
    )


@pytest.mark.parametrize(("name", "first", "step"), [("id", 1801, 1), ("n", 0, 10), ("x", 1, 1)])
def test_any_count_down_a_file_that_is_sorted_by_class_is_left_out(rng, name, first, step):
    x = pd.DataFrame({name: first + step * np.arange(210), "a": rng.normal(size=210)})
    said = catch_data_warning(lambda: fastnet.train(x, np.repeat(list("pqr"), 70), epochs=1))[1]
    assert f"Left out column {name!r}" in said


def test_a_dropped_column_is_never_read(cli):
    Path("t.csv").write_text(
        "a,leak,y\n" + "".join(f"{i % 7},{i} kg,{i % 7}.5\n" for i in range(40))
    )
    trained = cli("train", "t.csv", "--target", "y", "--drop", "LEAK", "--out", "m")
    assert set(fastnet.load("m").summary().splitlines()) <= set(trained.err.splitlines())
    plain = cli(
        "train", "t.csv", "--target", "y", "--drop", "LEAK", "--recipe", "plain", "--out", "p"
    )
    assert fastnet.load("p").summary() in plain.err
    assert "Left out column 'leak': it was dropped" in trained.err
    Path("new.csv").write_text("a\n3\n")
    assert float(cli("predict", "m", "new.csv").out.split()[1]) == pytest.approx(3.5, abs=0.1)
    assert "did you mean 'leak'" in cli("train", "t.csv", "--target", "y", "--drop", "lek").mistake


@pytest.mark.parametrize("spell", [int, "case {}".format])
@pytest.mark.parametrize("repeated", [100, 400])
def test_an_identifier_is_left_out_though_rows_repeat(rng, spell, repeated):
    x = pd.DataFrame(
        {"id": list(map(spell, rng.permutation(900)[:400])), "a": rng.normal(size=400)}
    )
    x = pd.concat([x, x[:repeated]])
    said = catch_data_warning(lambda: fastnet.train(x, x["a"] ** 2, epochs=1))[1]
    assert "Left out column 'id'" in said


def test_a_count_with_no_gaps_is_left_out_though_some_numbers_come_again(rng):
    assert is_left_out(rng, "id", np.r_[np.arange(400), rng.permutation(400)[:100]])
    assert not is_left_out(rng, "dose", rng.integers(0, 400, 500))
