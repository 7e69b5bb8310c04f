"""Encode class labels for training, and turn a net's outputs back into labels.

`z` is the last layer's pre-activations (logits), and the *link* turns it into outputs. An output
aims at the value `on` for the right class and `off` for the others, such as 1 and 0.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fastnet.base import checks
from fastnet.base.fields import Count, Finite
from fastnet.base.limits import MAX_OUTPUTS, check_limit
from fastnet.base.types import Array, Flags, Indices, RawArray, UserData, Values
from fastnet.engine.rows import real_array
from fastnet.errors import InputError, InputTypeError
from fastnet.losses.definition import UNIT_INTERVAL, Domain, TargetError
from fastnet.messages import option, unknown_name
from fastnet.tables.spelling import find_alike, first_lookalike

# The form of `y`: one label for each row, a one-hot matrix, soft labels that sum to 1 in each row
# ("shares"), or a matrix that allows several labels in a row.
Form = Literal["labels", "one_hot", "shares", "multilabel"]
SUMS_TO_ONE = Domain("each row's targets to sum to 1", lambda sums: np.abs(sums - 1) < 1e-4)


def distinct(labels: RawArray) -> RawArray:
    """Return the sorted classes. Hashing is far quicker than sorting a column of Python strings."""
    if labels.dtype.kind != "O":
        return np.unique(labels)
    try:
        found = sorted(
            each.item() if isinstance(each, np.generic) else each for each in set(labels)
        )
    except TypeError:
        raise InputTypeError("labels must be all text or all numbers, not a mixture") from None
    if not all(isinstance(each, str | int | float) for each in found):
        raise InputTypeError(f"labels must be text, numbers or booleans, not {found[0]!r}")
    return np.array(found, object)


def matrix_form(y: RawArray) -> Form:
    """Tell which `Form` a two-dimensional `y` has. Its values must lie between 0 and 1."""
    UNIT_INTERVAL.check(real_array(y, "y"), "a matrix of classes")
    if not SUMS_TO_ONE.contains(y.sum(axis=1, dtype=np.float64)).all():
        return "multilabel"
    return "one_hot" if ((y == 0) | (y == 1)).all() else "shares"


@dataclass(frozen=True)
class ClassEncoder:
    """The classes of a model, and the conversions between its labels and its outputs."""

    form: Form
    classes: RawArray
    outputs: Count  # one for each class, or a single one for two classes
    shares: Values  # each class's fraction of the training rows
    class_weights: Values
    threshold: Finite = 0.0  # the z whose output is halfway between off and on
    # The number of training rows, by which `smoothed` smooths probabilities. 0 turns that off.
    evidence: Count = 0

    @staticmethod
    def find_classes(y: RawArray, declared: UserData) -> tuple[Form, RawArray]:
        """Return the form of `y` and its classes. `declared` is the caller's `classes`, if any."""
        if y.ndim == 2:
            if declared is not None and np.asarray(declared).tolist() != list(range(y.shape[1])):
                raise InputError("classes= names labels, but y is a matrix; give y as labels")
            return matrix_form(y), np.arange(y.shape[1])
        classes = distinct(y if declared is None else np.asarray(declared).ravel())
        check_limit("classes", len(classes), MAX_OUTPUTS)
        if len(classes) < 2:
            raise InputError(
                f"y holds only one class, {classes.tolist()}; declare the others with classes="
            )
        return "labels", classes

    def lookalikes(self) -> list[str]:
        """Return a warning if two classes look like one label that is spelt in two ways."""
        labels = self.classes.tolist() if self.classes.dtype.kind in "OU" else []
        if not (found := first_lookalike(list(map(str, labels)))):
            return []
        place, first = found
        return [
            f"The labels {first!r} and {labels[place]!r} are two classes; spell them alike, or "
            "declare both in classes=."
        ]

    def codes(self, y: RawArray) -> Indices:
        """Return each row's class number, or -1 if it is unknown. For a matrix, take the argmax."""
        if y.ndim == 2:
            return np.asarray(y.argmax(axis=1))
        count = len(self.classes)
        if y.dtype.kind in "iu" and np.array_equal(self.classes, np.arange(count)):
            return np.where((y >= 0) & (y < count), y.astype(np.int64), -1)  # This needs no search.
        if y.dtype.kind in "biuf" and self.classes.dtype.kind in "biuf":
            codes = np.searchsorted(self.classes, y).clip(max=len(self.classes) - 1)
            return np.where(self.classes[codes] == y, codes, -1)
        classes, labels = self.classes.tolist(), y.tolist()
        numbers = {label: number for number, label in enumerate(classes)}
        if others := list(set(labels) - numbers.keys()):
            alike = find_alike(list(map(str, classes)), list(map(str, others)))
            numbers.update(zip(others, alike, strict=True))
        return np.array([numbers[label] for label in labels], np.int64)

    def check_shape(self, y: RawArray) -> None:
        columns = len(self.classes)
        if y.shape[1:] != (columns,) and (y.ndim == 2 or self.form in ("shares", "multilabel")):
            raise InputError(f"y of shape {y.shape} does not fit this model's {columns} classes")
        if y.ndim == 2 and matrix_form(y) == "multilabel" and self.form != "multilabel":
            raise InputError("y has several labels a row, but this model predicts one")

    @property
    def labelled(self) -> bool:
        """Whether the encoded targets are class numbers, rather than a value for each output."""
        return self.outputs > 1 and self.form in ("labels", "one_hot")

    def encode(self, y: RawArray, off: float, on: float) -> Array:
        self.check_shape(y)
        if self.form in ("shares", "multilabel"):
            return np.ascontiguousarray(off + (on - off) * y.astype(np.float64), np.float32)
        codes = self.codes(y)
        if (codes < 0).any():
            row = int(np.argmin(codes))
            label = y[row : row + 1].tolist()[0]
            raise TargetError(row, f"is an {unknown_name('class', label, self.classes)}")
        return (codes if self.labelled else np.where(codes, on, off)).astype(np.float32)[:, None]

    def choose(self, z: Array) -> RawArray:
        """Return each row's class number or, with several labels a row, a flag for each label."""
        if self.form == "multilabel":
            return (z > self.threshold).astype(np.int64)
        if self.outputs == 1:
            return (z[:, 0] > self.threshold).astype(np.int64)
        return z.argmax(axis=1)

    def hits(self, chosen: RawArray, y: RawArray) -> Flags:
        """Tell which rows of `chosen` are right. In a multilabel row, every label must be."""
        if self.form == "multilabel":
            return np.asarray((chosen == (y > 0.5)).all(axis=1))
        return np.asarray(chosen == self.codes(y))

    def choose_above(self, threshold: object) -> Callable[[Values], RawArray]:
        """Return a function like `choose` that compares probabilities with a threshold.

        `threshold` is a number, or a dict from labels to numbers.
        """
        is_multilabel = self.form == "multilabel"
        labels = self.classes.tolist()
        if len(labels) > 2 and not is_multilabel:
            raise InputError(
                t"{option('threshold')} needs two classes, but the model has {len(labels)}"
            )
        least = np.full(len(labels), 0.5 if is_multilabel else np.nan)
        if not isinstance(threshold, Mapping):
            threshold = dict.fromkeys(labels if is_multilabel else labels[1:], threshold)
        for label, value in threshold.items():
            least[class_number(labels, label, "threshold")] = checks.share("threshold", value)
        if is_multilabel:
            return lambda shares: (shares >= least).astype(np.int64)
        if len(threshold) != 1:
            raise InputError(t"{option('threshold')} takes one of the two classes")
        own = int(np.nanargmax(least))
        return lambda shares: np.where(shares[:, own] >= least[own], own, 1 - own)

    def decode(self, chosen: RawArray) -> RawArray:
        """Turn the result of `choose` into labels, or into a 0/1 matrix if `y` was a matrix."""
        if self.form == "labels":
            return self.classes.take(chosen)
        if self.form == "multilabel":
            return chosen
        return np.asarray(chosen[:, None] == self.classes, np.int64)

    def log_probabilities(self, z: Array, link: str) -> Values:
        """Return each class's log probability, computed from z since float32 outputs may be 0."""
        logs = z.astype(np.float64)
        if self.outputs == 1 or self.form == "multilabel":
            # This puts a probability of 0.5 where `choose` changes its answer.
            logs += (0.5 if link == "linear" else 0.0) - self.threshold
        if self.outputs == 1:
            logs = np.hstack([1 - logs if link == "linear" else -logs, logs])
        if link == "sigmoid":
            logs = np.minimum(logs, 0) - np.log1p(np.exp(-np.abs(logs)))
        elif link == "linear":
            logs = np.log(logs.clip(1e-7, 1 if self.form == "multilabel" else None))
        if self.form != "multilabel":
            logs -= logs.max(axis=1, keepdims=True)
            logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        return np.log(self.smoothed(np.exp(logs))) if self.evidence else logs

    def smoothed(self, probabilities: Values) -> Values:
        """Smooth probabilities by adding one imaginary row, shared evenly among the classes.

        So after training on n rows, no class gets much less than 1 / n, and none changes its rank.
        """
        outcomes = 2 if self.form == "multilabel" else len(self.classes)
        return (self.evidence * probabilities + 1 / outcomes) / (self.evidence + 1)


def class_number(labels: list[object], label: object, keyword: str) -> int:
    """Return the index of `label`, matching it as text if need be, as the command line gives it.

    `keyword` is the option to name in the error if there is no such label.
    """
    if label in labels:
        return labels.index(label)
    if label in (spelt := list(map(str, labels))):
        return spelt.index(label)
    raise InputError(t"{option(keyword)} names an {unknown_name('class', label, labels)}")


def weigh_classes(
    class_weight: Literal["balanced"] | tuple[tuple[object, float], ...] | None,
    classes: RawArray,
    shares: Values,
) -> Values:
    """Return each class's weight. "balanced" makes it inverse to the class's share of the rows."""
    class_weights = np.ones(len(classes))
    if isinstance(class_weight, str):
        return np.divide(1 / len(classes), shares, out=class_weights, where=shares > 0)
    labels = classes.tolist()
    for label, weight in class_weight or ():
        class_weights[class_number(labels, label, "class_weight")] = weight
    return class_weights
