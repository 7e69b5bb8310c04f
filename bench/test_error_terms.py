"""Each error-term kernel alone, beside its NumPy form. Both give a loss a row and dE/dz."""

import math

import numpy as np
import pytest

import fastnet
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.losses import noise
from fastnet.losses.family import FAMILY

ROWS, OUTPUTS = 10_000, 10


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def squared(z, t):
    o = sigmoid(z)
    error = o - t
    return 0.5 * np.einsum("ij,ij->i", error, error), error * o * (1 - o)


def naive(z, t):
    o = sigmoid(z)
    error = o - t
    return np.abs(error).sum(axis=1), np.sign(error) * o * (1 - o)


def cross_entropy(z, t):
    shifted = z - z.max(axis=1, keepdims=True)
    powers = np.exp(shifted)
    total = powers.sum(axis=1, keepdims=True)
    return np.log(total[:, 0]) - np.einsum("ij,ij->i", t, shifted), powers / total - t


def gaussian(z, t):
    mean, raw = np.hsplit(z, 2)
    place = sigmoid(raw * noise.SPREAD_SLOPE + noise.SPREAD_OFFSET)
    log_spread = noise.LOG_SPREAD_LOW + noise.LOG_SPREAD_RANGE * place
    precision = np.exp(-log_spread)
    residual = (mean - t) * precision
    square, chain = residual**2, place * (1 - place) * (noise.LOG_SPREAD_RANGE * noise.SPREAD_SLOPE)
    return (square / 2 + log_spread).sum(axis=1), np.hstack(
        [residual * precision, (1 - square) * chain]
    )


def poisson(z, t):
    o = np.exp(z)
    return (o - t * z).sum(axis=1), o - t


def gamma(z, t):
    ratio = t * np.exp(-z)
    return (ratio + z).sum(axis=1), 1 - ratio


def huber(z, t):
    error = z - t
    slope = np.clip(error, -1, 1)
    return (slope * (error - slope / 2)).sum(axis=1), slope


def quantile(z, t, level=0.5):
    error = z - t
    slope = (error > 0).astype(np.float32) - level
    return (slope * error).sum(axis=1), slope


NUMPY_FORMS = {
    form.__name__: form
    for form in (squared, naive, cross_entropy, gaussian, poisson, gamma, huber, quantile)
}


def inputs(loss):
    rng = np.random.default_rng(0)
    targets = rng.dirichlet(np.ones(OUTPUTS // FAMILY[loss].outputs_per_target(())), ROWS)
    return rng.standard_normal((ROWS, OUTPUTS), np.float32), np.float32(targets)


def bare_kernel(loss):
    function = FAMILY[loss]
    setting = {"huber": 1.0, "quantile": 0.5}.get(loss, 0.0)
    return ErrorKernel(
        function,
        function.class_link or function.value_link,
        OUTPUTS // function.outputs_per_target(()),
        (setting,),
    ).errors


@pytest.mark.parametrize("form", ["kernel", "error_term", "numpy"])
@pytest.mark.parametrize("loss", FAMILY)
def test_error_term(benchmark, figure, loss, form):
    z, t = inputs(loss)
    forms = {
        "kernel": bare_kernel(loss),
        "error_term": lambda z, t: fastnet.error_term(loss, z, t),
        "numpy": NUMPY_FORMS[loss],
    }
    benchmark.group = loss
    found = benchmark.pedantic(forms[form], (z, t), rounds=200, warmup_rounds=5)
    for ours, theirs in zip(found, NUMPY_FORMS[loss](z, t), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)
    figure("ns an output", lambda seconds: 1e9 * seconds / math.prod(z.shape))


@pytest.mark.parametrize("loss", FAMILY)
def test_kernel_against_numpy(race, loss):
    z, t, kernel = *inputs(loss), bare_kernel(loss)
    race(lambda: kernel(z, t), {"NumPy": lambda: NUMPY_FORMS[loss](z, t)}, 3, rounds=3, repeats=100)
