"""The commands' output, files and exit statuses."""

import io
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from problems import needs

import fastnet

PNG = b"\x89PNG"


@needs("matplotlib")
def test_train_evaluate_and_predict_on_classes(cli):
    trained = cli("train", "penguins", "--out", "m.npz", "--plot", "curves.png")
    assert "Task: classification (3 classes)" in trained.err
    assert "(constant guess: 40.58%)" in trained.out
    assert "Recall by class: Adelie" in trained.out
    scores = cli("evaluate", "m.npz", "penguins", "--json", "--plot", "errors.png").json
    assert scores["accuracy"] >= 0.985
    assert all(Path(name).read_bytes().startswith(PNG) for name in ("curves.png", "errors.png"))
    table = pd.read_csv(io.StringIO(cli("predict", "m.npz", "penguins", "--proba").out))
    assert list(table) == ["prediction", "proba_Adelie", "proba_Chinstrap", "proba_Gentoo"]
    truth = fastnet.load_dataset("penguins").y_test.to_numpy()
    assert (table["prediction"] == truth).mean() == scores["accuracy"]


@needs("matplotlib")
def test_regression_with_quantiles_and_intervals(cli, line):
    pd.DataFrame(line[0], columns=list("abc")).assign(y=line[1]).to_csv("t.csv", index=False)
    trained = cli(
        "train",
        "t.csv",
        "--target",
        "Y",
        "--loss",
        "quantile",
        "--quantiles",
        "0.1,0.5",
        "--out",
        "m",
    )
    assert "3,000 rows for training" in trained.err
    assert "Predictions are quantiles" in trained.out
    assert cli("predict", "m", "t.csv", "--interval", 0.8, "--out", "p.csv").status == 0
    table = pd.read_csv("p.csv")
    assert list(table) == ["prediction", "quantile_0.1", "quantile_0.5", "lower", "upper"]
    assert 0.75 < ((table["lower"] < line[1]) & (line[1] < table["upper"])).mean() < 0.85
    assert cli("evaluate", "m", "t.csv", "--plot", "r.svg").status == 0
    assert "residuals" in Path("r.svg").read_text()


def test_json_holds_the_run_and_flags_reach_it(cli):
    flags = (
        "--hidden 7,5 --activation tanh,relu --no-bias --batch-size full --epochs 2 --scale none"
    )
    result = cli(
        "train", "penguins", *flags.split(), "--class-weight", "Adelie=2,Gentoo=1", "--json"
    ).json
    assert {"config", "history", "train_seconds", "samples_per_second", "model", "test"} <= set(
        result
    )
    config = result["config"]
    assert (config["hidden"], config["activation"]) == ([7, 5], ["tanh", "relu"])
    assert (config["bias"], config["scale"], config["batch_size"]) == (False, None, "full")
    assert config["class_weight"] == [["Adelie", 2], ["Gentoo", 1]]
    again = cli("train", "penguins", "--epochs", 1, "--hidden", "none", "--json").json
    assert again["model"] != result["model"]
    assert fastnet.load(result["model"]).history == result["history"]


@needs("matplotlib")
def test_the_worst_missed_images_are_drawn(cli, mnist):
    np.savez("d.npz", x=mnist.x_train[:500].reshape(-1, 28, 28), y=mnist.y_train[:500])
    assert cli("train", "d.npz", "--epochs", 2, "--out", "m").status == 0
    assert cli("evaluate", "m", "d.npz", "--plot", "e.svg").status == 0
    assert Path("e.svg").read_text().count("<image") == 21


def test_a_custom_loss_from_a_file_never_runs_again(cli):
    Path("mine.py").write_text("def half(o, t):\n    return (o - t) ** 2 / 2, o - t\n")
    result = cli("train", "penguins", "--loss", "mine.py:half", "--out", "m", "--json").json
    assert "unknown function 'third'" in cli("train", "penguins", "--loss", "mine.py:third").mistake
    Path("mine.py").write_text("raise SystemExit(9)")
    assert (
        cli("evaluate", "m", "penguins", "--json").json["accuracy"]
        == result["test"]["accuracy"]
        > 0.95
    )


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


def test_any_label_prints_in_any_code_page(tmp_path):
    (tmp_path / "t.csv").write_text("\u91cd,y\n" + "1,\u732b\n9,\u72ac\n" * 10, "utf-8")
    command = [sys.executable, "-m", "fastnet", "train", "t.csv", "--target", "y"]
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=narrow, capture_output=True, check=True)
    assert rb"\u732b 100.0%" in done.stdout
