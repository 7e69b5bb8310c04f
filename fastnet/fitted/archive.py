"""A model's state as a file's record, and back. What is read is checked before it is used."""

import json
import os
from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import chain
from typing import Any

import numpy as np

from fastnet.base import checks
from fastnet.base.limits import MAX_ARGUMENTS, check_network
from fastnet.base.types import Array
from fastnet.engine.bins import Bins
from fastnet.engine.net import Parameters, by_layer, check_parameters
from fastnet.errors import InputError
from fastnet.fitted.migrations import Record
from fastnet.fitted.model_file import write_record
from fastnet.fitted.state import (
    Bookmark,
    History,
    OptimizerState,
    Place,
    State,
    make_descent,
    make_net,
)
from fastnet.inputs.encoding import TableEncoding
from fastnet.inputs.framing import Framing
from fastnet.inputs.scaling import Scaling
from fastnet.inputs.tails import Tails
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.family import custom_form, find_saved_function
from fastnet.options.settings import GIVEN_ROWS, Settings, check_options
from fastnet.targets.calibration import Calibration
from fastnet.targets.tasks import OBJECTIVES

GROUPS = ("weights", "biases", "gates")


def _fields(item: Any) -> Any:
    """A dataclass's fields, with no copy of its arrays."""
    return item and {each.name: getattr(item, each.name) for each in fields(item)}


def _flatten(nets: Sequence[Parameters]) -> dict[str, list[Array]]:
    """Each group's arrays, layer after layer and then net after net."""
    layers = [layer for parameters in nets for layer in parameters]
    return {name: [layer[name] for layer in layers if name in layer] for name in GROUPS}


def _unflatten(groups: Record, count: int) -> list[Parameters]:
    layers, gates = by_layer(groups["weights"], groups["biases"]), groups["gates"]
    depth, surplus = divmod(len(layers), count)
    if surplus or len(gates) not in (0, count):
        raise InputError("its nets differ in shape")
    for first, each in zip(layers[::depth], gates, strict=False):
        first["gates"] = each
    return [layers[top : top + depth] for top in range(0, len(layers), depth)]


def _bookmark_record(bookmark: Bookmark) -> Record:
    places = [(batch, loss, best and _flatten([best])) for batch, loss, best in bookmark.places]
    return {**_fields(bookmark), "places": places}


def _bookmark(record: Record) -> Bookmark:
    places = [
        Place(checks.whole(0)("batch", batch), float(loss), best and _unflatten(best, 1)[0])
        for batch, loss, best in record["places"]
    ]
    return replace(Bookmark(**record), places=places)


def to_record(state: State) -> Record:
    scaling, (moments, steps) = state.scaling, zip(*state.optimizers, strict=True)
    return {
        "settings": vars(state.settings),
        "targets": _fields(state.objective.targets),
        "framing": _fields(state.framing),
        "upright_emnist": state.upright_emnist,
        "custom_form": custom_form(state.objective.function),
        "target_names": state.target_names,
        "table": state.table and state.table.to_record(),
        "scaling": _fields(scaling)
        | {"tails": list((scaling.tails or {}).items()), "bins": _fields(scaling.bins)},
        **_flatten([net.parameters for net in state.nets]),
        "moments": list(map(_flatten, zip(*moments, strict=True))),
        "steps": steps,
        "samples": state.samples,
        "history": list(state.history),
        "best_epoch": state.best_epoch,
        "calibration": _fields(state.calibration),
        "bookmark": state.bookmark and _bookmark_record(state.bookmark),
        "row_counts": state.row_counts,
        "findings": state.findings,
        "strength": state.strength,
        "cv_scores": state.cv_scores and json.dumps(state.cv_scores),  # its keys include labels
    }


def _settings(record: Record) -> Settings:
    unchecked: Record = {"validation": GIVEN_ROWS} if record["validation"] == GIVEN_ROWS else {}
    return Settings.of(check_options(record | dict.fromkeys(unchecked)) | unchecked)


