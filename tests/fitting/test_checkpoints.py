"""An interrupted run is saved, and resuming it gives the same bits as an unbroken run."""

import errno
import shlex
import signal
import subprocess
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fastnet
from tests.support.assertions import assert_same_bits
from tests.support.data_warnings import catch_data_warning
from tests.support.interrupts import interrupt_after
from tests.support.marks import posix_only


@pytest.mark.parametrize("jobs", [1, 4, 5])
@pytest.mark.parametrize(
    "options",
    [
        {"dropout": 0.2, "class_weight": {3: 2}},
        {"optimizer": "sgd", "batch_size": 1, "loss": "naive"},
        {"batch_size": "full", "validation": 0},
        {"batch_size": 1500, "loss": "gaussian", "patience": 2},
    ],
)
def test_resuming_gives_the_same_bits(mnist, tmp_path, monkeypatch, options, jobs):
    monkeypatch.setattr("fastnet.engine.partition.JOB_WORK", 2**26)  # several jobs in each epoch
    rows, path = (mnist.x_train[:6000], mnist.y_train[:6000]), tmp_path / "run.npz"
    options = {"hidden": (200,), "epochs": 3} | options
    with interrupt_after(jobs), pytest.raises(KeyboardInterrupt):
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
        mock.patch.multiple(
            "fastnet.fitting.checkpoints", SECONDS_BETWEEN_SAVES=0, SAVING_SHARE=1e9
        ),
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
@posix_only
@pytest.mark.slow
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


def file_names():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize("resume", [None, ("--resume", "m.unfinished.npz"), ("--resume", "m.npz")])
@pytest.mark.sweep
def test_an_unfinished_run_spares_the_finished_model(cli, resume):
    assert cli("train", "penguins", "--out", "m.npz").status == 0
    before, arguments = Path("m.npz").read_bytes(), ("train", "diamonds", "--epochs", 3)
    with interrupt_after(2):
        stopped = cli(*arguments, "--out", "m.npz")
    assert (stopped.status, file_names()) == (130, ["m.npz", "m.unfinished.npz"])
    assert Path("m.npz").read_bytes() == before
    printed = stopped.err.partition("to finish it: fastnet")[2].split()
    assert cli(*(("train", "diamonds", *resume) if resume else printed)).status == 0
    assert file_names() == ["m.npz"]
    assert cli(*arguments, "--out", "whole.npz").status == 0
    assert_same_bits(fastnet.load("m.npz"), fastnet.load("whole.npz"))


def test_saves_on_the_way_replace_no_finished_model(blobs, tmp_path):
    def crash(epoch):
        if epoch["epoch"] == 3:
            raise RuntimeError

    paths = [tmp_path / "m.npz", tmp_path / "m.unfinished.npz"]
    for path in paths:
        fastnet.train(*blobs, epochs=1).save(path)
    with (
        mock.patch("fastnet.fitting.checkpoints.SECONDS_BETWEEN_SAVES", 0),
        pytest.raises(RuntimeError),
    ):
        fastnet.train(*blobs, epochs=9, checkpoint=paths[0], callback=crash)
    assert all(fastnet.load(path).finished for path in paths)
    assert len(fastnet.train(*blobs, checkpoint=paths[0], resume=paths[0]).history) == 9
    assert sorted(tmp_path.iterdir()) == paths


def held_open(path):
    """Return a context in which the file cannot be replaced, like an open file on Windows."""
    if sys.platform == "win32":
        return path.open("rb")
    replace = Path.replace

    def refusing(draft, target):
        if target.name == path.name:
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(draft, target)

    return mock.patch.object(Path, "replace", refusing)


@pytest.mark.parametrize("finished", [False, True])
def test_a_reader_that_holds_the_file_does_not_destroy_the_run(blobs, tmp_path, finished):
    path = tmp_path / "m.npz"
    with nullcontext() if finished else interrupt_after(1), suppress(KeyboardInterrupt):
        fastnet.train(*blobs, epochs=2, checkpoint=path)
    before = path.read_bytes()
    with held_open(path), mock.patch("fastnet.fitting.checkpoints.SECONDS_BETWEEN_SAVES", 0):
        model, said = catch_data_warning(lambda: fastnet.train(*blobs, epochs=3, checkpoint=path))
    (other,) = set(tmp_path.iterdir()) - {path}
    assert f"the model is in {other}" in said
    assert_same_bits(fastnet.load(other), model)
    assert path.read_bytes() == before


@pytest.mark.slow
def test_the_printed_command_pastes_into_the_shell(cli):
    name = "a&b 100%OS% (it's).npz"
    with interrupt_after(1):
        said = cli("train", "penguins", "--epochs", 3, "--out", name).err
    arguments = said.partition("to finish it: fastnet")[2].strip()
    subprocess.run(
        f'"{sys.executable}" -m fastnet {arguments}', shell=True, check=True, capture_output=True
    )
    assert (file_names(), fastnet.load(name).finished) == ([name], True)


def test_a_wide_net_is_polled_every_few_steps(rng, tmp_path):
    x = pd.DataFrame({"shop": np.tile([f"s{shop}" for shop in range(95_000)], 2)})
    with interrupt_after(1), pytest.raises(KeyboardInterrupt):
        fastnet.train(x, rng.normal(size=len(x)), recipe="plain", checkpoint=tmp_path / "m")
    assert 0 < fastnet.load(tmp_path / "m").state.bookmark.places[0].batch <= 16


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, pd.DataFrame])
def test_a_run_on_any_form_of_rows_resumes(line, tmp_path, form):
    x, y = line
    x[::100, 1] = -9999
    with interrupt_after(2), pytest.raises(KeyboardInterrupt):
        fastnet.train(form(x), y, epochs=4, checkpoint=tmp_path / "m")
    assert_same_bits(
        fastnet.train(form(x), y, resume=tmp_path / "m"), fastnet.train(form(x), y, epochs=4)
    )


def test_a_run_does_not_resume_on_doubled_counts(tmp_path, rng):
    x = rng.normal(size=(500, 3))
    y = rng.poisson(np.exp(x[:, 0])) * 1.0
    with interrupt_after(3), pytest.raises(KeyboardInterrupt):
        fastnet.train(x, y, loss="negative_binomial", checkpoint=tmp_path / "m")
    with pytest.raises(ValueError, match="the data"):
        fastnet.train(x, 2 * y, resume=tmp_path / "m")
    assert fastnet.train(x, y, resume=tmp_path / "m").finished
