"""Convert between the net's weights and scikit-learn's `coefs_` and `intercepts_`.

The net works on scaled inputs and targets. `coefs_` must work on the user's own units, so the
scaling is multiplied into the first and last layers.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from fastnet.base.types import RawArray
from fastnet.engine.net import by_group, by_layer, check_parameters
from fastnet.fitted.state import State
from fastnet.inputs.array_encoding import ArrayEncoding
from fastnet.inputs.scaling import Scaling

Layers = list[RawArray]


def _copied(layers: Layers, dtype: DTypeLike) -> Layers:
    return [np.array(layer, dtype) for layer in layers]


def fold_scaling(state: State, dtype: DTypeLike) -> tuple[Layers, Layers]:
    """Return weights and biases that take raw inputs, and give outputs in the target's units."""
    weights, biases = (_copied(each, np.float64) for each in by_group(state.net.parameters))
    weights[0] *= state.scaling.scale[:, None]
    shift = state.scaling.shift.copy()
    assert isinstance(state.encoding, ArrayEncoding)
    for position, column in state.encoding.by_position.items():
        shift[position] += column.origin
    biases[0] -= np.einsum("i,ij->j", shift, weights[0])
    if units := state.objective.units:
        centre, scale = units
        means = slice(len(scale))
        if state.settings.output == "exp":
            biases[-1][means] += np.log(scale)
        else:
            weights[-1][:, means] *= scale
            biases[-1][means] = biases[-1][means] * scale + centre
    weights, biases = ([a.astype(dtype, copy=False) for a in each] for each in (weights, biases))
    return weights, biases


def with_coefficients(state: State, weights: Layers, biases: Layers) -> State:
    """Return a state that has these coefficients, and so needs no scaling."""
    parameters = by_layer(_copied(weights, np.float32), _copied(biases, np.float32))
    check_parameters(parameters, state.net.widths)
    objective, scaling = state.objective, state.scaling
    if units := objective.units:
        unscaled = replace(objective.encoder, shift=units[0] * 0, scale=np.ones_like(units[1]))
        objective = replace(objective, encoder=unscaled)
    shift, scale = np.zeros_like(scaling.shift), np.ones_like(scaling.scale)
    scaling = Scaling(shift, scale, scaling.pixels, scaling.density, peak=0.0, faint=0.0)
    return replace(
        state,
        objective=objective,
        encoding=ArrayEncoding(len(shift)),
        scaling=scaling,
        nets=[state.net.with_parameters(parameters)],
        calibration=None,
    )
