"""Convert a model's `State` to and from a *record*: the dict of values and arrays in its file.

A file may be damaged or forged, so all that is read is checked before compiled code sees it.
msgspec checks each field against its annotation, and `_check` that the parts fit together.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import get_type_hints

import numpy as np

from fastnet.base import checks
from fastnet.base.fields import Count, restore
from fastnet.base.limits import MAX_ARGUMENTS, check_network
from fastnet.base.types import Array, FilePath
from fastnet.engine.net import Parameters, by_layer, check_parameters
from fastnet.errors import InputError
from fastnet.fitted.migrations import Record
from fastnet.fitted.model_file import as_record, write_record
from fastnet.fitted.nets import make_descent, make_net
from fastnet.fitted.state import Bookmark, History, OptimizerState, Place, Scores, State
from fastnet.inputs.array_encoding import ArrayEncoding
from fastnet.inputs.columns import KINDS
from fastnet.inputs.learning import Encoding
from fastnet.inputs.table_encoding import TableEncoding
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.family import custom_form, find_saved_function
from fastnet.options.choices import check_options
from fastnet.options.settings import GIVEN_ROWS, Settings
from fastnet.options.settling import SPREAD_HIDDEN
from fastnet.targets.tasks import OBJECTIVES

# A layer's groups of parameters. Gates are learned multipliers on the first layer's columns.
GROUPS = ("weights", "biases", "gates")
# The fields of `State` in CONVERTED have their own code below. msgspec reads the rest as saved.
SCORES = ("cv_scores", "future_scores")
CONVERTED = ("encoding", "nets", "objective", "optimizers", "history", "bookmark", *SCORES)
FIELDS = get_type_hints(State, include_extras=True)
PLAIN_FIELDS = {name: kind for name, kind in FIELDS.items() if name not in CONVERTED}


def _flatten(nets: Sequence[Parameters]) -> dict[str, list[Array]]:
    """List each parameter group's arrays, layer after layer and then net after net."""
    layers = [layer for parameters in nets for layer in parameters]
    return {name: [layer[name] for layer in layers if name in layer] for name in GROUPS}


def _unflatten(groups: Record, count: int) -> list[Parameters]:
    """Undo `_flatten`, and return the parameters of each of `count` nets."""
    layers = by_layer(groups["weights"], groups["biases"])
    depth, surplus = divmod(len(layers), count)
    if surplus or len(groups["gates"]) not in (0, count):
        raise InputError("its nets differ in shape")
    for first, gates in zip(layers[::depth], groups["gates"], strict=False):
        first["gates"] = gates
    return [layers[top : top + depth] for top in range(0, len(layers), depth)]


def _encoding_record(encoding: Encoding) -> Record:
    if isinstance(encoding, ArrayEncoding):
        return as_record(encoding)
    columns = [{"kind": column.kind, **as_record(column)} for column in encoding.columns]
    return as_record(encoding) | {"columns": columns}


def _encoding(record: Record) -> Encoding:
    if "columns" not in record:
        return restore(record, ArrayEncoding)
    columns = tuple(restore(each, KINDS[each["kind"]]) for each in record["columns"])
    return replace(restore(record | {"columns": []}, TableEncoding), columns=columns)


def _bookmark_record(bookmark: Bookmark) -> Record:
    """Convert a bookmark, which says where an unfinished run stopped, for saving."""
    places = [(batch, loss, best and _flatten([best])) for batch, loss, best in bookmark.places]
    return as_record(bookmark) | {"places": places}


def _bookmark(record: Record) -> Bookmark:
    places = [
        Place(restore(batch, Count), float(loss), best and _unflatten(best, 1)[0])
        for batch, loss, best in record["places"]
    ]
    return replace(Bookmark(**record), places=places)


def to_record(state: State) -> Record:
    moments, steps = zip(*state.optimizers, strict=True)
    return {
        **{name: getattr(state, name) for name in PLAIN_FIELDS},
        **_flatten([net.parameters for net in state.nets]),
        "settings": state.settings.as_dict(),
        "encoding": _encoding_record(state.encoding),
        "targets": state.objective.encoder,
        "custom_form": custom_form(state.objective.function),
        "moments": list(map(_flatten, zip(*moments, strict=True))),
        "steps": steps,
        "history": list(state.history),
        "bookmark": state.bookmark and _bookmark_record(state.bookmark),
        # Scores are saved as JSON text. Their keys include the user's labels, and a label such as
        # "$array" must not be taken for a reference to an array.
        **{name: (scores := getattr(state, name)) and json.dumps(scores) for name in SCORES},
    }