def _check(state: State) -> None:
    objective, scaling, bookmark = state.objective, state.scaling, state.bookmark
    settings, (moments, steps) = state.settings, zip(*state.optimizers, strict=True)
    columns, bins, table = len(scaling.shift), scaling.bins, state.table
    if bins:
        bins.check(columns)
    objective.check(state.calibration)
    widths = (scaling.width, *settings.hidden, objective.kernel.outputs)
    check_network(checks.several(checks.whole(1))("a layer's width", widths))
    places = bookmark.places if bookmark else [Place()] * settings.members
    bests = [place.best for place in places if place.best]
    for parameters in chain((net.parameters for net in state.nets), *moments, bests):
        check_parameters(parameters, widths, columns if bins else 0)
    checks.finite_arrays(scaling, (columns,), "shift", "scale")
    density = 0 if scaling.density is None else scaling.density
    checks.several(checks.non_negative)(
        "scaling", (scaling.peak, scaling.faint, scaling.knee, density)
    )
    checks.positive("knee_unit", scaling.knee_unit)
    checks.several(checks.whole(0))("steps and samples", (*steps, state.samples))
    checks.whole(0, len(state.history))("best_epoch", state.best_epoch or 0)
    checks.share("strength", state.strength)
    is_afresh = not (moments[0] or any(steps) or bookmark)
    fits = is_afresh or len(moments[0]) == make_descent(settings, 1).moments
    fits &= len(places) == settings.members
    levels = bins.levels if bins else np.zeros(columns)
    fits &= np.array_equal(levels, table.levels if table else np.zeros(columns))
    fits &= settings.output in (objective.function.formulas or ("sigmoid", "softmax", "linear"))
    fits &= state.framing.layout.cells == columns if state.framing else not settings.distort
    if not fits:
        raise InputError("its members do not fit each other")


def _restore(record: Record, function: ErrorFunction | None) -> State:
    settings = _settings(record["settings"])
    form = checks.several(checks.whole(0, MAX_ARGUMENTS), 2)("form", record["custom_form"])
    kind = OBJECTIVES[settings.task]
    function = function or find_saved_function(settings.loss, *form)
    table, calibration, bookmark = record["table"], record["calibration"], record["bookmark"]
    bins = record["scaling"]["bins"] and Bins(**record["scaling"]["bins"])
    nets = _unflatten(record, settings.members)
    moments = [_unflatten(each, settings.members) for each in record["moments"]]
    column = checks.whole(0, len(record["scaling"]["shift"]) - 1)
    tails = {column("column", at): Tails.checked(each) for at, each in record["scaling"]["tails"]}
    return State(
        table=TableEncoding.from_record(table) if table else None,
        scaling=Scaling(**record["scaling"] | {"tails": tails or None, "bins": bins or None}),
        objective=kind(settings, function, kind.encoder(**record["targets"])),
        target_names=tuple(map(str, record["target_names"])),
        nets=[make_net(settings, each, member) for member, each in enumerate(nets)],
        optimizers=[
            OptimizerState([each[member] for each in moments], record["steps"][member])
            for member in range(settings.members)
        ],
        calibration=Calibration(**calibration) if calibration else None,
        framing=Framing.from_record(record["framing"]) if record["framing"] else None,
        upright_emnist=checks.boolean("upright_emnist", record["upright_emnist"]),
        samples=record["samples"],
        history=History(map(dict, record["history"])),
        best_epoch=record["best_epoch"],
        bookmark=_bookmark(bookmark) if bookmark else None,
        row_counts=checks.several(checks.whole(0), 2)("row_counts", record["row_counts"]),
        findings=tuple(map(str, record["findings"])),
        strength=record["strength"],
        cv_scores=dict(json.loads(record["cv_scores"])) if record["cv_scores"] else None,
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
