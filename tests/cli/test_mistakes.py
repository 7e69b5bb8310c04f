"""A user's mistake ends in one line and an exit status, and a bug is not taken for one."""

import sys
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

import fastnet
from tests.support.commands import train_from_file


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train nowhere.csv", "no such file"),
        ("train t.csv", "--target"),
        ("train t.csv --target y --loss sqared", "did you mean 'squared'"),
        ("train t.csv --target y --epochs many", "whole number"),
        ("train t.csv --target y --epoch 3", "--epochs"),
        ("train t.csv --target y --loss gamma --test t.csv", "line 3 is -1"),
        ("train t.csv --target y --out no/m.npz", "does not exist"),
        ("train t.csv --target y --out .", "is a folder"),
        ("train t.csv --target y --out ./t.csv", "also an input"),
        ("train t.csv --target y --out a.png --plot a.png", "another output"),
        ("train t.csv --target y --plot a.doc", "picture format"),
        ("train t.csv --target y --resume m", "finished"),
        ("predict m t.csv --out m", "also an input"),
        ("predict m t.csv --proba", "--interval"),
        ("predict m t.csv --interval 90", "between 0 and 1"),
        ("predict m penguins", "lacks 1 column"),
        ("predict t.csv m", "not a fastnet model"),
        ("evaluate absent t.csv", "No such file"),
    ],
)
def test_a_mistake_is_one_line_and_touches_no_file(cli, arguments, message):
    Path("t.csv").write_text("x,y\n1,0.5\n2,-1\n3,2\n4,1\n5,3\n")
    fastnet.train(pd.DataFrame({"x": [1, 5]}), pd.Series([0.5, 1], name="y"), epochs=1).save("m")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = cli(*arguments.split())
    assert message in outcome.mistake
    assert "\nepoch " not in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_divergence_exits_1_and_keeps_the_older_model(cli):
    Path("m").write_text("older")
    outcome = cli("train", "diamonds", "--optimizer", "sgd", "--lr", 100, "--out", "m")
    assert (outcome.status, Path("m").read_text()) == (1, "older")
    assert "try --lr " in outcome.err


@pytest.mark.parametrize("bug", [ValueError, TypeError, KeyError, EOFError])
@pytest.mark.parametrize("place", ["fastnet.training.prepare", "fastnet.io.tables._name_columns"])
def test_a_bug_is_not_passed_off_as_a_mistake(cli, bug, place):
    with mock.patch(place, side_effect=bug("a bug")), pytest.raises(bug, match="a bug") as raised:
        cli("train", "penguins")
    assert raised.type is bug


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("onnx", "onnx", ["export", "m", "--out", "m.onnx"]),
        ("python_calamine", "excel", ["predict", "m", "new.xlsx"]),
        ("xlsxwriter", "excel", ["predict", "m", "new.csv", "--out", "p.xlsx"]),
        ("matplotlib", "plot", ["evaluate", "m", "new.csv", "--importance", "--plot", "p.png"]),
    ],
)
@pytest.mark.usefixtures("file_with_ids")
def test_a_missing_extra_is_named(cli, monkeypatch, module, extra, arguments):
    Path("new.xlsx").touch()
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{extra}]"' in cli(*arguments).mistake


@pytest.mark.parametrize("form", ["absent", "empty", "headerless"])
def test_a_test_file_with_no_target_is_named_before_training(cli, table_for_files, form):
    table_for_files, header = table_for_files[["size", "coded", "y"]], form != "headerless"
    table_for_files.to_csv("train.csv", index=False, header=header)
    test = table_for_files.assign(y=None) if form == "empty" else table_for_files.drop(columns="y")
    test.to_csv("test.csv", index=False, header=header)
    done = cli("train", "train.csv", "--target", -1, "--test", "test.csv", "--out", "m")
    assert "test.csv has no target" in done.mistake
    assert "epoch" not in done.err
    train_from_file(cli, "train.csv", "--target", -1)
    assert cli(*done.mistake.partition("run: fastnet ")[2].split()).status == 0
    assert len(pd.read_csv("predictions.csv")) == 120
    assert "fastnet predict m test.csv" in cli("evaluate", "m", "test.csv").mistake
