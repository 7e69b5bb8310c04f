"""A model's state as a file's record, and back. What is read is checked before it is used."""

import os
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from fastnet.base import checks
from fastnet.base.limits import check_network
from fastnet.engine.arena import Parameters
from fastnet.engine.learner import count_moments
from fastnet.errors import InputError
from fastnet.fitted.model_file import read_record, write_record
from fastnet.fitted.state import Bookmark, History, State
from fastnet.inputs.encoding import TableEncoding
from fastnet.inputs.scaling import Scaling
from fastnet.inputs.tails import Tails
from fastnet.losses.definition import CLASSIFICATION
from fastnet.losses.family import find_saved_function
from fastnet.options.declaration import GIVEN_ROWS, Settings, check_options
from fastnet.targets.calibration import Calibration
from fastnet.targets.labels import ClassTargets
from fastnet.targets.objective import Objective
from fastnet.targets.values import ValueTargets


def _record(part: Any) -> Any:
    """A dataclass's fields, with no copy of its arrays."""
    return part and {each.name: getattr(part, each.name) for each in fields(part)}


def save_state(state: State, path: str | os.PathLike[str]) -> None:
    record = {
        "settings": asdict(state.objective.settings),
        "targets": _record(state.objective.targets),
        "target_names": state.target_names,
        "table": state.table and state.table.to_record(),
        "scaling": _record(state.scaling) | {"tails": list((state.scaling.tails or {}).items())},
        "weights": state.parameters.weights,
        "biases": state.parameters.biases,
        "moments": state.moments,
        "steps": state.steps,
        "samples": state.samples,
        "history": list(state.history),
        "best_epoch": state.best_epoch,
        "calibration": _record(state.calibration),
        "bookmark": _record(state.bookmark),
        "row_counts": state.row_counts,
        "findings": state.findings,
    }
    write_record(record, path)


def _settings(record: dict[str, Any]) -> Settings:
    unchecked: dict[str, Any] = (
        {"validation": GIVEN_ROWS} if record["validation"] == GIVEN_ROWS else {}
    )
    return Settings(**check_options(record | dict.fromkeys(unchecked)) | unchecked)


def _check_numbers(part: Any, shape: tuple[int, ...], *names: str) -> None:
    for name in names:
        array = getattr(part, name)
        if array.shape != shape or array.dtype.kind != "f" or not np.isfinite(array).all():
            raise InputError(f"{name} must be finite numbers of shape {shape}")


def _check(state: State) -> None:
    objective, scaling, bookmark = state.objective, state.scaling, state.bookmark
    settings, targets = objective.settings, objective.targets
    widths = (len(scaling.shift), *settings.hidden, objective.kernel.outputs)
    check_network(checks.several(checks.whole(1))("a layer's width", widths))
    best = [bookmark.best] if bookmark and bookmark.best else []
    for parameters in (state.parameters, *state.moments, *best):
        parameters.check(widths)
    _check_numbers(scaling, widths[:1], "shift", "scale")
    density = 0 if scaling.density is None else scaling.density
    checks.several(checks.non_negative)(
        "scaling", (scaling.peak, scaling.faint, scaling.knee, density)
    )
    checks.several(checks.whole(0))("steps and samples", (state.steps, state.samples))
    checks.whole(0, len(state.history))("best_epoch", state.best_epoch or 0)
    checks.whole(0)("batch", bookmark.batch if bookmark else 0)
    if isinstance(targets, ClassTargets):
        _check_numbers(targets, (len(targets.classes),), "shares", "class_weights")
        checks.finite("threshold", targets.threshold)
        fits = targets.classes.shape == (max(targets.outputs, 2),)
        fits &= targets.form in ("labels", "one_hot", "shares", "multilabel")
    else:
        _check_numbers(targets, (len(targets.shift),), "shift", "scale", "highest", "mean")
        fits = targets.power == settings.target_transform
        if calibration := state.calibration:
            _check_numbers(calibration, targets.shift.shape, "dispersion", "floor", "widest")
            if calibration.lift is not None:
                _check_numbers(calibration, targets.shift.shape, "lift")
            checks.whole(0)("samples", calibration.samples)
            groups, rows = (size or 1 for size in calibration.residuals.shape[:2])
            _check_numbers(calibration, (groups, rows, len(targets.shift)), "residuals")
            _check_numbers(calibration, (groups - 1, len(targets.shift)), "group_starts")
    fits &= len(settings.activation) == len(settings.hidden)
    fits &= len(state.moments) == count_moments(settings)
    fits &= settings.output in (objective.function.formulas or ("sigmoid", "softmax", "linear"))
    if not fits or (state.table and state.table.width != widths[0]):
        raise InputError("its parts do not fit each other")


def _restore(record: dict[str, Any]) -> State:
    settings = _settings(record["settings"])
    kind = ClassTargets if settings.task == CLASSIFICATION else ValueTargets
    function = find_saved_function(settings.loss)
    table, calibration, bookmark = record["table"], record["calibration"], record["bookmark"]
    if bookmark:
        bookmark = Bookmark(
            **bookmark | {"best": bookmark["best"] and Parameters(*bookmark["best"])}
        )
    column = checks.whole(0, len(record["scaling"]["shift"]) - 1)
    tails = {column("column", at): Tails.checked(each) for at, each in record["scaling"]["tails"]}
    return State(
        objective=Objective(settings, function, kind(**record["targets"])),
        scaling=Scaling(**record["scaling"] | {"tails": tails or None}),
        parameters=Parameters(record["weights"], record["biases"]),
        table=TableEncoding.from_record(table) if table else None,
        target_names=tuple(map(str, record["target_names"])),
        moments=[Parameters(*moment) for moment in record["moments"]],
        steps=record["steps"],
        samples=record["samples"],
        history=History(map(dict, record["history"])),
        best_epoch=record["best_epoch"],
        calibration=Calibration(**calibration) if calibration else None,
        bookmark=bookmark or None,
        row_counts=checks.several(checks.whole(0), 2)("row_counts", record["row_counts"]),
        findings=tuple(map(str, record["findings"])),
    )


def load_state(path: str | os.PathLike[str]) -> State:
    record = read_record(path)
    try:
        state = _restore(record)
        _check(state)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a usable fastnet model: {error}") from None
    return state
