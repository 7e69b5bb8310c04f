"""Training on a folder of pictures that has a subfolder for each class."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fastnet
from tests.support.data_warnings import catch_data_warning
from tests.support.drawings import drawn_digit
from tests.support.marks import needs


@pytest.mark.parametrize("form", ["mixed inks", "greys", "large"])
def test_a_model_reads_its_own_folder_as_training_did(cli, form, rng):
    size = (200, 160) if form == "large" else (40, 40)
    inks = {"mixed inks": [("white", "black")] * 2 + [("black", "white")]}
    inks = inks.get(form, [("#eee", "#333"), ("white", "#aaa")])
    pictures = [drawn_digit(n % 2, 3, rng, size, *inks[n % len(inks)]) for n in range(24)]
    save_class_folders("set", pictures, np.arange(24) % 2)
    assert cli("train", "set", "--epochs", "1", "--out", "m").status == 0
    rows = fastnet.load("m").read_pictures("set")
    np.testing.assert_allclose(rows, fastnet.load_dataset("set").x_train.reshape(24, -1), atol=0.51)
    Path("set", "0", "notes").write_text("x")
    assert "not pictures: notes" in catch_data_warning(lambda: fastnet.load("m").predict("set"))[1]


def save_class_folders(folder, pictures, labels):
    for number, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        Path(folder, str(label)).mkdir(parents=True, exist_ok=True)
        picture.save(Path(folder, str(label), f"{number:04}.png"))


@needs("matplotlib")
def test_training_on_a_folder_of_drawings(cli, rng):
    names = np.array(["nought", "one", "two", "three"])
    for folder, count in (("drawn", 15), ("later", 5)):
        digits = np.arange(4).repeat(count)
        sizes = rng.integers(150, 300, (len(digits), 2)).tolist()
        pictures = [
            drawn_digit(d, 5, rng, tuple(size)) for d, size in zip(digits, sizes, strict=True)
        ]
        save_class_folders(folder, pictures, names[digits])
    Path("drawn", "one", "notes.txt").write_text("x")
    flags = ["--recipe", "handwriting", "--epochs", "60", "--out", "m", "--plot", "p.png", "--json"]
    trained = cli("train", "drawn", "--test", "later", *flags)
    assert "28 x 28, cropped to their ink" in trained.err
    assert "notes.txt" in trained.err
    assert trained.json["test"]["accuracy"] == 1
    assert cli("evaluate", "m", "later", "--json", "--plot", "e.png").json == trained.json["test"]
    drawn_digit(2, 5, rng).save("drawn/stray.png")
    assert "no class: stray.png" in cli("train", "drawn").mistake
    assert "subfolder" in cli("train", "drawn/stray.png").mistake


def test_small_pictures_of_one_size_are_read_as_they_are(mnist, tmp_path):
    x, y = 255 - mnist.x_train[:90].reshape(-1, 28, 28), mnist.y_train[:90]
    for name, rows in (("training", slice(60)), ("Test", slice(60, 90))):
        save_class_folders(tmp_path / name, map(Image.fromarray, x[rows]), y[rows])
    data, order = fastnet.load_dataset(tmp_path), np.argsort(y[:60], kind="stable")
    np.testing.assert_array_equal(data.x_train, x[order])
    np.testing.assert_array_equal(data.y_train, y[order])
    assert len(data.x_test) == 30


@needs("matplotlib")
def test_photographs_keep_their_colours(cli, rng):
    tints = {"red": (200, 90, 90), "green": (90, 146, 90)}
    labels = list(tints) * 20
    pictures = [
        Image.fromarray(np.uint8(tints[label] + rng.integers(-50, 50, (6, 8, 3)))).resize((120, 90))
        for label in labels
    ]
    save_class_folders("photos", pictures, labels)
    flags = ["--image-shape", "9,12", "--distort", "0.3", "--epochs", "40", "--plot", "p.png"]
    assert "9 x 12, in colour" in cli("train", "photos", "--out", "m", *flags).err
    assert fastnet.load("m").predict(pictures).tolist() == labels
