"""The exceptions and the warning that fastnet adds to Python's own."""

import difflib
import importlib
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

PACKAGE_FOLDER = f"{Path(__file__).parent}{os.sep}"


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


def warn(sentences: Sequence[str], category: type[Warning] = DataWarning) -> None:
    """Give one warning for all that a call has to say, at the line that called fastnet."""
    if sentences:
        warnings.warn(" ".join(sentences), category, skip_file_prefixes=(PACKAGE_FOLDER,))


def list_some(names: Sequence[str], most: int, separator: str = ", ") -> str:
    rest = [f"and {len(names) - most:,} more"] * (len(names) > most)
    return separator.join([*names[:most], *rest])


def unknown_name(
    what: str,
    name: object,
    known: Iterable[object],
    most: int = 12,
    aliases: Mapping[str, str] | None = None,
) -> str:
    """A message that offers the nearest known name, and lists them."""
    names, meant = [str(each) for each in known], (aliases or {}).get(str(name))
    nearest = [meant] if meant in names else difflib.get_close_matches(str(name), names, n=1)
    hint = f"did you mean {nearest[0]!r}? Choose" if nearest else "choose"
    return f"unknown {what} {name!r}; {hint} from {list_some(names, most)}"


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'this needs {module}; in fastnet\'s folder, run: pip install ".[{extra}]"'
        ) from error
