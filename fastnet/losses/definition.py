"""What makes up an error function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.errors import InputError
from fastnet.losses.formula import Formula
from fastnet.losses.noise import Noise

TASKS = CLASSIFICATION, REGRESSION = "classification", "regression"


class Domain(NamedTuple):
    """The valid targets."""

    description: str
    contains: Callable[[NDArray[Any]], NDArray[np.bool_]]

    def check(self, targets: NDArray[Any], user: str) -> None:
        inside = self.contains(targets)
        if not inside.all():
            place = tuple(np.argwhere(~inside)[0])
            raise TargetError(int(place[0]), f"is {targets[place]:g}, but {user} needs {self[0]}")


class TargetError(InputError):
    """One row's target cannot be used. A caller that read a file can name the line instead."""

    def __init__(self, row: int, problem: str) -> None:
        Exception.__init__(self, row, problem)  # Pickling rebuilds it from these arguments.
        self.row, self.problem = row, problem

    def __str__(self) -> str:
        return f"the target in row {self.row} {self.problem}"


FINITE = Domain("finite targets", np.isfinite)
UNIT_INTERVAL = Domain("targets from 0 to 1", lambda t: (t >= 0) & (t <= 1))
NON_NEGATIVE = Domain("targets of 0 or more", lambda t: t >= 0)
POSITIVE = Domain("targets above 0", lambda t: t > 0)


@dataclass(frozen=True, eq=False)
class ErrorFunction:
    name: str
    formulas: Mapping[str, Formula]  # by link
    class_link: str | None = None  # the default link for each task that it suits
    value_link: str | None = None
    domain: Domain = FINITE
    learns: str = "mean"  # what a net with no inputs would predict
    weighs_rows: bool = False  # its mean counts a row for less where the noise is larger
    noise: Noise | None = None
    adam_rate: float = 0.01
    sgd_rate: float = 0.1  # at batch 32 and above
    soft_targets: bool = False  # whether sigmoid outputs aim short of 0 and 1
    allows_split: bool = False  # whether backprop="split" is defined
    signed: bool = False  # in a split pass, units step on their error's sign
    setting: str | None = None  # the option whose values are the formula's constants
    setting_per_output: bool = False  # each of its values gets a copy of the target
    outputs_per_target: Callable[[tuple[float, ...]], int] = lambda _: 1  # from those values
    sides: int = 0  # columns of side data that follow the targets
    scales_targets: bool = True
    has_components: bool = False  # Its outputs describe a mixture's components, in no fixed order.
    needs_counts: bool = False  # Its likelihood changes with the unit unless targets are whole.


def on_every_link(formula: Formula) -> dict[str, Formula]:
    return dict.fromkeys(("sigmoid", "softmax", "linear"), formula)
