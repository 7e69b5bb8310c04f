"""The hidden layers' activations."""

from collections.abc import Callable
from typing import NamedTuple

from fastnet.kernels.language import Vec, inline, where
from fastnet.kernels.maths import sigmoid, tanh


class Activation(NamedTuple):
    """An activation function and its slope. Both take a whole vector."""

    value: Callable[[Vec], Vec]
    slope: Callable[[Vec], Vec]  # a function of the unit's output, or of z if `slope_needs_z`
    gain: float  # a factor on Glorot's initial weights
    centre: float = 0.0  # the output at z = 0, which the next layer's initial bias cancels
    sparsity: float = 0.0  # the usual fraction of units whose output and slope are both exactly 0
    bounded: bool = False  # whether the output has both a lower and an upper limit
    slope_needs_z: bool = False  # whether to keep the pre-activations for the backward pass
    never_falls: bool = True  # whether the output never falls as z grows


@inline
def sigmoid_slope(output: Vec) -> Vec:
    return output * (1.0 - output)


@inline
def tanh_slope(output: Vec) -> Vec:
    return 1.0 - output * output


@inline
def relu(z: Vec) -> Vec:
    return 0.5 * (z + abs(z))  # A select would become a masked store, which is slow on AMD cores.


@inline
def relu_slope(output: Vec) -> Vec:
    return where(output > 0.0, 1.0, 0.0)


@inline
def identity(z: Vec) -> Vec:
    return z


@inline
def identity_slope(_: Vec) -> Vec:
    return Vec(1.0)


@inline
def silu(z: Vec) -> Vec:
    return z * sigmoid(z)


@inline
def silu_slope(z: Vec) -> Vec:
    logistic = sigmoid(z)
    return logistic * (1.0 + z * (1.0 - logistic))


ACTIVATIONS = {
    "sigmoid": Activation(sigmoid, sigmoid_slope, gain=4.0, centre=0.5, bounded=True),
    "tanh": Activation(tanh, tanh_slope, gain=1.0, bounded=True),
    "relu": Activation(relu, relu_slope, gain=2**0.5, sparsity=0.5),
    "silu": Activation(silu, silu_slope, gain=2**0.5, slope_needs_z=True, never_falls=False),
    "identity": Activation(identity, identity_slope, gain=1.0),
}
