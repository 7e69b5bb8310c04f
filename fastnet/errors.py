"""The exceptions and the warning that fastnet adds to Python's own."""

import difflib
import importlib
from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """The caller's data or options are wrong. Any other ValueError is a bug in fastnet."""


class InputTypeError(TypeError):
    """The caller's data or options have the wrong type."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


class DivergenceError(ArithmeticError):
    """Training blew up. The message names the epoch and a rate to try."""


class DataWarning(UserWarning):
    """The data was usable, but probably not what the caller meant."""


def unknown_name(what: str, name: object, known: Iterable[object], most: int = 12) -> str:
    """A message that offers the nearest known name, or lists them."""
    names = [str(each) for each in known]
    nearest = difflib.get_close_matches(str(name), names, n=1)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    listed = ", ".join(names[:most]) + (", ..." if len(names) > most else "")
    return f"unknown {what} {name!r}; {hint}{'Choose' if hint else 'choose'} from {listed}"


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'this needs {module}; in fastnet\'s folder, run: pip install ".[{extra}]"'
        ) from error
