"""A model's state as a file's record, and back. What is read is checked before it is used."""

import os
from dataclasses import fields
from typing import Any

from fastnet.base import checks
from fastnet.base.limits import check_network
from fastnet.engine.net import by_group, by_layer, check_parameters
from fastnet.errors import InputError
from fastnet.fitted.migrations import Record
from fastnet.fitted.model_file import write_record
from fastnet.fitted.state import Bookmark, History, OptimizerState, State, make_descent, make_net
from fastnet.inputs.encoding import TableEncoding
from fastnet.inputs.scaling import Scaling
from fastnet.inputs.tails import Tails
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.family import find_saved_function
from fastnet.options.settings import GIVEN_ROWS, Settings, check_options
from fastnet.targets.calibration import Calibration
from fastnet.targets.tasks import OBJECTIVES


def _fields(item: Any) -> Any:
    """A dataclass's fields, with no copy of its arrays."""
    return item and {each.name: getattr(item, each.name) for each in fields(item)}


def to_record(state: State) -> Record:
    (weights, biases), (optimizer,) = by_group(state.net.parameters), state.optimizers
    bookmark = state.bookmark
    return {
        "settings": vars(state.settings),
        "targets": _fields(state.objective.targets),
        "target_names": state.target_names,
        "table": state.table and state.table.to_record(),
        "scaling": _fields(state.scaling) | {"tails": list((state.scaling.tails or {}).items())},
        "weights": weights,
        "biases": biases,
        "moments": list(map(by_group, optimizer.moments)),
        "steps": optimizer.steps,
        "samples": state.samples,
        "history": list(state.history),
        "best_epoch": state.best_epoch,
        "calibration": _fields(state.calibration),
        "bookmark": bookmark
        and _fields(bookmark) | {"best": bookmark.best and by_group(bookmark.best)},
        "row_counts": state.row_counts,
        "findings": state.findings,
    }


def _settings(record: Record) -> Settings:
    unchecked: Record = {"validation": GIVEN_ROWS} if record["validation"] == GIVEN_ROWS else {}
    return Settings.of(check_options(record | dict.fromkeys(unchecked)) | unchecked)


def _check(state: State) -> None:
    objective, scaling, bookmark = state.objective, state.scaling, state.bookmark
    settings, ((moments, steps),) = state.settings, state.optimizers
    objective.check(state.calibration)
    widths = (len(scaling.shift), *settings.hidden, objective.kernel.outputs)
    check_network(checks.several(checks.whole(1))("a layer's width", widths))
    best = [bookmark.best] if bookmark and bookmark.best else []
    for parameters in (state.net.parameters, *moments, *best):
        check_parameters(parameters, widths)
    checks.finite_arrays(scaling, widths[:1], "shift", "scale")
    density = 0 if scaling.density is None else scaling.density
    checks.several(checks.non_negative)(
        "scaling", (scaling.peak, scaling.faint, scaling.knee, density)
    )
    checks.positive("knee_unit", scaling.knee_unit)
    checks.several(checks.whole(0))("steps and samples", (steps, state.samples))
    checks.whole(0, len(state.history))("best_epoch", state.best_epoch or 0)
    checks.whole(0)("batch", bookmark.batch if bookmark else 0)
    fits = len(moments) == make_descent(settings, 1).moments
    fits &= settings.output in (objective.function.formulas or ("sigmoid", "softmax", "linear"))
    if not fits or (state.table and state.table.width != widths[0]):
        raise InputError("its members do not fit each other")


def _restore(record: Record, function: ErrorFunction | None) -> State:
    settings = _settings(record["settings"])
    kind, function = OBJECTIVES[settings.task], function or find_saved_function(settings.loss)
    table, calibration, bookmark = record["table"], record["calibration"], record["bookmark"]
    if bookmark:
        bookmark = Bookmark(**bookmark | {"best": bookmark["best"] and by_layer(*bookmark["best"])})
    column = checks.whole(0, len(record["scaling"]["shift"]) - 1)
    tails = {column("column", at): Tails.checked(each) for at, each in record["scaling"]["tails"]}
    return State(
        table=TableEncoding.from_record(table) if table else None,
        scaling=Scaling(**record["scaling"] | {"tails": tails or None}),
        objective=kind(settings, function, kind.encoder(**record["targets"])),
        target_names=tuple(map(str, record["target_names"])),
        nets=[make_net(settings, by_layer(record["weights"], record["biases"]))],
        optimizers=[
            OptimizerState([by_layer(*each) for each in record["moments"]], record["steps"])
        ],
        calibration=Calibration(**calibration) if calibration else None,
        samples=record["samples"],
        history=History(map(dict, record["history"])),
        best_epoch=record["best_epoch"],
        bookmark=bookmark or None,
        row_counts=checks.several(checks.whole(0), 2)("row_counts", record["row_counts"]),
        findings=tuple(map(str, record["findings"])),
    )


def from_record(record: Record, origin: object, function: ErrorFunction | None = None) -> State:
    """`function` is a custom one, which the record knows only by name."""
    try:
        state = _restore(record, function)
        _check(state)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{origin} is not a usable fastnet model: {error}") from None
    return state


def save_state(state: State, path: str | os.PathLike[str]) -> None:
    write_record(to_record(state), path)
