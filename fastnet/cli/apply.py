"""`fastnet evaluate` and `fastnet export`."""

from typing import Any

from fastnet.cli.figures import check_picture
from fastnet.cli.flags import sort_flags
from fastnet.cli.plots import plot_errors, plot_importance
from fastnet.cli.report import for_command_line, print_importance, print_json, print_scores, tell
from fastnet.cli.shell import command
from fastnet.cli.sources import (
    Expected,
    NoTargetError,
    SideColumns,
    check_output,
    naming_lines,
    read_new_rows,
)
from fastnet.errors import InputError
from fastnet.inputs.picture_files import are_pictures
from fastnet.model import Model, load


def load_model(path: str) -> Model:
    model = load(path)
    if not model.finished:
        tell(f"Warning: {path} holds an unfinished run; finish it with fastnet train --resume.")
    return model


def run_evaluate(
    model_file: str,
    data: str,
    target: str | None,
    importance: bool,
    plot: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    check_output(plot, model_file, data)
    check_picture(plot)
    model = load_model(model_file)
    named = SideColumns.pop(flags, model.state)
    try:
        rows = read_new_rows(data, sort_flags(flags)[0], Expected.of_model(model), target)
    except NoTargetError as error:
        cure = command("predict", model_file, data)
        raise InputError(f"{error}; name it with target=, or run: {cure}") from None
    rows = named.moved(rows)
    if are_pictures(rows.x):
        rows = rows._replace(x=model.read_pictures(rows.x))
    with naming_lines(rows.y):
        scores = for_command_line(model.evaluate(rows.x, rows.y, **rows.keywords()))
        rises = model.importance(rows.x, rows.y, **rows.keywords()) if importance else {}
    if plot and rises:
        plot_importance(rises, plot)
    elif plot:
        plot_errors(model, rows, plot)
    if as_json:
        print_json(scores | ({"importance": rises} if rises else {}))
    else:
        print_scores(model, scores, len(rows.y))
        if rises:
            print_importance(rises)


def run_export(model_file: str, out: str) -> None:
    check_output(out, model_file)
    load(model_file).export(out)
    tell(f"Wrote {out}")
