"""The optimisers. A rule turns a gradient and two moments into a direction and new moments."""

from collections.abc import Callable
from typing import NamedTuple

from fastnet.kernels.language import Vec, inline, sqrt, where
from fastnet.kernels.maths import NEGLIGIBLE, flush


class Pace(NamedTuple):
    """The numbers that hold for one whole step."""

    rate: float
    shrink: float  # decoupled decay: the weights are multiplied by it
    penalty: float  # L2: the weights times it join the gradient
    first_decay: float  # the momentum, or Adam's beta 1
    second_decay: float
    first_boost: float  # Adam's bias corrections
    second_boost: float
    epsilon: float
    lookahead: float  # 1 for Nesterov's momentum, else 0


class Optimizer(NamedTuple):
    rule: Callable[[Vec, Vec, Vec, Pace], tuple[Vec, Vec, Vec]]
    moments: int
    adaptive: bool  # whether the step's size is independent of the gradient's


@inline
def sgd(gradient: Vec, velocity: Vec, unused: Vec, pace: Pace) -> tuple[Vec, Vec, Vec]:
    velocity = flush(pace.first_decay * velocity + gradient)
    direction = gradient + pace.first_decay * velocity if pace.lookahead else velocity
    return direction, velocity, unused


@inline
def adam(gradient: Vec, mean: Vec, square: Vec, pace: Pace) -> tuple[Vec, Vec, Vec]:
    mean = flush(pace.first_decay * mean + (1 - pace.first_decay) * gradient)
    square = pace.second_decay * square + (1 - pace.second_decay) * gradient * gradient
    square = where(square < NEGLIGIBLE, NEGLIGIBLE, square)  # a floor is cheaper than a flush
    root = sqrt(square) * (pace.second_boost / pace.first_boost) + pace.epsilon / pace.first_boost
    return mean / root, mean, square


OPTIMIZERS = {
    "adam": Optimizer(adam, moments=2, adaptive=True),
    "sgd": Optimizer(sgd, moments=1, adaptive=False),
}
