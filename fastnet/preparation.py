"""From the caller's data and options to an untrained model and the examples to train it on."""

import hashlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet import defaults
from fastnet.engine.arena import Parameters
from fastnet.engine.learner import Examples
from fastnet.engine.rows import Indices, Rows
from fastnet.engine.statistics import Statistics, column_statistics
from fastnet.errors import InputError
from fastnet.holdout import VALIDATION, split_orders
from fastnet.initial import initial_parameters
from fastnet.kernels.machine import thread_limit
from fastnet.labels import ClassTargets
from fastnet.limits import MAX_INPUTS, check_limit
from fastnet.objective import (
    Objective,
    check_sample_weight,
    choose_function,
    choose_task,
    learn_targets,
    target_array,
)
from fastnet.options import GIVEN_ROWS, Settings
from fastnet.scaling import Scaling, looks_like_pixels
from fastnet.state import State
from fastnet.tables.encoding import TableEncoding, is_frame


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


def encoded_rows(x: Any, table: TableEncoding | None, width: int, read_often: bool = False) -> Rows:
    """New rows for a model of `width` inputs."""
    rows = Rows(table.encode(x) if table else x, read_often=read_often)
    if rows.width != width:
        raise InputError(f"x has {rows.width} columns, but the model was trained on {width}")
    return rows


def weighted_order(count: int, sample_weight: NDArray[np.float64] | None) -> Indices:
    """The rows that count. One of weight 0 plays no part at all."""
    if count == 0:
        raise InputError("x has no rows")
    return np.arange(count) if sample_weight is None else np.flatnonzero(sample_weight)


def _checked_part(
    state: State, x: Any, y: Any, sample_weight: Any, name: str
) -> tuple[Part, Statistics]:
    objective = state.objective
    rows = encoded_rows(x, state.table, len(state.scaling.shift), read_often=True)
    sample_weight = check_sample_weight(sample_weight, rows.count)
    order = weighted_order(rows.count, sample_weight)
    stats = column_statistics(rows, order, thread_limit(objective.settings.threads), name)
    y = matched_targets(state, y, rows.count)
    targets = objective.encode(y)
    return Part(
        Examples(rows, order, targets, objective.row_weights(y, sample_weight, order)), y
    ), stats


def matched_targets(state: State, y: Any, count: int) -> NDArray[Any]:
    """A frame of targets is put in the order of the one that the model was trained on."""
    names = _target_names(y)
    if names != state.target_names and sorted(names) == sorted(state.target_names):
        y = y.iloc[:, [names.index(name) for name in state.target_names]]
    return target_array(y, count)


def validation_part(state: State, pair: Any) -> Part:
    return _checked_part(state, pair[0], pair[1], None, "the validation x")[0]


def prepare_more(state: State, x: Any, y: Any, sample_weight: Any) -> tuple[State, Part]:
    """More rows for a trained model. A column that was constant joins in, from weights of 0."""
    part, stats = _checked_part(state, x, y, sample_weight, "x")
    scaling = state.scaling.widened(stats)
    if scaling is not state.scaling:
        (first, *others), biases = state.parameters
        first = first * (scaling.scale == state.scaling.scale)[:, None]
        state = replace(state, scaling=scaling, parameters=Parameters([first, *others], biases))
    return state, part


def hold_out_part(part: Part, share: float, settings: Settings) -> tuple[Part, Part | None]:
    orders = split_orders(
        part.y, part.examples.order, share, settings.task, settings.seed, VALIDATION
    )
    kept, held = (Part(part.examples._replace(order=order), part.y) for order in orders)
    return kept, held if len(orders[1]) else None


def _target_names(y: Any) -> tuple[str, ...]:
    names = y.columns if is_frame(y) else [getattr(y, "name", None)]
    return tuple(str(name) for name in names if name is not None)


