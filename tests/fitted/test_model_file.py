"""A model file is a plain .npz file, and a damaged or altered one is refused."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import fastnet
from fastnet.fitted.model_file import FORMAT_VERSION, read_record, write_record
from tests.support.paths import FIXTURES


def test_the_file_is_a_plain_npz_at_exactly_that_path(model_path):
    assert [path.name for path in model_path.parent.iterdir()] == ["model"]
    with np.load(model_path, allow_pickle=False) as arrays:
        assert json.loads(arrays["header"].tobytes())["format_version"] == FORMAT_VERSION
        np.testing.assert_array_equal(arrays["weights.0"], fastnet.load(model_path).weights[0])


def resave(path, change):
    """Let `change` edit the arrays of a model file, and leave its checksum as it was."""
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
    """An object that creates a file when it is unpickled."""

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
def test_an_altered_file_is_refused(model_path, change, message):
    resave(model_path, change)
    with pytest.raises(ValueError, match=message):
        fastnet.load(model_path)


def test_nothing_in_a_file_is_executed(model_path):
    trap = Trap(model_path.with_name("sprung"))
    resave(model_path, lambda arrays: arrays.update(header=np.array([trap], object)))
    with pytest.raises(ValueError, match="pickled"):
        fastnet.load(model_path)
    model_path.write_bytes(pickle.dumps(trap))
    with pytest.raises(ValueError, match="not a fastnet model"):
        fastnet.load(model_path)
    assert not trap.path.exists()


def test_truncated_and_flipped_files_are_refused_or_unharmed(model_path, blobs):
    whole, expected = model_path.read_bytes(), fastnet.load(model_path).outputs(blobs[0])
    for length in range(0, len(whole), 97):
        model_path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="damaged"):
            fastnet.load(model_path)
    refused = 0
    for place in range(0, len(whole), 11):
        model_path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            np.testing.assert_array_equal(fastnet.load(model_path).outputs(blobs[0]), expected)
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
        lambda record: record["encoding"].update(compressed=[{"name": "4", "tails": [0, 1, 1]}]),
        lambda record: record["encoding"].update(compressed=[{"name": "0", "tails": [0, 1, 0]}]),
        lambda record: record["encoding"].update(compressed=[{"name": "0", "fill": np.nan}]),
        lambda record: record["encoding"].update(width=5),
        lambda record: record["scaling"].update(shift=[0, 0, 0, 0]),
        lambda record: record["scaling"].update(peak=np.inf),
        lambda record: record.update(settings=np.zeros(3)),
        lambda record: record.update(encoding=np.array(1.0)),
        lambda record: record["scaling"].update(density=[]),
    ],
)
def test_a_sound_checksum_does_not_excuse_unsound_shapes(model_path, change):
    record = read_record(model_path)
    change(record)
    write_record(record, model_path)
    with pytest.raises(ValueError, match="not a usable fastnet model"):
        fastnet.load(model_path)


def test_a_header_cannot_claim_more_than_the_file_holds(model_path):
    member = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        member, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    with zipfile.ZipFile(model_path, "a") as archive:
        archive.writestr("huge.npy", member.getvalue())
    with pytest.raises(ValueError, match="claims 8,000,000,000,000 bytes"):
        fastnet.load(model_path)


def test_a_model_without_moments_is_a_third_of_the_size(cli, mnist):
    x, y = mnist.x_train[:500], mnist.y_train[:500]
    model = fastnet.train(x, y, epochs=2, validation=0)
    model.save("whole")
    model.save("lean", moments=False)
    assert Path("lean").stat().st_size < 0.34 * Path("whole").stat().st_size
    lean = fastnet.load("lean")
    assert (lean.predict_proba(x) == model.predict_proba(x)).all()
    assert lean.partial_fit(x, y).evaluate(x, y)["loss"] < model.evaluate(x, y)["loss"]
    assert cli("train", "penguins", "--no-moments", "--out", "m").status == 0
    assert not any(name.startswith("moments") for name in np.load("m"))
    with pytest.raises(ValueError, match="unfinished"):
        fastnet.load(FIXTURES / "format-6" / "unfinished.npz").save("m", moments=False)
