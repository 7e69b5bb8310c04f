"""Error functions that users write: checking their slopes, pickling them and loading them.

A *slope* is the derivative of the loss by one output. A *side column* is extra data about each row,
which the function reads beside the target. Start reading at `error_function`.
"""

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
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.family import ALIASES, FAMILY
from fastnet.losses.formula import Scalar, describe_call, each_scalar, on_every_link
from fastnet.messages import unknown_name

# Slopes are checked at these values. They are irregular so that output - target is never a round
# number such as 0 or 1, where a loss may have a kink that would spoil the finite differences.
_TEST_OUTPUTS = (0.313, 0.071, 0.589, 0.937, -0.419, 1.63, -2.87, 4.21)
_TEST_TARGETS = (0.0, 1.0, 0.01, 0.99, 0.4377, -1.1903, 2.2791)
_TEST_SIDES = (0.0, 1.0, 2.3719, 137.1)
_STEP = 1e-6  # the step of the finite differences
LAZY_IMPORT: Any = getattr(types, "LazyImportType", ())  # Python 3.14 has no lazy imports.


@dataclass(frozen=True, eq=False)
class CustomErrorFunction(ErrorFunction):
    """An error function made from a user's Python function. Calling it calls that function."""

    def __call__(self, *arguments: float) -> tuple[float, ...]:
        return self.source(*arguments)

    @property
    def source(self) -> Scalar:
        return cast(Scalar, self.formulas["linear"].source)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the code itself, so that a worker need not import the user's script."""
        import cloudpickle

        form = self.outputs_per_target(()), self.sides, self.scales_targets
        return _unpickle, (self.name, cloudpickle.dumps(self.source), *form)


@cache  # A worker then compiles each function only once.
def _unpickle(name: str, pickled: bytes, *form: *tuple[int, int, bool]) -> CustomErrorFunction:
    """Rebuild a pickled error function.

    Pickles name this function, so it must keep its name and place.
    """
    import cloudpickle

    return _define(name, cloudpickle.loads(pickled), *form)


def _define(
    name: str, function: Scalar, outputs: int = 1, sides: int = 0, scaled: bool = True
) -> CustomErrorFunction:
    """Wrap a user's function as an error function.

    With one output and no side columns, it also suits classification, and the sigmoid and softmax
    output functions (*links*). Otherwise it is only for regression, with linear outputs.
    """
    formula = each_scalar(function, outputs, sides)
    is_simple = outputs == 1 and sides == 0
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


def _evaluate(function: Scalar, arguments: list[float], outputs: int) -> tuple[float, ...] | None:
    """Return the loss and its slopes, or None outside the function's domain."""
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
    """Run the lazy imports that `function` and its helpers use, since Numba cannot do so."""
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


def _test_points(outputs: int, sides: int) -> Iterator[list[float]]:
    """Yield the lists of arguments at which a function's slopes are checked."""
    for first, target, side in itertools.product(
        range(len(_TEST_OUTPUTS)), _TEST_TARGETS, range(len(_TEST_SIDES) if sides else 1)
    ):
        values = [_TEST_OUTPUTS[(first + 3 * k) % len(_TEST_OUTPUTS)] for k in range(outputs)]
        yield [*values, target, *(_TEST_SIDES[(side + k) % len(_TEST_SIDES)] for k in range(sides))]


def _check_slopes(function: Scalar, outputs: int, sides: int) -> None:
    """Raise InputError unless the slopes agree with finite differences of the loss."""
    checked = False
    for point, k in itertools.product(_test_points(outputs, sides), range(outputs)):
        before, here, after = (
            _evaluate(function, [*point[:k], point[k] + step, *point[k + 1 :]], outputs)
            for step in (-_STEP, 0, _STEP)
        )
        if before and here and after:
            checked = True
            claimed = here[1 + k]
            measured = (after[0] - before[0]) / (2 * _STEP)
            if not math.isclose(claimed, measured, rel_tol=1e-4, abs_tol=1e-7 * (1 + abs(here[0]))):
                by = f" by {function.__code__.co_varnames[k]}" if outputs > 1 else ""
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
) -> CustomErrorFunction | Callable[[Scalar], CustomErrorFunction]:
    """Turn a Python function into an error function that can be passed as `loss=`.

    Use it as a decorator, with or without arguments. The function's slopes are checked against
    finite differences at once. Numba compiles it, so it may use arithmetic, `if` and the `math`
    module.

    Parameters
    ----------
    function : callable, optional
        A function `(output, target) -> (loss, slope)` on plain floats, where the slope is the
        derivative of the loss by the output. With several outputs or with side columns, it is
        `(*outputs, target, *sides) -> (loss, *slopes)`, with one slope for each output.
    outputs : int, default 1
        The number of the net's outputs for each target, such as 2 for a mean and a spread.
    sides : int, default 0
        The number of side columns: further data about each row, such as whether it is censored.
        Their values are passed to `train` as `sides=`, and reach the function unscaled.
    scaled : bool, default True
        Whether the function gets the scaled target. If False, it gets the target in its own
        units, as a likelihood of counts needs.

    Returns
    -------
    CustomErrorFunction or callable
        The error function, which can still be called like `function`. If `function` is omitted,
        the result is a decorator.

    Examples
    --------
    >>> @fastnet.error_function
    ... def quartic(output, target):
    ...     residual = output - target
    ...     return residual**4 / 4, residual**3
    >>> quartic(3.0, 1.0)
    (4.0, 8.0)
    >>> x = np.linspace(-1, 1, 200).reshape(-1, 1)
    >>> model = fastnet.train(x, 2 * x[:, 0], loss=quartic, epochs=5)
    >>> model.predict(x).shape
    (200,)
    """
    if function is None:
        return partial(error_function, outputs=outputs, sides=sides, scaled=scaled)
    outputs = checks.whole(1, MAX_ARGUMENTS)("outputs", outputs)
    sides = checks.whole(0, MAX_ARGUMENTS)("sides", sides)
    source = getattr(function, "py_func", function)  # It may be under @numba.njit already.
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
    """Run the Python file in "FILE.py:NAME", and return its error function of that name."""
    file, _, name = reference.rpartition(":")
    if not Path(file).is_file():
        raise InputError(f"the error function's file {file} does not exist")
    try:
        defined = runpy.run_path(file)
    except Exception as error:
        raise InputError(t"{file} failed to load: {type(error).__name__}: {error}") from error
    functions = {key: each for key, each in defined.items() if callable(each) and key[0] != "_"}
    if name not in functions:
        raise InputError(f"{file} has an {unknown_name('function', name, functions)}")
    found = functions[name]
    return found if isinstance(found, ErrorFunction) else error_function(found)
