"""Show a run's progress on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from fastnet.fitted.state import Epoch
from fastnet.fitted.summary import summarise
from fastnet.fitting.run import Observer, Run, out_of_epochs_or_patience

MOST_LINES = 20


def _describe_epoch(record: Epoch, epochs: int) -> str:
    line = f"epoch {record['epoch']:>{len(str(epochs))}}/{epochs}  loss {record['loss']:.4f}"
    if "validation_loss" in record:
        line += f"  validation loss {record['validation_loss']:.4f}"
    if "validation_accuracy" in record:
        line += f"  accuracy {record['validation_accuracy']:.2%}"
    return line


@contextmanager
def progress_bar(run: Run) -> Iterator[Observer]:
    """A bar on a terminal, and everywhere a line for some of the epochs."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    console.print(summarise(run.start))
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
