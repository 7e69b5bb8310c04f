"""Whole processes, from start to exit."""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest

from fastnet.io.datasets import bundled_folder

SMALL_MODEL = (
    "import fastnet; fastnet.train([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], epochs=50)"
)


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, check=True
    ).stdout


def test_mnist_process(race, tmp_path):
    pytest.importorskip("jax")
    script = Path(__file__).with_name("jax_mnist.py")
    printed, peers = race(
        lambda: python("-m", "fastnet", "train", "--json", "--out", tmp_path / "digits.npz"),
        {"JAX script": lambda: python(script, bundled_folder("mnist"))},
        target=3,
        rounds=3,
    )
    assert min(json.loads(printed)["test"]["accuracy"], float(peers["JAX script"])) >= 0.98


def test_time_to_99_percent(race, tmp_path):
    """Each runs for the fewest epochs with which it gets there."""
    for peer in ("jax", "torch"):
        pytest.importorskip(peer)
    here, flags = (
        Path(__file__).parent,
        ["--recipe", "handwriting", "--json", "--out", tmp_path / "m"],
    )

    def ours(epochs):
        printed = python("-m", "fastnet", "train", *flags, "--epochs", epochs)
        return json.loads(printed)["test"]["accuracy"]

    def theirs(script):
        return lambda epochs: float(python(here / script, bundled_folder("mnist"), epochs))

    def shortest(run, first):
        return partial(run, next(epochs for epochs in range(first, 30) if run(epochs) >= 0.99))

    runs = {
        "JAX script": shortest(theirs("jax_handwriting.py"), 6),
        "PyTorch convolutions": shortest(theirs("torch_digits.py"), 1),
    }
    race(own := shortest(ours, 6), runs, target=4, rounds=3)
    print("epochs:", own.args, {name: run.args for name, run in runs.items()})


def cold_start(data):
    with tempfile.TemporaryDirectory() as cache:
        python("-m", "fastnet", "train", data, "--out", Path(cache, "m"), NUMBA_CACHE_DIR=cache)


STARTS = {
    "help": lambda: python("-m", "fastnet", "--help"),
    "warm": lambda: python("-c", SMALL_MODEL),
    **{f"cold, {data}": partial(cold_start, data) for data in ("mnist", "diamonds")},
}


@pytest.mark.parametrize("start", STARTS)
def test_start(benchmark, figure, start):
    STARTS["warm"]()
    benchmark.pedantic(STARTS[start], rounds=1 if "cold" in start else 5)
    figure("s", float)
