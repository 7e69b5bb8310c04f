"""What a net is asked to fit: the task, the error function, the link and the targets' encoding."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnet.engine.arena import Array
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.rows import Indices, real_array
from fastnet.errors import InputError, InputTypeError
from fastnet.losses.definition import CLASSIFICATION, REGRESSION, ErrorFunction, TargetError
from fastnet.losses.family import CROSS_ENTROPY, SQUARED, find_error_function
from fastnet.options.declaration import Settings
from fastnet.targets.labels import ClassTargets, weigh_classes
from fastnet.targets.tasks import MOST_OBVIOUS_CLASSES, guess_task
from fastnet.targets.values import ValueTargets


def _is_missing(label: Any) -> bool:
    return label is None or str(label != label) != "False"


def target_array(y: Any, rows: int) -> NDArray[Any]:
    """`y` as an array of one or two dimensions, with nothing missing."""
    if y is None:
        raise InputError("y is None, but training and scoring need targets")
    if isinstance(y, np.ma.MaskedArray) and np.ma.is_masked(y):
        raise InputError("y has masked values; drop those rows")
    array = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    if array.dtype.kind == "U" and isinstance(y, list) and not all(map(isinstance, y, repeat(str))):
        array = np.array(y, object)  # NumPy would have turned a NaN among text into "nan"
    if array.ndim not in (1, 2) or len(array) != rows or 0 in array.shape[1:]:
        raise InputError(
            f"x has {rows} rows, so y needs {rows} too, but its shape is {array.shape}"
        )
    if array.dtype.kind == "c":
        raise InputTypeError("y must not hold complex numbers")
    if array.dtype.kind == "T":
        array = array.astype(object)
    missing = np.zeros(0, bool)
    if array.dtype.kind == "O":
        kinds = set(map(type, array.flat))
        if kinds != {str}:
            missing = np.vectorize(_is_missing, otypes=[bool])(array)
            if not missing.any() and not any(issubclass(kind, str) for kind in kinds):
                array = np.array(array.tolist())
    if array.dtype.kind in "fmM":
        missing = ~np.isfinite(array)
    if missing.any():
        raise TargetError(int(np.argwhere(missing)[0, 0]), "is missing, NaN or infinite")
    return array


def as_labels(y: NDArray[Any]) -> NDArray[Any]:
    return y[:, 0] if y.shape[1:] == (1,) else y


def implied_task(given: dict[str, Any], classes: Any = None) -> str | None:
    """The task that was asked for, or that the other options leave as the only one."""
    function, task = find_error_function(given.get("loss", SQUARED)), given.get("task", "auto")
    needs_values = function.class_link is None or given.get("target_transform") is not None
    needs_classes = classes is not None or "class_weight" in given
    if task == "auto":
        favours_classes = function.value_link is None or given.get("output") == "softmax"
        task = (
            REGRESSION
            if needs_values
            else CLASSIFICATION
            if needs_classes or favours_classes
            else None
        )
    if task == CLASSIFICATION and needs_values:
        culprit = "target_transform" if function.class_link else f"loss {function.name!r}"
        raise InputError(f"{culprit} is for regression, not for classes")
    if task == REGRESSION and needs_classes:
        raise InputError("classes and class_weight are for classification, not for regression")
    return task and str(task)


def choose_task(
    given: dict[str, Any], y: NDArray[Any], classes: Any = None, dtype: Any = None
) -> str:
    """`dtype` is the type that the caller's `y` had."""
    declared = CLASSIFICATION if str(dtype) == "category" else None
    task = implied_task(given, classes) or declared or guess_task(as_labels(y))
    fractional = y.dtype.kind == "f" and as_labels(y).ndim == 1 and (y != np.round(y)).any()
    if task == CLASSIFICATION and fractional and len(np.unique(y)) > MOST_OBVIOUS_CLASSES:
        raise InputError("the targets are continuous values, not classes; set task to regression")
    return task


def choose_function(given: dict[str, Any], task: str) -> ErrorFunction:
    return find_error_function(
        given.get("loss", CROSS_ENTROPY if task == CLASSIFICATION else SQUARED)
    )


def checked_link(link: str, function: ErrorFunction) -> str:
    if link not in function.formulas:
        links = " or ".join(function.formulas)
        raise InputError(f"loss {function.name!r} works on the {links} link, not on {link}")
    return link


