"""A net's starting weights."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fastnet.base.limits import check_network
from fastnet.engine.net import Array, Parameters, by_layer, check_parameters
from fastnet.engine.rows import real_array
from fastnet.errors import InputError
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.kernels.optimizers import OPTIMIZERS
from fastnet.options.settings import Settings

# Sigmoids on images start nearly off and learn to fire for few inputs. On MNIST validation rows
# that is worth 0.7 points, and on denser images it keeps the naive rule's classes alive.
QUIET_BIAS = -4.0
ROWS_PER_INPUT = 100


def _random_weights(
    widths: tuple[int, ...], settings: Settings, rows: int, pixels: bool
) -> list[Array]:
    generator = np.random.default_rng([settings.seed, 1])
    gains = [*(ACTIVATIONS[name].gain for name in settings.activation), 1.0]
    if not pixels:  # a small table could never unlearn a rough random function of its columns
        gains[0] = max(gains[0] * min(rows / (ROWS_PER_INPUT * widths[0]), 1) ** 0.5, 1)
    layers = []
    for (fan_in, fan_out), gain in zip(pairwise(widths), gains, strict=True):
        if settings.init == "normal":
            layer = generator.standard_normal((fan_in, fan_out), np.float32) * fan_in**-0.5
        else:
            layer = generator.random((fan_in, fan_out), np.float32) - 0.5
            layer *= 2 * gain * (6 / (fan_in + fan_out)) ** 0.5
        layers.append(layer)
    return layers


def _centre_biases(parameters: Parameters, settings: Settings, pixels: bool) -> None:
    """Cancel what each layer gets from the one below when its z is 0."""
    centres = [ACTIVATIONS[name].centre for name in settings.activation]
    adaptive = OPTIMIZERS[settings.optimizer].adaptive  # plain SGD would crawl on the flat tail
    if pixels and adaptive and settings.activation[:1] == ("sigmoid",) and settings.hidden[0] >= 64:
        parameters[0]["biases"][:] = QUIET_BIAS
        centres[0] = 1 / (1 + math.exp(-QUIET_BIAS))
    for depth, centre in enumerate(centres, start=1):
        parameters[depth]["biases"] -= centre * parameters[depth]["weights"].sum(axis=0)


def _as_layers(given: Sequence[Any], name: str) -> list[Array]:
    with np.errstate(over="ignore"):
        return [real_array(layer, name).astype(np.float32) for layer in given]


def initial_parameters(
    widths: tuple[int, ...],
    settings: Settings,
    rows: int,
    pixels: bool,
    weights: Any = None,
    biases: Any = None,
) -> Parameters:
    """Given values are checked. Biases that are not given start at 0 beside given weights."""
    check_network(widths)
    zeros = [np.zeros(width, np.float32) for width in widths[1:]]
    parameters = by_layer(
        _random_weights(widths, settings, rows, pixels)
        if weights is None
        else _as_layers(weights, "weights"),
        zeros if biases is None else _as_layers(biases, "biases"),
    )
    check_parameters(parameters, widths)
    if not settings.bias and any(layer["biases"].any() for layer in parameters):
        raise InputError("biases were given, but so was bias=False")
    if weights is None and biases is None and settings.bias:
        _centre_biases(parameters, settings, pixels)
    return parameters
