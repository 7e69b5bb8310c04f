"""Save a run as it goes, when it is told to stop, and at its end."""

import signal
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fastnet.base.atomic import check_writable, clear_drafts, is_stream
from fastnet.base.types import FilePath
from fastnet.fitted.archive import save_state
from fastnet.fitted.model_file import holds_unfinished_run
from fastnet.fitted.state import Epoch, State
from fastnet.fitting.run import Observer, Run

SECONDS_BETWEEN_SAVES = 10.0
SAVING_SHARE = 0.02  # A net that is slow to save spends at most this share of the time on it.
UNFINISHED = ".unfinished"


class RunInterrupted(KeyboardInterrupt):
    """The run was stopped by a signal, and has been saved."""


def _beside(path: Path, mark: str) -> Path:
    return path.with_name(f"{path.stem}{mark}{path.suffix}")


def checkpoint_path(path: FilePath) -> Path:
    """Return where a run is kept until it ends: in `path`, or beside it if that holds a file."""
    place = Path(path)
    while place.exists() and not is_stream(place) and not holds_unfinished_run(place):
        place = _beside(place, UNFINISHED)
    return place


def model_path(checkpoint: str) -> str:
    """Return the file that a checkpoint was put beside, or else the checkpoint's own path."""
    path = Path(checkpoint)
    return str(path.with_name(path.name.replace(UNFINISHED, "") or path.name))


class Checkpoints:
    def __init__(self, path: FilePath, keeps_moments: bool = True) -> None:
        check_writable(path)
        self._keeps_moments = keeps_moments  # This applies only to the finished model.
        self.path = Path(path)
        self.saved_in = self.path  # The last save went here.
        self.fingerprint = ""
        self._stop = False
        self._due = 0.0

    def _note_signal(self, *_: object) -> None:
        self._stop = True

    def _save_for_certain(self, state: State, path: Path) -> None:
        """On Windows a program that has the file open blocks it, so another name may have to do."""
        try:
            save_state(state, path)
            self.saved_in = path
        except PermissionError:
            self.saved_in = _beside(path, f"-{uuid.uuid4().hex[:4]}")
            save_state(state, self.saved_in)

    def _poll(self, run: Run, _: Epoch | None) -> None:
        began = time.monotonic()
        if self._stop:
            self._save_for_certain(run.snapshot(self.fingerprint), checkpoint_path(self.path))
            raise RunInterrupted(f"the run is saved in {self.saved_in}")
        if began >= self._due:
            try:
                save_state(run.snapshot(self.fingerprint), checkpoint_path(self.path))
            except OSError as error:
                print(f"fastnet: the run goes on unsaved: {error}", file=sys.stderr)
            now = time.monotonic()
            self._due = now + max(SECONDS_BETWEEN_SAVES, (now - began) / SAVING_SHARE)

    @contextmanager
    def watch(self, fingerprint: str) -> Iterator[Observer]:
        """A signal is only noted. The observer acts on it between jobs, when the run is whole."""
        self.fingerprint = fingerprint
        self._due = time.monotonic() + SECONDS_BETWEEN_SAVES
        signals = (signal.SIGINT, signal.SIGTERM)
        in_main = threading.current_thread() is threading.main_thread()
        earlier = {
            number: signal.signal(number, self._note_signal) for number in signals if in_main
        }
        try:
            yield self._poll
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def finish(self, state: State) -> None:
        """Save the finished model, and remove the checkpoint beside it."""
        self._save_for_certain(state if self._keeps_moments else state.without_moments(), self.path)
        if (checkpoint := checkpoint_path(self.path)) != self.path:
            clear_drafts(checkpoint)
            with suppress(OSError):
                checkpoint.unlink()

    def warnings(self) -> list[str]:
        moved = f"Another program holds {self.path} open, so the model is in {self.saved_in}."
        return [] if self.saved_in == self.path else [moved]
