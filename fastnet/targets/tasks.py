"""Decide between classification and regression: from the options, or else from the targets."""

from typing import Any

import numpy as np

from fastnet.base.types import RawArray
from fastnet.errors import InputError
from fastnet.losses.definition import CLASSIFICATION, REGRESSION
from fastnet.messages import option
from fastnet.options.choices import Choices
from fastnet.options.settling import choose_function, with_named_recipe
from fastnet.parsed.targets import Targets, as_labels
from fastnet.targets.classification import ClassObjective
from fastnet.targets.objective import Objective
from fastnet.targets.regression import ValueObjective

MOST_OBVIOUS_CLASSES = 20  # More distinct numbers than this are never guessed to be classes.
# A tail of counts has faded out if its last value is rarer than this fraction of the commonest. The
# entries are for 3, 4, 5, and 6 or more distinct values.
TAIL_SHARES = (0.01, 0.03, 0.06, 0.2)


def _could_be_codes(values: RawArray) -> bool:
    """Tell whether these sorted values look like class numbers: small, and with few gaps."""
    low, high = float(values[0]), float(values[-1])
    is_dense = high - low < 2 * len(values) or (len(values) == 3 and high < 10)
    is_small = low >= -1 and high <= MOST_OBVIOUS_CLASSES
    return is_small and is_dense and np.gcd.reduce(np.diff(values.astype(np.int64))) == 1


def _tails_off(counts: RawArray) -> bool:
    """Tell whether values grow steadily rarer after the commonest, as counts and ratings do.

    `counts` holds the number of rows with each value, in the order of the values.
    """
    tail = counts[counts.argmax() :].astype(float)
    if len(tail) > 3 and tail[-1] > tail[-2]:  # The top value may stand for "or more".
        tail = tail[:-1]
    if len(tail) < 3:
        return False
    falls = (np.diff(tail) <= 2 * np.sqrt(tail[1:] + tail[:-1])).all()  # Allow a rise by chance.
    is_gradual = ((tail < 0.8 * tail[0]) & (tail > tail[-1])).any()
    is_faint = tail[-1] < tail[0] * TAIL_SHARES[min(len(counts), 6) - 3]
    # The next value would be so rare that its absence says nothing.
    runs_out = tail[-1] < 0.1 * tail[0] and tail[-1] ** 2 < 2 * tail[-2]
    return bool(falls and is_gradual and (is_faint or runs_out))


def guess_task(y: RawArray) -> str:
    """Guess the task from the targets. Raise InputError if whole numbers could be either kind."""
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
        # Real counts skip a value only where they are rare. They may also have an excess of zeros,
        # so the tail is tested without the zeros too.
        skips = (rows[1:][np.diff(values) > 1] >= 10).any()
        if skips or not (_tails_off(rows) or (values[0] == 0 and _tails_off(rows[1:]))):
            return CLASSIFICATION
    elif len(values) > 0.75 * len(y):  # Classes would repeat.
        return REGRESSION
    raise InputError(
        t"the targets are {len(values)} whole numbers from {values[0]:g} to {values[-1]:g}, which "
        t"could be classes or amounts; give {option('task', CLASSIFICATION)} or "
        t"{option('task', REGRESSION)}"
    )


def implied_task(choices: Choices, has_classes: bool = False) -> str | None:
    """Return the task that was asked for, or the only one that the other options allow."""
    function = choose_function(choices, REGRESSION)
    needs_values = function.class_link is None or choices["target_transform"] is not None
    needs_classes = has_classes or "class_weight" in choices
    favours_classes = needs_classes or function.value_link is None or choices["output"] == "softmax"
    task: str = choices["task"]
    if task == "auto":
        if not (needs_values or favours_classes):
            return None
        task = REGRESSION if needs_values else CLASSIFICATION
    if task == CLASSIFICATION and needs_values:
        culprit = (
            option("target_transform") if function.class_link else option("loss", function.name)
        )
        raise InputError(t"{culprit} is for regression, not for classes")
    if task == REGRESSION and needs_classes:
        culprit = option("classes" if has_classes else "class_weight")
        raise InputError(t"{culprit} is for classification, not for regression")
    return task


def with_task(given: Choices, targets: Targets) -> Choices:
    """Return the options with the task filled in.

    If the caller named a *recipe* (a set of default options), its loss can imply the task too.
    """
    y = as_labels(targets.y)
    choices = with_named_recipe(given)
    declared = CLASSIFICATION if targets.is_categorical else None
    task = implied_task(choices, targets.classes is not None) or declared or guess_task(y)
    has_fractions = y.dtype.kind == "f" and y.ndim == 1 and (y != np.round(y)).any()
    if task == CLASSIFICATION and has_fractions and len(np.unique(y)) > MOST_OBVIOUS_CLASSES:
        raise InputError(
            t"the targets are continuous values, not classes; give {option('task', REGRESSION)}"
        )
    return choices | {"task": task}


OBJECTIVES: dict[str, type[Objective[Any]]] = {
    CLASSIFICATION: ClassObjective,
    REGRESSION: ValueObjective,
}
