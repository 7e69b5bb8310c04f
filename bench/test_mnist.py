"""MNIST samples a second for each error function, on 784-200-10."""

import math
import time
from functools import cache, partial

import numpy as np
import pytest

import fastnet
from fastnet.losses.family import FAMILY

pytestmark = pytest.mark.filterwarnings("ignore:The targets are not whole")


@fastnet.error_function
def cauchy(output, target):
    r = output - target
    return math.log1p(r * r) / 2, r / (1 + r * r)


LOSSES = {**FAMILY, "custom": cauchy}
data = cache(lambda: fastnet.load_dataset("mnist"))


def epochs_of(name, batch_size, epochs, callback=None):
    """Regression losses fit ten noisy positive values, so that the net is the same."""
    loss, x, y = LOSSES[name], data().x_train, data().y_train
    if loss.class_link is None:
        y = np.float32(np.eye(10)[y] + np.random.default_rng(0).uniform(0.05, 0.45, (len(y), 10)))
    optimizer = "sgd" if batch_size == 1 else "adam"
    options = {"hidden": (200,), "batch_size": batch_size, "optimizer": optimizer, "validation": 0}
    return lambda: fastnet.train(x, y, loss=loss, epochs=epochs, callback=callback, **options)


@pytest.mark.parametrize("batch_size", [1, 32, 128])
@pytest.mark.parametrize("loss", LOSSES)
def test_mnist(benchmark, figure, loss, batch_size):
    benchmark.group = f"batch {batch_size}"
    epochs_of(loss, batch_size, 1)()
    model = benchmark.pedantic(epochs_of(loss, batch_size, 2), rounds=3)
    assert model.history[1]["loss"] < model.history[0]["loss"]
    figure("samples a second", lambda seconds: 2 * len(data().x_train) / seconds)


@pytest.mark.parametrize("loss", [name for name in LOSSES if name != "cross_entropy"])
def test_epoch_against_cross_entropy(benchmark, figure, loss):
    """From the end of one epoch to the end of the next, in runs that alternate."""
    ratios = []

    def epoch_seconds(name):
        ends = []
        epochs_of(name, 128, 5, callback=lambda _: ends.append(time.perf_counter()))()
        return np.median(np.diff(ends))

    def run_both():
        ratios.append(epoch_seconds("cross_entropy") / epoch_seconds(loss))

    benchmark.pedantic(run_both, rounds=5)
    figure("x its speed (target 0.91x)", lambda _: float(np.median(ratios)))


@pytest.mark.parametrize("recipe", ["plain", "handwriting", "classic"])
def test_distorted_against_undistorted(race, recipe):
    """Distorting is to take at most 15% of an epoch."""
    data = fastnet.load_dataset("mnist")
    run = partial(fastnet.train, data.x_train, data.y_train, recipe=recipe, epochs=4)
    race(partial(run, distort=1), {"undistorted": partial(run, distort=0)}, target=0.85)
