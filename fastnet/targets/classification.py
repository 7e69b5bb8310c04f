"""The objective for classes."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import NDArray

from fastnet.base import checks
from fastnet.base.types import Array, Indices, Values
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.errors import InputError
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.family import CROSS_ENTROPY
from fastnet.options.settings import Settings
from fastnet.targets.arrays import as_labels
from fastnet.targets.calibration import Calibration
from fastnet.targets.labels import ClassTargets, Form, weigh_classes
from fastnet.targets.objective import Objective, SeenTargets, checked_link
from fastnet.targets.sides import Sides
from fastnet.targets.temperature import fit_sharpness


class ClassObjective(Objective[ClassTargets]):
    encoder = ClassTargets

    @staticmethod
    def learn_targets(
        given: dict[str, Any], function: ErrorFunction, seen: SeenTargets
    ) -> tuple[ClassTargets, str]:
        y, order, asked = as_labels(seen.y), seen.order, given.get("output")
        form, classes = ClassTargets.find_classes(y, seen.classes)
        form = "multilabel" if seen.several_labels and y.ndim == 2 else form
        binary = len(classes) == 2 and form in ("labels", "one_hot") and asked != "softmax"
        own = "sigmoid" if binary or form == "multilabel" else function.class_link
        link = checked_link(asked or own or "sigmoid", function)
        if form == "multilabel" and (link == "softmax" or "class_weight" in given):
            raise InputError("with several labels a row, softmax and class_weight= do not apply")
        ones = np.ones(len(classes))
        targets = ClassTargets(form, classes, 1 if binary else len(classes), ones, ones)
        if y.ndim == 2:
            return replace(targets, shares=y[order].mean(axis=0, dtype=np.float64)), link
        counts = np.bincount(targets.codes(y[order]) + 1, minlength=len(classes) + 1)[1:]
        return replace(targets, shares=counts / len(order)), link

    def with_settings(self, settings: Settings) -> Self:
        targets, middle = self.targets, sum(settings.targets) / 2
        targets = replace(
            targets,
            class_weights=weigh_classes(settings.class_weight, targets.classes, targets.shares),
            threshold=middle if settings.output == "linear" else math.log(middle / (1 - middle)),
        )
        return type(self)(settings, self.function, targets)

    def check(self, calibration: Calibration | None) -> None:
        targets = self.targets
        checks.finite_arrays(targets, (len(targets.classes),), "shares", "class_weights")
        checks.finite("threshold", targets.threshold)
        checks.one_of(get_args(Form))("form", targets.form)
        if calibration or targets.classes.shape != (max(targets.outputs, 2),):
            raise InputError("its classes do not fit its outputs")

    @cached_property
    def kernel(self) -> ErrorKernel:
        label_targets = self.settings.targets if self.targets.labelled else None
        return ErrorKernel(
            self.function, self.settings.output, self.targets.outputs, self.constants, label_targets
        )

    @property
    def classes(self) -> NDArray[Any]:
        return self.targets.classes

    @property
    def predicts(self) -> str:
        return "label"

    def describe(self) -> str:
        kind = "labels" if self.targets.form == "multilabel" else "classes"
        return f"{self.settings.task} ({len(self.classes)} {kind})"

    def findings(self, y: Any, order: Indices | None, declared: Any) -> tuple[str, ...]:
        return tuple(self.targets.lookalikes()) if declared is None else ()

    def encode(self, y: NDArray[Any], sides: Sides | None = None) -> Array:
        return self.targets.encode(as_labels(y), *self.settings.targets)

    def weigh_rows(
        self, y: NDArray[Any], sample_weight: Values | None, order: Indices
    ) -> Array | None:
        """Times class weights that average 1 over the first run's rows."""
        by_row, targets = super().weigh_rows(y, sample_weight, order), self.targets
        if not self.settings.class_weight:
            return by_row
        usual = (targets.class_weights * targets.shares).sum() or 1
        by_class = targets.class_weights[targets.codes(as_labels(y))] / usual
        return np.asarray(by_class if by_row is None else by_class * by_row, np.float32)

    def accuracy(self, z: Array, encoded: Array) -> float | None:
        targets, column = self.targets, encoded[:, 0]
        if targets.form not in ("labels", "one_hot"):
            return None
        codes = column if targets.labelled else column > sum(self.settings.targets) / 2
        return int(np.count_nonzero(targets.choose(z) == codes)) / len(z)

    def score(self, z: Array, y: NDArray[Any]) -> float:
        return float(self.targets.hits(self.targets.choose(z), as_labels(y)).mean())

    @cached_property
    def _log_loss(self) -> ErrorKernel:
        hard = (0.0, 1.0) if self.targets.labelled else None
        link, outputs = self.settings.output, self.targets.outputs
        return ErrorKernel(CROSS_ENTROPY, link, outputs, label_targets=hard)

    def temper(self, z: Array, encoded: Array) -> tuple[float, Array]:
        """About the threshold, so that no row changes its class."""
        (off, on), middle = self.settings.targets, self.targets.threshold
        if self.settings.output == "linear":
            return super().temper(z, encoded)
        shares = encoded if self.targets.labelled else (encoded - off) / (on - off)
        factor = fit_sharpness(self._log_loss, z - middle, shares)
        return factor, np.full(z.shape[1], (1 - factor) * middle, np.float32)

    def predict(self, z: Array, calibration: Calibration | None) -> NDArray[Any]:
        return self.targets.decode(self.targets.choose(z))

    def estimates(self, z: NDArray[Any], calibration: Calibration | None) -> Values:
        return np.exp(self.targets.log_probabilities(z, self.settings.output))

    def probabilities(self, z: Array) -> Values:
        if self.settings.output != "softmax":
            return self.estimates(z, None)
        shares = self.kernel.apply_link(z).astype(np.float64)
        shares /= np.einsum("ij->i", shares)[:, None]  # to sum to 1 in float64 as well
        return shares
