"""From the caller's data and options to an untrained model and the examples to train it on."""

from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.processor import thread_limit
from fastnet.base.types import Indices
from fastnet.engine.bins import Bins
from fastnet.engine.net import Net
from fastnet.engine.rows import Rows
from fastnet.engine.runner import Examples
from fastnet.engine.statistics import Statistics, column_statistics
from fastnet.errors import InputError, warn
from fastnet.fitted.state import OptimizerState, State, make_net
from fastnet.fitting.holdout import VALIDATION, Labelled, choose_validation_rows, hold_out_orders
from fastnet.fitting.initial import Situation, initial_parameters
from fastnet.fitting.resuming import OTHER_DATA
from fastnet.fitting.subsets import Subset, Subsets, constant_guess
from fastnet.inputs.drift import Drift
from fastnet.inputs.framing import Framing
from fastnet.inputs.learning import (
    Inputs,
    Survey,
    add_bins,
    count_columns,
    encoded_rows,
    is_narrow_table,
    learn_array,
    learn_frame,
    learn_framing,
    survey_frame,
    training_rows,
)
from fastnet.inputs.picture_files import are_pictures
from fastnet.inputs.scaling import LARGEST_INPUT
from fastnet.inputs.tails import Taming
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.kernels.machine import HAS_BFLOAT16
from fastnet.losses.definition import REGRESSION
from fastnet.options import defaults
from fastnet.options.settings import Settings, uses_bins
from fastnet.tables.frames import as_pandas, is_frame
from fastnet.targets.arrays import (
    check_sample_weight,
    in_order,
    strata_of,
    target_array,
    target_names,
)
from fastnet.targets.digest import digest_targets
from fastnet.targets.objective import Objective, SeenTargets
from fastnet.targets.sides import Sides, as_rates, check_use
from fastnet.targets.tasks import OBJECTIVES, choose_function, choose_task
from fastnet.targets.values import as_columns, transform

FEW_CELLS = 2**14  # that NumPy checks sooner than a kernel can be set up
NO_BFLOAT16 = (
    "fastnet has no bfloat16 instruction on this processor, so precision='bfloat16' gains nothing "
    "here: it is slower than float32."
)


class Extras(NamedTuple):
    """The options that hold data, and so are not kept in the settings."""

    validation: Any = None
    sample_weight: Any = None
    classes: Any = None
    weights: Any = None
    biases: Any = None
    sides: Sides | None = None
    several_labels: bool = False  # even if each of these rows has just one
    # Of the whole table, if the rows are only some of it.
    columns: Survey = None
    all_targets: Any = None
    decimal: str | None = None  # the mark in the file that it was read from
    framing: Framing | None = None  # by which it was read from pictures


def weighted_order(count: int, sample_weight: NDArray[np.float64] | None) -> Indices:
    """The rows that count. One of weight 0 is left out altogether."""
    if count == 0:
        raise InputError("x has no rows")
    return np.arange(count) if sample_weight is None else np.flatnonzero(sample_weight)


def _checked_subset(state: State, given: Labelled, sample_weight: Any, drift: Drift) -> Subset:
    objective, (x, y, sides) = state.objective, given
    objective.check_sides(sides)
    rows = state.rows_of(x, drift, read_often=True)
    sample_weight = check_sample_weight(sample_weight, rows.count)
    order = weighted_order(rows.count, sample_weight)
    y = matched_targets(state, y, rows.count)
    targets = objective.encode(y, matched_sides(state, sides, rows.count))
    return Subset(Examples(rows, order, targets, objective.weigh_rows(y, sample_weight, order)), y)


def _statistics(state: State, subset: Subset, name: str) -> Statistics:
    """Finding them also refuses any cell that is not finite."""
    return column_statistics(*subset.examples[:2], thread_limit(state.settings.threads), name)


def matched_targets(state: State, y: Any, count: int) -> NDArray[Any]:
    return target_array(in_order(y, state.target_names), count)


def matched_sides(state: State, sides: Sides | None, count: int) -> Sides | None:
    return sides and sides.matched(count, getattr(state.objective.targets, "side_names", ()))


def validation_subset(state: State, rows: Any) -> Subset:
    subset = _checked_subset(state, Labelled(*rows), None, Drift())
    _statistics(state, subset, "the validation x")
    return subset


def _restart_columns(net: Net, columns: NDArray[np.bool_], bins: Bins | None) -> Net:
    first, *others = net.parameters
    if bins:
        first["gates"] = np.where(columns, np.float32(1), first["gates"])
    first["weights"] = first["weights"] * ~columns.repeat(bins.inputs if bins else 1)[:, None]
    return net.with_parameters([first, *others])


def prepare_more(state: State, rows: Labelled, sample_weight: Any) -> tuple[State, Subset]:
    """More rows for a trained model. A column that was constant joins in, from weights of 0."""
    drift = Drift()
    subset, scaling = _checked_subset(state, rows, sample_weight, drift), state.scaling
    cells = subset.examples.rows.array
    is_plain = cells.size <= FEW_CELLS and np.abs(cells).max(initial=0) < LARGEST_INPUT
    if scaling.knee or not (is_plain and scaling.scale.all()):
        scaling = scaling.widened(_statistics(state, subset, "x"))
    warn(drift.sentences())
    if scaling is not state.scaling:
        joining = scaling.scale != state.scaling.scale
        nets = [_restart_columns(net, joining, scaling.bins) for net in state.nets]
        state = replace(state, scaling=scaling, nets=nets)
    objective = state.objective.adapted(subset.y, subset.examples.order)
    if objective is state.objective:
        return state, subset
    sides = matched_sides(state, rows.sides, len(subset.y))
    examples = subset.examples._replace(targets=objective.encode(subset.y, sides))
    return replace(state, objective=objective, calibration=None), Subset(examples, subset.y)


