"""Turn a trained run into a finished model: check it, correct its mean, and calibrate it.

A *member* is one net of the ensemble. With *folds*, each member holds out different rows, as in
cross-validation. `z` is the last layer's pre-activations. A *forecast* is the distribution that a
regression gives each row; `fastnet.targets.calibration` explains how it is calibrated.
"""

from dataclasses import replace

import numpy as np

from fastnet.engine.runner import Examples
from fastnet.evaluation.inference import Inference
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

MOST_MEAN_CELLS = 2**24  # Correcting the mean holds at most this many output values in memory.


def _calibrate(run: Run) -> Calibration | None:
    """Fit a regression's calibration to the held-out rows, or else to the training rows.

    Return None for a classifier. After a `partial_fit` on few rows, the old calibration may stay.
    """
    objective, old = run.objective, run.start.calibration
    if not isinstance(objective, ValueObjective):
        return None
    examples, targets = run.validation or run.training
    if old and not run.validation and not old.is_outdated_by(len(examples.order), run.samples):
        # The weights have changed, so the old correction to the mean (`lift`) is dropped, unless
        # the loss or the target transform always needs one.
        return old if objective.misses_mean else replace(old, lift=None)
    sample = sample_rows(examples, MOST_RESIDUALS)
    z = run.held_out_z(sample) if run.validation else run.finite(run.forward(sample))
    # `CalibrationData` explains `joint` and `gap`, as `joint_forecast` and `ensemble_gap`.
    forecast = joint = objective.forecast(z)
    gap = 0.0
    if folds := run.subsets.folds:
        members_per_row = sum(len(fold.held_out) for fold in folds) / len(examples.order)
        gap = 1 / members_per_row - 1 / len(folds)
        if members_per_row < 2:
            joint = objective.forecast(run.finite(run.forward(sample)))
    y = transform(as_columns(targets.y[sample.order]), objective.encoder.power)
    subjects = run.subsets.groups_of(sample.order)
    data = CalibrationData(forecast, y, run.validation is not None, joint, gap, subjects)
    has_constant_noise = objective.noise.is_pivotal and not objective.learns_spread
    # If the loss assumes noise of one size, extra nets may learn how that size varies by row.
    may_vary = run.settings.calibrate and has_constant_noise and not objective.function.sides
    # Errors get a floor from the step between the target's values, as smaller ones mean nothing.
    errors = np.hypot(y - forecast.mean, objective.encoder.resolution / objective.noise.area)
    spread = None
    if may_vary and run.validation:
        spread = learn_spread(run, sample.order, errors)
    elif old and old.spread_nets:  # `partial_fit` holds out no rows to train new nets on.
        spread = old.spread_nets, Inference(run.start).spread_factors(sample.rows)[sample.order]
    if spread is None:
        return objective.calibrate(data, run.samples)
    nets, widening = spread
    calibration = objective.calibrate(data._replace(widening=widening), run.samples)
    return replace(calibration, spread_nets=nets)


def _rows_for_mean(run: Run) -> Examples:
    """Return the training rows and any that were held out of them, or a sample if they are many."""
    examples = run.training.examples
    if run.validation and run.settings.validation != GIVEN_ROWS and not run.subsets.folds:
        order = np.sort(np.concatenate([examples.order, run.validation.examples.order]))
        examples = examples._replace(order=order)
    most = MOST_MEAN_CELLS // (run.start.widths[-1] * len(run.members))
    return sample_rows(examples, most) if len(examples.order) > most else examples


def _keeps_noisy_epoch(run: Run) -> bool:
    """Tell whether validation picked the epoch to keep, before the learning rate decayed to 0."""
    ended_at_zero = run.settings.schedule == "cosine" and run.best_epoch == run.settings.epochs
    was_chosen = run.validation is not None and run.keep_by != "epoch" and len(run.history) > 1
    return was_chosen and not ended_at_zero


def _calibrate_and_match_mean(run: Run) -> Calibration | None:
    """Calibrate, and where it may be biased, make the mean prediction equal the mean target.

    Choosing the best epoch on a few rows can bias the mean, and so can dropout. In those cases the
    output biases are shifted. A regression can also be corrected without changing its weights, by
    the calibration's `lift`, which adjusts each prediction. That is used if the loss or the target
    transform biases the mean, or if the learning rate never decayed and no bias is shifted.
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
    examples = _rows_for_mean(run)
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
    """Score each row by the members that held it out. Return None if there are no folds."""
    if not (run.validation and run.subsets.folds):
        return None
    examples, targets = run.validation
    chunks = [(slice(None), run.held_out_z(examples))]
    score = SCORES[run.settings.task]
    return score(run.objective, calibration, chunks, targets.take(examples.order), None)


def finish(run: Run, match_mean: bool = False) -> State:
    """Restore the best epoch's weights, check them, and return the calibrated model.

    `match_mean` also corrects the mean prediction. That suits a run on all the data, but not a
    `partial_fit` on some of it.
    """
    run.check_weights(len(run.history))
    run.restore_best()
    check_blow_up(run)
    if run.fits_temperature and run.validation:
        examples = run.validation.examples
        run.adjust_outputs(*run.fit_temperature(examples, run.held_out_z(examples)))
    return run.state(_calibrate_and_match_mean(run) if match_mean else _calibrate(run))


def finish_first_run(run: Run, untrained: State) -> State:
    """Finish a run that began at `untrained`, and add checks and cross-validated scores.

    The checks raise DivergenceError if the learning rate was too high, and add a warning to the
    model's `findings` if it is no better than a constant guess.
    """
    check_rate(run, untrained)
    state = finish(run, match_mean=True)
    findings = state.findings + signal_findings(run)
    return replace(state, findings=findings, cv_scores=_cross_validate(run, state.calibration))
