"""The library's messages name Python's keywords. The command line shows them as flags."""

import re

from fastnet.cli.flags import DIALECT, flag_of
from fastnet.messages import with_flags
from fastnet.options.declaration import OPTIONS

KEYWORDS = [*OPTIONS, *DIALECT, "target", "label_noise", "exposure", "sides", "threshold"]
_QUOTED = "'[^']*'" + '|"[^"]*"'
_VALUE = rf"{_QUOTED}|\[(?:{_QUOTED})\]|\([^)]*\)|True|False|None|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
# Quoted text, paths and lists of names are the user's own, so they are left alone.
_OWN = rf"""(?<!\w)(?:{_QUOTED})|(?<!\S)[^\s'"]*(?:[/\\]|\.[a-z])\S*|(?:hoose from|table has) .*"""
_KEYWORD = rf"{_OWN}|(?<![\w./\\-])({'|'.join(KEYWORDS)})=({_VALUE})?"


def _as_flag(match: re.Match[str]) -> str:
    name, value = match.groups()
    if name is None:
        return match[0]
    flag = "--side" if name == "sides" else flag_of(name)
    if value in (None, "True", "False"):
        return f"--no-{flag[2:]}" if value == "False" else flag
    if value.startswith("("):
        value = re.sub("[()' ]", "", value).rstrip(",") or "None"
    value = re.sub(r"^'([-\w.,]+)'$", r"\1", value.strip("[]"))  # other text keeps its quotes
    return f"{flag} {'none' if value == 'None' else value}"


def as_flags(message: object) -> str:
    return re.sub(_KEYWORD, _as_flag, with_flags(message))
