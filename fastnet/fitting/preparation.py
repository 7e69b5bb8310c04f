"""From the caller's data and options to an untrained model and the examples to train it on."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.engine.arena import Parameters
from fastnet.engine.learner import Examples
from fastnet.engine.rows import Indices, Rows
from fastnet.engine.statistics import Statistics, column_statistics
from fastnet.errors import InputError, list_some, warn
from fastnet.fitted.state import State
from fastnet.fitting.holdout import VALIDATION, split_orders
from fastnet.fitting.initial import initial_parameters
from fastnet.inputs.drift import Drift
from fastnet.inputs.learning import (
    Inputs,
    Survey,
    encoded_rows,
    learn_array,
    learn_frame,
    survey_frame,
    training_rows,
)
from fastnet.inputs.tails import Taming
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.kernels.machine import thread_limit
from fastnet.losses.definition import REGRESSION
from fastnet.options import defaults
from fastnet.options.declaration import GIVEN_ROWS, Settings
from fastnet.tables.frames import as_pandas, is_frame
from fastnet.targets.labels import ClassTargets
from fastnet.targets.objective import (
    Objective,
    check_sample_weight,
    choose_function,
    choose_task,
    learn_targets,
    target_array,
)
from fastnet.targets.values import as_columns, transform

OTHER_DATA = "cannot resume: the data, or the rows held out, differ from the saved run's"


class Part(NamedTuple):
    """Training or validation rows, with the targets also as the caller gave them."""

    examples: Examples
    y: NDArray[Any]


class Extras(NamedTuple):
    """The options that hold data, and so are not kept in the settings."""

    validation: Any = None
    sample_weight: Any = None
    classes: Any = None
    weights: Any = None
    biases: Any = None
    several_labels: bool = False  # even if each of these rows has just one
    # Of the whole table, if the rows are only a part of it.
    columns: Survey = None
    all_targets: Any = None


def weighted_order(count: int, sample_weight: NDArray[np.float64] | None) -> Indices:
    """The rows that count. One of weight 0 plays no part at all."""
    if count == 0:
        raise InputError("x has no rows")
    return np.arange(count) if sample_weight is None else np.flatnonzero(sample_weight)


def _checked_part(
    state: State, x: Any, y: Any, sample_weight: Any, name: str, drift: Drift
) -> tuple[Part, Statistics]:
    objective = state.objective
    rows = encoded_rows(x, state.table, state.scaling, drift, read_often=True)
    sample_weight = check_sample_weight(sample_weight, rows.count)
    order = weighted_order(rows.count, sample_weight)
    stats = column_statistics(rows, order, thread_limit(objective.settings.threads), name)
    y = matched_targets(state, y, rows.count)
    targets = objective.encode(y)
    return Part(
        Examples(rows, order, targets, objective.row_weights(y, sample_weight, order)), y
    ), stats


def in_order(y: Any, wanted: tuple[str, ...]) -> Any:
    """A frame of targets with these names is put in their order."""
    y = as_pandas(y)
    names = target_names(y)
    if names != wanted and sorted(names) == sorted(wanted):
        return y.iloc[:, [names.index(name) for name in wanted]]
    return y


def matched_targets(state: State, y: Any, count: int) -> NDArray[Any]:
    return target_array(in_order(y, state.target_names), count)


def validation_part(state: State, pair: Any) -> Part:
    return _checked_part(state, pair[0], pair[1], None, "the validation x", Drift())[0]


def _wake_targets(state: State, part: Part) -> tuple[State, Part]:
    """A target that was constant gets its scale once it varies."""
    objective, targets = state.objective, state.objective.targets
    if isinstance(targets, ClassTargets) or objective.settings.scale is None:
        return state, part
    woken = targets.woken(
        part.y, part.examples.order, objective.function, objective.settings.output
    )
    if woken is targets:
        return state, part
    objective = replace(objective, targets=woken)
    examples = part.examples._replace(targets=objective.encode(part.y))
    return replace(state, objective=objective, calibration=None), Part(examples, part.y)


def prepare_more(state: State, x: Any, y: Any, sample_weight: Any) -> tuple[State, Part]:
    """More rows for a trained model. A column that was constant joins in, from weights of 0."""
    drift = Drift()
    part, stats = _checked_part(state, x, y, sample_weight, "x", drift)
    warn(drift.sentences())
    scaling = state.scaling.widened(stats)
    if scaling is not state.scaling:
        (first, *others), biases = state.parameters
        first = first * (scaling.scale == state.scaling.scale)[:, None]
        state = replace(state, scaling=scaling, parameters=Parameters([first, *others], biases))
    return _wake_targets(state, part)


def hold_out_part(part: Part, share: float, settings: Settings) -> tuple[Part, Part | None]:
    orders = split_orders(
        part.y, part.examples.order, share, settings.task, settings.seed, VALIDATION
    )
    kept, held = (Part(part.examples._replace(order=order), part.y) for order in orders)
    return kept, held if len(orders[1]) else None


def target_names(y: Any) -> tuple[str, ...]:
    names = y.columns if is_frame(y) else [getattr(y, "name", None)]
    return tuple(str(name) for name in names if name is not None)


def target_findings(
    objective: Objective, y: Any, order: Indices | None, declared: Any
) -> tuple[str, ...]:
    """Targets that are probably mistakes, among the rows in `order` or else all."""
    targets, lines = objective.targets, getattr(y, "index", [])
    if isinstance(targets, ClassTargets):
        return tuple(targets.lookalikes()) if declared is None else ()
    in_file = getattr(lines, "name", None) == "line"
    wild = [
        f"{value:.15g} " + (f"on line {lines[row]}" if in_file else f"in row {row}")
        for row, value in targets.wild_cells(np.asarray(y), order)
    ]
    cure = "If they are mistakes or codes, correct or delete those rows."
    return (f"Targets far from all others: {list_some(wild, 5)}. {cure}",) if wild else ()


def _training_part(
    objective: Objective, rows: Rows, order: Indices, y: NDArray[Any], sample_weight: Any
) -> Part:
    targets, weights = objective.encode(y), objective.row_weights(y, sample_weight, order)
    if weights is not None:
        if not weights[order].any():
            raise InputError("the sample and class weights are zero for every row")
        weights /= weights[order].mean(dtype=np.float64)
    return Part(Examples(rows, order, targets, weights), y)


def _taming(y: NDArray[Any], order: Indices, given: dict[str, Any]) -> Taming | None:
    if given.get("scale", "auto") is None:
        return None
    is_regression, power = given["task"] == REGRESSION, given.get("target_transform")

    def amounts() -> NDArray[np.float64] | None:
        return transform(as_columns(y[order]), power) if is_regression else None

    names = given.get("activation", defaults.ACTIVATION) if given.get("hidden") != () else ()
    return Taming(amounts, any(ACTIVATIONS[name].bounded for name in names))


def _inputs(
    x: Any,
    y: NDArray[Any],
    order: Indices,
    held: Indices,
    given: dict[str, Any],
    extras: Extras,
    saved: State | None,
) -> Inputs:
    """`x` is a frame or Rows. A resumed run keeps the encoding that it began with."""
    if saved:
        source = x if is_frame(x) else x.sparse or x.array
        if is_frame(x) != bool(saved.table):
            raise InputError(OTHER_DATA)
        rows = encoded_rows(source, saved.table, saved.scaling, Drift(), read_often=True)
        return Inputs(rows, saved.table, saved.scaling, given["image_shape"] or None)
    taming = _taming(y, order, given)
    columns = extras.columns or survey_frame(x, y, given["task"], given)
    if columns is not None:
        return learn_frame(x, columns, order, given, taming)
    return learn_array(x, order, held, given, taming)


def prepare(
    x: Any, y: Any, given: dict[str, Any], extras: Extras, saved: State | None = None
) -> tuple[State, Part, Part | None]:
    x, given_y = as_pandas(x), as_pandas(y)
    given = defaults.with_recipe(given)
    x = x if is_frame(x) else training_rows(x, given)
    count = len(x) if is_frame(x) else x.count
    sample_weight = check_sample_weight(extras.sample_weight, count)
    counted = weighted_order(count, sample_weight)
    y = target_array(given_y, count)
    task = choose_task(given, y, extras.classes, getattr(given_y, "dtype", None))
    function = choose_function(given, task)

    share = given.get("validation", defaults.validation_share(len(counted), task))
    share = share if extras.validation is None else 0.0
    order, held = split_orders(y, counted, share, task, given.get("seed", 0), VALIDATION)
    validation = GIVEN_ROWS if extras.validation is not None else share * (len(held) > 0)
    given = given | {"task": task, "validation": validation}
    targets, given["output"] = learn_targets(
        given, function, y, order, extras.classes, extras.several_labels
    )
    if extras.weights is not None:
        given.setdefault("hidden", tuple(len(layer) for layer in extras.weights[1:]))
    rows, table, scaling, shape = _inputs(x, y, order, held, given, extras, saved)
    given["image_shape"] = shape or False

    outputs = targets.outputs if isinstance(targets, ClassTargets) else len(targets.shift)
    settings = defaults.fill_in(given, function, len(order), rows.width, outputs, scaling.pixels)
    if isinstance(targets, ClassTargets):
        targets = targets.aimed_at(settings.targets, settings.output)
    objective = Objective(settings, function, targets)
    training = _training_part(objective, rows, order, y, sample_weight)
    widths = (rows.width, *settings.hidden, objective.kernel.outputs)
    parameters = initial_parameters(
        widths, settings, len(order), bool(shape), extras.weights, extras.biases
    )
    if extras.all_targets is not None:
        findings = target_findings(objective, extras.all_targets, None, extras.classes)
    else:
        indexed, weighed = hasattr(given_y, "iloc"), sample_weight is not None
        findings = target_findings(
            objective, given_y if indexed else y, counted if weighed else None, extras.classes
        )
    state = State(objective, scaling, parameters, table, target_names(given_y), findings=findings)
    held_out = Part(training.examples._replace(order=held), y) if len(held) else None
    if extras.validation is not None:
        held_out = validation_part(state, extras.validation)
    row_counts = len(order), len(held_out.examples.order) if held_out else 0
    return replace(state, row_counts=row_counts), training, held_out


def fingerprint(state: State, parts: Iterable[Part | None], table_text: str = "None") -> str:
    """A hash of the data, by which a resumed run knows its own."""
    classes = getattr(state.objective.targets, "classes", np.zeros(0))
    shift = getattr(state.objective.targets, "shift", np.zeros(0))
    digest = hashlib.sha256(f"({classes.tolist()!r}, {shift.tolist()!r}, {table_text})".encode())
    examples = [part.examples for part in parts if part]
    for rows, order, targets, weights in examples:
        digest.update(repr((rows.count, rows.width)).encode())
        for array in (order, targets, weights):
            digest.update(b"" if array is None else array.tobytes())
    for rows in dict.fromkeys(each.rows for each in examples):
        pieces: Any = rows.sparse[:3] if rows.sparse else (chunk for _, chunk in rows.chunks())
        for piece in pieces:
            digest.update(piece.data)
    return digest.hexdigest()
