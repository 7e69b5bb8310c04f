"""A net's starting weights."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastnet.base.limits import check_network
from fastnet.base.types import Array, Values
from fastnet.engine.bins import Bins
from fastnet.engine.net import Parameters, by_layer, check_parameters
from fastnet.engine.rows import real_array
from fastnet.errors import InputError
from fastnet.fitted.state import member_seed
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.kernels.optimizers import OPTIMIZERS
from fastnet.options.settings import Settings

# Sigmoids on images start nearly off and learn to fire for few inputs. On MNIST validation rows
# that is worth 0.7 points, and on denser images it keeps the naive rule's classes alive.
QUIET_BIAS = -4.0
ROWS_PER_INPUT = 100
SMALL_DEVIATION = 0.2  # of the first layer's z
FURTHEST_GUESS = 8.0  # so that a class with no rows yet can still be learnt


class Situation(NamedTuple):
    """What starting weights depend on, apart from the settings."""

    widths: tuple[int, ...]
    rows: int
    pixels: bool
    bins: Bins | None
    constant_guess: Callable[[], Values]  # as the first outputs' z


def _random_weights(situation: Situation, settings: Settings, member: int) -> list[Array]:
    widths, rows, pixels, bins, _ = situation
    generator = np.random.default_rng([member_seed(settings.seed, member), 1])
    gains = [*(ACTIVATIONS[name].gain for name in settings.activation), 1.0]
    if settings.init == "small":
        variance = (bins.variance if bins else widths[0]) or 1
        gains[0] = SMALL_DEVIATION * ((widths[0] + widths[1]) / (2 * variance)) ** 0.5
    elif not pixels:  # a small table could never unlearn a rough random function of its columns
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
    optimizer = OPTIMIZERS.get(settings.optimizer)
    adaptive = optimizer and optimizer.adaptive  # the others would crawl on the flat tail
    if pixels and adaptive and settings.activation[:1] == ("sigmoid",) and settings.hidden[0] >= 64:
        parameters[0]["biases"][:] = QUIET_BIAS
        centres[0] = 1 / (1 + math.exp(-QUIET_BIAS))
    for depth, centre in enumerate(centres, start=1):
        parameters[depth]["biases"] -= centre * parameters[depth]["weights"].sum(axis=0)


def _as_layers(given: Sequence[Any], name: str) -> list[Array]:
    with np.errstate(over="ignore"):
        return [real_array(layer, name).astype(np.float32) for layer in given]


def initial_parameters(
    situation: Situation, settings: Settings, member: int, weights: Any, biases: Any
) -> Parameters:
    """Given values are checked. Biases that are not given start at 0 beside given weights."""
    widths = situation.widths
    check_network(widths, settings.members)
    zeros = [np.zeros(width, np.float32) for width in widths[1:]]
    parameters = by_layer(
        _random_weights(situation, settings, member)
        if weights is None
        else _as_layers(weights, "weights"),
        zeros if biases is None else _as_layers(biases, "biases"),
    )
    check_parameters(parameters, widths)
    if not settings.bias and any(layer["biases"].any() for layer in parameters):
        raise InputError("biases were given, but so was bias=False")
    if weights is None and biases is None and settings.bias:
        _centre_biases(parameters, settings, situation.pixels)
        if settings.init == "small":
            guess = situation.constant_guess().clip(-FURTHEST_GUESS, FURTHEST_GUESS)
            parameters[-1]["biases"][: len(guess)] += guess
    if situation.bins:
        parameters[0]["gates"] = np.ones(len(situation.bins.levels), np.float32)
    return parameters
