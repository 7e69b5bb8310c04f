"""`fastnet evaluate` and `fastnet export`."""

from fastnet.cli.figures import check_picture
from fastnet.cli.flags import sort_flags
from fastnet.cli.new_rows import Expected, NoTargetError, read_new_rows
from fastnet.cli.outputs import check_output
from fastnet.cli.plots import plot_errors, plot_importance
from fastnet.cli.report import print_importance, print_json, print_scores, tell, with_flag_advice
from fastnet.cli.shell import command
from fastnet.cli.side_columns import SideColumns
from fastnet.errors import InputError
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
    exposure: str | None,
    sides: tuple[str, ...],
    **flags: object,
) -> None:
    check_output(plot, model_file, data)
    check_picture(plot)
    model = load_model(model_file)
    side_columns = SideColumns.choose(exposure, sides, model.state)
    try:
        x, y, _ = read_new_rows(data, sort_flags(flags)[0], Expected.of_model(model.state), target)
    except NoTargetError as error:
        cure = command("predict", model_file, data)
        raise InputError(f"{error}; name it with --target, or run: {cure}") from None
    x, side_values = side_columns.separate(x)
    rows = model.state.read_data(x, y, sides=side_values)
    with rows.targets.naming_lines():
        scores = model.inference.scores(rows)
        rises = model.inference.importance(rows) if importance else {}
    if plot and rises:
        plot_importance(rises, plot)
    elif plot:
        plot_errors(model, rows, plot)
    if as_json:
        print_json(with_flag_advice(scores) | ({"importance": rises} if rises else {}))
    else:
        print_scores(model, scores, rows.x.count)
        if rises:
            print_importance(rises)


def run_export(model_file: str, out: str) -> None:
    check_output(out, model_file)
    load(model_file).export(out)
    tell(f"Wrote {out}")
