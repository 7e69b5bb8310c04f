"""Write a file so that it appears whole or not at all.

The data goes into a *draft*, a hidden temporary file beside the target, which is then renamed.
"""

import glob
import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fastnet.base.types import FilePath
from fastnet.errors import InputError

# These are the waits between attempts to rename. A virus scanner or an indexer soon closes a file.
RETRY_SECONDS = (0.02, 0.08, 0.2)


def is_stream(path: Path) -> bool:
    """Tell whether this is a device or pipe, such as /dev/null, which must never be replaced."""
    return path.exists() and not path.is_file()


def _draft_name(target: Path, tag: str = "") -> str:
    """Return a name for a draft of `target`. It contains `tag`, or else 8 random hex digits."""
    return f".{target.name[:50]}.{tag or uuid.uuid4().hex[:8]}.tmp"


def probe_folder(target: Path) -> None:
    """Raise OSError if no file can be made beside `target`.

    This avoids `tempfile`, which on Windows would keep trying and never raise.
    """
    probe = target.with_name(_draft_name(target))
    probe.open("xb").close()
    probe.unlink(missing_ok=True)


def check_writable(path: FilePath) -> None:
    """Raise InputError if `path` cannot be written, so that a long run is not wasted."""
    target = Path(path)
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    if not target.resolve().parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {target.parent} does not exist")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")
    try:
        if not is_stream(target):
            probe_folder(target.resolve())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _lock(draft: Path) -> Iterator[None]:
    """Lock a draft, or raise BlockingIOError if another process is writing it."""
    # Windows needs no lock, because an open file cannot be deleted there.
    if sys.platform == "win32":
        yield
    else:
        import fcntl

        with draft.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield


def clear_drafts(target: Path) -> None:
    """Delete the drafts of `target` that killed processes left behind."""
    # No file name holds a slash, so it marks where the random digits go.
    before, _, after = _draft_name(target, "/").partition("/")
    for draft in target.parent.glob(glob.escape(before) + "[0-9a-f]" * 8 + after):
        with suppress(OSError), _lock(draft):
            draft.unlink()


def _rename(draft: Path, target: Path) -> None:
    """Rename the draft, and retry if need be: Windows refuses while the target is open."""
    for seconds in RETRY_SECONDS:
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(seconds)
    draft.replace(target)


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Open a draft, which replaces `path` once the block has ended and the data is on disk."""
    if is_stream(Path(path)):
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()  # Write through a symbolic link, not over it.
    draft = target.with_name(_draft_name(target))
    try:
        clear_drafts(target)
        with ExitStack() as locks:
            with draft.open("xb") as file:
                with suppress(OSError):  # Some network drives have no locks.
                    locks.enter_context(_lock(draft))
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            _rename(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
