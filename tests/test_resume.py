"""An interrupted run is saved, and finishing it gives the bits of an unbroken one."""

import shlex
import signal
import subprocess
import sys
from itertools import count
from unittest import mock

import numpy as np
import pytest
from problems import assert_same_bits

import fastnet
from fastnet.checkpoints import Checkpoints


def interrupt_after(bursts):
    calls, poll = count(1), Checkpoints._poll

    def polled(self, run):
        if next(calls) == bursts:
            signal.raise_signal(signal.SIGINT)
        poll(self, run)

    return mock.patch.object(Checkpoints, "_poll", polled)


@pytest.mark.parametrize("bursts", [1, 4, 5])
@pytest.mark.parametrize(
    "options",
    [
        {"dropout": 0.2, "class_weight": {3: 2}},
        {"optimizer": "sgd", "batch_size": 1, "loss": "naive"},
        {"batch_size": "full", "validation": 0},
        {"batch_size": 1500, "loss": "gaussian", "patience": 2},
    ],
)
def test_resuming_gives_the_same_bits(mnist, tmp_path, monkeypatch, options, bursts):
    monkeypatch.setattr("fastnet.engine.split.JOB_WORK", 2**26)  # several bursts in each epoch
    rows, path = (mnist.x_train[:6000], mnist.y_train[:6000]), tmp_path / "run.npz"
    options = {"hidden": (200,), "epochs": 3} | options
    with interrupt_after(bursts), pytest.raises(KeyboardInterrupt):
        fastnet.train(*rows, checkpoint=path, **options)
    assert len(fastnet.load(path).history) < 3
    resumed = fastnet.train(*rows, resume=path, checkpoint=path, threads=1)
    assert_same_bits(resumed, fastnet.train(*rows, **options))
    with pytest.raises(ValueError, match="finished"):
        fastnet.train(*rows, resume=path)


def test_a_long_run_is_saved_as_it_goes_and_refuses_other_data(blobs, tmp_path):
    def crash(epoch):
        if epoch["epoch"] == 5:
            raise RuntimeError

    (x, y), path = blobs, tmp_path / "run.npz"
    with (
        mock.patch.multiple("fastnet.checkpoints", SECONDS_BETWEEN_SAVES=0, SAVING_SHARE=1e9),
        pytest.raises(RuntimeError),
    ):
        fastnet.train(x, y, epochs=9, checkpoint=path, callback=crash)
    assert_same_bits(fastnet.train(x, y, resume=path), fastnet.train(x, y, epochs=9))
    other = x.copy()
    other[100, 2] += 1e-9
    for rows in ((other, y), (x, np.roll(y, 1)), (x, np.char.upper(y))):
        with pytest.raises(ValueError, match="the data"):
            fastnet.train(*rows, resume=path)
    with pytest.raises(ValueError, match=r"lr=0\.5"):
        fastnet.train(x, y, resume=path, lr=0.5)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run_and_says_how_to_finish_it(cli, number):
    arguments = ["train", "diamonds", "--epochs", "60", "--seed", "3", "--out"]
    command = [sys.executable, "-m", "fastnet", *arguments, "my run.npz"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("epoch"))
        process.send_signal(number)
        said = process.stderr.read()
    assert process.returncode == 130
    assert cli(*shlex.split(said.partition("to finish it: fastnet")[2])).status == 0
    assert cli(*arguments, "whole.npz").status == 0
    assert_same_bits(fastnet.load("my run.npz"), fastnet.load("whole.npz"))
