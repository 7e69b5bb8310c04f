"""No entry point parses a cell, learns an encoding or runs the nets more often than it must."""

import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.engine.predictor import Predictor
from fastnet.fitting.run import Run
from fastnet.inputs.table_encoding import TableEncoding
from fastnet.tables import dates


def spy(owner, name):
    """Count the calls of a function or method, which still does its work."""
    original = vars(owner)[name]
    if isinstance(original, classmethod):
        return mock.patch.object(owner, name, wraps=getattr(owner, name))
    return mock.patch.object(owner, name, autospec=True, side_effect=original)


@pytest.fixture
def sales(rng):
    """A table of 300 different dates, in a form that is parsed one cell at a time."""
    days = pd.date_range("2020-01-13", periods=300).strftime("%d/%m/%Y")
    size = rng.normal(size=300)
    return pd.DataFrame({"day": days, "size": size, "y": size + rng.normal(0, 0.1, 300)})


def cells_parsed(parse):
    return sum(bool(call.args[0]) for call in parse.call_args_list)


@pytest.mark.filterwarnings("ignore:The score may not hold")
def test_train_parses_each_cell_once(sales):
    with spy(dates, "parse_date") as parse:
        fastnet.train(sales[["day", "size"]], sales["y"], epochs=1)
    assert cells_parsed(parse) == 300


def test_compare_parses_and_encodes_once_for_all_its_trials(sales):
    with spy(dates, "parse_date") as parse, spy(TableEncoding, "learn") as learn:
        fastnet.compare(sales[["day", "size"]], sales["y"], "squared,naive", 2, epochs=1)
    assert (cells_parsed(parse), learn.call_count) == (300, 1)


@pytest.mark.parametrize(
    ("flags", "cells"), [(["--members", 1], 300), (["--test", "t.csv", "--time", "none"], 600)]
)
def test_the_command_line_parses_and_encodes_once(cli, sales, flags, cells):
    sales.to_csv("t.csv", index=False)
    with spy(dates, "parse_date") as parse, spy(TableEncoding, "learn") as learn:
        assert cli("train", "t.csv", "--target", "y", "--epochs", 1, *flags).status == 0
    assert (cells_parsed(parse), learn.call_count) == (cells, 1)


def test_predict_runs_the_nets_once_for_all_its_columns(cli, sales):
    sales.to_csv("t.csv", index=False)
    fastnet.train(sales[["day", "size"]], sales["y"], epochs=1, time=False).save("m")
    with spy(Predictor, "forward") as forward:
        outcome = cli("predict", "m", "t.csv", "--quantiles", "0.1,0.9", "--interval", 0.8)
    assert outcome.out.startswith("prediction,quantile_0.1,quantile_0.9,lower,upper\n")
    assert forward.call_count == 1


@pytest.mark.parametrize("target", [np.asarray, np.sign])
def test_finishing_runs_the_held_out_rows_once(sales, target):
    with spy(Run, "_forward_held_out") as forward:
        fastnet.train(sales[["size"]], target(sales["y"]), epochs=20)
    own_calls = [call for call in forward.call_args_list if call.args[0].settings.epochs == 20]
    assert len(own_calls) == 20 + 1


def test_loading_and_predicting_import_no_training_code(line, tmp_path):
    fastnet.train(*line, epochs=1).save(tmp_path / "m")
    script = (
        "import sys, fastnet; fastnet.load(sys.argv[1]).predict([[0, 0, 0]]); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path / "m"], text=True)
    assert "fastnet.model" in modules
    assert not {"fastnet.fitting", "pandas"} & set(modules.split())
