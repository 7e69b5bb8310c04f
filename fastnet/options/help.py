"""The options' declarations, as `help()` and `--help` show them."""

import inspect
import re
import textwrap
from collections.abc import Callable
from inspect import Parameter
from typing import Any

from fastnet.options.declaration import OPTIONS, Derived, Option


def describe(option: Option) -> str:
    default = option.default
    if isinstance(default, Derived):
        return f"{option.help} Default: {default.rule}."
    if isinstance(default, bool):
        return f"{option.help} Default: {'yes' if default else 'no'}."
    values = default if isinstance(default, tuple) else (default,) * (default is not None)
    return option.help + f" Default: {','.join(map(str, values))}." * bool(values)


def entry(name: str, kind: Any, text: str) -> str:
    """A parameter in a docstring, in NumPy's style."""
    kind = re.sub(r"(\w+\.)+", "", inspect.formatannotation(kind))
    return f"{name} : {kind}\n{textwrap.indent(textwrap.fill(text, 92), '    ')}"


def choices(option: Option) -> str:
    words = [word for word in option.metavar.split("|") if word.islower()]
    return f" Takes {', '.join(words)}." * (len(words) > 1)


def lists_options[Function: Callable[..., Any]](*left_out: str) -> Callable[[Function], Function]:
    """Spell out a function's `**options` in its signature and docstring."""

    def spell_out(function: Function) -> Function:
        signature, entries = inspect.signature(function), []
        *parameters, _ = signature.parameters.values()
        for name in (name for name in OPTIONS if name not in left_out):
            option, kind = OPTIONS[name], OPTIONS[name].type
            default = "auto" if name == "scale" else None  # a recipe may change any other default
            parameters.append(
                Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind)
            )
            entries.append(entry(name, kind, describe(option) + choices(option)))
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        function.__doc__ = "\n".join(
            [inspect.getdoc(function) or "", "\nOptions\n-------", *entries]
        )
        return function

    return spell_out
