"""`fastnet evaluate` and `fastnet predict`."""

import sys
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fastnet.base.atomic import replacing
from fastnet.cli.figures import check_picture
from fastnet.cli.flags import sort_flags
from fastnet.cli.image_plots import plot_answers
from fastnet.cli.plots import plot_errors
from fastnet.cli.report import (
    describe_predictions,
    for_command_line,
    print_json,
    print_scores,
    tell,
)
from fastnet.cli.sources import Expected, SideColumns, check_output, naming_lines, read_new_rows
from fastnet.errors import InputError
from fastnet.fitting.holdout import Labelled
from fastnet.inputs.picture_files import are_pictures
from fastnet.io.datasets import is_picture_source
from fastnet.io.predictions import write_columns
from fastnet.model import Model, load
from fastnet.options.declaration import OPTIONS
from fastnet.targets.regression import ValueObjective
from fastnet.targets.sides import EXPOSURE, exposure_of

Columns = dict[str, NDArray[Any]]


def _load(path: str) -> Model:
    model = load(path)
    if not model.finished:
        tell(f"Warning: {path} holds an unfinished run; finish it with fastnet train --resume.")
    return model


def run_evaluate(
    model_file: str, data: str, target: str | None, plot: str | None, as_json: bool, **flags: Any
) -> None:
    check_output(plot, model_file, data)
    check_picture(plot)
    model = _load(model_file)
    named = SideColumns.pop(flags, model.state)
    rows = named.moved(read_new_rows(data, sort_flags(flags)[0], Expected.of_model(model), target))
    if are_pictures(rows.x):
        rows = rows._replace(x=model.read_pictures(rows.x))
    with naming_lines(rows.y):
        scores = for_command_line(model.evaluate(rows.x, rows.y, **rows.keywords()))
    if plot:
        plot_errors(model, rows, plot)
    if as_json:
        print_json(scores)
    else:
        print_scores(model, scores, len(rows.y))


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


def _class_columns(model: Model, classes: NDArray[Any], x: Any, proba: bool) -> Columns:
    labels, names = model.predict(x), model.state.target_names
    names = names if len(names) == len(classes) else tuple(map(str, classes.tolist()))
    if labels.ndim == 2 and getattr(model.state.objective.targets, "form", "") != "multilabel":
        labels = np.array(names)[labels.argmax(axis=1)]
    columns = _named("prediction", labels, names)
    return columns | (_named("proba", model.predict_proba(x), names) if proba else {})


def run_predict(
    model_file: str,
    data: tuple[str, ...],
    target: str | None,
    plot: str | None,
    out: str | None,
    proba: bool,
    interval: float | None,
    quantiles: Any,
    **flags: Any,
) -> None:
    check_output(out, model_file, *data)
    check_output(plot, model_file, out, *data)
    check_picture(plot)
    model = _load(model_file)
    classes = model.classes
    if proba and classes is None:
        raise InputError("--proba is for classes; for this regression model use --interval 0.9")
    for flag, value in {"--interval": interval, "--quantiles": quantiles}.items():
        if value is not None and classes is not None:
            raise InputError(f"{flag} is for regression; for this model's classes use --proba")
    is_asked, named = flags[EXPOSURE] is not None, SideColumns.pop(flags, model.state)
    if plot and not model.state.framing:
        raise InputError("--plot shows the images that were predicted, but this model has none")
    files: list[str] = []
    if all(map(is_picture_source, data)):
        from fastnet.inputs.pictures import list_pictures

        files = list(map(str, list_pictures(data)))
        rows = Labelled(model.read_pictures(files), None)
    elif len(data) > 1:
        other = next(each for each in data if not is_picture_source(each))
        raise InputError(f"only pictures can be given several at a time, and {other} holds none")
    else:
        dialect, expected = sort_flags(flags)[0], Expected.of_model(model)
        rows = read_new_rows(data[0], dialect, expected, target, labelled=False)
    if is_asked or (named.keyword == EXPOSURE and named.are_in(rows.x)):
        rows = named.moved(rows)
        model.state.objective.check_sides(rows.sides)
    if classes is None:
        columns = _value_columns(model, rows, interval, quantiles)
        tell(describe_predictions(model, rows.sides is not None))
    else:
        columns = _class_columns(model, classes, rows.x, proba)
    if plot:
        plot_answers(model, rows.x, files, plot)
    if files:  # a name that is not valid text cannot be written as it is
        shown = [name.encode(errors="backslashreplace").decode() for name in files]
        columns = {"file": np.array(shown)} | columns
    if out is None:
        write_columns(columns, sys.stdout.buffer)
        return
    with replacing(out) as file:
        write_columns(columns, file)
    tell(f"Wrote {len(next(iter(columns.values()))):,} rows to {out}")
