"""A new way of splitting is one definition, with no other edit."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.engine.learner import Learner
from fastnet.parsed.splits import Fold, Splitter


@pytest.fixture(autouse=True)
def forward_splitter():
    with mock.patch.object(Splitter, "kinds", list(Splitter.kinds)):

        class ForwardSplitter(Splitter):
            """Each member holds out a block of rows, and trains only on those before it."""

            @classmethod
            def suits(cls, data, choices):
                return not choices["shuffle"]

            def folds(self, rows, share, count):
                size = round(share * len(rows))
                stops = len(rows) - size * np.arange(count)
                return [Fold(rows[: stop - size], rows[stop - size : stop]) for stop in stops]

        yield


def test_each_member_trains_on_the_rows_that_the_splitter_gives_it(line):
    with mock.patch("fastnet.fitting.member.Learner", wraps=Learner) as learner:
        model = fastnet.train(*line, members=3, shuffle=False, epochs=8)
    orders = [call.args[5].order.tolist() for call in learner.call_args_list[:3]]
    assert orders == [list(range(stop)) for stop in (2400, 1800, 1200)]
    assert "Cross-validated on 1,800 rows" in model.summary()
    assert model.cv_scores["rmse"] == pytest.approx(0.5, abs=0.1)


def test_target_encoding_leaves_out_the_splitters_folds(rng):
    """Each town's rows stand together, so its own fold holds all that is known of it."""
    towns = np.arange(1000) // 4
    x, y = pd.DataFrame({"town": towns.astype(str)}, dtype="category"), rng.normal(size=250)[towns]
    assert fastnet.train(x, y, groups=False).cv_scores["r2"] > 0.8
    with pytest.warns(fastnet.DataWarning, match="No signal"):
        assert fastnet.train(x, y, members=2, shuffle=False, groups=False).cv_scores["r2"] < 0.05


def test_the_command_line_holds_out_its_test_rows_with_it(cli, line):
    x, y = line
    y[2400:] += 100
    pd.DataFrame(x).assign(y=y).to_csv("t.csv", index=False)
    flags = ("--target", "y", "--members", 1, "--no-shuffle", "--epochs", 3, "--json")
    assert cli("train", "t.csv", *flags).json["test"]["mae"] == pytest.approx(100, abs=1)
