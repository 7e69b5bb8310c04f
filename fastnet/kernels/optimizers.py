"""The optimisers. Each owns its moments, and the corrections that depend on the step's number."""

import math
from collections.abc import Callable
from typing import NamedTuple

from fastnet.kernels.language import (
    Doubles,
    Matrix,
    Vec,
    at,
    inline,
    load,
    rough_divide,
    rough_sqrt,
    store,
    where,
)
from fastnet.kernels.maths import NEGLIGIBLE, flush

Coefficients = tuple[float, float, float, float]


class Optimizer(NamedTuple):
    """Its *constants* are the values of its `options`, in order, as numbers."""

    options: tuple[str, ...]
    # From the constants and the number of steps before this one. It runs once a step.
    coefficients: Callable[[Doubles, int], Coefficients]
    # From a gradient to the direction of the step. It updates the moments, which have a row each.
    direction: Callable[[Vec, Matrix, Coefficients], Vec]
    count_moments: Callable[[tuple[float, ...]], int]  # from the constants
    adaptive: bool  # if not, and with no moments, the direction must be the gradient itself
    lazy: bool = False  # where the gradient is 0 it changes nothing, so that weight may be skipped


@inline
def sgd_coefficients(constants: Doubles, _: int) -> Coefficients:
    return constants[0], constants[1], 0.0, 0.0


@inline
def sgd(gradient: Vec, moments: Matrix, coefficients: Coefficients) -> Vec:
    momentum, nesterov, _, _ = coefficients
    if not momentum:
        return gradient
    velocity = flush(momentum * load(moments.data) + gradient)
    store(moments.data, velocity)
    return gradient + momentum * velocity if nesterov else velocity


@inline
def adam_coefficients(constants: Doubles, step: int) -> Coefficients:
    """Both bias corrections are folded into the denominator."""
    beta1, beta2, epsilon = constants[0], constants[1], constants[2]
    first, second = 1 - beta1 ** (step + 1.0), 1 - beta2 ** (step + 1.0)
    return beta1, beta2, first / math.sqrt(second), epsilon * first


@inline
def adam(gradient: Vec, moments: Matrix, coefficients: Coefficients) -> Vec:
    beta1, beta2, correction, epsilon = coefficients
    means, squares = moments.data, at(moments, 1, 0).data
    mean = flush(beta1 * load(means) + (1 - beta1) * gradient)
    square = beta2 * load(squares) + (1 - beta2) * gradient * gradient
    square = where(square < NEGLIGIBLE, NEGLIGIBLE, square)  # a floor is cheaper than a flush
    store(means, mean)
    store(squares, square)
    return rough_divide(mean, rough_sqrt(square) * correction + epsilon)


@inline
def lazy_adam(gradient: Vec, moments: Matrix, coefficients: Coefficients) -> Vec:
    means, squares, is_touched = moments.data, at(moments, 1, 0).data, abs(gradient) > 0.0
    mean, square = load(means), load(squares)
    direction = adam(gradient, moments, coefficients)
    store(means, where(is_touched, load(means), mean))
    store(squares, where(is_touched, load(squares), square))
    return where(is_touched, direction, gradient)  # which is 0, or a NaN that must show


OPTIMIZERS = {
    "adam": Optimizer(("betas", "epsilon"), adam_coefficients, adam, lambda _: 2, adaptive=True),
    "lazy_adam": Optimizer(
        ("betas", "epsilon"), adam_coefficients, lazy_adam, lambda _: 2, adaptive=True, lazy=True
    ),
    "sgd": Optimizer(
        ("momentum", "nesterov"),
        sgd_coefficients,
        sgd,
        lambda constants: 1 if constants[0] else 0,
        adaptive=False,
    ),
}
