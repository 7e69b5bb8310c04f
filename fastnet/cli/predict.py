"""`fastnet predict`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fastnet.base import checks
from fastnet.base.atomic import replacing
from fastnet.cli.apply import load_model
from fastnet.cli.figures import check_picture
from fastnet.cli.flags import literal, sort_flags
from fastnet.cli.image_plots import plot_answers
from fastnet.cli.report import describe_predictions, tell
from fastnet.cli.sources import (
    Expected,
    SideColumns,
    check_output,
    read_new_rows,
    read_table_rows,
    table_to_apply,
)
from fastnet.errors import InputError
from fastnet.fitting.holdout import Labelled
from fastnet.io.datasets import is_picture_source
from fastnet.io.predictions import write_columns, write_workbook
from fastnet.model import Model
from fastnet.options.declaration import OPTIONS
from fastnet.tables.spelling import is_code
from fastnet.targets.regression import ValueObjective
from fastnet.targets.sides import EXPOSURE, exposure_of

SAMPLE_CELLS = 1000
Columns = dict[str, NDArray[Any]]


def _named(title: str, values: NDArray[Any], names: Any) -> Columns:
    if values.ndim == 1 or (values.shape[1] == 1 and len(names) == 1):
        return {title: values.ravel()}
    return {f"{title}_{name}": column for name, column in zip(names, values.T, strict=True)}


def _value_columns(model: Model, rows: Labelled, interval: float | None, asked: Any) -> Columns:
    x, exposure = rows.x, exposure_of(rows.sides)
    values, levels = model.predict(x, exposure=exposure), model.config["quantiles"]
    central = cast(ValueObjective, model.state.objective).central(values)
    names = model.state.target_names or range(central.shape[1])
    columns = _named("prediction", central, names)
    for index, level in enumerate(levels if len(levels) > 1 else ()):
        columns |= _named(f"quantile_{level:g}", values[:, index :: len(levels)], names)
    if asked is not None:
        asked = OPTIONS["quantiles"].check("--quantiles", asked)
        found = model.predict_quantiles(x, asked, exposure=exposure)
        for index, level in enumerate(asked):
            columns |= _named(f"quantile_{level:.15g}", found[..., index], names)
    if interval is not None:
        lower, upper = model.predict_interval(x, interval, exposure=exposure)
        columns |= _named("lower", lower, names) | _named("upper", upper, names)
    return columns


def _threshold(text: str, names: Sequence[str], is_multilabel: bool) -> dict[str, Any]:
    name, is_named, value = text.rpartition("=")
    chosen = [name] if is_named else names if is_multilabel else names[1:]
    return dict.fromkeys(chosen, checks.share("--threshold", literal(value)))


def _class_columns(
    model: Model, classes: NDArray[Any], x: Any, proba: bool, threshold: str | None
) -> Columns:
    spelt, names = tuple(map(str, classes.tolist())), model.state.target_names
    is_multilabel = model.state.objective.targets.form == "multilabel"
    least = None if threshold is None else _threshold(threshold, spelt, is_multilabel)
    labels, names = model.predict(x, threshold=least), names if len(names) == len(spelt) else spelt
    for name, value in least.items() if least and not is_multilabel else ():
        tell(f"Rows are {name!r} where its probability is at least {value:g}.")
    if labels.ndim == 2 and not is_multilabel:
        labels = np.array(names)[labels.argmax(axis=1)]
    columns = _named("prediction", labels, names)
    return columns | (_named("proba", model.predict_proba(x), names) if proba else {})


def _write(copies: Columns, predicted: Columns, out: str | None) -> None:
    for name in copies.keys() & predicted.keys():
        raise InputError(f"--copy {name} would give the output two columns of that name")
    columns, is_workbook = copies | predicted, Path(out or "").suffix.lower() == ".xlsx"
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
    target: str | None,
    plot: str | None,
    out: str | None,
    copy: tuple[str, ...],
    threshold: str | None,
    proba: bool,
    interval: float | None,
    quantiles: Any,
    **flags: Any,
) -> None:
    check_output(out, model_file, *data)
    check_output(plot, model_file, out, *data)
    check_picture(plot)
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
    is_asked, named = flags[EXPOSURE] is not None, SideColumns.pop(flags, model.state)
    if plot and not model.state.framing:
        raise InputError("--plot shows the images that were predicted, but this model has none")
    if copy and not table_to_apply(data[0]):
        raise InputError(f"--copy names a table's column, and {data[0]} is no table")
    files: list[str] = []
    copies: Columns = {}
    if all(map(is_picture_source, data)):
        from fastnet.inputs.pictures import list_pictures

        files = list(map(str, list_pictures(data)))
        rows = Labelled(model.read_pictures(files), None)
    elif len(data) > 1:
        other = next(each for each in data if not is_picture_source(each))
        raise InputError(f"only pictures can be given several at a time, and {other} holds none")
    else:
        dialect, expected = sort_flags(flags)[0], Expected.of_model(model)
        if path := table_to_apply(data[0]):
            rows, copies = read_table_rows(path, dialect, expected, target, False, copy)
        else:
            rows = read_new_rows(data[0], dialect, expected, target, labelled=False)
    if is_asked or (named.keyword == EXPOSURE and named.are_in(rows.x)):
        rows = named.moved(rows)
        model.state.objective.check_sides(rows.sides)
    if classes is None:
        columns = _value_columns(model, rows, interval, quantiles)
        tell(describe_predictions(model, rows.sides is not None))
    else:
        columns = _class_columns(model, classes, rows.x, proba, threshold)
    if plot:
        plot_answers(model, rows.x, files, plot)
    if files:  # a name that is not valid text cannot be written as it is
        shown = [name.encode(errors="backslashreplace").decode() for name in files]
        copies = {"file": np.array(shown)}
    _write(copies, columns, out)
