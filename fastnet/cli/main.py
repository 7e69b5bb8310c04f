"""Declare the commands, and turn their errors into messages and exit statuses.

Each command imports its implementation only when it runs, so that `--help` is instant.
"""

import atexit
import errno
import gc
import io
import os
import signal
import sys
import warnings
from functools import cache
from typing import Any, NoReturn

import click

from fastnet import __version__
from fastnet.cli.flags import (
    GroupedCommand,
    exposure_flag,
    literal,
    report_flags,
    side_flags,
    table_flags,
    target_flag,
    test_flag,
    training_flags,
    unlabelled_flag,
)
from fastnet.cli.shell import FAILED, INTERRUPTED, MISTAKE
from fastnet.errors import (
    NEXT_REFUSAL,
    DivergenceError,
    InputError,
    InputTypeError,
    MissingExtraError,
)
from fastnet.messages import flag_of, with_flags
from fastnet.options.choices import OTHER_NAMES
from fastnet.options.declaration import OPTIONS


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="fastnet")
def commands() -> None:
    """Train multilayer perceptrons on a CPU, with the error function of your choice.

    DATA is mnist, penguins, diamonds, a table (CSV, TSV, Excel, Parquet, ARFF), an .npz file, IDX
    files, or a folder with a subfolder of pictures for each class.
    """


@commands.command(cls=GroupedCommand)
@click.argument("data", default="mnist")
@target_flag
@unlabelled_flag
@side_flags
@test_flag
@click.option("--out", metavar="MODEL", help="Where to save the model. Default: a new file.")
@click.option("--resume", metavar="MODEL", help="Finish this interrupted run.")
@click.option(
    "--moments/--no-moments",
    default=True,
    help="Whether the file keeps the optimiser's moments, which only further training uses.",
)
@report_flags
@training_flags()
@table_flags
def train(**flags: Any) -> None:
    """Train on DATA (default: mnist), print the test scores and save the model."""
    from fastnet.cli.train import run

    run(**flags)


@commands.command(cls=GroupedCommand)
@click.argument("model_file", metavar="MODEL")
@click.argument("data")
@target_flag
@unlabelled_flag
@side_flags
@click.option(
    "--importance", is_flag=True, help="Add each column's importance, which --plot draws."
)
@report_flags
@table_flags
def evaluate(**flags: Any) -> None:
    """Score MODEL on DATA, or on its test rows if it has any."""
    from fastnet.cli.apply import run_evaluate

    run_evaluate(**flags)


@commands.command(cls=GroupedCommand)
@click.argument("model_file", metavar="MODEL")
@click.argument("data", nargs=-1, required=True)
@target_flag
@exposure_flag
@click.option("--plot", metavar="FILE", help="Draw the reasons, or each image as the net saw it.")
@click.option("--out", metavar="FILE", help="A .csv or .xlsx to write. Default: standard output.")
@click.option("--name", default="prediction", help="What to call the column of predictions.")
@click.option("--copy", multiple=True, metavar="COLUMN", help="Carry this column over, as spelt.")
@click.option(
    "--threshold",
    metavar="[CLASS=]P",
    help="Of two classes, choose this one (default: the second) from this probability on.",
)
@click.option(
    "--explain", type=click.IntRange(1), metavar="N", help="Add each row's N strongest reasons."
)
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@click.option("--interval", type=float, metavar="LEVEL", help="Add bounds, such as for 0.9.")
@click.option("--quantiles", type=literal, metavar="LEVEL,...", help="Add these quantiles.")
@table_flags
def predict(**flags: Any) -> None:
    """Write MODEL's prediction for each row of DATA, or of its test rows if it has any.

    DATA may also be pictures, and folders of them.
    """
    from fastnet.cli.predict import run_predict

    run_predict(**flags)


@commands.command()
@click.argument("model_file", metavar="MODEL")
@click.option("--out", metavar="FILE.onnx", required=True, help="Where to write.")
def export(**flags: Any) -> None:
    """Write MODEL as ONNX, with its encoding, for any runtime to predict with."""
    from fastnet.cli.apply import run_export

    run_export(**flags)


@commands.command(cls=GroupedCommand)
@click.argument("data", default="mnist")
@target_flag
@unlabelled_flag
@side_flags
@test_flag
@click.option(
    "--losses",
    metavar="A,B,C",
    help="Error functions. Add :softmax, :log, :split or :last (keep the last epoch) to vary one. "
    "Default: those that suit the target.",
)
@click.option("--seeds", type=int, metavar="N", default=3, show_default=True, help="Runs of each.")
@click.option(
    "--label-noise",
    type=float,
    metavar="SHARE",
    default=0.0,
    help="The share of labels to make wrong.",
)
@click.option("--cluster", metavar="ADDRESS", help="Run the trials on this Dask scheduler.")
@report_flags
@training_flags("loss")
@table_flags
def compare(**flags: Any) -> None:
    """Try several error functions on DATA (default: mnist), on equal terms."""
    from fastnet.cli.compare import run

    run(**flags)


def _exit(status: int, message: object) -> NoReturn:
    for refusal in with_flags(message).split(NEXT_REFUSAL):
        click.echo(f"fastnet: {' '.join(refusal.split())}", err=True)
    sys.exit(status)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. An expected error becomes one line on standard error, and an exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    atexit.register(gc.freeze)  # A last collection of Numba's objects would take 0.1 s.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe's code page may lack a label's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    warn_once = cache(lambda message: click.echo(f"Warning: {message}", err=True))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn_once(with_flags(message))
            commands.main(arguments, "fastnet", standalone_mode=False, obj=arguments)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.NoSuchOption as error:
        meant = OTHER_NAMES.get(error.option_name.lstrip("-").replace("-", "_"))
        suggestion = f"no such option {error.option_name}; did you mean {flag_of(meant or '')}?"
        _exit(MISTAKE, suggestion if meant in OPTIONS else error.format_message())
    except click.ClickException as error:
        _exit(MISTAKE, error.format_message())
    except (click.Abort, KeyboardInterrupt) as error:
        # click takes any EOFError for the end of a prompt, and raises Abort in its place.
        if isinstance(error.__cause__, EOFError):
            raise error.__cause__ from None
        _exit(INTERRUPTED, "interrupted")
    except (DivergenceError, MemoryError) as error:
        _exit(FAILED, error if str(error) else "out of memory")
    except OSError as error:
        mistaken = error.errno in (errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.EACCES)
        cause = str(error)
        if error.filename and error.errno:
            cause = f"{error.filename}: {os.strerror(error.errno)}"
        _exit(MISTAKE if mistaken else FAILED, cause)
    except (InputError, InputTypeError, MissingExtraError) as error:
        _exit(MISTAKE, error)