def _learn_inputs(
    x: Any, rows: Rows | None, order: Indices, held: Indices, given: dict[str, Any]
) -> tuple[Rows, TableEncoding | None, Scaling, bool]:
    """The rows as numbers, how to encode and scale more of them, and whether they are pixels."""
    scaled, table = given.get("scale", "auto") is not None, None
    threads = thread_limit(given.get("threads"))
    if rows is None:
        table, encoded = TableEncoding.learn(x, order, scaled, threads)
        rows = Rows(encoded, read_often=True)
    if rows.width == 0:
        raise InputError("x has no columns to learn from")
    check_limit("input columns", rows.width, MAX_INPUTS)
    stats = column_statistics(rows, order, threads)
    if len(held):
        column_statistics(rows, held, threads)  # only to refuse cells that are not finite
    pixels = table.pixels if table else looks_like_pixels(stats)
    return (
        rows,
        table,
        Scaling.learn(stats, scaled, given.get("recipe") != "classic", pixels),
        pixels,
    )


def _training_part(
    objective: Objective, rows: Rows, order: Indices, y: NDArray[Any], sample_weight: Any
) -> Part:
    targets, weights = objective.encode(y), objective.row_weights(y, sample_weight, order)
    if weights is not None:
        if not weights[order].any():
            raise InputError("the sample and class weights are zero for every row")
        weights /= weights[order].mean(dtype=np.float64)
    return Part(Examples(rows, order, targets, weights), y)


def prepare(
    x: Any, y: Any, given: dict[str, Any], extras: Extras
) -> tuple[State, Part, Part | None]:
    given, target_names = defaults.with_recipe(given), _target_names(y)
    rows = None if is_frame(x) else Rows(x, read_often=True)
    count = len(x) if rows is None else rows.count
    sample_weight = check_sample_weight(extras.sample_weight, count)
    order = weighted_order(count, sample_weight)
    y = target_array(y, count)
    task = choose_task(given, y, extras.classes)
    function = choose_function(given, task)

    share = given.get("validation", defaults.validation_share(len(order), task))
    share = share if extras.validation is None else 0.0
    order, held = split_orders(y, order, share, task, given.get("seed", 0), VALIDATION)
    validation = GIVEN_ROWS if extras.validation is not None else share * (len(held) > 0)
    given = given | {"task": task, "validation": validation}
    targets, given["output"] = learn_targets(
        given, function, y, order, extras.classes, extras.several_labels
    )
    rows, table, scaling, pixels = _learn_inputs(x, rows, order, held, given)

    if extras.weights is not None:
        given.setdefault("hidden", tuple(len(layer) for layer in extras.weights[1:]))
    outputs = targets.outputs if isinstance(targets, ClassTargets) else len(targets.shift)
    settings = defaults.fill_in(given, function, len(order), rows.width, outputs, scaling.pixels)
    if isinstance(targets, ClassTargets):
        targets = targets.aimed_at(settings.targets, settings.output)
    objective = Objective(settings, function, targets)
    training = _training_part(objective, rows, order, y, sample_weight)
    widths = (rows.width, *settings.hidden, objective.kernel.outputs)
    parameters = initial_parameters(
        widths, settings, len(order), pixels, extras.weights, extras.biases
    )
    state = State(objective, scaling, parameters, table, target_names)
    if extras.validation is not None:
        return (state, training, validation_part(state, extras.validation))
    return state, training, Part(training.examples._replace(order=held), y) if len(held) else None


def fingerprint(state: State, *parts: Part | None) -> str:
    """A hash of the data, by which a resumed run knows its own."""
    classes = getattr(state.objective.targets, "classes", np.zeros(0))
    shift = getattr(state.objective.targets, "shift", np.zeros(0))
    digest = hashlib.sha256(repr((classes.tolist(), shift.tolist(), state.table)).encode())
    for part in filter(None, parts):
        rows, order, targets, weights = part.examples
        digest.update(repr((rows.count, rows.width)).encode())
        for array in (order, targets, weights):
            digest.update(b"" if array is None else array.tobytes())
    for rows in dict.fromkeys(part.examples.rows for part in filter(None, parts)):
        pieces: Any = rows.sparse[:3] if rows.sparse else (chunk for _, chunk in rows.chunks())
        for piece in pieces:
            digest.update(piece.data)
    return digest.hexdigest()
