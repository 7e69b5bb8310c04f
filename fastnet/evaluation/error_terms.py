"""`fastnet.error_term`, which computes a loss and its gradient on the caller's own arrays."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from fastnet.base.types import Array
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.rows import real_array
from fastnet.errors import InputError, InputTypeError
from fastnet.losses.definition import FINITE, ErrorFunction
from fastnet.losses.family import find_error_function
from fastnet.options.choices import check_options
from fastnet.options.declaration import OPTIONS
from fastnet.targets.labels import SUMS_TO_ONE
from fastnet.targets.objective import checked_link

_kernel = lru_cache(maxsize=32)(ErrorKernel)


def _matrix(values: ArrayLike, name: str) -> Array:
    array = real_array(values, name)
    if array.ndim != 2 or array.shape[1] == 0:
        raise InputError(f"{name} must be n x k, but its shape is {array.shape}")
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(array, np.float32)


def _extremes(array: Array) -> Array:
    """Return the minimum and maximum, which suffice to check a range. A NaN makes both NaN."""
    return np.array([array.min(), array.max()]) if array.size else array.ravel()


def _default_link(function: ErrorFunction, outputs: int) -> str:
    """Return the output activation to use if the caller names none."""
    link = function.class_link or function.value_link or ""
    return "sigmoid" if link == "softmax" and outputs == 1 else link


def error_term(
    loss: str | ErrorFunction,
    z: ArrayLike,
    t: ArrayLike,
    output: str | None = None,
    **options: object,
) -> tuple[Array, Array]:
    """Compute an error function's loss and error terms, with the kernel that training uses.

    The error term is dE/dz, the derivative of a row's loss by a pre-activation of the last layer.

    Parameters
    ----------
    loss : str or error function
        The name of a built-in error function, or one made by `fastnet.error_function`.
    z : array-like of shape (n, k)
        The pre-activations. If the loss has several outputs for each target, `z` holds each kind
        in turn, such as all the means and then all the raw spreads.
    t : array-like of shape (n, m)
        The targets, followed by any side columns (extra data that a custom loss reads). Classes
        are given as a column for each.
    output : {"linear", "sigmoid", "softmax", "exp"}, optional
        The link that turns `z` into outputs. The default is the loss's link for classes if it has
        one, which is "sigmoid" for "squared", and otherwise its link for regression. A default
        "softmax" becomes "sigmoid" if `z` has one column.
    **options
        The loss's own setting, if it has one: `quantiles`, `huber_delta`, `components` or
        `tweedie_power`.

    Returns
    -------
    losses : ndarray of float32, shape (n,)
        The loss of each row.
    terms : ndarray of float32, shape (n, k)
        The error terms.

    Examples
    --------
    >>> z, t = np.array([[3.0], [0.5]]), np.array([[1.0], [1.0]])
    >>> losses, terms = fastnet.error_term("squared", z, t, output="linear")
    >>> losses.tolist()
    [2.0, 0.125]
    >>> terms.tolist()
    [[2.0], [-0.5]]
    """
    function = find_error_function(loss)
    z, t = _matrix(z, "z"), _matrix(t, "t")
    link = checked_link(output or _default_link(function, z.shape[1]), function)
    if options.keys() - {function.setting}:
        raise InputTypeError(f"loss {function.name!r} takes no {', '.join(options)}")
    name = function.setting
    setting = check_options(options).get(name, OPTIONS[name].default) if name else 0.0
    constants = setting if isinstance(setting, tuple) else (setting,)
    # A setting such as `quantiles` gives each target one output for each of its values.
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
