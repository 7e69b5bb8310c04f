"""Checks of the options that a caller gives, and of the values that a file holds.

A `Check` takes a name, for its error message, and a value. It returns the value as a plain Python
type that JSON can hold, or raises. Functions such as `whole` and `several` build checks.
"""

import math
import re
from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastnet.errors import InputError, InputTypeError
from fastnet.messages import Message, unknown_name

type Check[T = object] = Callable[[str, object], T]
# The ways to say that a prediction rises or falls with a column.
DIRECTIONS = {1: 1, "1": 1, "+1": 1, "+": 1, -1: -1, "-1": -1, "-": -1}


def boolean(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputTypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def whole(low: int, high: int = 2**62) -> Check[int]:
    """Build a check for a whole number from `low` to `high`, both included."""

    def check(name: str, value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral):
            raise InputTypeError(f"{name} must be a whole number, not {value!r}")
        if not low <= int(value) <= high:
            bound = f"at least {low}" if int(value) < low else f"at most {high:,}, fastnet's limit"
            raise InputError(f"{name} must be {bound}, not {value}")
        return int(value)

    return check


def real(wanted: str, holds: Callable[[float], bool]) -> Check[float]:
    """Build a check for a finite number that satisfies `holds`, which `wanted` puts in words."""

    def check(name: str, value: object) -> float:
        if isinstance(value, bool) or not isinstance(value, Real):
            raise InputTypeError(f"{name} must be a number, not {value!r}")
        if not (math.isfinite(value) and holds(float(value))):
            raise InputError(f"{name} must be {wanted}, not {value}")
        return float(value)

    return check


positive = real("above 0", lambda value: value > 0)
non_negative = real("0 or more", lambda value: value >= 0)
fraction = real("at least 0 and below 1", lambda value: 0 <= value < 1)
share = real("a share", lambda value: 0 <= value <= 1)
probability = real("between 0 and 1", lambda value: 0 < value < 1)
finite = real("finite", lambda _: True)


def one_of(names: Collection[str]) -> Check[str]:
    def check(name: str, value: object) -> str:
        if not isinstance(value, str) or value not in names:
            raise InputError(unknown_name(name, value, names))
        return str(value)

    return check


def or_word(check: Check, **words: object) -> Check:
    """Extend a check to accept some words too, each of which stands for a value."""

    def check_or_word(name: str, value: object) -> object:
        if isinstance(value, str):
            return words[one_of(words)(name, value)]
        return check(name, value)

    return check_or_word


def _as_collection(value: object) -> Collection[Any]:
    return value if isinstance(value, Collection) and not isinstance(value, str) else [value]


def several(check: Check, count: int | None = None, least: int = 0) -> Check[tuple[Any, ...]]:
    """Build a check for a tuple of values. A single value counts as a tuple of one."""

    def check_each(name: str, value: object) -> tuple[object, ...]:
        values = tuple(check(name, each) for each in _as_collection(value))
        if count not in (None, len(values)) or len(values) < least:
            raise InputError(f"{name} takes {count or f'at least {least}'} values, not {value!r}")
        return values

    return check_each


def column(name: str, value: object) -> str:
    """Check the name of a column, which may be given as a whole number."""
    if isinstance(value, bool) or not isinstance(value, str | Integral):
        raise InputTypeError(f"{name} takes columns' names, not {value!r}")
    return str(value)


def column_or_false(name: str, value: object) -> str | bool:
    """Check the name of a column, or False, which says that there is no such column."""
    if value is False:
        return False
    if isinstance(value, bool) or not isinstance(value, str | Integral) or value == "":
        raise InputTypeError(f"{name} takes a column's name, or False, not {value!r:.60}")
    return str(value)


def shape_or_false(name: str, value: object) -> tuple[int, ...] | bool:
    """Check an image's (height, width), or False, which says that the rows are not images."""
    if value is False or (isinstance(value, str) and value.lower() in ("false", "none")):
        return False
    return several(whole(1), 2)(name, value)


def weights_by_label(name: str, value: object) -> str | tuple[tuple[object, float], ...]:
    """Check class weights: the word "balanced", a dict, or text such as "cat=2".

    The last two are returned as (label, weight) pairs.
    """
    if isinstance(value, str) and "=" not in value:
        return one_of(["balanced"])(name, value)
    try:
        listed = value.items() if isinstance(value, Mapping) else _as_collection(value)
        pairs = [each.rsplit("=", 1) if isinstance(each, str) else each for each in listed]
        weights = [(np.asarray(label).item(), float(weight)) for label, weight in pairs]
    except TypeError, ValueError:
        raise InputTypeError(
            f'{name} must be "balanced" or a weight by label, not {value!r}'
        ) from None
    return tuple((label, non_negative(name, weight)) for label, weight in weights)


def directions_by_column(name: str, value: object) -> tuple[tuple[str, int], ...]:
    """Check a direction, 1 or -1, for each of some columns: a dict, or text such as "a=+,b=-".

    Return (column, direction) pairs.
    """
    pairs: list[Any] = []
    for each in value.items() if isinstance(value, Mapping) else _as_collection(value):
        if isinstance(each, str):  # A comma ends a pair only after a sign, so a name may hold one.
            texts = re.split(r"(?:(?<==[-+1])|(?<==[-+]1)), *", each)
            pairs += [text.rsplit("=", 1) for text in texts]
        else:
            pairs.append(each)
    try:
        return tuple((column(name, key), DIRECTIONS[direction]) for key, direction in pairs)
    except TypeError, ValueError, KeyError:
        form = Message("a dict such as {'income': 1, 'age': -1}", "a list such as income=+,age=-")
        raise InputError(t"{name} takes {form}") from None


def finite_arrays(owner: object, shape: tuple[int, ...], *names: str) -> None:
    """Check that the named attributes of `owner` are arrays of finite floats with this shape."""
    for name in names:
        array = getattr(owner, name)
        if array.shape != shape or array.dtype.kind != "f" or not np.isfinite(array).all():
            raise InputError(f"{name} must be finite numbers of shape {shape}")


probabilities = several(probability, least=1)
