"""The command `fastnet train`."""

import sys
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import click

from fastnet.cli.flags import Request
from fastnet.cli.new_rows import NoTargetError
from fastnet.cli.outputs import check_output, check_plot
from fastnet.cli.plots import plot_history
from fastnet.cli.report import print_json, print_scores, tell, with_flag_advice
from fastnet.cli.shell import INTERRUPTED, command
from fastnet.cli.side_columns import SideColumns
from fastnet.cli.sources import read_source
from fastnet.cli.weights import weight_column, weighted_like
from fastnet.errors import InputError
from fastnet.fitted.summary import describe_scores
from fastnet.fitting.checkpoints import Checkpoints, RunInterrupted, model_path
from fastnet.fitting.preparation import choose_options
from fastnet.fitting.resuming import resumed_options
from fastnet.io.datasets import locate
from fastnet.kernels.compiled import working_clock
from fastnet.kernels.jobs import run_job
from fastnet.losses.custom import load_error_function
from fastnet.options.choices import Choices, check_options
from fastnet.options.settling import FEWEST_TO_FOLD
from fastnet.parsed.data import Data
from fastnet.parsed.holdout import TEST, TEST_SHARE, hold_out
from fastnet.training import fit, saved_run


def _new_name(data: str) -> str:
    """Make a name for the model's file from the data's name, the time and a random suffix."""
    stem = Path(data).name.partition(".")[0] or "model"
    return f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}.npz"


def _resume_command(checkpoint: Path) -> str:
    """Return the user's own command, changed so that it resumes from `checkpoint`."""
    words = iter(click.get_current_context().obj)
    kept = []
    for word in words:
        if word == "--resume":
            next(words)
        elif not word.startswith("--resume="):
            kept.append(word)
    return command(*kept, "--resume", str(checkpoint))


def _needs_test_rows(data: Data, given: Choices) -> bool:
    """Tell whether to hold out test rows, so that there is a score to report.

    An ensemble's cross-validation gives a score without them, and so does the check on the latest
    rows that `--time` asks for. A tiny data set has no rows to spare.
    """
    if data.x.count < FEWEST_TO_FOLD or given["time"]:
        return False
    choices = choose_options(data, given)
    return bool(choices["members"] == 1 or choices["validation"] == 0)


def run(data: str, out: str | None, resume: str | None, moments: bool, **flags: object) -> None:
    request = Request.from_flags(flags)
    saved = None if resume is None else saved_run(resume)
    side_columns = SideColumns.choose(request, saved)
    request.check_training_flags()
    options = dict(request.options)
    loss_file = None
    if ".py:" in (loss := str(options.get("loss"))):
        loss_file = loss.rpartition(":")[0]
        options["loss"] = load_error_function(loss)
    given = check_options(options)
    if saved:
        given = resumed_options(saved, given)
        request = request._replace(target=request.target or next(iter(saved.target_names), None))
        request = request._replace(weight=request.weight or weight_column(saved))
    is_named = out is not None
    out = out or (model_path(resume) if resume else _new_name(data))
    check_output(out, data, request.test, loss_file)
    check_plot(request.plot, data, request.test, loss_file, out, resume)
    upright = saved is None or saved.upright_emnist
    read: Callable[[], tuple[Data, Data | None, Choices]]
    read = partial(read_source, data, request, given, side_columns, upright_emnist=upright)
    # Unpacking IDX files releases the GIL, so kernels can load meanwhile.
    if locate(data).is_dir():
        with ThreadPoolExecutor(1) as pool:
            read = pool.submit(read).result
            _ = run_job.address  # Asking for its address compiles or loads the training kernel.
    try:
        rows, test_rows, given = read()
    except NoTargetError as error:
        model_file = out if is_named else "MODEL"
        cure = command("predict", model_file, str(request.test), "--out", "predictions.csv")
        raise InputError(f"{error}. Train without --test, then run: {cure}") from None
    if test_rows is None and _needs_test_rows(rows, given):
        rows, test_rows = hold_out(rows, given, TEST_SHARE, TEST)
        tell(f"No test rows were given, so {test_rows.x.count:,} are held out for the score.")
    checkpoints = Checkpoints(out, moments)

    began = working_clock()
    try:
        with rows.targets.naming_lines():
            model = fit(rows, given, saved=saved, progress=True, checkpoints=checkpoints)
    except RunInterrupted:
        place = checkpoints.saved_in
        tell(f"Interrupted. The run is saved in {place}; to finish it: {_resume_command(place)}")
        sys.exit(INTERRUPTED)
    seconds = working_clock() - began
    state = model.state
    out = out if checkpoints.saved_in == Path(out) else str(checkpoints.saved_in)
    speed = (state.samples - (saved.samples if saved else 0)) / seconds
    epoch = f"; kept epoch {state.best_epoch}" if state.best_epoch else ""
    tell(f"Trained in {seconds:.2f} s ({speed:,.0f} samples a second){epoch}.")
    tell(*describe_scores(state))
    click.echo(f"Saved the model to {out}", err=request.as_json)
    if request.plot:
        plot_history(model, rows.x, request.plot)
    is_forecast = bool(state.settings.time and state.future_scores)
    scores = model.future_scores if is_forecast else model.cv_scores
    if test_rows is not None:
        with test_rows.targets.naming_lines():
            scores = model.inference.scores(weighted_like(state, test_rows))
    if request.as_json:
        print_json(
            {
                "config": model.config,
                "history": model.history,
                "train_seconds": seconds,
                "samples_per_second": speed,
                "model": out,
                "predicts": model.predicts,
                "test": scores and with_flag_advice(scores),
                "future": state.future_scores and with_flag_advice(state.future_scores),
            }
        )
    elif scores is None:
        tell("There are too few rows to hold any out, so there is no score; give --test.")
    elif test_rows is None and is_forecast and state.horizon:
        print_scores(model, scores, state.horizon.checked_rows, "Later rows'")
    elif test_rows is None:
        print_scores(model, scores, state.row_counts[1], "Cross-validated")
    else:
        print_scores(model, scores, test_rows.x.count)
