"""`coefs_` act on the user's own units, so the model's scaling is folded into them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnet.engine.arena import Parameters
from fastnet.fitted.state import State
from fastnet.inputs.scaling import Scaling
from fastnet.targets.values import ValueTargets

Layers = list[NDArray[Any]]


def fold_scaling(state: State, dtype: np.dtype[Any]) -> tuple[Layers, Layers]:
    weights, biases = ([layer.astype(np.float64) for layer in each] for each in state.parameters)
    weights[0] *= state.scaling.scale[:, None]
    shift = state.scaling.shift.copy()
    for column, tails in (state.scaling.tails or {}).items():  # see `scaling.compressed`
        shift[column] += tails.compress(np.zeros(1))[0]
    biases[0] -= np.einsum("i,ij->j", shift, weights[0])
    targets = state.objective.targets
    if isinstance(targets, ValueTargets):
        means = slice(len(targets.scale))
        if state.objective.settings.output == "exp":
            biases[-1][means] += np.log(targets.scale)
        else:
            weights[-1][:, means] *= targets.scale
            biases[-1][means] = biases[-1][means] * targets.scale + targets.shift
    weights, biases = ([a.astype(dtype, copy=False) for a in each] for each in (weights, biases))
    return weights, biases


def with_coefficients(state: State, weights: Layers, biases: Layers) -> State:
    """The state whose folded coefficients are these."""
    parameters = Parameters(
        *([np.array(layer, np.float32) for layer in each] for each in (weights, biases))
    )
    parameters.check(state.parameters.widths)
    objective, scaling = state.objective, state.scaling
    if isinstance(targets := objective.targets, ValueTargets):
        unscaled = replace(targets, shift=targets.shift * 0, scale=np.ones_like(targets.scale))
        objective = replace(objective, targets=unscaled)
    shift, scale = np.zeros_like(scaling.shift), np.ones_like(scaling.scale)
    scaling = Scaling(shift, scale, scaling.pixels, scaling.density, peak=0.0, faint=0.0)
    return replace(
        state, objective=objective, scaling=scaling, parameters=parameters, calibration=None
    )
