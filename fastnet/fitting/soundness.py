"""Check that training worked, and raise an error or give a warning if it did not.

- `check_blow_up` catches a loss that grew huge but stayed finite.
- `check_rate` catches too high a learning rate, by a *trial*: a short rerun at a lower rate.
- `signal_findings` warns if there is no *signal*, meaning that on held-out rows the model does not
  clearly beat a *constant guess*, which makes the same prediction for every row.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Array, Values
from fastnet.fitted.state import State
from fastnet.fitting.run import Run
from fastnet.fitting.subsets import Subset, Subsets, constant_guess, sample_rows
from fastnet.options.choices import Choices
from fastnet.options.settling import default_rate
from fastnet.targets.regression import ValueObjective

RATE_ROWS = 1024  # The learning rate is judged on a sample of at most this many rows.
SIGNAL_ROWS = 5000  # Signal is looked for in a sample of at most this many rows.
FEWEST_STEPS = 3  # Even a very high rate is not judged on fewer weight updates than this.
# Any other rate needs this many updates, since at first even a good one may overshoot.
OVERSHOOTING_STEPS = 100
TRIAL_STEPS = 1000  # A trial stops at the end of the epoch in which it reaches this many updates.
# A run with fewer epochs and fewer updates than these is too short to show a lack of signal.
FAIR_EPOCHS, FAIR_STEPS = 5, 2000
BLOW_UP = 100  # A final loss this many times the untrained net's counts as divergence.
HIGH_RATE = 20  # A rate this many times the default gets a trial even if the net has learnt.
LEAST_EFFECT_SIZE = 0.15  # A trial must beat the run by this effect size, however many the rows.
# A rate passes if the run's gain over a constant guess is at least this fraction of the trial's.
ENOUGH_GAIN = 0.8
NO_SIGNAL = (
    "No signal was found: on the held-out rows the model is not clearly better than a constant "
    "guess."
)

# A measure gives each row's loss, from z (the last layer's pre-activations) and the targets.
Measure = Callable[[Array, Array], Array]


def _effect_size(worse: Values, better: Values, most_deviation: float = math.inf) -> float:
    """Return the mean of the rows' gains, `worse - better`, over their standard deviation.

    The deviation is capped at `most_deviation`. It also has a small floor, so that a difference due
    only to rounding gives about 0.
    """
    gains = worse - better
    deviation = min(gains.std(), most_deviation) + 1e-4 * np.abs(better).mean() + 1e-30
    return float(gains.mean() / deviation)


class Losses(NamedTuple):
    """Each row's loss under the net, and under a constant guess."""

    net: Values
    constant: Values

    @property
    def beat_constant(self) -> bool:
        """Whether the net's losses are clearly lower than the constant guess's."""
        rows = len(self.net)
        # A total that is 10% lower (up to 50%, under 30 rows) is enough, even if the gain lies in a
        # few rows, as with a rare class.
        if 0 <= self.net.sum() < self.constant.sum() * np.clip(1 - 3 / rows, 0.5, 0.9):
            return True
        # Otherwise the mean gain must exceed 1.8 standard errors. The effect size that this asks
        # for is capped at 0.6, because a few rows could never prove much.
        return _effect_size(self.constant, self.net) > min(1.8 / math.sqrt(rows), 0.6)


def check_blow_up(run: Run) -> None:
    """Raise DivergenceError if the loss is `BLOW_UP` times the larger of 1 and its initial size."""
    if not run.history or run.history[-1]["loss"] < BLOW_UP:
        return
    sample = sample_rows(run.training.examples, 512)
    targets = sample.targets[sample.order]
    final = run.mean_loss(sample, run.forward(sample), targets)
    # Swap the initial weights into each net of the ensemble to measure their loss, then swap back.
    trained = [member.arena.buffer[0].copy() for member in run.members]
    for member in run.members:
        member.arena.write(member.arena.buffer[0], member.initial)
    initial = run.mean_loss(sample, run.forward(sample), targets)
    for member, weights in zip(run.members, trained, strict=True):
        member.arena.buffer[0] = weights
    if not final < BLOW_UP * max(abs(initial), 1):
        raise run.divergence(f"the loss rose from {initial:.3g} to {final:.3g}", len(run.history))


