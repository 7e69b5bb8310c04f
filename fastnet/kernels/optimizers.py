"""The optimisers. Each keeps its own *moments*, which are running averages for each parameter."""

import math
from collections.abc import Callable
from typing import NamedTuple

from fastnet.kernels import language
from fastnet.kernels.language import Doubles, Matrix, Vec, at, inline, load, store, where
from fastnet.kernels.maths import NEGLIGIBLE, flush

Coefficients = tuple[float, float, float, float]


class Optimizer(NamedTuple):
    """A rule that turns gradients into updates. Its *constants* are the values of its `options`."""

    options: tuple[str, ...]  # the names of its options, in the order of the constants
    # This runs once a step. It takes the constants, and the number of steps before this one.
    coefficients: Callable[[Doubles, int], Coefficients]
    # This turns a gradient into a step's direction. It updates the moments, which have a row each.
    direction: Callable[[Vec, Matrix, Coefficients], Vec]
    # how many moments it keeps, given the constants
    count_moments: Callable[[tuple[float, ...]], int]
    adaptive: bool  # If False, and there are no moments, the direction must be the gradient itself.
    lazy: bool = False  # whether a gradient of 0 changes nothing, so that its weight may be skipped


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
    """Return the betas, and the denominator's two terms with both bias corrections folded in."""
    beta1, beta2, epsilon = constants[0], constants[1], constants[2]
    first, second = 1 - beta1 ** (step + 1.0), 1 - beta2 ** (step + 1.0)
    return beta1, beta2, first / math.sqrt(second), epsilon * first


@inline
def adam(gradient: Vec, moments: Matrix, coefficients: Coefficients) -> Vec:
    beta1, beta2, correction, epsilon = coefficients
    means, squares = moments.data, at(moments, 1, 0).data
    mean = flush(beta1 * load(means) + (1 - beta1) * gradient)
    square = beta2 * load(squares) + (1 - beta2) * gradient * gradient
    square = where(square < NEGLIGIBLE, NEGLIGIBLE, square)  # A floor is cheaper than a flush.
    store(means, mean)
    store(squares, square)
    return language.rough_divide(mean, language.rough_sqrt(square) * correction + epsilon)


@inline
def lazy_adam(gradient: Vec, moments: Matrix, coefficients: Coefficients) -> Vec:
    """Do Adam only where the gradient is not 0."""
    means, squares = moments.data, at(moments, 1, 0).data
    is_touched = abs(gradient) > 0.0
    mean, square = load(means), load(squares)
    direction = adam(gradient, moments, coefficients)
    store(means, where(is_touched, load(means), mean))
    store(squares, where(is_touched, load(squares), square))
    # The gradient is 0 there, or a NaN that must show.
    return where(is_touched, direction, gradient)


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
