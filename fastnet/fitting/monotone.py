"""Make a prediction monotone in some columns, by fixing the signs of weights.

Half of each hidden layer's units may only move with the prediction as those columns change, and the
other half only against it. That is a unit's *direction*, 1 or -1. An input or output has a
direction too, which is 0 if it is free. A weight's sign is the product of its two ends' directions,
so every path from a monotone column to an output pushes the same way. The optimiser sets a weight
to 0 if a step would give it the wrong sign.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from fastnet.base.types import Array, Values
from fastnet.engine.net import Parameters, by_layer
from fastnet.errors import InputError, attempt_all
from fastnet.inputs.columns.base import REASONS, Column, LeftOut
from fastnet.inputs.columns.number import NumberColumn
from fastnet.inputs.learning import Encoding
from fastnet.inputs.scaling import Scaling
from fastnet.inputs.table_encoding import TableEncoding
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.messages import message, option
from fastnet.tables.frames import find_column
from fastnet.targets.objective import Objective
from fastnet.targets.regression import ValueObjective

# Weights of one sign add up where random ones would cancel, so they start at this share of the
# usual size.
INITIAL_SHARE = 0.5


def _refusal(reason: str) -> InputError:
    return InputError(t"{option('monotone')} {reason}")


def _directions_of(column: Column) -> Values:
    """Return the direction in which each of a column's inputs moves as its number grows."""
    if isinstance(column, LeftOut):
        raise _refusal(f"names {column.name!r}, which is left out: {REASONS[column.reason]}")
    if not (isinstance(column, NumberColumn) and column.has_slope):
        raise _refusal(f"needs columns of numbers, and {column.name!r} is not one")
    return column.directions


def _input_directions(encoding: Encoding, monotone: Sequence[tuple[str, int]]) -> Values:
    """Return the direction of each input, before any bins."""
    directions = np.zeros(encoding.width)

    def mark(wanted: str, direction: int) -> None:
        if isinstance(encoding, TableEncoding):
            name = find_column(encoding.names, wanted)
            span = encoding.spans[name]
            own = _directions_of(encoding.columns[encoding.names.index(name)])
        else:  # An array's column is the one input at its own position.
            name = find_column(list(map(str, range(encoding.column_count))), wanted)
            span, own = slice(int(name), int(name) + 1), np.ones(1)
        if directions[span].any():
            raise _refusal(f"names column {name!r} twice")
        directions[span] = direction * own

    attempt_all(partial(mark, *pair) for pair in monotone)
    return directions


def _output_directions(objective: Objective[Any]) -> Values:
    """Return the direction of each output, or refuse a prediction that signs cannot constrain."""
    settings, kernel = objective.settings, objective.kernel
    loss = option("loss", settings.loss)
    if objective.has_two_classes:
        return np.array([-1.0, 1.0])[-kernel.outputs :]
    if objective.classes is not None and objective.encoder.form != "multilabel":
        raise _refusal(f"needs two classes or a regression, not {len(objective.classes)} classes")
    if settings.output == "softmax":
        raise _refusal("cannot move all the outputs of a softmax one way, since they sum to 1")
    if objective.function.has_components:
        raise _refusal(message(t"does not go with {loss}, whose components can trade places"))
    if isinstance(objective, ValueObjective) and objective.mean_follows_spread:
        transform = option("target_transform")
        raise _refusal(message(t"does not go with both {loss} and {transform}; give only one"))
    # The first outputs are the centres. Any others, such as a spread, stay free.
    return np.where(np.arange(kernel.outputs) < kernel.targets, 1.0, 0.0)


def weight_signs(
    objective: Objective[Any], encoding: Encoding, scaling: Scaling
) -> Parameters | None:
    """Return the sign that each parameter must keep, with 0 for either, or None if all are free."""
    settings, bins = objective.settings, scaling.bins
    if not settings.monotone:
        return None
    outputs = _output_directions(objective)
    for name in settings.activation:
        if not ACTIVATIONS[name].never_falls:
            raise _refusal(message(t"does not go with {option('activation', name)}, which dips"))
    inputs = _input_directions(encoding, settings.monotone)
    hidden = (np.resize([1, -1], width) for width in settings.hidden)
    directions = [inputs.repeat(bins.inputs if bins else 1), *hidden, outputs]
    weights = [np.outer(below, above).astype(np.float32) for below, above in pairwise(directions)]
    signs = by_layer(weights, [np.zeros_like(layer[0]) for layer in weights])
    if bins:  # A negative gate, the multiplier on a column, would reverse it.
        signs[0]["gates"] = np.abs(inputs).astype(np.float32)
    return signs


def with_signs(weights: list[Array], signs: Parameters) -> list[Array]:
    """Give random initial weights the signs that they must keep."""
    wanted = (layer["weights"] for layer in signs)
    return [
        np.where(sign, INITIAL_SHARE * sign * np.abs(layer), layer)
        for layer, sign in zip(weights, wanted, strict=True)
    ]