def _losses(
    run: Run, subset: Subset, most: int = RATE_ROWS, measure: Measure | None = None
) -> Losses:
    """Return the losses of the net and of a constant guess, on at most `most` rows of `subset`.

    The guess is the mean target or the net's own mean z, whichever has the lower total loss.
    """
    objective = run.objective
    sample = sample_rows(subset.examples, most)
    targets = sample.targets[sample.order]
    z = run.held_out_z(sample) if subset is run.validation else run.finite(run.forward(sample))
    # Held-out rows are predicted by different nets, which may order a mixture's components
    # differently. To average those outputs over the rows, every row must go through the same nets.
    own = run.forward(sample) if objective.function.has_components else z
    own_mean = own.mean(axis=-2, dtype=np.float64, keepdims=True)
    means = constant_guess(objective.kernel, sample)
    mean_target = np.array(np.pad(means, (0, objective.kernel.outputs - len(means))), ndmin=z.ndim)
    # With an exposure, the guess is a constant rate. The net's mean z includes the mean log
    # exposure, so only each row's difference from that is added.
    guesses = (
        objective.add_exposure(np.repeat(guess.astype(np.float32), len(targets), axis=-2), offsets)
        for guess, offsets in ((own_mean, targets - targets.mean(axis=0)), (mean_target, targets))
    )
    losses = ((measure or objective.losses)(each, targets) for each in (z, *guesses))
    net, *constants = (np.nan_to_num(each, nan=1e30).astype(float) for each in losses)
    return Losses(net, min(constants, key=np.sum))


def _has_signal(run: Run, subset: Subset) -> bool:
    """Tell whether the model clearly beats a constant guess on these rows.

    If the net also predicts the size of the noise, one row's extreme likelihood can hide the gain
    on the rest. So for such a net, a clearly lower squared error counts too.
    """
    objective = run.objective
    measures = [objective.losses]
    if isinstance(objective, ValueObjective) and objective.noise.learns_spread:
        measures.append(objective.squared_errors)
    return any(_losses(run, subset, SIGNAL_ROWS, each).beat_constant for each in measures)


def beats_constant(state: State, subset: Subset) -> bool:
    """Tell whether a finished model is clearly better than a constant guess on these rows."""
    run = Run(state, Subsets(subset), state.settings.changed(threads=1))
    return _has_signal(run, run.training)


def _falls_short(ours: Losses, lower_rate: Losses) -> bool:
    """Tell whether the run (`ours`) did clearly worse than the trial at a lower rate.

    The difference must be both too large for chance and a real part of the trial's gain.
    """
    gain, possible = (float(np.mean(ours.constant - each.net)) for each in (ours, lower_rate))
    effect = _effect_size(ours.net, lower_rate.net, float(ours.constant.std()))
    # Ask for 3 standard errors, but for an effect size between LEAST_EFFECT_SIZE and 0.5.
    is_clear = effect > max(min(3 / math.sqrt(len(ours.net)), 0.5), LEAST_EFFECT_SIZE)
    return is_clear and gain < ENOUGH_GAIN * max(possible, 0)


def _trial_at(run: Run, start: State, rate: float) -> Run:
    """Train again from `start` at `rate`, for as long as `run` did or about `TRIAL_STEPS` steps."""
    epochs = len(run.history) - len(start.history)
    most = math.ceil(TRIAL_STEPS / run.learner.steps_per_epoch)
    planned = most if epochs >= most else run.settings.epochs
    trial = Run(start, run.subsets, run.settings.changed(lr=rate, epochs=planned, threads=1))
    trial.train(stop=lambda _: trial.epochs_done >= min(epochs, most))
    return trial


def check_rate(run: Run, start: State) -> None:
    """Raise DivergenceError if the learning rate kept the net from learning.

    A net also fails to learn if the data hold no signal. To tell the two apart, a trial is trained
    from `start`, the untrained model, at a lower rate. That is done only if the rate is very high
    or the net is no better than a constant guess.
    """
    settings, learner = run.settings, run.learner
    if not settings.solver.takes_steps:  # L-BFGS's line search never lets the loss rise.
        return
    inputs, batch_rows = start.encoding.width, learner.descent.batch_rows
    usual = default_rate(Choices(settings.as_dict()), run.objective.function, inputs, batch_rows)
    is_high = settings.lr >= HIGH_RATE * usual
    steps = (len(run.history) - len(start.history)) * learner.steps_per_epoch
    if steps < (FEWEST_STEPS if is_high else OVERSHOOTING_STEPS):
        return
    ours = _losses(run, run.training)
    if (has_learnt := ours.beat_constant) and not is_high:
        return
    trial = _trial_at(run, start, min(settings.lr / 10, usual))
    lower_rate = _losses(trial, trial.training)
    if not (_falls_short(ours, lower_rate) and (is_high or lower_rate.beat_constant)):
        return
    # Confirm on held-out rows, as the run's best epoch may be fine, or the trial may have
    # overfitted.
    if run.validation and trial.validation:
        run.restore_best()
        trial.restore_best()
        if not _falls_short(_losses(run, run.validation), _losses(trial, trial.validation)):
            return
    symptom = "the net saturated" if has_learnt else "the net is no better than a constant guess"
    raise run.divergence(f"{symptom}, and a lower rate does better", len(run.history), usual)


def signal_findings(run: Run) -> tuple[str, ...]:
    """Return the `NO_SIGNAL` warning if it applies. Call this after restoring the best weights."""
    is_short = len(run.history) < FAIR_EPOCHS and run.members[0].steps < FAIR_STEPS
    if run.validation is None or is_short:
        return ()
    return () if _has_signal(run, run.validation) else (NO_SIGNAL,)
