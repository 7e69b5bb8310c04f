"""Create the initial weights and biases of each *member*, that is, each net of the ensemble.

`z` means a layer's pre-activations.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastnet.base.limits import check_network
from fastnet.base.types import Array, UserData
from fastnet.engine.net import Net, Parameters, by_layer, check_parameters
from fastnet.engine.rows import real_array
from fastnet.engine.runner import Examples
from fastnet.errors import InputError
from fastnet.fitted.nets import make_net, member_seed
from fastnet.fitting.monotone import with_signs
from fastnet.fitting.subsets import constant_guess
from fastnet.inputs.scaling import Scaling
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.messages import option
from fastnet.options.choices import Choices
from fastnet.options.settings import Settings
from fastnet.targets.objective import Objective

# The initial bias of a wide first layer of sigmoids on images. The units start nearly off, and
# learn to fire for few inputs. That gains 0.7 points of validation accuracy on MNIST, and on denser
# images it stops a net with loss="naive" from giving up on whole classes.
QUIET_BIAS = -4.0
# With fewer training rows than this for each input, the first layer's weights start smaller.
ROWS_PER_INPUT = 100
SMALL_DEVIATION = 0.2  # the standard deviation of the first layer's z under init="small"
# Under init="small", the output biases start by predicting the mean target. That z is clipped to
# within this of 0, so that a class with no rows can still be learnt.
FURTHEST_GUESS = 8.0


class InitialValues(NamedTuple):
    """The weights and biases that the caller gave, as an array for each layer."""

    weights: Sequence[UserData] | None = None
    biases: Sequence[UserData] | None = None

    @property
    def are_given(self) -> bool:
        return self.weights is not None or self.biases is not None

    def describe_net(self, given: Choices) -> Choices:
        """Add the options that these values imply: the hidden widths, and the plain recipe.

        A *recipe* is a set of default options. The plain one adds nothing to the caller's net.
        """
        if self.weights is not None:
            given = given.with_defaults({"hidden": tuple(map(len, self.weights[1:]))})
        return given.with_defaults({"recipe": "plain"}) if self.are_given else given


NO_VALUES = InitialValues()


def _gains(settings: Settings, scaling: Scaling, rows: int, first_width: int) -> list[float]:
    """Return each layer's gain: the factor on the size of Glorot's initial weights."""
    gains = [*(ACTIVATIONS[name].gain for name in settings.activation), 1.0]
    if settings.init == "small":
        variance = (scaling.bins.variance if scaling.bins else scaling.width) or 1
        gains[0] = SMALL_DEVIATION * ((scaling.width + first_width) / (2 * variance)) ** 0.5
    elif not settings.image_shape:  # A few rows could never undo large random weights.
        gains[0] = max(gains[0] * min(rows / (ROWS_PER_INPUT * scaling.width), 1) ** 0.5, 1)
    return gains


def _random_weights(
    widths: tuple[int, ...], gains: list[float], settings: Settings, member: int
) -> list[Array]:
    generator = np.random.default_rng([member_seed(settings.seed, member), 1])
    layers = []
    for (fan_in, fan_out), gain in zip(pairwise(widths), gains, strict=True):
        if settings.init == "normal":
            layer = generator.standard_normal((fan_in, fan_out), np.float32) * fan_in**-0.5
        else:
            layer = generator.random((fan_in, fan_out), np.float32) - 0.5
            layer *= 2 * gain * (6 / (fan_in + fan_out)) ** 0.5
        layers.append(layer)
    return layers


def _centre_biases(parameters: Parameters, settings: Settings) -> None:
    """Set the biases so that each layer's z is 0 while the layer below is at its resting output.

    That output is the activation of z = 0, such as 0.5 for a sigmoid, or of `QUIET_BIAS` if it is
    used.
    """
    centres = [ACTIVATIONS[name].centre for name in settings.activation]
    has_many_sigmoids = settings.activation[:1] == ("sigmoid",) and settings.hidden[0] >= 64
    # An optimiser that is not adaptive would crawl on the sigmoid's flat tail.
    if settings.image_shape and has_many_sigmoids and settings.solver.rule.adaptive:
        parameters[0]["biases"][:] = QUIET_BIAS
        centres[0] = 1 / (1 + math.exp(-QUIET_BIAS))
    for depth, centre in enumerate(centres, start=1):
        parameters[depth]["biases"] -= centre * parameters[depth]["weights"].sum(axis=0)


def _as_layers(given: Sequence[UserData], name: str) -> list[Array]:
    with np.errstate(over="ignore"):
        return [real_array(layer, name).astype(np.float32) for layer in given]


def initial_nets(
    objective: Objective[Any],
    scaling: Scaling,
    examples: Examples,
    given: InitialValues,
    signs: Parameters | None = None,
) -> list[Net]:
    """Return an untrained net for each member. If only weights are given, the biases start at 0.

    `signs` are those that the weights must keep, from `monotone.weight_signs`.
    """
    settings = objective.settings
    if signs and given.weights is not None:
        raise InputError(t"{option('monotone')} chooses the weights' signs, so give no weights")
    widths = (scaling.width, *settings.hidden, objective.kernel.outputs)
    check_network(widths, settings.members)
    gains = _gains(settings, scaling, len(examples.order), widths[1])
    guess = constant_guess(objective.kernel, examples) if settings.init == "small" else np.zeros(0)
    nets = []
    for member in range(settings.members):
        if given.weights is None:
            weights = _random_weights(widths, gains, settings, member)
            weights = with_signs(weights, signs) if signs else weights
        else:
            weights = _as_layers(given.weights, "weights")
        biases = map(np.zeros, widths[1:]) if given.biases is None else given.biases
        parameters = by_layer(weights, _as_layers(list(biases), "biases"))
        check_parameters(parameters, widths)
        if not settings.bias and any(layer["biases"].any() for layer in parameters):
            raise InputError(t"biases were given, but so was {option('bias', False)}")
        if settings.bias and not given.are_given:
            _centre_biases(parameters, settings)
            parameters[-1]["biases"][: len(guess)] += guess.clip(-FURTHEST_GUESS, FURTHEST_GUESS)
        if scaling.bins:
            parameters[0]["gates"] = np.ones(len(scaling.shift), np.float32)
        nets.append(make_net(settings, parameters, member))
    return nets
