"""Drawn, printed and photographed digits are framed like the training images."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageOps

import fastnet
from tests.support.data_warnings import catch_data_warning
from tests.support.drawings import drawn_digit, photographed, printed_digit
from tests.support.marks import needs

DIGITS = list(range(10))
FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSansMono", "STIXGeneral", "cmr10")


@pytest.mark.parametrize("pen", [1, 3, 8, 20, 36])
@pytest.mark.slow
def test_digits_in_any_pen_are_read(digit_model, pen, rng):
    found = digit_model.predict([drawn_digit(digit, pen, rng) for digit in DIGITS * 3])
    assert np.mean(found == DIGITS * 3) >= 0.9


@needs("matplotlib")
@pytest.mark.slow
def test_digits_in_several_fonts_are_read(digit_model, rng):
    import matplotlib

    folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    fonts = [None, *(folder / f"{name}.ttf" for name in FONTS)]
    pictures = [
        printed_digit(d, font, rng, stroke) for font in fonts for stroke in (0, 4) for d in DIGITS
    ]
    assert np.mean(digit_model.predict(pictures) == DIGITS * 14) >= 0.9


@pytest.mark.slow
def test_photographs_of_digits_are_read(digit_model, rng):
    found = digit_model.predict(
        [photographed(drawn_digit(digit, 6, rng), rng) for digit in DIGITS * 2]
    )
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
@pytest.mark.slow
def test_a_page_may_be_ruled_shaded_or_on_a_desk(digit_model, spoil, rng):
    pages = [np.asarray(drawn_digit(digit, 6, rng, ink="#555"), float) for digit in DIGITS]
    for page in pages:
        spoil(page)
    found = digit_model.predict([photographed(np.uint8(page), rng) for page in pages])
    assert np.mean(found == DIGITS) >= 0.9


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


SAVED_FORMS = {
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


@pytest.mark.parametrize("name", SAVED_FORMS)
@pytest.mark.slow
def test_a_picture_is_the_same_however_it_was_saved(digit_model, name, rng, tmp_path):
    for digit in (2, 4, 7):
        clean = drawn_digit(digit, 14, rng)
        image = SAVED_FORMS[name](clean.copy())
        image.save(tmp_path / name, **{"exif": image.getexif()} if "sideways" in name else {})
        rows = digit_model.read_pictures([clean, tmp_path / name])
        assert np.corrcoef(rows)[0, 1] > 0.75
        assert digit_model.predict(str(tmp_path / name)) == [digit]


@pytest.mark.parametrize("ink", [np.asarray, np.invert])
@pytest.mark.slow
def test_a_picture_like_the_training_images_keeps_its_values(digit_model, mnist, ink):
    x = mnist.x_test[:300]
    rows = digit_model.read_pictures([Image.fromarray(ink(row).reshape(28, 28)) for row in x])
    assert np.mean(np.abs(rows - x).max(axis=1) < 0.01) > 0.97
    assert np.mean(digit_model.predict(rows) == mnist.y_test[:300]) > 0.98


@pytest.mark.slow
def test_a_small_picture_that_is_off_centre_is_framed(digit_model, mnist):
    pictures = [Image.new("L", (28, 28)) for _ in range(100)]
    for picture, row in zip(pictures, mnist.x_test, strict=False):
        picture.paste(Image.fromarray(row.reshape(28, 28)).resize((18, 18)), (10, 0))
    assert digit_model.evaluate(pictures, mnist.y_test[:100])["accuracy"] > 0.95


def test_pictures_follow_training_images_of_another_ink_range_and_shape(mnist, rng):
    x = 1 - 2 * np.pad(
        mnist.x_train[:8000].reshape(-1, 28, 28), [(0, 0), (2, 2), (6, 6)]
    ) / np.float32(127.5)
    model = fastnet.train(x, mnist.y_train[:8000], distort=1, epochs=8)
    pictures = [drawn_digit(digit, 9, rng) for digit in DIGITS * 2]
    assert np.mean(model.predict(pictures) == DIGITS * 2) >= 0.85


def test_a_model_of_a_table_of_pixels_reads_pictures(mnist, rng):
    model = fastnet.train(pd.DataFrame(mnist.x_train[:5000]).add_prefix("p"), mnist.y_train[:5000])
    assert model.predict([drawn_digit(digit, 9, rng) for digit in (0, 1, 3)]).tolist() == [0, 1, 3]


@pytest.mark.slow
def test_an_array_with_the_wrong_ink_draws_a_warning(digit_model, mnist):
    x = mnist.x_test[:50]
    for wrong in (255 - x, 255.0 - x[:1].reshape(1, 28, 28)):
        assert "wrong ink" in catch_data_warning(lambda wrong=wrong: digit_model.predict(wrong))[1]
    x = x.copy()
    x[:, 0] = 255
    assert not catch_data_warning(lambda: digit_model.predict(x))[1]
