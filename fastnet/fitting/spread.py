"""Learn how the size of a regression's noise varies by row, when its loss assumes one size.

That size is the *spread*, which sets the width of prediction intervals. Two small nets learn to
predict the log of the held-out rows' absolute residuals. Each trains on half of those rows and
predicts the other half, so the intervals can still be calibrated on all of them.
"""

from dataclasses import replace

import numpy as np

from fastnet.base.types import Flags, Indices, Values
from fastnet.engine.net import pooled
from fastnet.fitted.state import History, OptimizerState
from fastnet.fitting.initial import NO_VALUES, initial_nets
from fastnet.fitting.run import Run
from fastnet.fitting.subsets import Subsets, encode_targets
from fastnet.losses.family import SQUARED
from fastnet.options.settling import spread_settings
from fastnet.parsed.splits import Fold
from fastnet.parsed.targets import Targets
from fastnet.targets.regression import ValueObjective
from fastnet.targets.values import ValueEncoder
from fastnet.targets.widening import SpreadNets

FEWEST_ROWS = 200  # With fewer held-out rows than this, the spread stays constant.
# This fraction of the median residual is added to each, so that one near 0 has no extreme log.
FLOOR = 0.2
# The predicted spread is raised to whichever of these powers fits best. 0 makes it constant.
POWERS = np.linspace(0, 1.5, 16)
# The nets are used only if they raise the total log-likelihood by more than this. Chance seldom
# gives half as much.
CLEAR_GAIN = 6.0
EXTREME_SHARE = 0.005  # The nets' outputs are clipped at this quantile from either end.


def _train_nets(run: Run, rows: Indices, logs: Values, is_first_half: Flags) -> Run:
    """Train two nets to predict `logs` for `rows`, one on each half. Return their training run."""
    assert run.subsets.validation is not None
    inputs = run.subsets.validation.examples.rows
    y = np.zeros((inputs.count, logs.shape[1]))
    y[rows] = logs
    settings = spread_settings(run.settings, len(rows))
    encoder = ValueEncoder.learn(y, rows, SQUARED, "linear", None, scaled=False)
    objective = ValueObjective(settings, SQUARED, encoder)
    subset = encode_targets(objective, inputs, Targets(y), rows)
    untrained = replace(
        run.start,
        objective=objective,
        nets=initial_nets(objective, run.start.scaling, subset.examples, NO_VALUES),
        optimizers=[OptimizerState()] * settings.members,
        history=History(),
        best_epoch=None,
        bookmark=None,
        strength=1.0,
    )
    first, second = rows[is_first_half], rows[~is_first_half]
    nets = Run(untrained, Subsets(subset, subset, [Fold(first, second), Fold(second, first)]))
    with nets.team():
        nets.train()
    nets.restore_best()
    return nets


def learn_spread(run: Run, sample: Indices, errors: Values) -> tuple[SpreadNets, Values] | None:
    """Return the nets, and the factor on the spread of each held-out row in `sample`.

    `errors` are those rows' absolute residuals. Return None unless their size clearly varies.
    """
    rows, firsts, positions = np.unique(sample, return_index=True, return_inverse=True)
    if len(rows) < FEWEST_ROWS:
        return None
    is_first_half = run.subsets.deal_folds(rows) % 2 == 0
    sizes = errors[firsts]
    sizes /= sizes.mean(axis=0) + 1e-300
    if is_first_half.all() or not is_first_half.any() or not sizes.any(axis=0).all():
        return None
    logs = np.log(sizes + FLOOR * np.maximum(np.median(sizes, axis=0), 0.01))
    run = _train_nets(run, rows, logs - logs.mean(axis=0), is_first_half)
    outputs = pooled(run.held_out_z(run.training.examples)).astype(np.float64)
    low, high = np.quantile(outputs, [EXTREME_SHARE, 1 - EXTREME_SHARE], axis=0)
    outputs = outputs.clip(low, high)

    # For each power, `costs` is the mean negative log-likelihood, up to a constant. It assumes
    # Laplace noise, so that outliers have little influence.
    tried = POWERS[:, None, None] * (outputs - outputs.mean(axis=0))
    costs = np.log(np.mean(sizes * np.exp(-tried), axis=1))
    is_clear = (costs[0] - costs.min(axis=0)) * len(rows) > CLEAR_GAIN
    if not is_clear.any():
        return None
    power = POWERS[costs.argmin(axis=0)] * is_clear
    # Normalise the factors so that dividing by them keeps the residuals' mean square. Then the
    # calibration's overall noise scale is right with or without them.
    squares = np.mean((sizes * np.exp(-power * outputs)) ** 2, axis=0) / np.mean(sizes**2, axis=0)
    parameters = [net.parameters for net in run.state(None).nets]
    nets = SpreadNets(parameters, low, high, power, np.sqrt(squares))
    return nets, nets.factors(outputs)[positions]
