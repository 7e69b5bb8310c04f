"""The fixtures that several test files share, and the choice to run the suite in parallel."""

import json
import os
import signal
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.cli.main import main
from tests.support import reference
from tests.support.tables import AWKWARD_IDS, mixed_table

MOST_WORKERS = 4  # more gain little, as each compiles kernels and loads the data sets
SWEEP_STEP = 7  # It is prime, so that the cases that run differ in every parameter of a grid.


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    """Spread the whole suite over the cores if pytest-xdist is installed. `-n 0` prevents it.

    An `-n` in `addopts` would fail without pytest-xdist, and would switch off the benchmarks.
    """
    if not config.pluginmanager.hasplugin("xdist") or hasattr(config, "workerinput"):
        return
    option = config.option
    names_no_path = config.args_source is pytest.Config.ArgsSource.TESTPATHS
    workers = min(os.process_cpu_count() or 1, MOST_WORKERS)
    if option.numprocesses is None and names_no_path and not option.usepdb and workers > 1:
        option.numprocesses = workers
        if option.dist == "no":
            option.dist = "worksteal"  # workers start far apart, and so compile different kernels
    if option.numprocesses:
        # The workers fill the cores. A test that asks for more threads still gets them.
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark most cases of each sweep as slow."""
    sweeps = (item for item in items if item.get_closest_marker("sweep"))
    for _, cases in groupby(sweeps, lambda item: item.function):
        for number, case in enumerate(cases):
            if number % SWEEP_STEP:
                case.add_marker("slow")


class Outcome(NamedTuple):
    """A command's exit status, standard output and standard error."""

    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def mistake(self):
        """Check that the command ended as a user's mistake does, and return its message."""
        assert self.status == 2, self
        assert "Traceback" not in self.err
        return self.err.splitlines()[-1]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """A function that runs the command line, in an empty folder, and returns an `Outcome`."""
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)

    def run(*arguments):
        try:
            main([str(argument) for argument in arguments])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    yield run
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture(scope="session")
def mnist():
    return fastnet.load_dataset("mnist")


@pytest.fixture(scope="session")
def diamonds():
    return fastnet.load_dataset("diamonds")


@pytest.fixture
def blobs():
    """Three well-separated classes with text labels, sorted by label."""
    codes = np.repeat([0, 1, 2], 60)
    x = np.random.default_rng(0).normal(size=(180, 4)) + 5 * np.eye(3, 4)[codes]
    return x, np.array(["ash", "elm", "oak"])[codes]


@pytest.fixture
def line():
    """A linear trend with constant Gaussian noise of deviation 0.5."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 3))
    return x, 20 + x @ [2, -1, 0.5] + rng.normal(0, 0.5, 3000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table_for_files(cli):
    """A small table with the target `y`, whose cells any file format can hold exactly."""
    x, signal = mixed_table(120)
    x[["size", "gappy", "coded"]] = x[["size", "gappy", "coded"]].round(4)
    return x.drop(columns="town").assign(zip=np.where(signal > 1, "007", "A1"), y=(signal > 0) * 7)


@pytest.fixture
def loans(cli, rng):
    """A frame with a rare class, and the outcome of training the model `m` on its file.

    The file is loans.csv. The rare class, 'bad', comes first in the alphabet.
    """
    x = rng.normal(size=(4000, 2))
    outcome = np.where(rng.random(4000) < reference.sigmoid(x[:, 0] - 4.4), "bad", "good")
    frame = pd.DataFrame({"debt": x[:, 0], "noise": x[:, 1], "outcome": outcome})
    frame.to_csv("loans.csv", index=False)
    return frame, cli("train", "loans.csv", "--target", "outcome", "--out", "m")


@pytest.fixture
def shops(rng):
    """A frame and positive amounts that depend on a number, a weekday and many rare shops."""
    shop, days = rng.integers(500, size=1500), rng.integers(18_000, 19_000, 1500)
    x = pd.DataFrame({"size": rng.normal(size=1500), "day": days.astype("M8[D]")})
    x["shop"] = [f"shop {number}" for number in shop]
    return x, rng.gamma(20, np.exp(0.4 * x["size"] + 0.5 * (shop % 2) + 0.5 * (days % 7 < 2)))


@pytest.fixture
def model_path(blobs, tmp_path):
    """The path of a small saved classifier."""
    fastnet.train(*blobs, hidden=(3,), epochs=2).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture(scope="session")
def digit_model(mnist):
    """A model of the handwriting recipe, trained on all of MNIST."""
    return fastnet.train(mnist.x_train, mnist.y_train, recipe="handwriting")


@pytest.fixture
def file_with_ids(cli, line):
    """Save a model as `m`, and rows for it as new.csv, with awkward cells in the column `Id`."""
    frame = pd.DataFrame(line[0], columns=["a", "b", "c"])
    fastnet.train(frame, line[1], epochs=1).save("m")
    frame[:10].assign(Id=AWKWARD_IDS, c="0.50").to_csv("new.csv", index=False)


@pytest.fixture
def houses():
    """A frame with a column of each kind, and prices that depend on them."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "area": rng.uniform(50, 150, 600),
            "town": rng.choice(["Ayr", "Ely", "Rye"], 600),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1000, 600), "D"),
            "garden": rng.random(600) < 0.5,
            "floors": pd.array(rng.choice([1, 2, None], 600), "Int64"),
            "country": "UK",
        }
    )
    days = (x["sold"] - x["sold"].min()).dt.days
    price = x["area"] + 40 * (x["town"] == "Ely") + days / 20 + 20 * x["garden"]
    return x, price + 30 * x["floors"].isna()
