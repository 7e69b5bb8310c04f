"""Turn a run's last epoch into a finished model: check it, correct its mean, and calibrate it."""

from dataclasses import replace

import numpy as np

from fastnet.engine.runner import Examples
from fastnet.evaluation.scores import SCORES
from fastnet.fitted.state import Scores, State
from fastnet.fitting.run import Run
from fastnet.fitting.soundness import check_blow_up, check_rate, signal_findings
from fastnet.fitting.spread import learn_spread
from fastnet.fitting.subsets import row_shares, sample_rows
from fastnet.options.settings import GIVEN_ROWS
from fastnet.parsed.targets import as_columns
from fastnet.targets.calibration import MOST_RESIDUALS, Calibration, CalibrationData
from fastnet.targets.intercepts import bias_shifts
from fastnet.targets.regression import ValueObjective
from fastnet.targets.values import transform

MOST_MEAN_CELLS = 2**24  # To match the mean, at most so many outputs are held in memory.


def _calibrate(run: Run) -> Calibration | None:
    objective, old = run.objective, run.start.calibration
    if not isinstance(objective, ValueObjective):
        return None
    examples, targets = run.validation or run.training
    if old and not run.validation and not old.yields_to(len(examples.order), run.samples):
        # The net has moved, so a correction of its mean stays only if the loss always needs one.
        return old if objective.misses_mean else replace(old, lift=None)
    sample = sample_rows(examples, MOST_RESIDUALS)
    z = run.held_out_z(sample) if run.validation else run.finite(run.forward(sample))
    forecast = joint = objective.forecast(z)
    gap = 0.0
    if folds := run.subsets.folds:
        members_per_row = sum(len(fold.held_out) for fold in folds) / len(examples.order)
        gap = 1 / members_per_row - 1 / len(folds)
        if members_per_row < 2:
            joint = objective.forecast(run.finite(run.forward(sample)))
    y = transform(as_columns(targets.y[sample.order]), objective.encoder.power)
    data = CalibrationData(forecast, y, run.validation is not None, joint, gap)
    is_constant = objective.noise.is_pivotal and not objective.learns_spread
    may_vary = run.settings.calibrate and is_constant and not objective.function.sides
    # An error well within one step of the target is as good as none.
    errors = np.hypot(y - forecast.mean, objective.encoder.resolution / objective.noise.area)
    spread = learn_spread(run, sample.order, errors) if may_vary and run.validation else None
    if spread is None:
        return objective.calibrate(data, run.samples)
    nets, widening = spread
    calibration = objective.calibrate(data._replace(widening=widening), run.samples)
    return replace(calibration, spread_nets=nets)


def _rows_of_x(run: Run) -> Examples:
    """Return the training rows together with any that were held out of them."""
    examples = run.training.examples
    if run.validation and run.settings.validation != GIVEN_ROWS and not run.subsets.folds:
        order = np.sort(np.concatenate([examples.order, run.validation.examples.order]))
        examples = examples._replace(order=order)
    most = MOST_MEAN_CELLS // (run.start.widths[-1] * len(run.members))
    return sample_rows(examples, most) if len(examples.order) > most else examples


def _keeps_noisy_epoch(run: Run) -> bool:
    """Tell whether validation chose an epoch at whose end the rate had not yet died away."""
    ended_at_zero = run.settings.schedule == "cosine" and run.best_epoch == run.settings.epochs
    was_chosen = run.validation is not None and run.keep_by != "epoch" and len(run.history) > 1
    return was_chosen and not ended_at_zero


def _calibrate_and_match_mean(run: Run) -> Calibration | None:
    """Make the mean prediction equal the mean target, by the output biases or by the calibration.

    Choosing the best epoch on a few rows can bias the mean, and so can dropout. Then the biases are
    shifted. Otherwise the weights stay as the steps left them, and the predictions are lifted.
    """
    objective, settings = run.objective, run.settings
    kernel = objective.kernel
    is_biased = _keeps_noisy_epoch(run) or settings.dropout > 0
    shifts = is_biased and settings.bias and kernel.outputs == kernel.targets
    ended_noisy = settings.schedule == "constant" or len(run.history) == 1
    can_lift = objective.units is not None and settings.output in ("linear", "exp")
    lifts = objective.misses_mean or (ended_noisy and can_lift and settings.scale and not shifts)
    if objective.function.learns != "mean" or not (shifts or lifts):
        return _calibrate(run)
    examples = _rows_of_x(run)
    z = run.forward(examples)
    shares = row_shares(examples)
    if shifts and np.isfinite(z).all():
        moves = bias_shifts(kernel, z, examples.targets[examples.order], shares)
        run.adjust_outputs(1.0, moves)
        z += moves
    calibration = _calibrate(run)
    if calibration and lifts and isinstance(objective, ValueObjective):
        return objective.match_mean(calibration, z, run.training.targets.y[examples.order], shares)
    return calibration


def _cross_validate(run: Run, calibration: Calibration | None) -> Scores | None:
    if not (run.validation and run.subsets.folds):
        return None
    examples, targets = run.validation
    chunks = [(slice(None), run.held_out_z(examples))]
    score = SCORES[run.settings.task]
    return score(run.objective, calibration, chunks, targets.take(examples.order), None)


def finish(run: Run, match_mean: bool = False) -> State:
    """`match_mean` is for a run on all the data, which a `partial_fit` on some of it is not."""
    run.check_weights(len(run.history))
    run.restore_best()
    check_blow_up(run)
    if run.fits_temperature and run.validation:
        examples = run.validation.examples
        run.adjust_outputs(*run.fit_temperature(examples, run.held_out_z(examples)))
    return run.state(_calibrate_and_match_mean(run) if match_mean else _calibrate(run))


def finish_first_run(run: Run, untrained: State) -> State:
    """Finish with the checks and scores that need a whole run from the initial weights."""
    check_rate(run, untrained)
    state = finish(run, match_mean=True)
    findings = state.findings + signal_findings(run)
    return replace(state, findings=findings, cv_scores=_cross_validate(run, state.calibration))