def _scores(text: str | None) -> Scores | None:
    return dict(json.loads(text)) if text else None


def _settings(record: Record) -> Settings:
    if record["validation"] == GIVEN_ROWS:  # A caller could not choose this value.
        return _settings(record | {"validation": 0.0}).changed(validation=GIVEN_ROWS)
    return Settings(**check_options(record).completed())


def _check(state: State) -> None:
    """Raise InputError unless the shapes and counts of the model's parts agree with each other."""
    objective, scaling, settings = state.objective, state.scaling, state.settings
    inputs = state.encoding.width
    scaling.check(inputs)
    objective.check(state.calibration)
    widths = (scaling.width, *settings.hidden, objective.kernel.outputs)
    check_network(checks.several(checks.whole(1))("a layer's width", widths))
    moments, steps = zip(*state.optimizers, strict=True)
    places = state.bookmark.places if state.bookmark else [Place()] * settings.members
    bests = [place.best for place in places if place.best]
    for parameters in chain((net.parameters for net in state.nets), *moments, bests):
        check_parameters(parameters, widths, inputs if scaling.bins else 0)
    if spread := state.calibration and state.calibration.spread_nets:
        spread_widths = (scaling.width, *SPREAD_HIDDEN, len(spread.power))
        for parameters in spread.parameters:
            check_parameters(parameters, spread_widths, inputs if scaling.bins else 0)
    if state.horizon and state.horizon.added_spread is not None:
        checks.finite_arrays(state.horizon, (objective.encoder.outputs,), "added_spread")
    checks.whole(0, len(state.history))("best_epoch", state.best_epoch or 0)
    has_no_steps = not (moments[0] or any(steps) or state.bookmark)
    level_counts = scaling.bins.levels if scaling.bins else np.zeros(inputs)
    has_sound_layout = not settings.distort
    if layout := state.framing and state.framing.layout:
        has_sound_layout = layout.cells == inputs and min(layout.height, layout.width) > 0
    fits = (
        (has_no_steps or len(moments[0]) == make_descent(settings, 1).moments)
        and len(places) == settings.members
        and np.array_equal(level_counts, state.encoding.level_counts)
        and settings.output in (objective.function.formulas or ("sigmoid", "softmax", "linear"))
        and has_sound_layout
    )
    if not fits:
        raise InputError("its members do not fit each other")


def _restore(record: Record, function: ErrorFunction | None) -> State:
    settings = _settings(record["settings"])
    form = checks.several(checks.whole(0, MAX_ARGUMENTS), 2)("form", record["custom_form"])
    function = function or find_saved_function(settings.loss, *form)
    objective = OBJECTIVES[settings.task]
    nets = _unflatten(record, settings.members)
    moments = [_unflatten(each, settings.members) for each in record["moments"]]
    steps = restore(record["steps"], list[Count])
    members = range(settings.members)
    return State(
        **{name: restore(record[name], kind) for name, kind in PLAIN_FIELDS.items()},
        encoding=_encoding(record["encoding"]),
        objective=objective(settings, function, restore(record["targets"], objective.encoder_type)),
        nets=[make_net(settings, parameters, member) for member, parameters in enumerate(nets)],
        optimizers=[OptimizerState([each[at] for each in moments], steps[at]) for at in members],
        history=History(map(dict, record["history"])),
        bookmark=_bookmark(record["bookmark"]) if record["bookmark"] else None,
        cv_scores=_scores(record["cv_scores"]),
        future_scores=_scores(record["future_scores"]),
    )


def from_record(record: Record, origin: object, function: ErrorFunction | None = None) -> State:
    """Rebuild and check a `State`. `origin` names the record's source in an error.

    `function` supplies a custom error function, which the record knows only by its name.
    """
    try:
        state = _restore(record, function)
        _check(state)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{origin} is not a usable fastnet model: {error}") from None
    return state


def save_state(state: State, path: FilePath) -> None:
    write_record(to_record(state), path)
