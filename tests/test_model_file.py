"""Model files: old ones open, bad ones are refused, and a failed save loses nothing."""

import errno
import io
import json
import os
import pickle
import signal
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from problems import heard, posix

import fastnet
from fastnet.base.atomic import replacing
from fastnet.fitted.model_file import FORMAT_VERSION, read_record, write_record

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture
def saved(blobs, tmp_path):
    fastnet.train(*blobs, hidden=(3,), epochs=2).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", ["species", "mass"])
def test_a_model_of_every_format_version_opens_whole(version, name):
    folder, penguins = FIXTURES / f"format-{version}", fastnet.load_dataset("penguins")
    model, expected = fastnet.load(folder / f"{name}.npz"), pd.read_csv(folder / f"{name}.csv")
    table = penguins.x_test.assign(species=penguins.y_test)
    if name == "species":
        assert model.predict(table).tolist() == expected.pop("prediction").tolist()
        found = model.predict_proba(table)
    else:
        found = np.column_stack([model.predict(table), *model.predict_interval(table)])
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    complete = table.dropna()
    model.partial_fit(complete, complete[model.state.target_names[0]])
    assert len(model.history) == model.config["epochs"] + 1


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_a_model_treats_far_cells_as_its_own_version_did(version):
    folder = FIXTURES / f"format-{version}"
    rows, model = pd.read_csv(folder / "wild.csv"), fastnet.load(folder / "wild.npz")
    predicted, said = heard(lambda: model.predict(rows))
    np.testing.assert_allclose(predicted, rows["prediction"], rtol=1e-4)
    assert "'size'" in said


@pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1))
def test_a_model_of_many_categories_keeps_its_columns_origins(version):
    folder = FIXTURES / f"format-{version}"
    rows, model = pd.read_csv(folder / "towns.csv"), fastnet.load(folder / "towns.npz")
    np.testing.assert_allclose(model.predict(rows), rows["prediction"], rtol=1e-4)


@pytest.mark.parametrize("version", range(4, FORMAT_VERSION + 1))
def test_a_pickle_opens_as_its_file_does(version):
    folder = FIXTURES / f"format-{version}"
    rows, model = (
        pd.read_csv(folder / "towns.csv"),
        pickle.loads((folder / "towns.pkl").read_bytes()),
    )
    np.testing.assert_allclose(model.predict(rows), rows["prediction"], rtol=1e-4)


@pytest.mark.parametrize("version", range(5, FORMAT_VERSION + 1))
def test_each_noise_model_answers_as_its_own_version_did(version):
    folder = FIXTURES / f"format-{version}"
    for name, rows in pd.read_csv(folder / "noises.csv").groupby("model"):
        model, x = fastnet.load(folder / f"noise-{name}.npz"), rows[["x"]].to_numpy()
        given = {"exposure": rows["x"]} if name == "exposed" else {}
        found = np.c_[model.predict(x, **given), *model.predict_interval(x, **given)]
        np.testing.assert_allclose(found, rows[["prediction", "lower", "upper"]], rtol=1e-4)
        nll = model.evaluate(x, rows["y"], **given).get("nll", np.nan)
        assert nll == pytest.approx(rows["nll"].iloc[0], abs=1e-4, nan_ok=True)


def resume_fixture(version, diamonds):
    rows = diamonds.x_train[["x", "y", "z"]], diamonds.y_train
    saved = fastnet.load(FIXTURES / f"format-{version}" / "unfinished.npz")
    with pytest.raises(ValueError, match="the data"):
        fastnet.train(rows[0] * 1.001, rows[1], resume=saved)
    return saved.state.bookmark, *heard(lambda: fastnet.train(*rows, resume=saved))


@pytest.mark.parametrize(
    ("version", "losses"),
    [
        (2, [0.1798285, 0.0725507]),
        (3, [0.1099513, 0.0651526]),
        (4, [0.1099513, 0.0651526]),
        (5, [0.1839913, 0.1021887]),
        (6, [0.1839913, 0.1021887]),
        (7, [0.1839913, 0.1021887]),
        (8, [0.1839913, 0.1021887]),
    ],
)
def test_an_unfinished_run_ends_as_it_would_have_in_its_own_version(version, losses, diamonds):
    bookmark, model, said = resume_fixture(version, diamonds)
    assert bookmark.places[0].batch > 0
    assert [epoch["loss"] for epoch in model.history] == pytest.approx(losses, 1e-4)
    assert not said


def test_an_unfinished_run_of_format_1_starts_its_epoch_again_and_says_so(diamonds):
    bookmark, model, said = resume_fixture(1, diamonds)
    assert bookmark.places[0][:2] == (0, 0)
    assert model.history[-1]["loss"] == pytest.approx(0.0725, 0.05)
    assert "start of its unfinished epoch" in said


def test_the_file_is_a_plain_npz_at_exactly_that_path(saved):
    assert [path.name for path in saved.parent.iterdir()] == ["model"]
    with np.load(saved, allow_pickle=False) as arrays:
        assert json.loads(arrays["header"].tobytes())["format_version"] == FORMAT_VERSION
        np.testing.assert_array_equal(arrays["weights.0"], fastnet.load(saved).weights[0])


