"""MNIST samples a second for each error function, on 784-200-10."""

import math
from functools import cache

import numpy as np
import pytest

import fastnet
from fastnet.losses.family import FAMILY


@fastnet.error_function
def cauchy(output, target):
    r = output - target
    return math.log1p(r * r) / 2, r / (1 + r * r)


LOSSES = {**FAMILY, "custom": cauchy}
data = cache(lambda: fastnet.load_dataset("mnist"))


def epochs_of(name, batch_size, epochs):
    """Error functions for regression fit ten positive values, so that all have the same net."""
    loss, x, y = LOSSES[name], data().x_train, data().y_train
    if loss.class_link is None:
        y = np.eye(10, dtype=np.float32)[y] + 0.1
    optimizer = "sgd" if batch_size == 1 else "adam"
    options = {"hidden": (200,), "batch_size": batch_size, "optimizer": optimizer, "validation": 0}
    return lambda: fastnet.train(x, y, loss=loss, epochs=epochs, **options)


@pytest.mark.parametrize("batch_size", [1, 32, 128])
@pytest.mark.parametrize("loss", LOSSES)
def test_mnist(benchmark, figure, loss, batch_size):
    benchmark.group = f"batch {batch_size}"
    epochs_of(loss, batch_size, 1)()
    model = benchmark.pedantic(epochs_of(loss, batch_size, 2), rounds=3)
    assert model.history[1]["loss"] < model.history[0]["loss"]
    figure("samples a second", lambda seconds: 2 * len(data().x_train) / seconds)


@pytest.mark.parametrize("loss", [name for name in LOSSES if name != "cross_entropy"])
def test_loss_against_cross_entropy(race, loss):
    race(
        epochs_of(loss, 128, 5),
        {"cross_entropy": epochs_of("cross_entropy", 128, 5)},
        0.91,
        rounds=3,
    )
