"""Which arrays are taken for images, and how their channels are found."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastnet
from tests.support.idx import idx_bytes
from tests.support.marks import target_among_inputs


def image_shape(x, **options):
    """Return the image shape that training settles on, or False if it sees no images."""
    model = fastnet.train(x, np.arange(len(x)) % 2, hidden=(2,), epochs=1, **options)
    assert ("images of" in model.summary()) == bool(model.config["image_shape"])
    return model.config["image_shape"]


def test_digits_are_images_unless_the_caller_says_not(mnist):
    x = mnist.x_train[:300]
    for form in (x, x[:20], x / 127.5 - 1, 255 - x, x > 100, pd.DataFrame(x)):
        assert image_shape(form) == (28, 28)
    assert image_shape(x, image_shape=False) is False
    assert image_shape(pd.DataFrame(x).assign(note="a"), drop="note") == (28, 28)


NOT_IMAGES = {
    "counts": lambda rng: rng.integers(0, 1000, (500, 256)),
    "few rows": lambda rng: rng.random((20, 64)),
    "ratings with one cause": lambda rng: (
        rng.integers(3, size=(500, 1)) + rng.integers(3, size=(500, 49))
    ),
    "a series": lambda rng: np.tanh(np.cumsum(rng.normal(size=(500, 256)), axis=1)),
}


@pytest.mark.parametrize("make", NOT_IMAGES.values(), ids=NOT_IMAGES)
def test_a_square_table_is_not_an_image_unless_the_caller_says_so(make, rng):
    x = make(rng)
    side = int(x.shape[1] ** 0.5)
    assert image_shape(x) is image_shape(pd.DataFrame(x)) is False
    assert (
        image_shape(x.reshape(-1, side, side))
        == image_shape(x, image_shape=(side, side))
        == (side, side)
    )
    with pytest.raises(ValueError, match="does not fit"):
        image_shape(x, image_shape=(5, 3))


@pytest.mark.slow
@target_among_inputs
def test_a_flag_among_counts_is_learnt(rng):
    x = np.column_stack([rng.integers(0, 1000, (3000, 255)), rng.integers(0, 2, 3000)])
    model = fastnet.train(x[:2000], x[:2000, -1])
    assert model.evaluate(x[2000:], x[2000:, -1])["accuracy"] == 1


def test_idx_files_hold_images(cli, rng):
    Path("train-images-idx3-ubyte").write_bytes(
        idx_bytes(rng.integers(0, 255, (40, 3, 5), np.uint8))
    )
    Path("train-labels-idx1-ubyte").write_bytes(idx_bytes(np.uint8(np.arange(40) % 2)))
    assert "images of 3 x 5" in cli("train", ".", "--epochs", 1).err
    assert "images of" not in cli("train", ".", "--epochs", 1, "--image-shape", "none").err


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
@pytest.mark.parametrize("flat", [False, True])
def test_channels_are_found_first_or_last(axes, flat, mnist, rng):
    x = (mnist.x_train[:300].reshape(-1, 28, 28, 1) * rng.random((300, 1, 1, 3))).transpose(axes)
    given = {"image_shape": (28, 28)} if flat else {}
    model = fastnet.train(x.reshape(300, -1) if flat else x, mnist.y_train[:300], epochs=1, **given)
    assert model.state.framing.layout == (28, 28, 3, axes[1] == 3)
