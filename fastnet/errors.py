"""The exceptions and the warning that fastnet adds to Python's own."""

import importlib
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from string.templatelib import Template
from types import ModuleType

from fastnet.messages import join, message

PACKAGE_FOLDER = f"{Path(__file__).parent}{os.sep}"


class FastnetError(Exception):
    """An error that is not a bug in fastnet. Its text may be a template that names options."""

    def __init__(self, text: str | Template) -> None:
        super().__init__(message(text) if isinstance(text, Template) else text)


class InputError(FastnetError, ValueError):
    """The caller's data or options are wrong."""


class InputTypeError(FastnetError, TypeError):
    """The caller's data or options have the wrong type."""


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


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which of fastnet's extras provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'this needs {module}; in fastnet\'s folder, run: pip install ".[{extra}]"'
        ) from error
