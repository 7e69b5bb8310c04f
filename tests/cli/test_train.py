"""The output and files of `fastnet train`."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

import fastnet
from tests.support.assertions import assert_same_bits
from tests.support.interrupts import interrupt_after
from tests.support.marks import needs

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


def test_any_label_prints_in_any_code_page(tmp_path):
    (tmp_path / "t.csv").write_text("\u91cd,y\n" + "1,\u732b\n9,\u72ac\n" * 10, "utf-8")
    command = [sys.executable, "-m", "fastnet", "train", "t.csv", "--target", "y"]
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=narrow, capture_output=True, check=True)
    assert rb"\u732b 100.0%" in done.stdout


@needs("matplotlib")
def test_the_members_curves_are_drawn(cli):
    assert cli("train", "penguins", "--epochs", 5, "--plot", "p.svg", "--out", "m").status == 0
    assert "epoch kept" in Path("p.svg").read_text("utf-8")


def test_the_command_line_trains_on_every_row(cli, shops):
    shops[0].assign(y=shops[1]).to_csv("t.csv", index=False)
    command = "train", "t.csv", "--target", "y", "--epochs", 10, "--out", "m"
    trained = cli(*command, "--json")
    model = fastnet.load("m")
    assert trained.json["test"]["r2"] == model.cv_scores["r2"]
    assert "1,500 rows for training" in trained.err
    assert "Cross-validated on" in trained.err
    assert "Cross-validated R2" in cli(*command).out
    for flags in (("--members", 1), ("--validation", 0)):
        assert "300 are held out" in cli(*command, *flags).err
        whole = fastnet.load("m")
        with interrupt_after(2):
            assert cli(*command, *flags).status == 130
        assert cli("train", "t.csv", "--resume", "m").status == 0
        assert_same_bits(fastnet.load("m"), whole)


def test_a_rare_class_leads_with_its_ranking(cli, loans):
    lines = loans[1].out.splitlines()[1:]
    assert lines[0].startswith("Cross-validated AUC: 0.")
    assert lines[1].startswith("Cross-validated average precision for 'bad': 0.")
    assert "(constant guess: 0.0" in lines[1]
    assert cli("evaluate", "m", "loans.csv").out.startswith("Test AUC")
    assert "rows: AUC" in fastnet.load("m").summary()
