"""Classification: encode labels for training, and turn outputs into labels and probabilities.

`z` is the last layer's pre-activations (logits), and the *link* turns it into outputs. A *kernel*
is a compiled loss with its link. `settings.targets` is the pair (off, on): the outputs to aim at
for a wrong class and for the right one. `Objective` documents the methods.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from fastnet.base import checks
from fastnet.base.types import Array, Indices, RawArray, Values
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.errors import InputError
from fastnet.losses.family import CROSS_ENTROPY
from fastnet.messages import option
from fastnet.options.choices import Choices
from fastnet.options.settings import Settings
from fastnet.parsed.sides import Sides
from fastnet.parsed.targets import Targets, as_labels
from fastnet.targets.calibration import Calibration
from fastnet.targets.labels import ClassEncoder, weigh_classes
from fastnet.targets.objective import Objective, checked_link
from fastnet.targets.temperature import fit_inverse_temperature


class ClassObjective(Objective[ClassEncoder]):
    """A classifier's loss, together with the encoder of its labels."""

    encoder_type = ClassEncoder

    @staticmethod
    def learn_encoder(
        choices: Choices, targets: Targets, rows: Indices
    ) -> tuple[ClassEncoder, str]:
        y = as_labels(targets.y)
        form, classes = ClassEncoder.find_classes(y, targets.classes)
        if targets.is_multilabel and y.ndim == 2:
            form = "multilabel"
        function, asked = choices["loss"], choices["output"]
        has_one_output = len(classes) == 2 and form in ("labels", "one_hot") and asked != "softmax"
        usual = "sigmoid" if has_one_output or form == "multilabel" else function.class_link
        link = checked_link(asked or usual or "sigmoid", function)
        if form == "multilabel" and (link == "softmax" or "class_weight" in choices):
            raise InputError(
                t"with several labels a row, softmax and {option('class_weight')} do not apply"
            )
        ones = np.ones(len(classes))
        encoder = ClassEncoder(form, classes, 1 if has_one_output else len(classes), ones, ones)
        if choices["calibrate"]:
            # With no held-out rows to check the net's confidence, n rows count as only their square
            # root. That is the smoothing with the least worst-case error (the minimax estimator).
            evidence = len(rows) if choices["validation"] else math.isqrt(len(rows))
            encoder = replace(encoder, evidence=evidence)
        if y.ndim == 2:
            return replace(encoder, shares=y[rows].mean(axis=0, dtype=np.float64)), link
        counts = np.bincount(encoder.codes(y[rows]) + 1, minlength=len(classes) + 1)[1:]
        return replace(encoder, shares=counts / len(rows)), link

    def with_settings(self, settings: Settings) -> Self:
        """Return a copy with these settings, and the class weights and threshold they imply."""
        encoder = self.encoder
        middle = sum(settings.targets) / 2
        threshold = middle if settings.output == "linear" else math.log(middle / (1 - middle))
        weights = weigh_classes(settings.class_weight, encoder.classes, encoder.shares)
        encoder = replace(encoder, class_weights=weights, threshold=threshold)
        return type(self)(settings, self.function, encoder)

    def adapted(self, y: RawArray, rows: Indices) -> Self:
        """Add these rows to the count by which probabilities are smoothed, if they are smoothed."""
        if not (evidence := self.encoder.evidence):
            return self
        encoder = replace(self.encoder, evidence=evidence + len(rows))
        return type(self)(self.settings, self.function, encoder)

    def check(self, calibration: Calibration | None) -> None:
        encoder = self.encoder
        checks.finite_arrays(encoder, (len(encoder.classes),), "shares", "class_weights")
        if calibration or encoder.classes.shape != (max(encoder.outputs, 2),):
            raise InputError("its classes do not fit its outputs")

    @cached_property
    def kernel(self) -> ErrorKernel:
        label_targets = self.settings.targets if self.encoder.labelled else None
        return ErrorKernel(
            self.function, self.settings.output, self.encoder.outputs, self.constants, label_targets
        )

    @property
    def classes(self) -> RawArray:
        return self.encoder.classes

    @property
    def predicts(self) -> str:
        return "label"

    def describe(self) -> str:
        kind = "labels" if self.encoder.form == "multilabel" else "classes"
        return f"{self.settings.task} ({len(self.classes)} {kind})"

    def findings(self, targets: Targets) -> list[str]:
        return self.encoder.lookalikes() if targets.classes is None else []

    def encode(self, y: RawArray, sides: Sides | None = None) -> Array:
        return self.encoder.encode(as_labels(y), *self.settings.targets)

    def weigh_rows(self, targets: Targets, rows: Indices) -> Array | None:
        """Return each row's sample weight times its class weight.

        The class weights are scaled to average 1 over the rows that the model first trained on.
        """
        by_row = super().weigh_rows(targets, rows)
        if not self.settings.class_weight:
            return by_row
        encoder = self.encoder
        average = (encoder.class_weights * encoder.shares).sum() or 1
        by_class = encoder.class_weights[encoder.codes(as_labels(targets.y))] / average
        return np.asarray(by_class if by_row is None else by_class * by_row, np.float32)

    def accuracy(self, z: Array, encoded: Array) -> float | None:
        if self.encoder.form not in ("labels", "one_hot"):
            return None
        column = encoded[:, 0]
        codes = column if self.encoder.labelled else column > sum(self.settings.targets) / 2
        return int(np.count_nonzero(self.encoder.choose(z) == codes)) / len(z)

    def score(self, z: Array, y: RawArray) -> float:
        return float(self.encoder.hits(self.encoder.choose(z), as_labels(y)).mean())

    @cached_property
    def _log_loss(self) -> ErrorKernel:
        """The cross-entropy, which temperature scaling minimises whatever the training loss is."""
        hard = (0.0, 1.0) if self.encoder.labelled else None
        link = self.settings.output
        return ErrorKernel(CROSS_ENTROPY, link, self.encoder.outputs, label_targets=hard)

    def fit_temperature(self, z: Array, encoded: Array) -> tuple[float, Array]:
        """Return the factor and shifts on z that calibrate the probabilities.

        They scale z about the decision threshold, so no row changes its class.
        """
        off, on = self.settings.targets
        middle = self.encoder.threshold
        if self.settings.output == "linear":
            return super().fit_temperature(z, encoded)
        shares = encoded if self.encoder.labelled else (encoded - off) / (on - off)
        factor = fit_inverse_temperature(self._log_loss, z - middle, shares)
        return factor, np.full(z.shape[1], (1 - factor) * middle, np.float32)

    def predict(self, z: Array, calibration: Calibration | None) -> RawArray:
        return self.encoder.decode(self.encoder.choose(z))

    @property
    def has_two_classes(self) -> bool:
        return len(self.encoder.classes) == 2 and self.encoder.form != "multilabel"

    def estimates(self, z: RawArray, calibration: Calibration | None) -> Values:
        return np.exp(self.encoder.log_probabilities(z, self.settings.output))

    def probabilities(self, z: Array) -> Values:
        if self.settings.output != "softmax":
            return self.estimates(z, None)
        shares = self.kernel.apply_link(z).astype(np.float64)
        shares /= np.einsum("ij->i", shares)[:, None]  # They must sum to 1 in float64 too.
        return self.encoder.smoothed(shares) if self.encoder.evidence else shares
