"""Commands for the user to copy into a shell."""

import re
import shlex
import sys


def _for_cmd(word: str) -> str:
    """cmd.exe knows only double quotes, and expands %NAME% unless a quote splits the name off."""
    if re.fullmatch(r"[\w.:/\\+-]+", word):
        return word
    escaped = re.sub(r'(\\*)(["%]|$)', r"\1\1\2", word).replace('"', '""')
    return '"' + escaped.replace("%", '"%"') + '"'


def command(*words: str) -> str:
    return " ".join(map(_for_cmd if sys.platform == "win32" else shlex.quote, ["fastnet", *words]))
