"""Whether targets are classes or amounts: as the options imply, or else as they look."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnet.errors import InputError
from fastnet.losses.definition import CLASSIFICATION, REGRESSION, ErrorFunction
from fastnet.losses.family import CROSS_ENTROPY, SQUARED, find_error_function
from fastnet.targets.arrays import as_labels
from fastnet.targets.classification import ClassObjective
from fastnet.targets.objective import Objective
from fastnet.targets.regression import ValueObjective

MOST_OBVIOUS_CLASSES = 20
# How rare the top value must be, against the commonest, to end a tail of 3, 4, 5 or more values.
TAIL_SHARES = (0.01, 0.03, 0.06, 0.2)


def _could_be_codes(values: NDArray[Any]) -> bool:
    """Small numbers in steps of one, of which at most half are skipped."""
    low, high = float(values[0]), float(values[-1])
    is_dense = high - low < 2 * len(values) or (len(values) == 3 and high < 10)
    is_small = low >= -1 and high <= MOST_OBVIOUS_CLASSES
    return is_small and is_dense and np.gcd.reduce(np.diff(values.astype(np.int64))) == 1


def _tails_off(rows: NDArray[Any]) -> bool:
    """Whether the values grow steadily rarer above the commonest, as counts and ratings do."""
    tail = rows[rows.argmax() :].astype(float)
    if len(tail) > 3 and tail[-1] > tail[-2]:  # the top value may stand for "or more"
        tail = tail[:-1]
    if len(tail) < 3:
        return False
    falls = (np.diff(tail) <= 2 * np.sqrt(tail[1:] + tail[:-1])).all()  # to within chance
    is_gradual = ((tail < 0.8 * tail[0]) & (tail > tail[-1])).any()
    is_faint = tail[-1] < tail[0] * TAIL_SHARES[min(len(rows), 6) - 3]
    runs_out = tail[-1] < 0.1 * tail[0] and tail[-1] ** 2 < 2 * tail[-2]  # the next would be missed
    return bool(falls and is_gradual and (is_faint or runs_out))


def guess_task(y: NDArray[Any]) -> str:
    if y.dtype.kind not in "iuf":
        return CLASSIFICATION
    if y.ndim == 2:
        return CLASSIFICATION if ((y == 0) | (y == 1)).all() else REGRESSION
    if y.dtype.kind == "f" and (y != np.round(y)).any():
        return REGRESSION
    values, rows = np.unique(y, return_counts=True)
    if len(values) <= 2:
        return CLASSIFICATION
    if len(values) > MOST_OBVIOUS_CLASSES:
        if values[0] not in (0, 1) or int(values[-1]) - int(values[0]) >= len(values):
            return REGRESSION
    elif _could_be_codes(values):
        # Counts may have many zeros beside their own peak.
        skips = (rows[1:][np.diff(values) > 1] >= 10).any()  # counts skip only where they are rare
        if skips or not (_tails_off(rows) or (values[0] == 0 and _tails_off(rows[1:]))):
            return CLASSIFICATION
    elif len(values) > 0.75 * len(y):  # classes would repeat
        return REGRESSION
    raise InputError(
        f"the targets are {len(values)} whole numbers from {values[0]:g} to {values[-1]:g}, which "
        "could be classes or amounts; give task='classification' or task='regression'"
    )


def implied_task(given: dict[str, Any], classes: Any = None) -> str | None:
    """The task that was asked for, or that the other options leave as the only one."""
    function, task = find_error_function(given.get("loss", SQUARED)), given.get("task", "auto")
    needs_values = function.class_link is None or given.get("target_transform") is not None
    needs_classes = classes is not None or "class_weight" in given
    if task == "auto":
        favours_classes = function.value_link is None or given.get("output") == "softmax"
        task = CLASSIFICATION if needs_classes or favours_classes else None
        task = REGRESSION if needs_values else task
    if task == CLASSIFICATION and needs_values:
        culprit = "target_transform=" if function.class_link else f"loss={function.name!r}"
        raise InputError(f"{culprit} is for regression, not for classes")
    if task == REGRESSION and needs_classes:
        culprit = "class_weight=" if classes is None else "classes="
        raise InputError(f"{culprit} is for classification, not for regression")
    return task and str(task)


def choose_task(
    given: dict[str, Any], y: NDArray[Any], classes: Any = None, dtype: Any = None
) -> str:
    """`dtype` is the type that the caller's `y` had."""
    declared = CLASSIFICATION if str(dtype) == "category" else None
    task = implied_task(given, classes) or declared or guess_task(as_labels(y))
    fractional = y.dtype.kind == "f" and as_labels(y).ndim == 1 and (y != np.round(y)).any()
    if task == CLASSIFICATION and fractional and len(np.unique(y)) > MOST_OBVIOUS_CLASSES:
        raise InputError("the targets are continuous values, not classes; give task='regression'")
    return task


def choose_function(given: dict[str, Any], task: str) -> ErrorFunction:
    return find_error_function(
        given.get("loss", CROSS_ENTROPY if task == CLASSIFICATION else SQUARED)
    )


OBJECTIVES: dict[str, type[Objective[Any]]] = {
    CLASSIFICATION: ClassObjective,
    REGRESSION: ValueObjective,
}
