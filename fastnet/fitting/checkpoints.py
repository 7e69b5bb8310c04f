"""Save a training run periodically, when it is interrupted, and when it ends.

A *checkpoint* is a model file that holds an unfinished run, which can be resumed. It never
overwrites a finished model: if model.npz exists, the checkpoint is model.unfinished.npz.
"""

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
SAVING_SHARE = 0.02  # Saves are spaced out so that they take at most this fraction of the time.
UNFINISHED = ".unfinished"  # A checkpoint's name has this before its extension.


class RunInterrupted(KeyboardInterrupt):
    """Raised when a signal has stopped the run, once the run has been saved."""


def _beside(path: Path, mark: str) -> Path:
    return path.with_name(f"{path.stem}{mark}{path.suffix}")


def checkpoint_path(path: FilePath) -> Path:
    """Return the path at which to save checkpoints for the model file `path`.

    That is `path` itself, unless a file other than a checkpoint is already there.
    """
    place = Path(path)
    while place.exists() and not is_stream(place) and not holds_unfinished_run(place):
        place = _beside(place, UNFINISHED)
    return place


def model_path(checkpoint: str) -> str:
    """Return the path of the model that a checkpoint is for, by undoing `checkpoint_path`."""
    path = Path(checkpoint)
    return str(path.with_name(path.name.replace(UNFINISHED, "") or path.name))


class Checkpoints:
    """Saves one run's checkpoints, and then its finished model at `path`."""

    def __init__(self, path: FilePath, keeps_moments: bool = True) -> None:
        check_writable(path)
        # Whether the finished model keeps the optimiser's moments. A checkpoint always does.
        self._keeps_moments = keeps_moments
        self.path = Path(path)
        self.saved_in = self.path  # where the final or interrupted save went
        self.fingerprint = ""  # a hash of the data, which resuming checks
        self._signal: int | None = None  # a signal that has arrived, and is not yet acted on
        self._due = 0.0

    def _note_signal(self, number: int, _: object) -> None:
        self._signal = number

    def _save_at_or_near(self, state: State, path: Path) -> None:
        """Save to `path`, or under a similar name if permission is denied.

        On Windows, that happens while another program has the file open.
        """
        try:
            save_state(state, path)
            self.saved_in = path
        except PermissionError:
            self.saved_in = _beside(path, f"-{uuid.uuid4().hex[:4]}")
            save_state(state, self.saved_in)

    def _poll(self, run: Run, _: Epoch | None) -> None:
        """Save a checkpoint if one is due. If a signal has arrived, save one and stop the run."""
        began = time.monotonic()
        if self._signal is not None:
            self._save_at_or_near(run.snapshot(self.fingerprint), checkpoint_path(self.path))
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
        """Catch SIGINT and SIGTERM, and yield a callback for `Run.train` that saves checkpoints.

        The signal handler only sets a flag. The callback acts on it between calls into compiled
        code, when the run is in a consistent state.
        """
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
        # A signal that came after the last epoch has waited until the model was finished and saved.
        if self._signal is not None:
            print(f"fastnet: the finished model is saved in {self.saved_in}", file=sys.stderr)
            signal.raise_signal(self._signal)

    def finish(self, state: State) -> None:
        """Save the finished model, and remove the checkpoint beside it."""
        self._save_at_or_near(state if self._keeps_moments else state.without_moments(), self.path)
        if (checkpoint := checkpoint_path(self.path)) != self.path:
            clear_drafts(checkpoint)
            with suppress(OSError):
                checkpoint.unlink()

    def warnings(self) -> list[str]:
        """Return a warning if the model had to be saved under another name."""
        moved = f"Another program holds {self.path} open, so the model is in {self.saved_in}."
        return [] if self.saved_in == self.path else [moved]
