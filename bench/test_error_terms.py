"""Each error-term kernel alone, beside its NumPy form. Both give a loss a row and dE/dz."""

import math

import numpy as np
import pytest
from scipy.special import digamma, gammaln

import fastnet
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.losses import learned
from fastnet.losses.family import FAMILY
from fastnet.options.declaration import OPTIONS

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


def bounded_log(raw, span):
    place, length = sigmoid(raw * learned.RAW_SLOPE + span.offset), span.high - span.low
    return span.low + length * place, place * (1 - place) * (length * learned.RAW_SLOPE)


def mixture(z, t):
    """Components come first, since NumPy is slow to sum along a short last axis."""
    groups = z.reshape(len(z), 3, -1, t.shape[1]).transpose(1, 2, 0, 3)
    mean, raw, logits = np.ascontiguousarray(groups)
    log_spread, chain = bounded_log(raw, learned.SPREAD)
    precision = np.exp(-log_spread)
    residual = (mean - t) * precision
    slope = np.clip(residual, -learned.FAR, learned.FAR)

    def normalised(logs):
        top = logs.max(axis=0)
        total = (powers := np.exp(logs - top)).sum(axis=0)
        return top + np.log(total), powers / total

    (before, prior), (after, share) = map(
        normalised, (logits, logits - slope * (residual - slope / 2) - log_spread)
    )
    terms = np.array(
        [share * slope * precision, share * (1 - slope * residual) * chain, prior - share]
    )
    return (before - after).sum(axis=1), terms.transpose(2, 0, 1, 3).reshape(z.shape)


def student(z, t):
    centre, raw_spread, raw_freedom = np.hsplit(z, 3)
    log_spread, spread_chain = bounded_log(raw_spread, learned.SPREAD)
    log_freedom, freedom_chain = bounded_log(raw_freedom, learned.FREEDOM)
    precision, freedom = np.exp(-log_spread), np.exp(log_freedom)
    residual, half = (centre - t) * precision, freedom / 2
    square = residual**2
    weight, tail = (freedom + 1) / (freedom + square), np.log1p(square / freedom)
    losses = (
        log_spread + (half + 0.5) * tail + np.log(half) / 2 + gammaln(half) - gammaln(half + 0.5)
    )
    by_freedom = half * (tail + digamma(half) - digamma(half + 0.5)) + (1 - weight * square) / 2
    return losses.sum(axis=1), np.hstack(
        [
            weight * residual * precision,
            (1 - weight * square) * spread_chain,
            by_freedom * freedom_chain,
        ]
    )


def negative_binomial(z, t):
    log_mean, raw = np.hsplit(z, 2)
    log_size, chain = bounded_log(raw, learned.SIZE)
    mean, size = np.exp(log_mean), np.exp(log_size)
    total, growth = size + mean, np.log1p(mean / size)
    losses = (size + t) * growth + t * (log_size - log_mean + np.log(t) - 1)
    by_size = size * (growth + (t - mean) / total + digamma(size) - digamma(size + t))
    return (losses + gammaln(size) - gammaln(size + t)).sum(axis=1), np.hstack(
        [size * (mean - t) / total, by_size * chain]
    )


def tweedie(z, t, power=1.5):
    o, weight = np.exp(z), np.exp((1 - power) * z)
    return (weight * (o / (2 - power) + t / (power - 1))).sum(axis=1), weight * (o - t)


def gaussian(z, t):
    mean, raw = np.hsplit(z, 2)
    log_spread, chain = bounded_log(raw, learned.GAUSSIAN_SPREAD)
    precision = np.exp(-log_spread)
    residual = (mean - t) * precision
    square = residual**2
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


NUMPY_FORMS = {name: globals()[name] for name in FAMILY}


def constants(loss):
    setting = FAMILY[loss].setting
    return tuple(np.ravel(OPTIONS[setting].default)) if setting else (0.0,)


def inputs(loss):
    rng, each = np.random.default_rng(0), FAMILY[loss].outputs_per_target(constants(loss))
    count = max(OUTPUTS // each, 1)
    targets = rng.dirichlet(np.ones(count), ROWS)
    return rng.standard_normal((ROWS, count * each), np.float32), np.float32(targets)


def bare_kernel(loss):
    function, targets = FAMILY[loss], inputs(loss)[1].shape[1]
    link = function.class_link or function.value_link
    return ErrorKernel(function, link, targets, constants(loss)).errors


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
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=2e-3)
    figure("ns an output", lambda seconds: 1e9 * seconds / math.prod(z.shape))


@pytest.mark.parametrize("loss", FAMILY)
def test_kernel_against_numpy(race, loss):
    z, t, kernel = *inputs(loss), bare_kernel(loss)
    race(lambda: kernel(z, t), {"NumPy": lambda: NUMPY_FORMS[loss](z, t)}, 3, rounds=3, repeats=100)
