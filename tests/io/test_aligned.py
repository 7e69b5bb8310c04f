"""Tables whose columns are aligned with spaces."""

from pathlib import Path

import pandas as pd
import pytest

import fastnet
from tests.support.assertions import assert_same_bits
from tests.support.commands import train_from_file


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    "form",
    [
        "{:>9} {:>9} {:>6}  {}",
        "{} {} {} {}",
        "{} {} {}\t{}",
        '{:<9}   {:<9}  {:<6}\t"{}"',
        "  {:>9}  {:>9}  {:>6}  {}  \r",
    ],
)
def test_a_table_aligned_with_spaces_gives_the_model_of_its_csv(cli, rng, form, header):
    names = ["ford  torino", "fiat 124"] if '"' in form else ["ford", "fiat"]
    rows = [["a", "b", "c", "car"]] * header + [
        [f"{a:.2f}", f"{b:.3f}" if b < 1.5 else "?", int(3 * a), names[int(a > 0)]]
        for a, b in rng.normal(size=(80, 2))
    ]
    Path("t.data").write_text("\n".join(form.format(*row) for row in rows), "utf-8", newline="")
    pd.DataFrame(rows).to_csv("t.csv", header=False, index=False)
    assert_same_bits(*(train_from_file(cli, file, "--target", -1) for file in ("t.csv", "t.data")))


def test_an_aligned_table_may_have_decimal_commas(cli):
    Path("t.data").write_text("x z y\n" + "6,1 3,25 a\n0,5 1,75 b\n" * 9, "utf-8")
    assert fastnet.load_dataset("t.data", "y").x_train[:1].to_numpy().tolist() == [[6.1, 3.25]]


@pytest.mark.parametrize(
    "text",
    [
        "6.1,Apt 0  10 Main,a\n" * 9,
        "6.1\t10  20 30\ta\n" * 9,
        "6.1,2024-03-01 10:10,a\n" * 9,
        "15.03.2024 10:30\nx,z,y\n" + "6.1,2,a\n" * 9,
        "x, z, y\n" + "6.1, 2, a\n" * 9,
        "x,z,y\n" + '6.1,"first line\nthe second line\nthe third line",a\n' * 60,
    ],
)
def test_spaces_within_cells_part_nothing(cli, text):
    Path("t.csv").write_text(text, "utf-8")
    data = fastnet.load_dataset("t.csv", -1)
    assert (data.x_train.shape[1], set(data.y_train)) == (2, {"a"})


def test_a_gap_in_an_aligned_table_is_refused_by_its_line(cli):
    Path("t.data").write_text("1  2  3\n4  5  6\n7     9\n1  5  9\n", "utf-8")
    assert "line 3 has 2 fields" in cli("train", "t.data", "--target", 0).mistake


@pytest.mark.parametrize(
    "cells",
    [
        ["New York", "Le Mans"],
        ["5 Jan 2024", "17 Feb 2024"],
        ["1 200", "3 400"],
        ["BMW 3 2019", "Audi 4 2020"],
    ],
    ids=str,
)
def test_one_column_with_spaces_stays_one_column(cli, cells):
    frame = pd.DataFrame({" ".join(["name"] * len(cells[0].split())): cells * 20})
    model = fastnet.train(frame, ["a", "b"] * 20)
    model.save("m")
    frame.to_csv("t.csv", index=False)
    assert cli("predict", "m", "t.csv").out.split()[1:] == ["a", "b"] * 20
