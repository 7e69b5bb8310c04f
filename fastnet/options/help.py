"""Describe the options for `help()` and `--help`."""

import inspect
import re
import textwrap
from collections.abc import Callable
from inspect import Parameter

from fastnet.options.declaration import OPTIONS, Derived, Option


def describe(option: Option) -> str:
    """Return an option's help, followed by its default."""
    default = option.default
    if default in (None, ()):
        return option.help
    if isinstance(default, Derived):
        default = default.rule
    elif isinstance(default, bool):
        default = "yes" if default else "no"
    elif isinstance(default, tuple):
        default = ",".join(map(str, default))
    return f"{option.help} Default: {default}."


def entry(name: str, kind: object, text: str) -> str:
    """Format one parameter for a docstring, in NumPy's style."""
    kind = re.sub(r"(\w+\.)+", "", inspect.formatannotation(kind))
    return f"{name} : {kind}\n{textwrap.indent(textwrap.fill(text, 92), '    ')}"


def choices(option: Option) -> str:
    """Return a sentence that lists the words an option accepts, or "" if it has fewer than two."""
    words = [word for word in option.metavar.split("|") if word.islower()]
    return f" Takes {', '.join(words)}." if len(words) > 1 else ""


def lists_options[Function: Callable[..., object]](
    *left_out: str,
) -> Callable[[Function], Function]:
    """Make a decorator that lists each option in a function's signature and docstring.

    The function's last parameter must be `**options`. The options in `left_out` are not listed.
    """

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        entries = []
        *parameters, _ = signature.parameters.values()
        for name in (name for name in OPTIONS if name not in left_out):
            option = OPTIONS[name]
            default = "auto" if name == "scale" else None  # A recipe may change any other default.
            parameters.append(
                Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=option.type)
            )
            entries.append(entry(name, option.type, describe(option) + choices(option)))
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        function.__doc__ = "\n".join(
            [inspect.getdoc(function) or "", "\nOptions\n-------", *entries]
        )
        return function

    return spell_out
