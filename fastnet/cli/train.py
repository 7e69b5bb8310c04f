"""`fastnet train`."""

import sys
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from fastnet.cli.figures import check_picture
from fastnet.cli.flags import sort_flags
from fastnet.cli.plots import plot_history
from fastnet.cli.report import for_command_line, print_json, print_scores, tell
from fastnet.cli.shell import command
from fastnet.cli.sources import NoTargetError, SideColumns, check_output, naming_lines, read_source
from fastnet.cli.status import INTERRUPTED
from fastnet.engine.rows import Rows
from fastnet.errors import InputError
from fastnet.fitted.summary import describe_cv_scores
from fastnet.fitting.checkpoints import Checkpoints, RunInterrupted, model_path
from fastnet.fitting.holdout import Labelled, hold_out_test
from fastnet.fitting.preparation import Extras, choose_recipe
from fastnet.fitting.resuming import resumed_options
from fastnet.io.datasets import locate
from fastnet.kernels.compiled import working_clock
from fastnet.kernels.jobs import run_job
from fastnet.losses.custom import load_error_function
from fastnet.options.defaults import FEWEST_TO_FOLD
from fastnet.options.settings import check_options
from fastnet.tables.frames import is_frame
from fastnet.training import fit, saved_run


def _new_name(data: str) -> str:
    stem = Path(data).name.partition(".")[0] or "model"
    return f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}.npz"


def _resume_command(checkpoint: Path) -> str:
    words, kept = iter(click.get_current_context().obj), []
    for word in words:
        if word == "--resume":
            next(words)
        elif not word.startswith("--resume="):
            kept.append(word)
    return command(*kept, "--resume", str(checkpoint))


def _needs_test_rows(rows: Labelled, given: dict[str, Any], extras: Extras) -> bool:
    """Not if folds will give a score, nor if the rows are too few to spare any."""
    if len(rows.y) < FEWEST_TO_FOLD:
        return False
    x = rows.x if is_frame(rows.x) else Rows(rows.x)
    chosen = choose_recipe(x, np.arange(len(rows.y)), given, extras)
    return bool(chosen.get("members", 1) == 1 or chosen.get("validation") == 0)


def run(
    data: str,
    target: str | None,
    test: str | None,
    out: str | None,
    resume: str | None,
    plot: str | None,
    as_json: bool,
    moments: bool,
    **flags: Any,
) -> None:
    saved = None if resume is None else saved_run(resume)
    named, (dialect, options) = SideColumns.pop(flags, saved), sort_flags(flags)
    loss_file = None
    if ".py:" in str(options.get("loss")):
        loss_file = options["loss"].rpartition(":")[0]
        options["loss"] = load_error_function(options["loss"])
    given = check_options(options)
    if saved:
        names = ("seed", "task", "image_shape", "drop", "keep", "recipe", "members", "validation")
        own = resumed_options(saved, {"loss": None})
        given = {name: own[name] for name in names if name in own} | given
        target = target or next(iter(saved.target_names), None)
    is_named = out is not None
    out = out or (model_path(resume) if resume else _new_name(data))
    check_output(out, data, test, loss_file)
    check_output(plot, data, test, loss_file, out, resume)
    check_picture(plot)
    upright = saved is None or saved.upright_emnist
    read: Callable[[], Any] = partial(
        read_source, data, target, test, dialect, given, named, upright
    )
    if locate(data).is_dir():  # unpacking IDX files releases the GIL, so kernels load meanwhile
        with ThreadPoolExecutor(1) as pool:
            read = pool.submit(read).result
            _ = run_job.address
    try:
        rows, test_rows, columns, implied, decimal, framing = read()
    except NoTargetError as error:
        cure = command(
            "predict", out if is_named else "MODEL", str(test), "--out", "predictions.csv"
        )
        raise InputError(f"{error}. Train without --test, then run: {cure}") from None
    extras = Extras(columns=columns, all_targets=rows.y, decimal=decimal, framing=framing)
    if test_rows is None and _needs_test_rows(rows, given | implied, extras):
        kept, test_rows = hold_out_test(rows, implied["task"], given.get("seed", 0))
        rows = rows.take(kept)
        tell(f"No test rows were given, so {len(test_rows.y):,} are held out for the score.")
    checkpoints = Checkpoints(out, moments)

    began = working_clock()
    try:
        with naming_lines(rows.y):
            model = fit(rows, given | implied, extras, saved, True, None, checkpoints)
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
    tell(*describe_cv_scores(state))
    click.echo(f"Saved the model to {out}", err=as_json)
    if plot:
        plot_history(model, rows.x, plot)
    scores = model.cv_scores
    if test_rows is not None:
        with naming_lines(test_rows.y):
            scores = model.evaluate(test_rows.x, test_rows.y, **test_rows.keywords())
    scores = scores and for_command_line(scores)
    if as_json:
        print_json(
            {
                "config": model.config,
                "history": model.history,
                "train_seconds": seconds,
                "samples_per_second": speed,
                "model": out,
                "predicts": model.predicts,
                "test": scores,
            }
        )
    elif scores is None:
        tell("There are too few rows to hold any out, so there is no score; give --test.")
    elif test_rows is None:
        print_scores(model, scores, state.row_counts[1], "Cross-validated")
    else:
        print_scores(model, scores, len(test_rows.y))
