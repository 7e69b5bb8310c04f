"""The exceptions and the warning that fastnet adds to Python's own."""

import importlib
import os
import warnings
from collections.abc import Callable, Iterable, Sequence, Sized
from pathlib import Path
from string.templatelib import Template
from types import ModuleType

from fastnet.messages import join, message

PACKAGE_FOLDER = f"{Path(__file__).parent}{os.sep}"
NEXT_REFUSAL = ".\nAlso, "  # This parts the refusals in an error that has several.


class FastnetError(Exception):
    """An error that is not a bug in fastnet. Its text may be a template that names options."""

    def __init__(self, text: str | Template) -> None:
        super().__init__(message(text) if isinstance(text, Template) else text)


class InputError(FastnetError, ValueError):
    """The caller's data or options are wrong."""


class InputTypeError(FastnetError, TypeError):
    """The caller's data or options have the wrong type."""


class TargetColumnError(InputError):
    """A file's target is refused. `inputs` is the frame of its other columns, to be checked too."""

    inputs: Sized


class NotExportableError(InputError):
    """The model uses something that cannot be exported. `cure` says what to do instead."""

    def __init__(self, what: str, cure: str = "") -> None:
        super().__init__(t"cannot export {what} to ONNX{'; ' if cure else ''}{cure}")


class DivergenceError(FastnetError, ArithmeticError):
    """Training blew up. The message names the epoch and a learning rate to try."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


class DataWarning(UserWarning):
    """The data was usable, but probably not what the caller meant."""


def warn(sentences: Sequence[str], category: type[Warning] = DataWarning) -> None:
    """Give one warning for all that a call has to say, at the line that called fastnet."""
    if sentences:
        warnings.warn(category(join(sentences)), skip_file_prefixes=(PACKAGE_FOLDER,))


def attempt_all[Result](attempts: Iterable[Callable[[], Result]]) -> list[Result]:
    """Return the result of each function, or raise one error that lists all their refusals.

    A user can then mend every column at once, instead of one for each run.
    """
    results, refusals = [], []
    for attempt in attempts:
        try:
            results.append(attempt())
        except (InputError, InputTypeError) as error:
            refusals.append(error)
    if len(refusals) == 1:
        raise refusals[0]
    if refusals:
        raise InputError(join([message(t"{each}") for each in refusals], NEXT_REFUSAL))
    return results


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which of fastnet's extras provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'this needs {module}; in fastnet\'s folder, run: pip install ".[{extra}]"'
        ) from error
