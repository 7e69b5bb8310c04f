"""Define the exit statuses, and quote suggested commands for the user's shell."""

import re
import shlex
import sys

FAILED = 1
MISTAKE = 2  # The user's command or data was wrong.
INTERRUPTED = 130  # Shells use this status for Ctrl-C.


def _for_cmd(word: str) -> str:
    """Quote a word for Windows' cmd.exe.

    It knows only double quotes, and it expands %NAME% unless a quote follows the percent sign.
    """
    if re.fullmatch(r"[\w.:/\\+-]+", word):
        return word
    escaped = re.sub(r'(\\*)(["%]|$)', r"\1\1\2", word).replace('"', '""')
    return '"' + escaped.replace("%", '"%"') + '"'


def command(*words: str) -> str:
    """Return a `fastnet` command with these arguments, quoted for this system's shell."""
    return " ".join(map(_for_cmd if sys.platform == "win32" else shlex.quote, ["fastnet", *words]))
