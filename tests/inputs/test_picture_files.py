"""A picture file is turned upright and scaled by its format's range."""

import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

from fastnet.inputs.pictures import read_colours


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["p.jpg", "p.png", "p.tiff"])
def test_every_orientation_is_turned_as_pillow_turns_it(orientation, name, tmp_path, rng):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(rng.integers(256, size=(6, 9), dtype="u1")).save(tmp_path / name, exif=exif)
    with (tmp_path / name).open("rb") as file:
        expected = np.asarray(ImageOps.exif_transpose(Image.open(file))) / 255
    np.testing.assert_array_equal(read_colours(tmp_path / name)[..., 0], expected)


def test_a_mistyped_exif_tag_does_not_stop_the_turn(tmp_path):
    orientation = struct.pack("<HHII", 0x0112, 3, 1, 6)
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + orientation + resolution_as_text + bytes(4)
    Image.new("L", (9, 6)).save(tmp_path / "p.jpg", exif=exif)
    assert read_colours(tmp_path / "p.jpg").shape == (9, 6, 1)


@pytest.mark.parametrize(
    ("name", "dtype", "white"),
    [
        ("p.png", "u2", 65535),
        ("p.pgm", "u2", 65535),
        ("p.tif", "u2", 65535),
        ("p.tif", "i4", 2**31 - 1),
    ],
)
@pytest.mark.parametrize("peak", [1, 255, 256, 65535])
def test_a_deep_picture_is_scaled_by_its_formats_range(name, dtype, white, peak, tmp_path):
    Image.fromarray(np.array([[0, peak]], dtype)).save(tmp_path / name)
    assert read_colours(tmp_path / name).ravel().tolist() == [0, peak / white]


def test_a_float_picture_runs_from_0_to_1():
    greys = read_colours(Image.fromarray(np.float32([[-0.01, 0.5, 1.01]])))
    assert greys.ravel().tolist() == [0, 0.5, 1]
    with pytest.raises(ValueError, match="from 0 to 255, but its format has 0 for black and 1 for"):
        read_colours(Image.fromarray(np.float32([[0, 255]])))
