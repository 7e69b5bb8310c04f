"""Error functions that users write."""

import itertools
import math
import runpy
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, cast, overload

from fastnet.base import checks
from fastnet.base.limits import MAX_ARGUMENTS
from fastnet.errors import InputError, InputTypeError
from fastnet.losses.definition import ErrorFunction, on_every_link
from fastnet.losses.family import ALIASES, FAMILY
from fastnet.losses.formula import Scalar, describe_call, each_scalar
from fastnet.messages import unknown_name

# Uneven numbers, so that no pair of them lands on a kink at a round residual.
_OUTPUTS = (0.313, 0.071, 0.589, 0.937, -0.419, 1.63, -2.87, 4.21)
_TARGETS = (0.0, 1.0, 0.01, 0.99, 0.4377, -1.1903, 2.2791)
_SIDES = (0.0, 1.0, 2.3719, 137.1)
_STEP = 1e-6
LAZY_IMPORT: Any = getattr(types, "LazyImportType", ())  # Python 3.14 has no lazy imports.


@dataclass(frozen=True, eq=False)
class CustomErrorFunction(ErrorFunction):
    def __call__(self, *arguments: float) -> tuple[float, ...]:
        return self.source(*arguments)

    @property
    def source(self) -> Scalar:
        return cast(Scalar, self.formulas["linear"].source)

    def __reduce__(self) -> tuple[Any, ...]:
        """By value, so that a worker that cannot import the user's script can still run it."""
        import cloudpickle

        form = self.outputs_per_target(()), self.sides, self.scales_targets
        return _unpickle, (self.name, cloudpickle.dumps(self.source), *form)


@cache  # so that a worker compiles it once
def _unpickle(name: str, pickled: bytes, *form: Any) -> CustomErrorFunction:
    """Pickles name this function, so it must keep its name and place."""
    import cloudpickle

    return _define(name, cloudpickle.loads(pickled), *form)


def _define(
    name: str, function: Scalar, outputs: int = 1, sides: int = 0, scaled: bool = True
) -> CustomErrorFunction:
    formula, is_simple = each_scalar(function, outputs, sides), (outputs, sides) == (1, 0)
    return CustomErrorFunction(
        name,
        on_every_link(formula) if is_simple else {"linear": formula},
        class_link="sigmoid" if is_simple else None,
        value_link="linear",
        learns="custom estimate",
        soft_targets=True,
        outputs_per_target=lambda _: outputs,
        sides=sides,
        scales_targets=scaled,
    )


def _value(function: Scalar, arguments: list[float], outputs: int) -> tuple[float, ...] | None:
    """The loss and slopes, or None outside the function's domain."""
    try:
        result = function(*arguments)
    except ArithmeticError, AssertionError, ValueError:
        return None
    except Exception as error:
        where = describe_call(function, arguments)
        raise InputError(f"{function.__name__} raised {error!r} {where}") from error
    if not isinstance(result, tuple) or len(result) != 1 + outputs:
        raise InputTypeError(
            f"{function.__name__} must return (loss{', slope' * outputs}), not {result!r}"
        )
    defined = all(not isinstance(each, complex) and math.isfinite(each) for each in result)
    return result if defined else None


def _resolve_lazy_imports(function: FunctionType, seen: set[FunctionType]) -> None:
    """Import what `function` and its helpers name. Numba cannot compile a pending `lazy import`."""
    seen.add(function)
    codes = [function.__code__]
    while codes:
        code = codes.pop()
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        for name in function.__globals__.keys() & code.co_names:
            value = function.__globals__[name]
            if isinstance(value, LAZY_IMPORT):
                value = function.__globals__[name] = value.resolve()
            helper = getattr(value, "py_func", None)
            if isinstance(helper, FunctionType) and helper not in seen:
                _resolve_lazy_imports(helper, seen)


def _trial_points(outputs: int, sides: int) -> Iterator[list[float]]:
    for first, target, side in itertools.product(
        range(len(_OUTPUTS)), _TARGETS, range(len(_SIDES) if sides else 1)
    ):
        values = [_OUTPUTS[(first + 3 * k) % len(_OUTPUTS)] for k in range(outputs)]
        yield [*values, target, *(_SIDES[(side + k) % len(_SIDES)] for k in range(sides))]


def _check_slopes(function: Scalar, outputs: int, sides: int) -> None:
    checked = 0
    for point, k in itertools.product(_trial_points(outputs, sides), range(outputs)):
        before, here, after = (
            _value(function, [*point[:k], point[k] + step, *point[k + 1 :]], outputs)
            for step in (-_STEP, 0, _STEP)
        )
        if before and here and after:
            checked += 1
            claimed, measured = here[1 + k], (after[0] - before[0]) / (2 * _STEP)
            if not math.isclose(claimed, measured, rel_tol=1e-4, abs_tol=1e-7 * (1 + abs(here[0]))):
                by = f" by {function.__code__.co_varnames[k]}" * (outputs > 1)
                raise InputError(
                    f"the slope of {function.__name__}{by} is wrong "
                    f"{describe_call(function, point)}: it returns {claimed:.6g}, but its loss "
                    f"changes at {measured:.6g}"
                )
    if not checked:
        raise InputError(f"{function.__name__} gives no finite loss at any point that was tried")


@overload
def error_function(
    function: Scalar, *, outputs: int = 1, sides: int = 0, scaled: bool = True
) -> CustomErrorFunction: ...
@overload
def error_function(
    *, outputs: int = 1, sides: int = 0, scaled: bool = True
) -> Callable[[Scalar], CustomErrorFunction]: ...
def error_function(
    function: Scalar | None = None, *, outputs: int = 1, sides: int = 0, scaled: bool = True
) -> Any:
    """Make `function(output, target) -> (loss, slope by output)` usable as `loss=`.

    With more `outputs` or with `sides`, it is `function(*outputs, target, *sides)`, and returns the
    loss and a slope for each output. Unless `scaled`, it gets the target in its own units.
    Numba compiles it, so it may use arithmetic, `if` and the `math` module.
    """
    if function is None:
        return partial(error_function, outputs=outputs, sides=sides, scaled=scaled)
    outputs = checks.whole(1, MAX_ARGUMENTS)("outputs", outputs)
    sides = checks.whole(0, MAX_ARGUMENTS)("sides", sides)
    source = getattr(function, "py_func", function)  # it may be @numba.njit already
    if not isinstance(source, FunctionType):
        raise InputTypeError(f"an error function must be a def or a lambda, not {function!r}")
    name = source.__name__
    _resolve_lazy_imports(source, set())
    # A copy is compiled afresh, with the values that its globals have now.
    function = FunctionType(
        source.__code__, dict(source.__globals__), name, source.__defaults__, source.__closure__
    )
    _check_slopes(function, outputs, sides)
    name = f"custom {name}" if name in FAMILY or name in ALIASES else name
    return _define(name, function, outputs, sides, checks.boolean("scaled", scaled))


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
