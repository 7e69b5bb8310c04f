"""`ErrorFunction`, which describes a loss, and `Domain`, the set of targets that it accepts.

A *link* is the function that turns the last layer's pre-activations into outputs, such as softmax.
A *formula* is the code that computes the loss and its derivatives: see `formula.py`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Flags, RawArray
from fastnet.errors import InputError
from fastnet.losses.formula import Formula
from fastnet.losses.noise import Noise
from fastnet.messages import message

TASKS = CLASSIFICATION, REGRESSION = "classification", "regression"


class Domain(NamedTuple):
    """A set of valid targets."""

    description: str
    contains: Callable[[RawArray], Flags]

    def check(self, targets: RawArray, user: str) -> None:
        """Raise TargetError for the first invalid target. `user` names what needs these targets."""
        inside = self.contains(targets)
        if not inside.all():
            place = tuple(np.argwhere(~inside)[0])
            problem = message(t"is {targets[place]:g}, but {user} needs {self.description}")
            raise TargetError(int(place[0]), problem)


class TargetError(InputError):
    """One row's target cannot be used. A caller that read a file can name the line instead."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(t"the target in row {row} {problem}")
        self.row = row
        self.problem = problem

    def __reduce__(self) -> tuple[object, ...]:
        return TargetError, (self.row, self.problem)


FINITE = Domain("finite targets", np.isfinite)
UNIT_INTERVAL = Domain("targets from 0 to 1", lambda t: (t >= 0) & (t <= 1))
NON_NEGATIVE = Domain("targets of 0 or more", lambda t: t >= 0)
POSITIVE = Domain("targets above 0", lambda t: t > 0)


@dataclass(frozen=True, eq=False)
class ErrorFunction:
    """A loss, with everything that training and prediction need to know about it."""

    name: str
    formulas: Mapping[str, Formula]  # the formula for each link that it supports
    # The default link for classification, or None if it cannot classify.
    class_link: str | None = None
    value_link: str | None = None  # the default link for regression, or None if it cannot regress
    domain: Domain = FINITE
    learns: str = "mean"  # the statistic of the target that minimises it, such as "median"
    # Whether its fit gives noisier rows less weight, so that the mean prediction may be biased.
    weighs_rows: bool = False
    noise: Noise | None = None  # the distribution whose negative log-likelihood it is
    adam_rate: float = 0.01  # the default learning rate for Adam
    sgd_rate: float = 0.1  # the default learning rate for SGD, at batches of 32 or more
    soft_targets: bool = False  # whether sigmoid outputs train towards targets just inside 0 and 1
    # Whether it supports backprop="split", the second backward pass in docs/error-functions.md.
    allows_split: bool = False
    signed: bool = False  # whether, in that backward pass, units use only their error's sign
    setting: str | None = None  # the option that supplies its constants, such as "huber_delta"
    # Whether each value of that option gets its own output for each target, as each quantile does.
    setting_per_output: bool = False
    # This takes the values of `setting`, and returns the number of outputs for each target.
    outputs_per_target: Callable[[tuple[float, ...]], int] = lambda _: 1
    # The number of *side columns*: extra data about each row, which the formula reads after the
    # targets.
    sides: int = 0
    scales_targets: bool = True  # whether regression targets may be standardised for it
    has_components: bool = False  # whether its outputs are a mixture's components, in any order
    # Whether the targets should be whole numbers. Otherwise its likelihood depends on their unit.
    needs_counts: bool = False
