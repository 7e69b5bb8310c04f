"""Save a run as it goes, and when it is told to stop."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fastnet.archive import save_state
from fastnet.io.atomic import check_writable
from fastnet.run import Run

SECONDS_BETWEEN_SAVES = 10.0
SAVING_SHARE = 0.02  # of the time, at most, for nets so large that a save is slow


class RunInterrupted(KeyboardInterrupt):
    """The run was stopped by a signal, and has been saved."""


class Checkpoints:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        check_writable(path)
        self.path = path
        self.fingerprint = ""
        self._stop = False
        self._due = 0.0

    def _note_signal(self, *_: Any) -> None:
        self._stop = True

    def _save(self, run: Run) -> None:
        began = time.monotonic()
        save_state(run.snapshot(self.fingerprint), self.path)
        now = time.monotonic()
        self._due = now + max(SECONDS_BETWEEN_SAVES, (now - began) / SAVING_SHARE)

    def _poll(self, run: Run) -> None:
        if self._stop or time.monotonic() >= self._due:
            self._save(run)
        if self._stop:
            raise RunInterrupted(f"the run is saved in {self.path}")

    @contextmanager
    def watch(self) -> Iterator[Callable[[Run], None]]:
        """Yields a function to call between bursts. Signals wait for it, when the run is whole."""
        self._due = time.monotonic() + SECONDS_BETWEEN_SAVES
        heard = (signal.SIGINT, signal.SIGTERM)
        in_main = threading.current_thread() is threading.main_thread()
        earlier = {number: signal.signal(number, self._note_signal) for number in heard if in_main}
        try:
            yield self._poll
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
