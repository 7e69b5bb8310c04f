"""`fastnet.error_term`."""

from functools import lru_cache
from typing import Any

import numpy as np

from fastnet.base.types import Array
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.rows import real_array
from fastnet.errors import InputError, InputTypeError
from fastnet.losses.definition import FINITE, ErrorFunction
from fastnet.losses.family import find_error_function
from fastnet.options.declaration import OPTIONS
from fastnet.options.settings import check_options
from fastnet.targets.labels import SUMS_TO_ONE
from fastnet.targets.objective import checked_link

_kernel = lru_cache(maxsize=32)(ErrorKernel)


def _matrix(values: Any, name: str) -> Array:
    array = real_array(values, name)
    if array.ndim != 2 or array.shape[1] == 0:
        raise InputError(f"{name} must be n x k, but its shape is {array.shape}")
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(array, np.float32)


def _extremes(array: Array) -> Array:
    """Enough to check a whole array against an interval: NaN spreads to both."""
    return np.array([array.min(), array.max()]) if array.size else array.ravel()


def _default_link(function: ErrorFunction, outputs: int) -> str:
    link = function.class_link or function.value_link or ""
    return "sigmoid" if link == "softmax" and outputs == 1 else link


def error_term(
    loss: Any, z: Any, t: Any, output: str | None = None, **options: Any
) -> tuple[Array, Array]:
    """Run one error-term kernel on n x k pre-activations `z` and targets `t`.

    Returns a loss for each row, and dE/dz. Where a target has several outputs, `z` holds each kind
    in turn, such as the means and then the raw spreads. Side columns follow the targets in `t`.
    The options are `quantiles`, `huber_delta`, `components` and `tweedie_power`.
    """
    function, z, t = find_error_function(loss), _matrix(z, "z"), _matrix(t, "t")
    link = checked_link(output or _default_link(function, z.shape[1]), function)
    if options.keys() - {function.setting}:
        raise InputTypeError(f"loss {function.name!r} takes no {', '.join(options)}")
    name = function.setting
    setting = check_options(options).get(name, OPTIONS[name].default) if name else 0.0
    constants = setting if isinstance(setting, tuple) else (setting,)
    repeats = len(constants) if function.setting_per_output else 1
    targets, surplus = divmod(z.shape[1], function.outputs_per_target(constants))
    if surplus or targets % repeats:
        raise InputError(f"z's {z.shape[1]} columns do not fit loss {function.name!r}")
    if repeats > 1 and t.shape[1] * repeats == targets:
        t = np.repeat(t, repeats, axis=1)
    if not np.isfinite(_extremes(z)).all():
        raise InputError("z holds NaN or infinite values")
    extremes = _extremes(t)
    for domain in (FINITE, function.domain):
        if not domain.contains(extremes).all():
            domain.check(t, f"loss {function.name!r}")
    if link == "softmax":
        SUMS_TO_ONE.check(np.einsum("ij->i", t), "the softmax link")
    return _kernel(function, link, targets, constants).errors(z, t)
