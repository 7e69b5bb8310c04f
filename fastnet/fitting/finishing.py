"""From a run's last epoch to a finished model: check it, correct its mean, and calibrate it."""

from dataclasses import replace

import numpy as np

from fastnet.engine.runner import Examples
from fastnet.evaluation.scores import SCORES, Scores, Truth
from fastnet.fitted.state import State
from fastnet.fitting.run import Run
from fastnet.fitting.soundness import check_blow_up, check_rate, finite_outputs, signal_findings
from fastnet.fitting.subsets import row_shares, sample_rows
from fastnet.options.settings import GIVEN_ROWS
from fastnet.targets.calibration import MOST_RESIDUALS, Calibration
from fastnet.targets.intercepts import bias_shifts
from fastnet.targets.objective import HeldOut

MOST_MEAN_CELLS = 2**24  # outputs that are held at once to match the mean


def _calibrate(run: Run) -> Calibration | None:
    if run.objective.units is None:
        return None
    (examples, y), old = run.validation or run.training, run.start.calibration
    if old and not run.validation and not old.yields_to(len(examples.order), run.samples):
        return old if run.objective.misses_mean else replace(old, lift=None)  # the net has moved
    sample = sample_rows(examples, MOST_RESIDUALS)
    z = finite_outputs(run, sample, run.validation is not None)
    rows = HeldOut(z, y[sample.order], run.validation is not None)
    if folds := run.given_subsets.folds:
        turns = sum(map(len, folds)) / len(examples.order)
        rivals = None if turns >= 2 else finite_outputs(run, sample, held_out=False)
        rows = rows._replace(rivals=rivals, lack=1 / turns - 1 / len(folds))
    return run.objective.calibrate(rows, run.samples)


def _own_rows(run: Run) -> Examples:
    """The rows of `x`, with those held out of it."""
    examples = run.training.examples
    if run.validation and run.settings.validation != GIVEN_ROWS and not run.given_subsets.folds:
        order = np.sort(np.concatenate([examples.order, run.validation.examples.order]))
        examples = examples._replace(order=order)
    most = MOST_MEAN_CELLS // (run.start.widths[-1] * len(run.members))
    return sample_rows(examples, most) if len(examples.order) > most else examples


def _keeps_noisy_epoch(run: Run) -> bool:
    """Whether validation chose an epoch at whose end the rate had not died away."""
    ended_at_zero = run.settings.schedule == "cosine" and run.best_epoch == run.settings.epochs
    was_chosen = run.validation is not None and run.keep_by != "epoch" and len(run.history) > 1
    return was_chosen and not ended_at_zero


def _match_means(run: Run) -> Calibration | None:
    """Calibrate, and make the mean prediction the mean target."""
    objective, kernel, settings = run.objective, run.objective.kernel, run.settings
    is_off = _keeps_noisy_epoch(run) or settings.dropout > 0  # dropout trains another net
    shifts = is_off and settings.bias and kernel.outputs == kernel.targets
    # Without a choice of epoch the weights stay as the steps left them, so predictions are lifted.
    ended_noisy = settings.schedule == "constant" or len(run.history) == 1
    can_lift = objective.units is not None and settings.output in ("linear", "exp")
    lifts = objective.misses_mean or (ended_noisy and can_lift and settings.scale and not shifts)
    if objective.function.learns != "mean" or not (shifts or lifts):
        return _calibrate(run)
    examples = _own_rows(run)
    z, shares = run.forward(examples), row_shares(examples)
    if shifts and np.isfinite(z).all():
        moves = bias_shifts(kernel, z, examples.targets[examples.order], shares)
        run.adjust_outputs(1.0, moves)
        z += moves
    calibration = _calibrate(run)
    if calibration and lifts:
        return objective.match_mean(calibration, z, run.training.y[examples.order], shares)
    return calibration


def _temper(run: Run) -> None:
    """Make the probabilities as sure as the held-out rows bear out."""
    if run.tempers and run.validation:
        z = finite_outputs(run, run.validation.examples, held_out=True)
        run.adjust_outputs(*run.temper(run.validation, z))


def _cross_validate(run: Run, calibration: Calibration | None) -> Scores | None:
    if not (run.validation and run.given_subsets.folds):
        return None
    (examples, y), given = run.validation, run.given_subsets.sample_weight
    sizes = np.ones(len(examples.order)) if given is None else given[examples.order]
    chunks = [(slice(None), run.forward_held_out(examples))]
    sides = run.given_subsets.sides
    truth = Truth(y[examples.order], sizes, sides and sides.take(examples.order))
    return SCORES[run.settings.task](run.objective, calibration, chunks, truth)


def finish(run: Run, match_means: bool = False) -> State:
    """`match_means` is for a run on all the data, which a `partial_fit` chunk is not."""
    run.check_weights(len(run.history))
    run.restore_best()
    check_blow_up(run)
    _temper(run)
    return run.state(_match_means(run) if match_means else _calibrate(run))


def finish_first_run(run: Run, untrained: State) -> State:
    """With the checks that need a whole run from the initial weights."""
    check_rate(run, untrained)
    state = finish(run, match_means=True)
    findings = state.findings + signal_findings(run)
    return replace(state, findings=findings, cv_scores=_cross_validate(run, state.calibration))
