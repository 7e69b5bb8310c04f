"""Data sets in .npz files."""

import zipfile

import numpy as np
import pytest

import fastnet

IMAGES, LABELS = np.arange(24, dtype=np.uint8).reshape(4, 2, 3), np.uint8([0, 1, 1, 0])


def test_npz_names(tmp_path):
    np.savez_compressed(
        tmp_path / "a.npz", X=IMAGES, y=LABELS, x_test=IMAGES[:1], y_test=LABELS[:1]
    )
    data = fastnet.load_dataset(tmp_path / "a.npz")
    assert (len(data.x_train), len(data.y_test)) == (4, 1)
    np.savez(tmp_path / "b.npz", IMAGES)
    with pytest.raises(ValueError, match=r"needs arrays x and y.*arr_0"):
        fastnet.load_dataset(tmp_path / "b.npz")


@pytest.mark.parametrize("method", ["DEFLATED", "BZIP2", "LZMA", "ZSTANDARD"])
def test_a_damaged_member_of_an_npz_file_is_named_whatever_packed_it(method, tmp_path, rng):
    path, x = tmp_path / "rows.npz", rng.integers(4, size=(500, 4))
    with (
        zipfile.ZipFile(path, "w", getattr(zipfile, f"ZIP_{method}")) as archive,
        archive.open("x.npy", "w") as member,
    ):
        np.save(member, x)
    np.testing.assert_array_equal(fastnet.load_dataset(path).x_train, x)
    whole = path.read_bytes()
    path.write_bytes(whole[:35] + b"\xff" * 40 + whole[75:])
    with pytest.raises(ValueError, match=r"rows\.npz is not .* or is damaged"):
        fastnet.load_dataset(path)
