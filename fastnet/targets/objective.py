"""`Objective`, the interface that classification and regression share.

An objective joins an *error function* (a loss), a *link* (the output activation) and an encoder of
the targets. A *member* is one net of the ensemble. *Side columns* are extra data that the loss
reads beside the targets, such as an *exposure*, which multiplies a row's predicted rate.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from fastnet.base.types import Array, Indices, RawArray, Values
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.net import pooled
from fastnet.errors import InputError, InputTypeError
from fastnet.losses.definition import ErrorFunction
from fastnet.options.choices import Choices
from fastnet.options.settings import Settings
from fastnet.parsed.sides import Sides, check_use
from fastnet.parsed.targets import Targets
from fastnet.targets.calibration import Calibration
from fastnet.targets.labels import ClassEncoder
from fastnet.targets.predictive import Predictive
from fastnet.targets.values import ValueEncoder
from fastnet.targets.widening import Widening

# A function that computes something, such as quantiles, from the predictive distribution of some
# rows. The slice says which rows they are.
Statistic = Callable[[Predictive, slice], Values]


def checked_link(link: str, function: ErrorFunction) -> str:
    """Return `link`, or raise InputError if the loss does not support it."""
    if link not in function.formulas:
        links = " or ".join(function.formulas)
        raise InputError(f"loss {function.name!r} works on the {links} link, not on {link}")
    return link


@dataclass(frozen=True)
class Objective[Encoder: (ClassEncoder, ValueEncoder)](ABC):
    """The encoder of the targets, with the error function and the link that it was learnt for.

    In every method, `z` holds the last layer's pre-activations as `combine` returns them, with any
    exposure added, and the method may overwrite it. `encoded` holds targets as `encode` gives them.
    """

    settings: Settings
    function: ErrorFunction
    encoder: Encoder

    encoder_type: ClassVar[type]

    @staticmethod
    @abstractmethod
    def learn_encoder(choices: Choices, targets: Targets, rows: Indices) -> tuple[Encoder, str]:
        """Learn the encoder from these rows, and choose the link."""

    def with_settings(self, settings: Settings) -> Self:
        return replace(self, settings=settings)

    def adapted(self, y: RawArray, rows: Indices) -> Self:
        """Return the objective adapted to further training rows, or itself if nothing changes."""
        return self

    @abstractmethod
    def check(self, calibration: Calibration | None) -> None:
        """Raise an error if the parts that were read from a model file do not fit together."""

    @cached_property
    def constants(self) -> tuple[float, ...]:
        """The values of the error function's own option, such as `huber_delta`."""
        return self.settings.numbers(self.function.setting) if self.function.setting else (0.0,)

    @property
    @abstractmethod
    def kernel(self) -> ErrorKernel:
        """The compiled form of the error function and the link."""

    @property
    def classes(self) -> RawArray | None:
        return None

    @property
    def units(self) -> tuple[Values, Values] | None:
        """The shift and scale of each target, in a regression."""
        return None

    @property
    def side_names(self) -> tuple[str, ...]:
        """The names of the exposure or the side columns, if training knew them."""
        return ()

    @property
    def misses_mean(self) -> bool:
        """Whether it predicts a mean that can be biased overall, even at the loss's optimum."""
        return False

    @property
    @abstractmethod
    def predicts(self) -> str:
        """What a prediction is, such as "label", "mean" or "median"."""

    def describe(self) -> str:
        return self.settings.task

    @abstractmethod
    def findings(self, targets: Targets) -> list[str]:
        """Return warnings about targets that are probably mistakes."""

    @abstractmethod
    def encode(self, y: RawArray, sides: Sides | None = None) -> Array:
        """Return the targets, followed by any side columns, in the form that `kernel` reads."""

    def check_sides(self, sides: Sides | None) -> None:
        """Raise an error if side columns are given but not used, or needed but not given."""
        check_use(sides, self.function)

    def add_exposure(self, z: Array, encoded: Array) -> Array:
        """Add each row's log exposure, the last column of `encoded`, to the z of its means."""
        if not self.kernel.exposed:
            return z
        is_mean = np.arange(z.shape[-1]) < self.kernel.targets
        return z + encoded[:, -1:] * is_mean.astype(np.float32)

    def combine(self, z: Array, calibration: Calibration | None = None) -> Array:
        """Combine the members' own z, whose shape is (members, rows, outputs)."""
        return pooled(z)

    def outputs(self, z: Array) -> Array:
        return self.kernel.apply_link(z)

    def losses(self, z: Array, encoded: Array) -> Array:
        """Return the error function's value for each row."""
        return self.kernel.errors(z, encoded)[0]

    @property
    def has_two_classes(self) -> bool:
        """Whether each row is of one of two classes, so that one probability gives the other."""
        return False

    @property
    def independent_groups(self) -> tuple[Indices, Indices]:
        """Group the outputs, and the `estimates`, so that no group's outputs affect another's.

        Each array has a row for each group. Here there is only one, which has them all.
        """
        outputs = self.kernel.outputs
        estimates = outputs if self.classes is None else len(self.classes)
        return np.arange(outputs)[None], np.arange(estimates)[None]

    def error_sizes(self, z: Array, encoded: Array) -> Array:
        """Return a measure of each row's error that is never negative."""
        return self.losses(z, encoded)

    def weigh_rows(self, targets: Targets, rows: Indices) -> Array | None:
        """Return the sample weights scaled to average 1 over `rows`, or None if there are none."""
        weights = targets.sample_weight
        return None if weights is None else np.asarray(weights / weights[rows].mean(), np.float32)

    def accuracy(self, z: Array, encoded: Array) -> float | None:
        """Return the fraction of rows classified correctly, or None unless each has one class."""
        return None

    @abstractmethod
    def score(self, z: Array, y: RawArray) -> float:
        """Return the accuracy or R2, which means the same for every error function."""

    def unexplained(self, z: Array, encoded: Array) -> float:
        """Return the fraction of the targets' variance that is unexplained, or 1 for classes."""
        return 1.0

    def fit_temperature(self, z: Array, encoded: Array) -> tuple[float, Array]:
        """Return a factor and shifts for z that calibrate the probabilities on these rows."""
        return 1.0, np.zeros(z.shape[1], np.float32)

    @abstractmethod
    def predict(self, z: Array, calibration: Calibration | None) -> RawArray: ...

    @abstractmethod
    def estimates(self, z: RawArray, calibration: Calibration | None) -> Values:
        """Return a regression's predictions, or a classifier's probabilities.

        This uses NumPy instead of the float32 `kernel`, so it is as precise as `z` is.
        """

    def probabilities(self, z: Array) -> Values:
        raise InputTypeError("predict_proba is for classes; for regression use predict_interval")

    def from_distribution(
        self,
        z: Array,
        calibration: Calibration | None,
        statistic: Statistic,
        points: int,
        widening: Widening | None,
    ) -> Values:
        """Return `statistic` of each row's predictive distribution. This is for regression only.

        `points` is the number of values that it works on for each row, which sets how many rows are
        taken at once. `widening` makes the distributions of some rows wider than others.
        """
        raise InputTypeError(
            "intervals and quantiles are for regression; for classes use predict_proba"
        )
