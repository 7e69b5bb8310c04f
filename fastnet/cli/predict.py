"""The command `fastnet predict`."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import numpy as np

from fastnet.base import checks
from fastnet.base.atomic import replacing
from fastnet.base.types import RawArray, UserData, Values
from fastnet.cli.apply import load_model
from fastnet.cli.flags import Request, literal
from fastnet.cli.image_plots import plot_answers
from fastnet.cli.new_rows import Expected, NewRows, read_new_rows, table_to_apply
from fastnet.cli.outputs import check_output, check_plot
from fastnet.cli.reasons import check_explainable, find_reasons, plot_reasons, reason_columns
from fastnet.cli.report import describe_predictions, tell
from fastnet.cli.side_columns import SideColumns
from fastnet.engine.rows import Rows
from fastnet.errors import InputError
from fastnet.evaluation import questions
from fastnet.io.datasets import is_picture_source
from fastnet.io.predictions import write_columns, write_workbook
from fastnet.model import Model
from fastnet.parsed.sides import EXPOSURE, exposure_of
from fastnet.tables.spelling import is_code
from fastnet.targets.regression import ValueObjective

# This many cells of each `--copy` column are searched for codes that a spreadsheet would misread as
# numbers.
SAMPLE_CELLS = 1000
PREDICTION = "prediction"
Columns = dict[str, RawArray]


def _named(title: str, values: RawArray, names: Sequence[object]) -> Columns:
    """Name a single column `title`. If there are several, add one of `names` to each."""
    if values.ndim == 1 or (values.shape[1] == 1 and len(names) == 1):
        return {title: values.ravel()}
    return {f"{title}_{name}": column for name, column in zip(names, values.T, strict=True)}


def _value_columns(
    model: Model, x: UserData, exposure: Values | None, interval: float | None, quantiles: object
) -> Columns:
    """Return a regression's output columns: predictions, and any quantiles and bounds."""
    state = model.state
    asked = {"values": questions.predictions(state)}
    levels = () if quantiles is None else checks.probabilities("--quantiles", quantiles)
    if levels:
        asked["quantiles"] = questions.quantiles(state, levels)
    if interval is not None:
        asked["bounds"] = questions.interval(state, interval)
    found = dict(zip(asked, model.inference.answer(x, list(asked.values()), exposure), strict=True))
    central = cast(ValueObjective, state.objective).central(found["values"])
    names = state.target_names or range(central.shape[1])
    columns = _named(PREDICTION, central, names)
    if len(learnt := state.settings.quantiles) > 1:
        for index, level in enumerate(learnt):
            values = found["values"][:, index :: len(learnt)]
            columns |= _named(f"quantile_{level:g}", values, names)
    for index, level in enumerate(levels):
        columns |= _named(f"quantile_{level:.15g}", found["quantiles"][..., index], names)
    if interval is not None:
        for index, title in enumerate(("lower", "upper")):
            columns |= _named(title, found["bounds"][..., index], names)
    return columns


def _threshold(text: str, labels: Sequence[str], is_multilabel: bool) -> dict[str, float]:
    """Parse `--threshold [CLASS=]P` into the least probability at which each class is chosen."""
    name, is_named, value = text.rpartition("=")
    usual = labels if is_multilabel else labels[1:]
    return dict.fromkeys([name] if is_named else usual, checks.share("--threshold", literal(value)))


def _class_columns(
    model: Model, classes: RawArray, x: UserData, proba: bool, threshold: str | None
) -> Columns:
    """Return a classifier's output columns: labels, and probabilities if `proba` is set."""
    state = model.state
    spelt = tuple(map(str, classes.tolist()))
    names = state.target_names if len(state.target_names) == len(spelt) else spelt
    is_multilabel = state.objective.encoder.form == "multilabel"
    least = None if threshold is None else _threshold(threshold, spelt, is_multilabel)
    asked = [questions.predictions(state, least)]
    if proba:
        asked.append(questions.probabilities(state))
    labels, *probabilities = model.inference.answer(x, asked)
    if least and not is_multilabel:
        for name, value in least.items():
            tell(f"Rows are {name!r} where its probability is at least {value:g}.")
    if labels.ndim == 2 and not is_multilabel:
        labels = np.array(names)[labels.argmax(axis=1)]
    columns = _named(PREDICTION, labels, names)
    return columns | (_named("proba", probabilities[0], names) if proba else {})


