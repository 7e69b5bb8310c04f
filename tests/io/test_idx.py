"""Images and labels in IDX files, as MNIST and EMNIST are published."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pytest

import fastnet
from fastnet.fitted import model_file
from fastnet.fitted.archive import to_record
from fastnet.fitted.model_file import as_record
from tests.support.idx import idx_bytes

IMAGES, LABELS = np.arange(24, dtype=np.uint8).reshape(4, 2, 3), np.uint8([0, 1, 1, 0])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "name", ["train-{}-idx{}-ubyte", "train-{}.idx{}-ubyte", "kana-train-{}-idx{}-ubyte.gz"]
)
def test_idx_files_are_read_whatever_their_names_say(tmp_path, name, pack):
    (tmp_path / name.format("images", 3)).write_bytes(pack(idx_bytes(IMAGES)))
    (tmp_path / name.format("labels", 1)).write_bytes(pack(idx_bytes(LABELS)))
    data = fastnet.load_dataset(tmp_path)
    np.testing.assert_array_equal(data.x_train, IMAGES.reshape(4, 6))
    np.testing.assert_array_equal(data.y_train, LABELS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "magic"),
        (b"<html>not found</html>", "magic"),
        (idx_bytes(IMAGES)[:9], "cut short"),
        (idx_bytes(IMAGES)[:-1], "truncated"),
        (idx_bytes(IMAGES) + b"\0", "holds more"),
        (gzip.compress(idx_bytes(IMAGES))[:-9], "not a sound IDX"),
        (gzip.compress(idx_bytes(IMAGES))[:-8] + bytes(8), "CRC"),
        (idx_bytes(IMAGES[:3]), "3 images"),
        (idx_bytes(IMAGES[:0]), "empty"),
        (idx_bytes(LABELS), "not images"),
        (struct.pack(">4I", 0x803, 2**32 - 1, 2**32 - 1, 28), "limit"),
        (struct.pack(">4I", 0x803, 10**7, 28, 28), "truncated"),
    ],
)
def test_a_broken_idx_file_is_refused(tmp_path, content, message):
    (tmp_path / "train-images-idx3-ubyte").write_bytes(content)
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(idx_bytes(LABELS))
    with pytest.raises(ValueError, match=f"train-images.*{message}"):
        fastnet.load_dataset(tmp_path)


def test_an_images_file_picks_its_own_set(cli, tmp_path):
    for shift, name in enumerate(["kana", "kana-all", "digits"]):
        for subset, rows in (("train", 4), ("test", 2)):
            (tmp_path / f"{name}-{subset}-images-idx3-ubyte").write_bytes(
                idx_bytes(IMAGES[:rows] + shift)
            )
            (tmp_path / f"{name}-{subset}-labels-idx1-ubyte").write_bytes(
                idx_bytes(LABELS[:rows] + shift)
            )
    data = fastnet.load_dataset(tmp_path / "kana-all-train-images-idx3-ubyte")
    assert (data.y_train.tolist(), data.y_test.tolist()) == ([1, 2, 2, 1], [1, 2])
    assert (data.x_test.min(), data.image_shape) == (1, (2, 3))
    assert "name one set's images file" in cli("train", ".").mistake
    assert "holds labels" in cli("train", "kana-train-labels-idx1-ubyte").mistake
    assert "on 2 rows" in cli("train", "kana-train-images-idx3-ubyte", "--out", "m").out
    assert "on 4 rows" in cli("evaluate", "m", "kana-train-images-idx3-ubyte").out
    assert len(cli("predict", "m", "kana-test-images-idx3-ubyte").out.split()) == 3
    labels = "kana-test-labels-idx1-ubyte"
    assert "an input" in cli("train", "kana-train-images-idx3-ubyte", "--out", labels).mistake


@pytest.fixture
def emnist(cli, mnist):
    """MNIST's first images in a folder, named and transposed as EMNIST's are."""
    Path("emnist").mkdir()
    stored = mnist.x_train[:1500].reshape(-1, 28, 28).swapaxes(1, 2)
    Path("emnist/emnist-digits-train-images-idx3-ubyte").write_bytes(idx_bytes(stored))
    Path("emnist/emnist-digits-train-labels-idx1-ubyte").write_bytes(
        idx_bytes(mnist.y_train[:1500])
    )
    return stored.reshape(-1, 784), mnist.y_train[:1500]


def test_emnist_is_turned_upright(cli, emnist, mnist):
    np.testing.assert_array_equal(fastnet.load_dataset("emnist").x_train, mnist.x_train[:1500])
    assert "turned upright" in cli("train", "emnist", "--epochs", 20, "--out", "m").err
    for source in ("emnist", "mnist"):
        assert cli("evaluate", "m", source, "--json").json["accuracy"] > 0.8


def test_a_model_of_format_7_still_gets_emnist_as_it_is_stored(cli, emnist, monkeypatch):
    model = fastnet.train(*emnist, epochs=20)
    record = to_record(model.state)
    del record["upright_emnist"], record["encoding"]
    record |= {"table": None, "scaling": as_record(record["scaling"]) | {"tails": []}}
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 7)
        model_file.write_record(record, "old")
    fastnet.load("old").save("saved again")
    for name in ("old", "saved again"):
        scores = cli("evaluate", name, "emnist", "--json").json
        assert scores["accuracy"] == model.evaluate(*emnist)["accuracy"] > 0.8