def learn_targets(
    given: dict[str, Any],
    function: ErrorFunction,
    y: NDArray[Any],
    order: Indices,
    declared: Any,
    several_labels: bool,
) -> tuple[ClassTargets | ValueTargets, str]:
    """The targets' encoding, learnt from the rows in `order`, and the link."""
    asked = given.get("output")
    if given["task"] == REGRESSION:
        link = checked_link(asked or function.value_link or "sigmoid", function)
        scaled = given.get("scale", "auto") is not None
        return ValueTargets.learn(
            y, order, function, link, given.get("target_transform"), scaled
        ), link
    y = as_labels(y)
    form, classes = ClassTargets.find_classes(y, declared)
    form = "multilabel" if several_labels and y.ndim == 2 else form
    binary = len(classes) == 2 and form in ("labels", "one_hot") and asked != "softmax"
    own = "sigmoid" if binary or form == "multilabel" else function.class_link
    link = checked_link(asked or own or "sigmoid", function)
    if form == "multilabel" and (link == "softmax" or "class_weight" in given):
        raise InputError("with several labels a row, softmax and class_weight do not apply")
    binary = binary and link != "softmax"
    unweighted = np.ones(len(classes))
    targets = ClassTargets(form, classes, 1 if binary else len(classes), unweighted, unweighted)
    if y.ndim == 2:
        shares = y[order].mean(axis=0, dtype=np.float64)
    else:
        shares = np.bincount(targets.codes(y[order]) + 1, minlength=len(classes) + 1)[1:] / len(
            order
        )
    weights = weigh_classes(given.get("class_weight"), classes, shares)
    return replace(targets, shares=shares, class_weights=weights), link


def check_sample_weight(sample_weight: Any, rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = real_array(sample_weight, "sample_weight").astype(np.float64)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight must have shape ({rows},), not {weights.shape}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must be finite and not negative")
    if not weights.any():
        raise InputError("sample_weight is zero for every row")
    return np.asarray(weights / weights.max())


@dataclass(frozen=True)
class Objective:
    settings: Settings
    function: ErrorFunction
    targets: ClassTargets | ValueTargets

    @property
    def repeats(self) -> int:
        """Outputs that share one target: the levels of `quantile`."""
        return len(self._setting) if self.function.setting_per_output else 1

    @property
    def learns_spread(self) -> bool:
        return self.function.outputs_per_target == 2 or self.repeats > 1

    @property
    def misses_mean(self) -> bool:
        """Whether it learns a mean, but even at its optimum need not match the targets' total."""
        is_indirect = self.function.weighs_rows or self.settings.target_transform is not None
        return self.function.learns == "mean" and is_indirect

    def central(self, values: NDArray[Any]) -> NDArray[Any]:
        """A column for each target: of several quantiles, the one nearest the median."""
        middle = int(np.argmin(np.abs(np.array(self.settings.quantiles) - 0.5)))
        return (values[:, None] if values.ndim == 1 else values)[:, middle :: self.repeats]

    @property
    def _setting(self) -> tuple[float, ...]:
        name = self.function.setting
        return tuple(np.atleast_1d(getattr(self.settings, name))) if name else (0.0,)

    @cached_property
    def kernel(self) -> ErrorKernel:
        settings, targets = self.settings, self.targets
        if isinstance(targets, ClassTargets):
            label_targets = settings.targets if targets.labelled else None
            return ErrorKernel(
                self.function, settings.output, targets.outputs, self._setting, label_targets
            )
        outputs = len(targets.shift) * self.repeats * self.function.outputs_per_target
        return ErrorKernel(self.function, settings.output, outputs, self._setting)

    def encode(self, y: NDArray[Any]) -> Array:
        if isinstance(self.targets, ClassTargets):
            return self.targets.encode(as_labels(y), *self.settings.targets)
        return self.targets.encode(y, self.function, self.settings.output, self.repeats)

    def reweighted(self) -> "Objective":
        """With the class weights that the settings now ask for."""
        targets = self.targets
        if not isinstance(targets, ClassTargets):
            return self
        weights = weigh_classes(self.settings.class_weight, targets.classes, targets.shares)
        return replace(self, targets=replace(targets, class_weights=weights))

    def row_weights(
        self, y: NDArray[Any], sample_weight: NDArray[np.float64] | None, order: Indices
    ) -> Array | None:
        """Sample weights relative to these rows, times class weights relative to the first run."""
        weights = None if sample_weight is None else sample_weight / sample_weight[order].mean()
        if isinstance(targets := self.targets, ClassTargets) and self.settings.class_weight:
            usual = (targets.class_weights * targets.shares).sum() or 1
            by_class = targets.class_weights[targets.codes(as_labels(y))] / usual
            weights = by_class if weights is None else by_class * weights
        return None if weights is None else weights.astype(np.float32)