def hold_out_subset(subset: Subset, share: float, settings: Settings) -> Subsets:
    examples, y = subset
    orders = hold_out_orders(y, examples.order, share, settings.task, settings.seed, VALIDATION)
    kept, held = map(subset.only, orders)
    return Subsets(kept, held if len(orders[1]) else None)


def _training_subset(
    objective: Objective[Any], rows: Rows, seen: SeenTargets, sample_weight: Any
) -> Subset:
    y, order = seen.y, seen.order
    targets, sample_weight = (
        objective.encode(y, seen.sides),
        objective.weigh_rows(y, sample_weight, order),
    )
    if sample_weight is not None:
        if not sample_weight[order].any():
            raise InputError("the sample and class weights are zero for every row")
        sample_weight /= sample_weight[order].mean(dtype=np.float64)
    return Subset(Examples(rows, order, targets, sample_weight), y)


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
    power = given.get("target_transform")
    known = digest_targets(y, order, given["task"], power) if uses_bins(given) else None
    if saved:
        source = x if is_frame(x) else x.sparse or x.array
        if is_frame(x) != bool(saved.table):
            raise InputError(OTHER_DATA)
        rows = encoded_rows(source, saved.table, saved.scaling, Drift(), True, known)
        return Inputs(rows, saved.table, saved.scaling, given["image_shape"] or None)
    taming = _taming(y, order, given)
    if extras.columns is not None:
        inputs = learn_frame(x, extras.columns, order, given, taming, extras.decimal, known)
    else:
        inputs = learn_array(x, order, held, given, taming)
    return add_bins(inputs, known, given.get("bins", 0)) if known else inputs


def choose_recipe(x: Any, order: Indices, given: dict[str, Any], extras: Extras) -> dict[str, Any]:
    """`given` with its recipe's defaults. `x` is a frame with its `extras.columns`, or Rows."""
    has_values = extras.weights is not None or extras.biases is not None
    return defaults.with_chosen_recipe(
        given,
        (len(order), count_columns(x, extras.columns)),
        lambda: not has_values and is_narrow_table(x, extras.columns, order, given),
    )


def prepare(
    x: Any, y: Any, given: dict[str, Any], extras: Extras, saved: State | None = None
) -> tuple[State, Subsets]:
    x, given_y = as_pandas(x), as_pandas(y)
    if are_pictures(x):
        raise InputError("x must hold the rows themselves; read files with fastnet.load_dataset")
    given = defaults.with_recipe(given)
    check_use(extras.sides, choose_function(given, REGRESSION))
    x = x if is_frame(x) else training_rows(x, given)
    count = len(x) if is_frame(x) else x.count
    sample_weight = check_sample_weight(extras.sample_weight, count)
    counted = weighted_order(count, sample_weight)
    y = target_array(given_y, count)
    task = choose_task(given, y, extras.classes, getattr(given_y, "dtype", None))
    function, sides = choose_function(given, task), extras.sides and extras.sides.matched(count)
    if not (saved or extras.columns):
        extras = extras._replace(columns=survey_frame(x, partial(strata_of, y, task), given))
    given = choose_recipe(x, counted, given | {"task": task}, extras)

    sparse = None if is_frame(x) else x.sparse
    shape_and_entries = count, count_columns(x, None), sparse and len(sparse.values)
    given.setdefault("optimizer", defaults.default_optimizer(given, *shape_and_entries))
    order, held, folds, given["validation"] = choose_validation_rows(
        y, counted, given, extras.validation is not None
    )
    seen = SeenTargets(y, order, extras.classes, extras.several_labels, sides)
    targets, given["output"] = OBJECTIVES[task].learn_targets(given, function, seen)
    if extras.weights is not None:
        given.setdefault("hidden", tuple(len(layer) for layer in extras.weights[1:]))
    rows, table, scaling, shape = _inputs(
        x, as_rates(y, sides), order, held[:0] if folds else held, given, extras, saved
    )
    given["image_shape"] = shape or False

    settings = defaults.fill_in(
        given, function, len(order), rows.width, targets.outputs, scaling.pixels
    )
    objective = OBJECTIVES[task](settings, function, targets).with_settings(settings)
    training = _training_subset(objective, rows, seen, sample_weight)
    widths = (scaling.width, *settings.hidden, objective.kernel.outputs)
    guess = cache(partial(constant_guess, objective.kernel, training.examples))
    situation = Situation(widths, len(order), bool(shape), scaling.bins, guess)
    values = extras.weights, extras.biases
    nets = [
        make_net(settings, initial_parameters(situation, settings, member, *values), member)
        for member in range(settings.members)
    ]
    if extras.all_targets is not None:
        findings = objective.findings(extras.all_targets, None, extras.classes)
    else:
        indexed, weighed = hasattr(given_y, "iloc"), sample_weight is not None
        findings = objective.findings(
            given_y if indexed else y, counted if weighed else None, extras.classes
        )
    findings += (NO_BFLOAT16,) * (settings.precision == "bfloat16" and not HAS_BFLOAT16)
    state = State(
        table, scaling, objective, target_names(given_y), nets, [OptimizerState()] * len(nets)
    )
    held_out = training.only(held) if len(held) else None
    if extras.validation is not None:
        held_out = validation_subset(state, extras.validation)
    row_counts = len(order), len(held_out.examples.order) if held_out else 0
    subsets = Subsets(training, held_out, folds, sample_weight, sides)
    framing = shape and learn_framing(shape, rows, order).read_as(extras.framing)
    return replace(state, row_counts=row_counts, findings=findings, framing=framing), subsets
