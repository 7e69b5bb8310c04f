"""The commands `fastnet evaluate` and `fastnet export`."""

from fastnet.cli.flags import Request
from fastnet.cli.new_rows import Expected, NoTargetError, read_new_rows
from fastnet.cli.outputs import check_output, check_plot
from fastnet.cli.plots import plot_errors, plot_importance
from fastnet.cli.report import print_importance, print_json, print_scores, tell, with_flag_advice
from fastnet.cli.shell import command
from fastnet.cli.side_columns import SideColumns
from fastnet.cli.weights import weighted_like, with_weights
from fastnet.errors import InputError
from fastnet.inputs.picture_files import are_pictures
from fastnet.model import Model, load


def load_model(path: str) -> Model:
    """Load a model, and warn if it is the checkpoint of an unfinished run."""
    model = load(path)
    if not model.finished:
        tell(f"Warning: {path} holds an unfinished run; finish it with fastnet train --resume.")
    return model


def run_evaluate(model_file: str, data: str, importance: bool, **flags: object) -> None:
    request = Request.from_flags(flags)
    check_plot(request.plot, model_file, data)
    model = load_model(model_file)
    side_columns = SideColumns.choose(request, model.state)
    try:
        x, y, _ = read_new_rows(data, request, Expected.of_model(model.state))
    except NoTargetError as error:
        cure = command("predict", model_file, data)
        raise InputError(f"{error}; name it with --target, or run: {cure}") from None
    x, side_values = side_columns.separate(model.read_pictures(x) if are_pictures(x) else x)
    rows = model.state.read_data(x, y, sides=side_values)
    rows = (
        with_weights(rows, request.weight) if request.weight else weighted_like(model.state, rows)
    )
    with rows.targets.naming_lines():
        scores = model.inference.scores(rows)
        rises = model.inference.importance(rows) if importance else {}
    if request.plot and rises:
        plot_importance(rises, request.plot)
    elif request.plot:
        plot_errors(model, rows, request.plot)
    if request.as_json:
        print_json(with_flag_advice(scores) | ({"importance": rises} if rises else {}))
    else:
        print_scores(model, scores, rows.x.count)
        if rises:
            print_importance(rises)


def run_export(model_file: str, out: str) -> None:
    check_output(out, model_file)
    load(model_file).export(out)
    tell(f"Wrote {out}")
