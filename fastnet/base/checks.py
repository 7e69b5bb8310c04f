"""Checks for options and for what a file holds. A `Check` returns the value, ready for JSON."""

import math
from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastnet.errors import InputError, InputTypeError
from fastnet.messages import unknown_name

Check = Callable[[str, Any], Any]


def boolean(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputTypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def whole(low: int, high: int = 2**62) -> Check:
    def check(name: str, value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral):
            raise InputTypeError(f"{name} must be a whole number, not {value!r}")
        if not low <= int(value) <= high:
            bound = f"at least {low}" if int(value) < low else f"at most {high:,}, fastnet's limit"
            raise InputError(f"{name} must be {bound}, not {value}")
        return int(value)

    return check


def real(wanted: str, holds: Callable[[float], bool]) -> Check:
    def check(name: str, value: Any) -> float:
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


def one_of(names: Collection[str]) -> Check:
    def check(name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in names:
            raise InputError(unknown_name(name, value, names))
        return str(value)

    return check


def or_word(check: Check, **words: Any) -> Check:
    """Also accept some words, each standing for a value."""

    def check_or_word(name: str, value: Any) -> Any:
        if isinstance(value, str):
            return words[one_of(words)(name, value)]
        return check(name, value)

    return check_or_word


def several(check: Check, count: int | None = None, least: int = 0) -> Check:
    """A tuple of values. One value stands for a tuple of one."""

    def check_each(name: str, value: Any) -> tuple[Any, ...]:
        listed = isinstance(value, Collection) and not isinstance(value, str)
        values = tuple(check(name, each) for each in (value if listed else [value]))
        if count not in (None, len(values)) or len(values) < least:
            raise InputError(f"{name} takes {count or f'at least {least}'} values, not {value!r}")
        return values

    return check_each


def column(name: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | Integral):
        raise InputTypeError(f"{name} takes columns' names, not {value!r}")
    return str(value)


def shape_or_false(name: str, value: Any) -> Any:
    if value is False or (isinstance(value, str) and value.lower() in ("false", "none")):
        return False
    return several(whole(1), 2)(name, value)


def weights_by_label(name: str, value: Any) -> Any:
    """The word balanced, or (label, weight) pairs from a dict or from text such as "cat=2"."""
    if isinstance(value, str) and "=" not in value:
        return one_of(["balanced"])(name, value)
    try:
        listed = (
            value.items() if isinstance(value, Mapping) else several(lambda _, x: x)(name, value)
        )
        pairs = [each.rsplit("=", 1) if isinstance(each, str) else each for each in listed]
        weights = [(np.asarray(label).item(), float(weight)) for label, weight in pairs]
    except TypeError, ValueError:
        raise InputTypeError(
            f'{name} must be "balanced" or a weight by label, not {value!r}'
        ) from None
    return tuple((label, non_negative(name, weight)) for label, weight in weights)


def finite_arrays(owner: Any, shape: tuple[int, ...], *names: str) -> None:
    for name in names:
        array = getattr(owner, name)
        if array.shape != shape or array.dtype.kind != "f" or not np.isfinite(array).all():
            raise InputError(f"{name} must be finite numbers of shape {shape}")
