"""Workbooks, tables aligned with spaces, ARFF, libsvm, and test files with no target."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import assert_same_bits, needs
from tables import mixed_table

import fastnet

workbooks = needs("python_calamine", "openpyxl")


def trained(cli, file, *flags):
    done = cli("train", file, "--epochs", 2, "--out", "m", *flags)
    assert done.status == 0, done.err
    return fastnet.load("m")


@pytest.fixture
def table(cli):
    x, signal = mixed_table(120)
    x[["size", "gappy", "coded"]] = x[["size", "gappy", "coded"]].round(4)
    return x.drop(columns="town").assign(zip=np.where(signal > 1, "007", "A1"), y=(signal > 0) * 7)


@workbooks
@pytest.mark.parametrize("corner", [(0, 0), (3, 2)])
def test_a_workbook_gives_the_model_of_its_csv(cli, table, corner):
    table.to_csv("t.csv", index=False)
    table.to_excel("t.xlsx", index=False, startrow=corner[0], startcol=corner[1])
    models = [trained(cli, file, "--target", "y") for file in ("t.csv", "t.xlsx")]
    assert_same_bits(*models)
    assert models[1].classes.tolist() == [0, 7]
    assert cli("predict", "m", "t.xlsx").out == cli("predict", "m", "t.csv").out


@workbooks
def test_a_workbooks_text_may_have_decimal_commas_beside_real_numbers(cli):
    pd.DataFrame({"a": [1.234, 2.5], "b": ["1,5", "2,25"], "y": [0.5, 1]}).to_excel(
        "t.xlsx", index=False
    )
    assert np.float64(fastnet.load_dataset("t.xlsx", "y").x_train).tolist() == [
        [1.234, 1.5],
        [2.5, 2.25],
    ]


@workbooks
def test_a_choice_of_sheets_is_the_users(cli, table):
    with pd.ExcelWriter("t.xlsx", engine="openpyxl") as book:
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        pd.DataFrame({"About": ["y"]}).to_excel(book, sheet_name="Read me", index=False)
        table[:5].drop(columns="zip").to_excel(book, sheet_name="Notes", index=False)
        table.to_excel(book, sheet_name="Data", index=False)
    said = cli("train", "t.xlsx", "--target", "y").mistake
    assert said.endswith("several sheets, 'Notes', 'Data'; choose one with --sheet")
    assert trained(cli, "t.xlsx", "--target", "y", "--sheet", "Data").state.row_counts[0] == 120
    assert fastnet.load_dataset("t.xlsx", "zip").notes == ["t.xlsx: read the sheet 'Data'."]
    assert "did you mean 'Data'" in cli("train", "t.xlsx", "--sheet", "data").mistake
    Path("t.xlsx").write_text("a,b\n1,2\n", "utf-8")
    assert "not a sound workbook" in cli("train", "t.xlsx").mistake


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
    assert_same_bits(*(trained(cli, file, "--target", -1) for file in ("t.csv", "t.data")))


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


def test_arff_is_read(cli):
    head = "% note\n@RELATION r\n@attribute a numeric\n@attribute b {1,2}\n@attribute y {no,yes}\n"
    Path("t.arff").write_text(head + "@data\n1.5,1,no\n?,?,yes\n2,2,no\n", "utf-8")
    data = fastnet.load_dataset("t.arff", "y")
    assert data.y_train.tolist() == ["no", "yes", "no"]
    assert data.x_train.isna().sum().tolist() == [1, 1]
    assert "Categories: b (3)" in trained(cli, "t.arff", "--target", "y").summary()
    for body in (
        "@data\n{0 1.5, 2 no}\n",
        "@data\n1,1,no,5\n",
        "@attribute s string\n@data\n1,1,no,x\n",
        "",
    ):
        Path("t.arff").write_text(head + body, "utf-8")
        assert "ARFF" in cli("train", "t.arff", "--target", "y").mistake


def test_libsvm_is_refused_by_name(cli):
    Path("a1a").write_text("+1\n-1 3:1 11:5E-1 \n+1 5:1\n", "utf-8")
    assert "libsvm" in cli("train", "a1a").mistake


@pytest.mark.parametrize("form", ["absent", "empty", "headerless"])
def test_a_test_file_with_no_target_is_named_before_training(cli, table, form):
    table, header = table[["size", "coded", "y"]], form != "headerless"
    table.to_csv("train.csv", index=False, header=header)
    test = table.assign(y=None) if form == "empty" else table.drop(columns="y")
    test.to_csv("test.csv", index=False, header=header)
    done = cli("train", "train.csv", "--target", -1, "--test", "test.csv", "--out", "m")
    assert "test.csv has no target" in done.mistake
    assert "epoch" not in done.err
    trained(cli, "train.csv", "--target", -1)
    assert cli(*done.mistake.partition("run: fastnet ")[2].split()).status == 0
    assert len(pd.read_csv("predictions.csv")) == 120
    assert "fastnet predict m test.csv" in cli("evaluate", "m", "test.csv").mistake


def test_a_class_with_a_single_row_is_named(blobs):
    x, y = blobs
    assert "single" not in fastnet.train(x, y, epochs=1).summary()
    y[0] = "yew"
    for recipe in ("table", "plain"):
        assert (
            "too few to learn from: 'yew'\n" in fastnet.train(x, y, recipe=recipe).summary() + "\n"
        )
