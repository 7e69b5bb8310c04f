"""Write a file so that it appears whole or not at all."""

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

from fastnet.errors import InputError

RETRY_SECONDS = (0.02, 0.08, 0.2)  # a virus scanner or an indexer soon lets go of a file


def is_stream(path: Path) -> bool:
    """A device or pipe, such as /dev/null, must be written to and never replaced."""
    return path.exists() and not path.is_file()


def _draft_name(target: Path, tag: str = "") -> str:
    return f".{target.name[:50]}.{tag or uuid.uuid4().hex[:8]}.tmp"


def probe_folder(target: Path) -> None:
    """Raise OSError if no file can be made beside `target`. On Windows, `tempfile` never would."""
    probe = target.with_name(_draft_name(target))
    probe.open("xb").close()
    probe.unlink(missing_ok=True)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Find out before a long run that its result could not be saved."""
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
def _claim(draft: Path) -> Iterator[None]:
    """Raises BlockingIOError if another process is writing the draft."""
    if sys.platform == "win32":  # where an open file cannot be deleted anyway
        yield
    else:
        import fcntl

        with draft.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield


def clear_drafts(target: Path) -> None:
    """Delete what killed processes left while they were writing `target`."""
    before, _, after = _draft_name(target, "/").partition("/")
    for draft in target.parent.glob(glob.escape(before) + "[0-9a-f]" * 8 + after):
        with suppress(OSError), _claim(draft):
            draft.unlink()


def _rename(draft: Path, target: Path) -> None:
    """Windows refuses while another program has the target open."""
    for seconds in RETRY_SECONDS:
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(seconds)
    draft.replace(target)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block has ended and it is on disk."""
    if is_stream(Path(path)):
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()  # write through a link, not over it
    draft = target.with_name(_draft_name(target))
    try:
        clear_drafts(target)
        with ExitStack() as claims:
            with draft.open("xb") as file:
                with suppress(OSError):  # some network drives have no locks
                    claims.enter_context(_claim(draft))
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