def _renamed(columns: Columns, name: str) -> Columns:
    """Give the predictions the name that `--name` asks for."""
    renamed = {
        name + title.removeprefix(PREDICTION) if title.startswith(PREDICTION) else title: values
        for title, values in columns.items()
    }
    if not name or len(renamed) < len(columns):
        raise InputError(
            f"--name {name!r} is empty, or is the name of another column of the output"
        )
    return renamed


def _write(copies: Mapping[str, RawArray], predicted: Columns, out: str | None) -> None:
    """Write the `--copy` columns and then the predictions, to `out` or to standard output."""
    if clashes := copies.keys() & predicted.keys():
        raise InputError(f"--copy {clashes.pop()} would give the output two columns of that name")
    columns = {**copies, **predicted}
    is_workbook = Path(out or "").suffix.lower() == ".xlsx"
    if out is None:
        write_columns(columns, sys.stdout.buffer)
        return
    with replacing(out) as file:
        (write_workbook if is_workbook else write_columns)(columns, file)
    tell(f"Wrote {len(next(iter(columns.values()))):,} rows to {out}")
    codes = (cell for cells in copies.values() for cell in cells[:SAMPLE_CELLS] if is_code(cell))
    if not is_workbook and (code := next(codes, None)):
        tell(f"A spreadsheet would open {code} from a CSV as a number. An .xlsx keeps it as text.")


def run_predict(
    model_file: str,
    data: tuple[str, ...],
    out: str | None,
    name: str,
    threshold: str | None,
    explain: int | None,
    proba: bool,
    interval: float | None,
    quantiles: object,
    **flags: object,
) -> None:
    request = Request.from_flags(flags)
    check_output(out, model_file, *data)
    check_plot(request.plot, model_file, out, *data)
    if (suffix := Path(out or "").suffix.lower()) in (".xls", ".xlsm", ".xlsb", ".ods", ".parquet"):
        raise InputError(f"predictions are written as CSV or .xlsx, not as {suffix}")
    model = load_model(model_file)
    classes = model.classes
    for flag, is_given in {"--proba": proba, "--threshold": threshold is not None}.items():
        if is_given and classes is None:
            raise InputError(f"{flag} is for classes; for this regression model use --interval 0.9")
    for flag, value in {"--interval": interval, "--quantiles": quantiles}.items():
        if value is not None and classes is not None:
            raise InputError(f"{flag} is for regression; for this model's classes use --proba")
    if explain:
        check_explainable(model)
    elif request.plot and not model.state.framing:
        raise InputError(
            "--plot shows reasons or images, and this model has no images; give --explain"
        )
    if request.copy and not table_to_apply(data[0]):
        raise InputError(f"--copy names a table's column, and {data[0]} is no table")
    files: list[str] = []
    if all(map(is_picture_source, data)):
        from fastnet.inputs.pictures import list_pictures

        files = list(map(str, list_pictures(data)))
        x, _, copies = NewRows(Rows(model.read_pictures(files)), None)
    elif len(data) > 1:
        other = next(each for each in data if not is_picture_source(each))
        raise InputError(f"only pictures can be given several at a time, and {other} holds none")
    else:
        expected = Expected.of_model(model.state)
        x, _, copies = read_new_rows(data[0], request, expected, labelled=False)
    side_columns = SideColumns.choose(request, model.state)
    sides = None
    has_exposure = side_columns.keyword == EXPOSURE and side_columns.are_in(x)
    if has_exposure or request.exposure is not None:
        x, sides = side_columns.separate(x)
        model.state.objective.check_sides(sides)
    if classes is None:
        columns = _value_columns(model, x, exposure_of(sides), interval, quantiles)
        tell(describe_predictions(model, sides is not None))
    else:
        columns = _class_columns(model, classes, x, proba, threshold)
    if explain:
        reasons, subject = find_reasons(model, x)
        usual = "the mean of these rows" if len(reasons.values) > 1 else "a typical row"
        rate = ", for an exposure of 1" if model.state.objective.kernel.exposed else ""
        tell(f"Effects are on {subject}{rate}, against {usual}.")
        columns |= reason_columns(reasons, explain)
        if request.plot:
            plot_reasons(reasons, explain, subject, request.plot)
    elif request.plot:
        plot_answers(model, x, files, request.plot)
    if files:  # A name that is not valid text cannot be written as it is.
        shown = [file.encode(errors="backslashreplace").decode() for file in files]
        copies = {"file": np.array(shown)}
    _write(copies, _renamed(columns, name), out)
