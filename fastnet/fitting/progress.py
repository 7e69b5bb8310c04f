"""Show the progress of training on standard error, or in a notebook.

Each display is a context manager that yields an `Observer`, a callback for `Run.train`.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from importlib import import_module

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from fastnet.fitted.state import Epoch
from fastnet.fitted.summary import summarise
from fastnet.fitting.run import Observer, Run, out_of_epochs_or_patience

MOST_LINES = 20  # The terminal gets about this many lines at most, spread over the epochs.
REDRAW_SECONDS = 0.2  # the shortest time between two redraws in a notebook


def _describe_epoch(record: Epoch, epochs: int) -> str:
    line = f"epoch {record['epoch']:>{len(str(epochs))}}/{epochs}  loss {record['loss']:.4f}"
    if "validation_loss" in record:
        line += f"  validation loss {record['validation_loss']:.4f}"
    if "validation_accuracy" in record:
        line += f"  accuracy {record['validation_accuracy']:.2%}"
    return line


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython and hasattr(ipython.get_ipython(), "kernel"))


@contextmanager
def _terminal_progress(run: Run) -> Iterator[Observer]:
    """Print a line for some of the epochs. On a terminal, also show a bar."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    # The warnings are left out here, since they are given when training ends.
    console.print(summarise(replace(run.start, findings=())))
    epochs = run.settings.epochs
    columns = (TextColumn("training"), BarColumn(), TimeRemainingColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=epochs)

        def show(run: Run, record: Epoch | None) -> None:
            done = len(run.history)
            bar.update(task, completed=done + run.share_done)
            if record and (done % -(-epochs // MOST_LINES) == 0 or out_of_epochs_or_patience(run)):
                console.print(_describe_epoch(record, epochs))

        yield show


@contextmanager
def _notebook_progress(run: Run) -> Iterator[Observer]:
    """Show a bar in a notebook. It is plain HTML, so it needs no widgets and survives saving."""
    epochs = run.settings.epochs
    due = 0.0

    def picture(done: float) -> dict[str, str]:
        line = _describe_epoch(run.history[-1], epochs) if len(run.history) else "training"
        bar = f'<progress value="{done:g}" max="{epochs}"></progress>'
        return {"text/plain": line, "text/html": f"{bar} <code>{line}</code>"}

    def show(run: Run, _: Epoch | None) -> None:
        nonlocal due
        if time.monotonic() >= due:
            output.update(picture(len(run.history) + run.share_done), raw=True)
            due = time.monotonic() + REDRAW_SECONDS

    output = import_module("IPython.display").display(picture(0), raw=True, display_id=True)
    yield show
    output.update(picture(epochs), raw=True)


def progress_bar(run: Run) -> AbstractContextManager[Observer]:
    return (_notebook_progress if _in_notebook() else _terminal_progress)(run)