def resave(path, change):
    with np.load(path) as file:
        arrays = dict(file)
    change(arrays)
    with path.open("wb") as file:
        np.savez(file, **arrays)


def edit_header(old, new):
    return lambda arrays: arrays.update(
        header=np.frombuffer(arrays["header"].tobytes().replace(old, new), np.uint8)
    )


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (edit_header(b'"format_version": ', b'"format_version": 9'), "newer.*upgrade"),
        (edit_header(b'"sigmoid"', b'"relu"'), "altered"),
        (edit_header(b"{", b"["), "no readable header"),
        (lambda arrays: arrays["weights.0"].fill(1), "altered"),
        (lambda arrays: arrays.pop("biases.1"), "altered"),
        (lambda arrays: arrays.pop("header"), "not a fastnet model"),
    ],
)
def test_an_altered_file_is_refused(saved, change, message):
    resave(saved, change)
    with pytest.raises(ValueError, match=message):
        fastnet.load(saved)


def test_nothing_in_a_file_is_executed(saved):
    trap = Trap(saved.with_name("sprung"))
    resave(saved, lambda arrays: arrays.update(header=np.array([trap], object)))
    with pytest.raises(ValueError, match="pickled"):
        fastnet.load(saved)
    saved.write_bytes(pickle.dumps(trap))
    with pytest.raises(ValueError, match="not a fastnet model"):
        fastnet.load(saved)
    assert not trap.path.exists()


def test_truncated_and_flipped_files_are_refused_or_unharmed(saved, blobs):
    whole, expected = saved.read_bytes(), fastnet.load(saved).outputs(blobs[0])
    for length in range(0, len(whole), 97):
        saved.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="damaged"):
            fastnet.load(saved)
    refused = 0
    for place in range(0, len(whole), 11):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            np.testing.assert_array_equal(fastnet.load(saved).outputs(blobs[0]), expected)
        except ValueError:
            refused += 1
    assert refused > len(whole) / 22


@pytest.mark.parametrize(
    "change",
    [
        lambda record: record["weights"].__setitem__(0, np.zeros((4000, 3), np.float32)),
        lambda record: record["weights"].__setitem__(0, np.full((4, 3), np.nan, np.float32)),
        lambda record: record["weights"].__setitem__(0, np.zeros((4, 3), np.complex64)),
        lambda record: record["biases"].pop(),
        lambda record: record["moments"].pop(),
        lambda record: record["scaling"].update(scale=np.ones(2)),
        lambda record: record["settings"].update(hidden=[10**9]),
        lambda record: record["settings"].update(activation=[]),
        lambda record: record["settings"].update(output="exp"),
        lambda record: record["targets"].update(
            classes=np.arange(9), shares=np.ones(9), class_weights=np.ones(9)
        ),
        lambda record: record.update(steps=-1),
        lambda record: record["scaling"].update(tails=[[4, [0, 1, 1]]]),
        lambda record: record["scaling"].update(tails=[[0, [0, 1, 0]]]),
        lambda record: record.update(settings=np.zeros(3)),
        lambda record: record.update(table=np.array(1.0)),
        lambda record: record["scaling"].update(density=[]),
    ],
)
def test_a_sound_checksum_does_not_excuse_unsound_shapes(saved, change):
    record = read_record(saved)
    change(record)
    write_record(record, saved)
    with pytest.raises(ValueError, match="not a usable fastnet model"):
        fastnet.load(saved)


def test_a_header_cannot_claim_more_than_the_file_holds(saved):
    member = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        member, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("huge.npy", member.getvalue())
    with pytest.raises(ValueError, match="claims 8,000,000,000,000 bytes"):
        fastnet.load(saved)


def test_a_full_disk_leaves_the_earlier_file_whole(saved, blobs):
    before, model = saved.read_bytes(), fastnet.train(*blobs, epochs=1)
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with mock.patch("os.fsync", side_effect=full), pytest.raises(OSError, match="No space"):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@posix
def test_a_kill_in_the_middle_of_a_save_leaves_the_earlier_file_whole(saved):
    before = saved.read_bytes()
    script = (
        "import fastnet, resource, signal, sys; model = fastnet.load(sys.argv[1]);"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); model.save(sys.argv[1])"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, saved], check=False).returncode
        == -signal.SIGXFSZ
    )
    assert saved.read_bytes() == before
    assert len(list(saved.parent.iterdir())) == 2
    fastnet.load(saved).save(saved)
    assert list(saved.parent.iterdir()) == [saved]  # the killed save's draft is cleared


def test_a_draft_that_is_being_written_is_not_cleared(saved):
    with replacing(saved) as slow:
        fastnet.load(saved).save(saved)
        slow.write(b"the later one")
    assert saved.read_bytes() == b"the later one"


@posix
def test_saving_keeps_a_files_permissions_and_links(saved):
    saved.chmod(0o600)
    link = saved.with_name("link")
    link.symlink_to(saved)
    fastnet.load(link).save(link)
    assert link.is_symlink()
    assert saved.stat().st_mode & 0o777 == 0o600
