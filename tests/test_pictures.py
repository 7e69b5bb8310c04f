"""Picture files and folders: framing, predicting, training and plotting."""

import io
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from drawings import penned, photographed, printed
from PIL import Image, ImageDraw, ImageOps
from problems import heard, needs
from test_model_file import FIXTURES

import fastnet
from fastnet.inputs.pictures import read_colours

DIGITS = list(range(10))
FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSansMono", "STIXGeneral", "cmr10")


@pytest.fixture(scope="module")
def reader(mnist):
    return fastnet.train(mnist.x_train, mnist.y_train, recipe="handwriting")


def test_the_recipe_reaches_its_accuracy(reader, mnist):
    assert reader.evaluate(mnist.x_test, mnist.y_test)["accuracy"] >= 0.991
    assert reader.config["activation"] == ("sigmoid",) * len(reader.config["hidden"])


@pytest.mark.parametrize("pen", [1, 3, 8, 20, 36])
def test_digits_in_any_pen_are_read(reader, pen, rng):
    found = reader.predict([penned(digit, pen, rng) for digit in DIGITS * 3])
    assert np.mean(found == DIGITS * 3) >= 0.9


@needs("matplotlib")
def test_digits_in_several_fonts_are_read(reader, rng):
    import matplotlib

    folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    fonts = [None, *(folder / f"{name}.ttf" for name in FONTS)]
    pictures = [
        printed(d, font, rng, stroke) for font in fonts for stroke in (0, 4) for d in DIGITS
    ]
    assert np.mean(reader.predict(pictures) == DIGITS * 14) >= 0.9


def test_photographs_of_digits_are_read(reader, rng):
    found = reader.predict([photographed(penned(digit, 6, rng), rng) for digit in DIGITS * 2])
    assert np.mean(found == DIGITS * 2) >= 0.9


def ruled(values):
    values[30::45] *= (0.7, 0.8, 0.95)
    values[:, 8:11] *= (1, 0.4, 0.4)


def on_a_desk(values):
    values[:8] = values[-8:] = values[:, :8] = values[:, -8:] = (70, 50, 30)


def on_a_wide_desk(values):
    sheet = values[::2, ::2].copy()
    values[:] = (70, 50, 30)
    values[100:340, 150:470] = sheet


