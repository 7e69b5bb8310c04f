"""The flags and messages that a table needs when it is not clean."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastnet

TRAIN = ("train", "t.csv", "--target", "y", "--epochs", 1, "--out", "m")


@pytest.fixture
def table(rng):
    return pd.DataFrame(rng.normal(size=(60, 3)), columns=["a", "b", "y"]).round(3)


@pytest.mark.parametrize("gap", [np.nan, "NA", "-", "#N/A", "#DIV/0!"])
def test_rows_with_no_target_are_left_out_only_if_asked(cli, table, gap):
    table.assign(y=table["y"].astype(object).mask(table.index % 30 == 7, gap)).to_csv(
        "t.csv", index=False
    )
    assert "(2 in all) with --skip-unlabelled" in cli(*TRAIN).mistake
    assert "Left out 2 row(s) with no target" in cli(*TRAIN, "--skip-unlabelled").err
    assert "Scored on 58 rows" in cli("evaluate", "m", "t.csv", "--skip-unlabelled").out
    data = fastnet.load_dataset("t.csv", "y", skip_unlabelled=True)
    np.testing.assert_array_equal(np.c_[data.x_train, data.y_train], table.drop([7, 37]))


def test_every_refusal_is_listed_at_once_with_flags(cli, table):
    table = table.assign(born="01/02/2024", died="03/04/2024").astype({"y": object})
    table.loc[[3, 5], "y"] = [None, "ask"]
    table.to_csv("t.csv", index=False)
    said = cli(*TRAIN).err
    for part in ("--skip-unlabelled", "'ask'", "--categorical born", "--categorical died"):
        assert part in said
    assert len(said.splitlines()) == 4
    assert "=" not in said


def test_new_files_have_the_training_files_encoding(cli, table):
    table = table.rename(columns={"a": "\u00b0C"})
    table.to_csv("t.csv", index=False, encoding="cp1252")
    table.to_csv("u.csv", index=False)
    assert cli(*TRAIN, "--encoding", "cp1252").status == 0
    remembered = cli("predict", "m", "t.csv")
    assert "read as cp1252" in remembered.err
    assert remembered.out == cli("predict", "m", "u.csv", "--encoding", "utf-8").out
    assert cli("evaluate", "m", "t.csv").status == 0


def test_predict_names_its_column(cli, table):
    table.to_csv("t.csv", index=False)
    cli(*TRAIN)
    assert cli("predict", "m", "t.csv", "--name", "SalePrice", "--copy", "a").out.startswith(
        "a,SalePrice\n"
    )
    assert "--name" in cli("predict", "m", "t.csv", "--name", "lower", "--interval", 0.5).mistake


def test_text_names_a_column(cli, table):
    table.assign(tags=["x|y", "y|z", "z"] * 20).to_csv("t.csv", index=False)
    assert "Free text: tags" in cli(*TRAIN, "--text", "tags").err
    Path("u.csv").write_text("a,b,tags\n1,1,x|z\n", "utf-8")
    assert len(cli("predict", "m", "u.csv").out.split()) == 2
