"""The recipe and the defaults that are chosen for the data."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fastnet
from tests.support.assertions import assert_same_bits
from tests.support.marks import target_among_inputs


def test_a_recipe_is_only_a_set_of_defaults(mnist):
    x, y = mnist.x_train[:300], mnist.y_train[:300]
    classic = fastnet.train(x, y, recipe="classic", epochs=1)
    assert_same_bits(classic, fastnet.train(x, y, **classic.config | {"recipe": None}))
    for change in ({"init": "glorot"}, {"centre_pixels": True}):
        assert fastnet.train(x, y, recipe="classic", epochs=1, **change).history != classic.history


@pytest.mark.parametrize(
    ("form", "options", "recipe"),
    [
        (np.asarray, {}, "table"),
        (pd.DataFrame, {"loss": "huber", "lr": 0.001, "dropout": 0.1}, "table"),
        (scipy.sparse.csr_array, {}, "plain"),
        (scipy.sparse.csr_array, {"recipe": "table"}, "table"),
        (lambda x: np.tile(x, 11), {}, "plain"),
        (lambda x: x.reshape(-1, 7, 7), {}, "plain"),
        (pd.DataFrame, {"image_shape": (7, 7)}, "plain"),
        (pd.DataFrame, {"hidden": 8, "activation": "tanh", "optimizer": "sgd"}, "table"),
        (pd.DataFrame, {"optimizer": "lbfgs"}, "plain"),
        (pd.DataFrame, {"scale": None}, "plain"),
        (np.asarray, {"hidden": 8}, "plain"),
        (np.asarray, {"activation": "relu"}, "plain"),
        (np.asarray, {"optimizer": "adam"}, "plain"),
        (np.asarray, {"scale": None}, "plain"),
        (np.asarray, {"weights": [np.zeros((49, 1))]}, "plain"),
    ],
)
@target_among_inputs
def test_the_choice_of_recipe(form, options, recipe, rng):
    x = rng.normal(size=(80, 49))
    assert fastnet.train(form(x), x[:, 0], epochs=1, **options).config["recipe"] == recipe


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_small_flat_images_are_no_table(form, mnist):
    x = mnist.x_train[:500].reshape(-1, 28, 28)[:, ::2, ::2].reshape(500, -1)
    assert fastnet.train(form(x), mnist.y_train[:500], epochs=1).config["recipe"] == "plain"


def test_the_recipe_is_only_a_set_of_defaults(blobs):
    model = fastnet.train(*blobs, epochs=9)
    assert_same_bits(fastnet.train(*blobs, **model.config | {"recipe": "plain"}), model)


def test_lazy_adam_is_the_default_for_a_very_wide_sparse_matrix():
    x = scipy.sparse.random_array((600, 10_000), density=0.002, format="csr", rng=0)
    y, run = np.arange(600) % 2, {"hidden": 8, "epochs": 1}
    model = fastnet.train(x, y, **run)
    assert model.config["optimizer"] == "lazy_adam"
    assert not model.state.scaling.shift.any()
    for rows, more in ((x[:, :2000], {}), (x, {"l2": 0.1}), (x, {"batch_size": "full"})):
        assert fastnet.train(rows, y, **run, **more).config["optimizer"] == "adam"
