"""Error functions that users write."""

import itertools
import math
import runpy
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any, cast

from fastnet.errors import InputError, InputTypeError, unknown_name
from fastnet.losses.definition import ErrorFunction, on_every_link
from fastnet.losses.family import ALIASES, FAMILY
from fastnet.losses.formula import Scalar, each_scalar

# Uneven numbers, so that no pair of them lands on a kink at a round residual.
_OUTPUTS = (0.313, 0.071, 0.589, 0.937, -0.419, 1.63, -2.87, 4.21)
_TARGETS = (0.0, 1.0, 0.01, 0.99, 0.4377, -1.1903, 2.2791)
_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class CustomErrorFunction(ErrorFunction):
    def __call__(self, output: float, target: float) -> tuple[float, float]:
        return self.source(output, target)

    @property
    def source(self) -> Scalar:
        return cast(Scalar, self.formulas["linear"].source)

    def __reduce__(self) -> tuple[Any, ...]:
        """By value, so that a worker that cannot import the user's script can still run it."""
        import cloudpickle

        return _unpickle, (self.name, cloudpickle.dumps(self.source))


_UNPICKLED: dict[tuple[str, bytes], CustomErrorFunction] = {}  # so that a worker compiles it once


def _unpickle(name: str, pickled: bytes) -> CustomErrorFunction:
    """Pickles name this function, so it must keep its name and place."""
    import cloudpickle

    if (name, pickled) not in _UNPICKLED:
        _UNPICKLED[name, pickled] = _define(name, cloudpickle.loads(pickled))
    return _UNPICKLED[name, pickled]


def _define(name: str, function: Scalar) -> CustomErrorFunction:
    return CustomErrorFunction(
        name,
        on_every_link(each_scalar(function)),
        class_link="sigmoid",
        value_link="linear",
        learns="custom estimate",
        soft_targets=True,
    )


def _value(function: Scalar, output: float, target: float) -> tuple[float, float] | None:
    """The loss and slope, or None outside the function's domain."""
    try:
        result = function(output, target)
    except (ArithmeticError, AssertionError, ValueError):
        return None
    except Exception as error:
        where = f"at output={output:g}, target={target:g}"
        raise InputError(f"{function.__name__} raised {error!r} {where}") from error
    if not isinstance(result, tuple) or len(result) != 2:
        raise InputTypeError(f"{function.__name__} must return (loss, slope), not {result!r}")
    defined = all(not isinstance(each, complex) and math.isfinite(each) for each in result)
    return result if defined else None


def _check_slope(function: Scalar) -> None:
    checked = 0
    for output, target in itertools.product(_OUTPUTS, _TARGETS):
        before, here, after = (
            _value(function, output + step, target) for step in (-_STEP, 0, _STEP)
        )
        if before and here and after:
            checked += 1
            measured = (after[0] - before[0]) / (2 * _STEP)
            if not math.isclose(here[1], measured, rel_tol=1e-4, abs_tol=1e-7 * (1 + abs(here[0]))):
                raise InputError(
                    f"the slope of {function.__name__} is wrong at output={output}, "
                    f"target={target}: it returns {here[1]:.6g}, but its loss changes at "
                    f"{measured:.6g}"
                )
    if not checked:
        raise InputError(f"{function.__name__} gives no finite loss at any point that was tried")


def error_function(function: Scalar) -> CustomErrorFunction:
    """Make `function(output, target) -> (loss, slope by output)` usable as `loss=`.

    Numba compiles it, so it may use arithmetic, `if` and the `math` module.
    """
    source = getattr(function, "py_func", function)  # it may be @numba.njit already
    if not isinstance(source, FunctionType):
        raise InputTypeError(f"an error function must be a def or a lambda, not {function!r}")
    name = source.__name__
    # A copy is compiled afresh, with the values that its globals have now.
    function = FunctionType(
        source.__code__, dict(source.__globals__), name, source.__defaults__, source.__closure__
    )
    _check_slope(function)
    return _define(f"custom {name}" if name in FAMILY or name in ALIASES else name, function)


def load_error_function(reference: str) -> ErrorFunction:
    """Run the Python file in "FILE.py:NAME" and take the error function of that name from it."""
    file, _, name = reference.rpartition(":")
    if not Path(file).is_file():
        raise InputError(f"the error function's file {file} does not exist")
    try:
        defined = runpy.run_path(file)
    except Exception as error:
        raise InputError(f"{file} failed to load: {type(error).__name__}: {error}") from error
    functions = {key: each for key, each in defined.items() if callable(each) and key[0] != "_"}
    if name not in functions:
        raise InputError(f"{file} has an {unknown_name('function', name, functions)}")
    found = functions[name]
    return found if isinstance(found, ErrorFunction) else error_function(found)
