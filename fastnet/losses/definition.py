"""What makes up an error function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.errors import InputError
from fastnet.losses.noise import Noise

CLASSIFICATION, REGRESSION = "classification", "regression"


class Formula(NamedTuple):
    """The loss and slope of one output. `kind` gives the function's signature.

    output: (o, t, setting) -> loss, dE/do. The link's Jacobian is applied for it.
    score:  (z, o, t) -> loss, dE/dz, where that is simpler or safer.
    pair:   (z1, z2, t) -> loss, dE/dz1, dE/dz2, for two outputs a target.
    scalar: (o, t) -> loss, dE/do, on plain floats: a user's function.
    """

    kind: Literal["output", "score", "pair", "scalar"]
    function: Callable[..., Any]

    @property
    def by_output(self) -> bool:
        return self.kind in ("output", "scalar")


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
        super().__init__(row, problem)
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
    splits: bool = False  # whether backprop="split" is defined
    signed: bool = False  # in a split pass, units step on their error's sign
    setting: str | None = None  # the option whose values reach the formula
    setting_per_output: bool = False  # each of its values gets an output of its own

    def __reduce__(self) -> tuple[Any, ...]:
        return _by_name, (self.name,)

    @cached_property
    def outputs_per_target(self) -> int:
        return 2 if any(formula.kind == "pair" for formula in self.formulas.values()) else 1


def on_every_link(formula: Formula) -> dict[str, Formula]:
    return dict.fromkeys(("sigmoid", "softmax", "linear"), formula)


def _by_name(name: str) -> ErrorFunction:
    from fastnet.losses.family import find_saved_function

    return find_saved_function(name)