def shaded(values):
    down, across = np.indices(values.shape[:2])
    values[across + down // 2 > 420] *= 0.5


@pytest.mark.parametrize("spoil", [ruled, on_a_desk, on_a_wide_desk, shaded])
def test_a_page_may_be_ruled_shaded_or_on_a_desk(reader, spoil, rng):
    pages = [np.asarray(penned(digit, 6, rng, ink="#555"), float) for digit in DIGITS]
    for page in pages:
        spoil(page)
    found = reader.predict([photographed(np.uint8(page), rng) for page in pages])
    assert np.mean(found == DIGITS) >= 0.9


@pytest.mark.parametrize("form", ["mixed inks", "greys", "large"])
def test_a_model_reads_its_own_folder_as_training_did(cli, form, rng):
    size = (200, 160) if form == "large" else (40, 40)
    inks = {"mixed inks": [("white", "black")] * 2 + [("black", "white")]}
    inks = inks.get(form, [("#eee", "#333"), ("white", "#aaa")])
    pictures = [penned(n % 2, 3, rng, size, *inks[n % len(inks)]) for n in range(24)]
    save_classes("set", pictures, np.arange(24) % 2)
    assert cli("train", "set", "--epochs", "1", "--out", "m").status == 0
    rows = fastnet.load("m").read_pictures("set")
    np.testing.assert_allclose(rows, fastnet.load_dataset("set").x_train.reshape(24, -1), atol=0.51)
    Path("set", "0", "notes").write_text("x")
    assert "not pictures: notes" in heard(lambda: fastnet.load("m").predict("set"))[1]


def on_a_sheet(image):
    backdrop = Image.new("RGBA", (image.width + 90, image.height + 40))
    backdrop.paste(image, (60, 10))
    return backdrop


def outlined(image):
    ImageDraw.Draw(image).rectangle((0, 0, image.width - 1, image.height - 1), None, "black", 2)
    return image


def ink_alone(colour):
    def convert(image):
        layer = Image.new("RGBA", image.size, colour)
        layer.putalpha(ImageOps.invert(image.convert("L")))
        return layer

    return convert


def sideways(image):
    turned = image.transpose(Image.Transpose.ROTATE_90)
    turned.getexif()[0x0112] = 6
    return turned


FORMS = {
    "grey.png": lambda image: image.convert("L"),
    "bits.bmp": lambda image: image.convert("1"),
    "palette.gif": lambda image: image.convert("P"),
    "deep.png": lambda image: Image.fromarray(np.uint16(image.convert("L")) * 257),
    "float.tiff": lambda image: Image.fromarray(np.float32(image.convert("L")) / 255),
    "cmyk.JPG": lambda image: image.convert("CMYK"),
    "negative.png": ImageOps.invert,
    "yellow.webp": lambda image: ImageOps.colorize(image.convert("L"), "yellow", "white"),
    "chalk.png": lambda image: ImageOps.colorize(image.convert("L"), "white", "darkgreen"),
    "black ink.png": ink_alone("black"),
    "white ink.png": ink_alone("white"),
    "sheet.png": on_a_sheet,
    "outlined.png": outlined,
    "sideways.jpg": sideways,
    "large.jpg": lambda image: image.resize((4000, 3000)),
    "small.png": lambda image: image.resize((80, 60), Image.Resampling.LANCZOS),
    "cropped.png": lambda image: image.crop(ImageOps.invert(image).getbbox()),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_picture_is_the_same_however_it_was_saved(reader, name, rng, tmp_path):
    for digit in (2, 4, 7):
        clean = penned(digit, 14, rng)
        image = FORMS[name](clean.copy())
        image.save(tmp_path / name, **{"exif": image.getexif()} if "sideways" in name else {})
        rows = reader.read_pictures([clean, tmp_path / name])
        assert np.corrcoef(rows)[0, 1] > 0.75
        assert reader.predict(str(tmp_path / name)) == [digit]


@pytest.mark.parametrize("ink", [np.asarray, np.invert])
def test_a_picture_like_the_training_images_keeps_its_values(reader, mnist, ink):
    x = mnist.x_test[:300]
    rows = reader.read_pictures([Image.fromarray(ink(row).reshape(28, 28)) for row in x])
    assert np.mean(np.abs(rows - x).max(axis=1) < 0.01) > 0.97
    assert np.mean(reader.predict(rows) == mnist.y_test[:300]) > 0.98


def test_a_small_picture_that_is_off_centre_is_framed(reader, mnist):
    pictures = [Image.new("L", (28, 28)) for _ in range(100)]
    for picture, row in zip(pictures, mnist.x_test, strict=False):
        picture.paste(Image.fromarray(row.reshape(28, 28)).resize((18, 18)), (10, 0))
    assert reader.evaluate(pictures, mnist.y_test[:100])["accuracy"] > 0.95


def test_pictures_follow_training_images_of_another_ink_range_and_shape(mnist, rng):
    x = 1 - 2 * np.pad(
        mnist.x_train[:8000].reshape(-1, 28, 28), [(0, 0), (2, 2), (6, 6)]
    ) / np.float32(127.5)
    model = fastnet.train(x, mnist.y_train[:8000], distort=1, epochs=8)
    pictures = [penned(digit, 9, rng) for digit in DIGITS * 2]
    assert np.mean(model.predict(pictures) == DIGITS * 2) >= 0.85


def test_a_model_of_a_table_of_pixels_reads_pictures(mnist, rng):
    model = fastnet.train(pd.DataFrame(mnist.x_train[:5000]).add_prefix("p"), mnist.y_train[:5000])
    assert model.predict([penned(digit, 9, rng) for digit in (0, 1, 3)]).tolist() == [0, 1, 3]


def test_a_model_of_format_5_reads_pictures(rng):
    model = fastnet.load(FIXTURES / "format-5" / "digits.npz")
    assert model.predict([penned(digit, 9, rng) for digit in (0, 1, 3)]).tolist() == [0, 1, 3]


def test_an_array_with_the_wrong_ink_draws_a_warning(reader, mnist):
    x = mnist.x_test[:50]
    for wrong in (255 - x, 255.0 - x[:1].reshape(1, 28, 28)):
        assert "wrong ink" in heard(lambda wrong=wrong: reader.predict(wrong))[1]
    x = x.copy()
    x[:, 0] = 255
    assert not heard(lambda: reader.predict(x))[1]


def test_pictures_that_cannot_be_used_are_named(cli, reader, rng):
    reader.save("m")
    penned(3, 9, rng).save("good.png")
    Image.new("RGB", (300, 200), "white").save("white.png")
    Image.new("RGBA", (28, 28)).save("clear.png")
    photographed(Image.new("RGB", (300, 200), "white"), rng).resize((100, 66)).save("paper.jpg")
    Image.new("1", (10_000, 9000)).save("huge.png")
    Image.new("1", (20_000, 20_000)).save("vast.png")
    Path("cut.png").write_bytes(Path("good.png").read_bytes()[:400])
    Path("text.png").write_text("not a picture")
    causes = {
        "white.png": "blank",
        "clear.png": "blank",
        "huge.png": "shrink",
        "vast.png": "shrink",
    }
    for name, cause in (causes | {"cut.png": "damaged", "text.png": "none of PNG"}).items():
        said = cli("predict", "m", "good.png", name).mistake
        assert name in said
        assert cause in said
    assert "only pictures" in cli("predict", "m", "good.png", "mnist").mistake
    assert "also an input" in cli("predict", "m", ".", "--plot", "good.png").mistake
    fastnet.train(rng.normal(size=(30, 2)), np.arange(30) % 2, epochs=1).save("table")
    assert "one of images" in cli("predict", "table", "good.png").mistake


@needs("matplotlib")
def test_the_command_line_predicts_files_and_folders(cli, reader, rng):
    reader.save("m")
    Path("more", "deeper").mkdir(parents=True)
    names = ["z.png", "=a.jpg", "more/b.png", "more/deeper/c.bmp"]
    for name, digit in zip(names, (7, 2, 0, 4), strict=True):
        penned(digit, 10, rng).save(name)
    Path("more", "._b.png").write_bytes(b"a resource fork")
    table = pd.read_csv(io.StringIO(cli("predict", "m", *names[:2], "more", "--plot", "p.svg").out))
    assert list(map(Path, table["file"])) == list(map(Path, ["z.png", "'=a.jpg", *names[2:]]))
    assert table["prediction"].tolist() == [7, 2, 0, 4]
    assert "c.bmp" in Path("p.svg").read_text("utf-8")


def save_classes(folder, pictures, labels):
    for number, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        Path(folder, str(label)).mkdir(parents=True, exist_ok=True)
        picture.save(Path(folder, str(label), f"{number:04}.png"))


@needs("matplotlib")
def test_training_on_a_folder_of_drawings(cli, rng):
    names = np.array(["nought", "one", "two", "three"])
    for folder, count in (("drawn", 15), ("later", 5)):
        digits = np.arange(4).repeat(count)
        sizes = rng.integers(150, 300, (len(digits), 2)).tolist()
        pictures = [penned(d, 5, rng, tuple(size)) for d, size in zip(digits, sizes, strict=True)]
        save_classes(folder, pictures, names[digits])
    Path("drawn", "one", "notes.txt").write_text("x")
    flags = ["--recipe", "handwriting", "--epochs", "60", "--out", "m", "--plot", "p.png", "--json"]
    trained = cli("train", "drawn", "--test", "later", *flags)
    assert "28 x 28, cropped to their ink" in trained.err
    assert "notes.txt" in trained.err
    assert trained.json["test"]["accuracy"] == 1
    assert cli("evaluate", "m", "later", "--json", "--plot", "e.png").json == trained.json["test"]
    penned(2, 5, rng).save("drawn/stray.png")
    assert "no class: stray.png" in cli("train", "drawn").mistake
    assert "subfolder" in cli("train", "drawn/stray.png").mistake


def test_small_pictures_of_one_size_are_read_as_they_are(mnist, tmp_path):
    x, y = 255 - mnist.x_train[:90].reshape(-1, 28, 28), mnist.y_train[:90]
    for name, rows in (("training", slice(60)), ("Test", slice(60, 90))):
        save_classes(tmp_path / name, map(Image.fromarray, x[rows]), y[rows])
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
    save_classes("photos", pictures, labels)
    flags = ["--image-shape", "9,12", "--distort", "0.3", "--epochs", "40", "--plot", "p.png"]
    assert "9 x 12, in colour" in cli("train", "photos", "--out", "m", *flags).err
    assert fastnet.load("m").predict(pictures).tolist() == labels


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
