"""What a net is asked to fit. Classes and values share this one interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Array, Indices, Values
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.net import pooled
from fastnet.errors import InputError, InputTypeError
from fastnet.losses.definition import ErrorFunction
from fastnet.options.settings import Settings
from fastnet.targets.calibration import Calibration
from fastnet.targets.labels import ClassTargets
from fastnet.targets.predictive import Predictive
from fastnet.targets.sides import Sides, check_use
from fastnet.targets.values import ValueTargets

Question = Callable[[Predictive, slice], Values]  # about some rows, which the slice locates


class SeenTargets(NamedTuple):
    y: NDArray[Any]
    order: Indices  # the rows to learn from
    classes: Any  # if the caller declared them
    several_labels: bool  # even if each of these rows has just one
    sides: Sides | None = None


class HeldOut(NamedTuple):
    """Rows to calibrate on. `calibration.Trial` explains the last two."""

    z: Array
    y: NDArray[Any]
    is_held_out: bool  # False where training rows must serve
    rivals: Array | None = None
    lack: float = 0.0


def checked_link(link: str, function: ErrorFunction) -> str:
    if link not in function.formulas:
        links = " or ".join(function.formulas)
        raise InputError(f"loss {function.name!r} works on the {links} link, not on {link}")
    return link


@dataclass(frozen=True)
class Objective[Encoder: (ClassTargets, ValueTargets)](ABC):
    """The targets' encoder, with the error function and link that it was learnt for.

    `z` is always the output layer's pre-activations as `combine` gives them, with any exposure
    added. A method may overwrite it.
    """

    settings: Settings
    function: ErrorFunction
    targets: Encoder

    encoder: ClassVar[type]

    @staticmethod
    @abstractmethod
    def learn_targets(
        given: dict[str, Any], function: ErrorFunction, seen: SeenTargets
    ) -> tuple[Encoder, str]:
        """The encoder and the link."""

    def with_settings(self, settings: Settings) -> Self:
        return replace(self, settings=settings)

    def adapted(self, y: NDArray[Any], order: Indices) -> Self:
        """Ready to train on further rows. It is the same object if nothing had to change."""
        return self

    @abstractmethod
    def check(self, calibration: Calibration | None) -> None:
        """Refuse what a file held, unless it fits together."""

    @cached_property
    def constants(self) -> tuple[float, ...]:
        return self.settings.numbers(self.function.setting) if self.function.setting else (0.0,)

    @property
    @abstractmethod
    def kernel(self) -> ErrorKernel: ...

    @property
    def classes(self) -> NDArray[Any] | None:
        return None

    @property
    def units(self) -> tuple[Values, Values] | None:
        """The shift and scale of each target, where outputs stand for amounts."""
        return None

    @property
    def misses_mean(self) -> bool:
        """Whether it learns a mean, but even at its optimum need not match the targets' total."""
        return False

    @property
    @abstractmethod
    def predicts(self) -> str: ...

    def describe(self) -> str:
        return str(self.settings.task)

    @abstractmethod
    def findings(self, y: Any, order: Indices | None, declared: Any) -> tuple[str, ...]:
        """Targets that are probably mistakes, among the rows in `order` or else all."""

    @abstractmethod
    def encode(self, y: NDArray[Any], sides: Sides | None = None) -> Array:
        """As the kernels read them."""

    def check_sides(self, sides: Sides | None) -> None:
        """Refuse side columns that it does not read, and the lack of those that it does."""
        check_use(sides, self.function)

    def expose(self, z: Array, sides: Sides | None) -> Array:
        """`z` for this exposure, or for one of 1."""
        return z

    def combine(self, z: Array, calibration: Calibration | None = None) -> Array:
        """From members x rows x outputs."""
        return pooled(z)

    def outputs(self, z: Array) -> Array:
        return self.kernel.apply_link(z)

    def losses(self, z: Array, encoded: Array) -> Array:
        """The error function's, for each row."""
        return self.kernel.errors(z, encoded)[0]

    def weigh_rows(
        self, y: NDArray[Any], sample_weight: Values | None, order: Indices
    ) -> Array | None:
        """Sample weights that average 1 over the rows in `order`."""
        if sample_weight is None:
            return None
        return np.asarray(sample_weight / sample_weight[order].mean(), np.float32)

    def accuracy(self, z: Array, encoded: Array) -> float | None:
        """From encoded targets, where each row has one class."""
        return None

    @abstractmethod
    def score(self, z: Array, y: NDArray[Any]) -> float:
        """The accuracy or R2, which means the same for every error function."""

    def unexplained(self, z: Array, encoded: Array) -> float:
        """The share of the targets' variance that may be noise."""
        return 1.0

    def temper(self, z: Array, encoded: Array) -> tuple[float, Array]:
        """A factor and shifts for z, with which these rows' probabilities are honest."""
        return 1.0, np.zeros(z.shape[1], np.float32)

    def calibrate(self, sample: HeldOut, samples: int) -> Calibration | None:
        return None

    def match_mean(
        self, calibration: Calibration, z: Array, y: NDArray[Any], shares: Values
    ) -> Calibration:
        """Corrected so that these rows' predictions add up to their targets."""
        return calibration

    @abstractmethod
    def predict(self, z: Array, calibration: Calibration | None) -> NDArray[Any]: ...

    @abstractmethod
    def estimates(self, z: NDArray[Any], calibration: Calibration | None) -> Values:
        """The prediction as numbers, found with no kernel, and so as precise as `z` is."""

    def probabilities(self, z: Array) -> Values:
        raise InputTypeError("predict_proba is for classes; for regression use predict_interval")

    def ask(
        self, z: Array, calibration: Calibration | None, question: Question, points: int
    ) -> Values:
        """The answers from these rows' predictive distribution, which is read at `points` each."""
        raise InputTypeError(
            "intervals and quantiles are for regression; for classes use predict_proba"
        )
