"""Build messages that spell options as keywords in Python, and as flags on the command line.

Write such a message as a template string, with `option` wherever it names one:

    raise InputError(t"the rate is too high; try {option('lr', 0.01)}")

Python users then read "try lr=0.01", and command-line users "try --lr 0.01".
"""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from string.templatelib import Template, convert
from typing import Self


class Message(str):
    """Text as Python users read it, which also carries its spelling for the command line."""

    with_flags: str

    def __new__(cls, text: str, with_flags: str = "") -> Self:
        new = super().__new__(cls, text)
        new.with_flags = with_flags
        return new


def with_flags(text: object) -> str:
    """Return a message, or that of an exception or warning, as the command line spells it."""
    if isinstance(text, Exception) and len(text.args) == 1 and isinstance(text.args[0], Message):
        text = text.args[0]
    return text.with_flags if isinstance(text, Message) else str(text)


def message(template: Template) -> Message:
    """Fill in a template string. Options, messages and errors in it keep both their spellings."""
    pieces = []
    for part in template:
        if isinstance(part, str):
            pieces.append(part)
        elif part.conversion or part.format_spec:
            pieces.append(format(convert(part.value, part.conversion), part.format_spec))
        else:
            pieces.append(Message(str(part.value), with_flags(part.value)))
    return join(pieces, "")


def join(pieces: Sequence[str], separator: str = " ") -> Message:
    """Join strings or messages, and keep both spellings."""
    return Message(separator.join(pieces), separator.join(map(with_flags, pieces)))


def flag_of(name: str) -> str:
    """Return an option's command-line flag: "--batch-size" for "batch_size"."""
    # The flag for `sides` is singular, because it is given once for each column.
    return "--side" if name == "sides" else "--" + name.replace("_", "-")


def _as_typed(value: object) -> str:
    """Spell a value as it is typed after a flag."""
    if isinstance(value, tuple | list):
        return ",".join(map(_as_typed, value)) or "none"
    if isinstance(value, str):
        return value if re.fullmatch(r"[-\w.,]+", value) else repr(value)
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return "none" if value is None else str(value)


def option(name: str, value: object = ...) -> Message:
    """Name an option, perhaps with a value: `lr=0.1` in Python, `--lr 0.1` on the command line."""
    flag = flag_of(name)
    if value is ...:
        return Message(f"{name}=", flag)
    if isinstance(value, bool):
        return Message(f"{name}={value}", flag if value else f"--no-{flag[2:]}")
    return Message(f"{name}={value!r}", f"{flag} {_as_typed(value)}")


def switched_off(name: str) -> Message:
    """Name an option that takes a column as turned off: `time=False`, or `--time none`."""
    return Message(f"{name}=False", f"{flag_of(name)} none")


def list_some(names: Sequence[str], most: int, separator: str = ", ") -> str:
    """List the first few names, and say how many more there are."""
    if len(names) <= most:
        return separator.join(names)
    return separator.join([*names[:most], f"and {len(names) - most:,} more"])


def unknown_name(
    what: str,
    name: object,
    known: Iterable[object],
    most: int = 12,
    aliases: Mapping[str, str] | None = None,
) -> str:
    """Say that a name is unknown, suggest the nearest known one, and list the choices."""
    names = [str(each) for each in known]
    meant = (aliases or {}).get(str(name))
    nearest = [meant] if meant in names else difflib.get_close_matches(str(name), names, n=1)
    hint = f"did you mean {nearest[0]!r}? Choose" if nearest else "choose"
    return f"unknown {what} {name!r}; {hint} from {list_some(names, most)}"
