"""Train a finished model for one more epoch on new rows, for `Model.partial_fit`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fastnet.base import checks
from fastnet.base.types import Flags
from fastnet.engine.bins import Bins
from fastnet.engine.learner import Learner
from fastnet.engine.net import Parameters
from fastnet.errors import InputError, warn
from fastnet.fitted.state import State
from fastnet.fitting.finishing import finish
from fastnet.fitting.run import Run
from fastnet.fitting.subsets import Subset, Subsets, encode_data, encode_targets, statistics_of
from fastnet.inputs.drift import Drift
from fastnet.inputs.scaling import LARGEST_INPUT, Scaling
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.family import custom_form, find_error_function
from fastnet.messages import option
from fastnet.parsed.data import Data

FEW_CELLS = 2**14  # Up to this many input values, NumPy checks them faster than compiled code.
LATER_RATE = 0.2  # After a cosine schedule, the default learning rate is this times the peak.


def _restart_inputs(parameters: Parameters, inputs: Flags, bins: Bins | None) -> Parameters:
    """Zero the first layer's weights from the inputs that `inputs` flags.

    In a net with binned inputs, also reset their *gates* (learned multipliers) to 1.
    """
    first = dict(parameters[0])
    if bins:
        first["gates"] = np.where(inputs, np.float32(1), first["gates"])
    first["weights"] = first["weights"] * ~inputs.repeat(bins.inputs if bins else 1)[:, None]
    return [first, *parameters[1:]]


def _with_scaling(state: State, scaling: Scaling) -> State:
    """Give the model a new input scaling, and restart each input whose scale it changes."""
    restart = partial(
        _restart_inputs, inputs=scaling.scale != state.scaling.scale, bins=scaling.bins
    )
    calibration = state.calibration
    if calibration and (spread := calibration.spread_nets):
        spread = replace(spread, parameters=list(map(restart, spread.parameters)))
        calibration = replace(calibration, spread_nets=spread)
    nets = [net.with_parameters(restart(net.parameters)) for net in state.nets]
    return replace(state, scaling=scaling, nets=nets, calibration=calibration)


def prepare_more(state: State, data: Data) -> tuple[State, Subset]:
    """Encode new training rows. Return the model, adapted to them, and the encoded rows.

    An input that was constant and now varies comes into use, starting from weights of 0.
    """
    drift = Drift(data.notes)
    subset = encode_data(state, data, drift)
    rows, order = subset.examples.rows, subset.examples.order
    scaling = state.scaling
    is_clean = rows.array.size <= FEW_CELLS and np.abs(rows.array).max(initial=0) < LARGEST_INPUT
    # The scaling must adapt if a constant input (of scale 0) now varies, or if the rows pass its
    # knee, beyond which values are compressed. Taking statistics also refuses invalid values.
    if scaling.knee or not (is_clean and scaling.scale.all()):
        scaling = scaling.widened(statistics_of(subset, state.settings.threads))
    warn(drift.sentences())
    if scaling is not state.scaling:
        state = _with_scaling(state, scaling)
    if state.horizon:  # The horizon records the latest time that the model has trained on.
        state = replace(state, horizon=state.horizon.extended(data.x))
    objective = state.objective.adapted(data.targets.y, order)
    if objective is state.objective:
        return state, subset
    subset = encode_targets(objective, rows, data.targets, order)
    return replace(state, objective=objective, calibration=None), subset


def _with_function(state: State, function: ErrorFunction) -> State:
    """Attach a custom error function (loss) to a loaded model, since files do not store one."""
    if function.name != state.settings.loss:
        raise InputError(f"the model's loss is {state.settings.loss!r}, not {function.name!r}")
    if custom_form(function) != custom_form(state.objective.function):
        raise InputError(f"this {function.name!r} has other outputs or sides than the model's")
    return replace(state, objective=replace(state.objective, function=function))


def train_one_epoch(
    state: State, data: Data, lr: float | None, loss: object, learners: Sequence[Learner]
) -> tuple[State, list[Learner]]:
    """Train for one epoch at a constant learning rate, as `Model.partial_fit` does.

    Return the new state and the *learners*, the engine's objects that train each net. They are slow
    to build, so pass them back in the next call.
    """
    settings = state.settings
    if not settings.solver.takes_steps:
        solver = option("optimizer", settings.optimizer)
        raise InputError(t"partial_fit needs steps on batches, which {solver} has not")
    if loss is not None:
        state = _with_function(state, find_error_function(loss))
    if lr is None:
        lr = settings.lr * (LATER_RATE if settings.schedule == "cosine" else 1)
    settings = settings.changed(epochs=1, schedule="constant", lr=checks.positive("lr", lr))
    state, subset = prepare_more(replace(state, bookmark=None), data)
    run = Run(state, Subsets(subset), settings, learners=learners)
    with run.team():
        run.train()
        return finish(run), run.reusable_learners
