import json
import signal
from typing import NamedTuple

import numpy as np
import pytest

import fastnet
from fastnet.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def mistake(self):
        """The one line that a user's mistake ends with."""
        assert self.status == 2, self
        assert "Traceback" not in self.err
        return self.err.splitlines()[-1]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in an empty folder."""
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
    """Three well-parted classes with text labels, sorted by label."""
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
