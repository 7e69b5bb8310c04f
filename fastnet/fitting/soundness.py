"""Compare a finished run with a constant guess, and say why if it is no better."""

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

RATE_ROWS = 1024  # The rate is judged on a sample of so many rows.
SIGNAL_ROWS = 5000
FEWEST_STEPS = 3
OVERSHOOTING_STEPS = 100  # In a shorter run, even a sound rate may still be overshooting.
TRIAL_STEPS = 1000
FAIR_EPOCHS, FAIR_STEPS = 5, 2000  # A run that is shorter than both says nothing about the data.
BLOW_UP = 100  # A final loss this many times the untrained net's is a divergence, though finite.
HIGH_RATE = 20  # A rate this many times the default is always put on trial.
LEAST_EFFECT = 0.15
ENOUGH_GAIN = 0.8  # A rate is sound if it gains this share of what a lower one does.
NO_SIGNAL = (
    "No signal was found: on the held-out rows the model is not clearly better than a constant "
    "guess."
)

Measure = Callable[[Array, Array], Array]  # It gives each row's loss, from z and the targets.


def _effect(worse: Values, better: Values, most_spread: float = math.inf) -> float:
    """Return the effect size: the mean gain over its deviation. Mere rounding counts as none."""
    gains = worse - better
    spread = min(gains.std(), most_spread) + 1e-4 * np.abs(better).mean() + 1e-30
    return float(gains.mean() / spread)


class Losses(NamedTuple):
    """Each row's loss under the net, and under a constant guess."""

    net: Values
    constant: Values

    @property
    def beat_constant(self) -> bool:
        rows = len(self.net)
        # A large gain counts even if it lies in a few rows, as with a rare class.
        if 0 <= self.net.sum() < self.constant.sum() * np.clip(1 - 3 / rows, 0.5, 0.9):
            return True
        # The bar has a ceiling, because a few rows could never prove much.
        return _effect(self.constant, self.net) > min(1.8 / math.sqrt(rows), 0.6)


def check_blow_up(run: Run) -> None:
    if not run.history or run.history[-1]["loss"] < BLOW_UP:
        return
    sample = sample_rows(run.training.examples, 512)
    targets = sample.targets[sample.order]
    final = run.mean_loss(sample, run.forward(sample), targets)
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
    """The constant is the better of the mean target and the net's own mean output."""
    objective = run.objective
    sample = sample_rows(subset.examples, most)
    targets = sample.targets[sample.order]
    z = run.held_out_z(sample) if subset is run.validation else run.finite(run.forward(sample))
    # Held-out rows come from different members, whose components cannot be averaged by position.
    own = run.forward(sample) if objective.function.has_components else z
    own_mean = own.mean(axis=-2, dtype=np.float64, keepdims=True)
    means = constant_guess(objective.kernel, sample)
    mean_target = np.array(np.pad(means, (0, objective.kernel.outputs - len(means))), ndmin=z.ndim)
    # With an exposure, the guess is a constant rate. The net's mean includes the mean exposure.
    guesses = (
        objective.add_exposure(np.repeat(guess.astype(np.float32), len(targets), axis=-2), offsets)
        for guess, offsets in ((own_mean, targets - targets.mean(axis=0)), (mean_target, targets))
    )
    losses = ((measure or objective.losses)(each, targets) for each in (z, *guesses))
    net, *constants = (np.nan_to_num(each, nan=1e30).astype(float) for each in losses)
    return Losses(net, min(constants, key=np.sum))


def _has_signal(run: Run, subset: Subset) -> bool:
    """A spike in a learned density can swamp its gain, so there a better mean counts too."""
    objective = run.objective
    measures = [objective.losses]
    if isinstance(objective, ValueObjective) and objective.noise.learns_spread:
        measures.append(objective.squared_misses)
    return any(_losses(run, subset, SIGNAL_ROWS, each).beat_constant for each in measures)


def beats_constant(state: State, subset: Subset) -> bool:
    """Tell whether a finished model is clearly better than a constant guess on these rows."""
    run = Run(state, Subsets(subset), state.settings.changed(threads=1))
    return _has_signal(run, run.training)


def _falls_short(ours: Losses, slower: Losses) -> bool:
    gain, possible = (float(np.mean(ours.constant - each.net)) for each in (ours, slower))
    effect = _effect(ours.net, slower.net, float(ours.constant.std()))
    is_clear = effect > max(min(3 / math.sqrt(len(ours.net)), 0.5), LEAST_EFFECT)
    return is_clear and gain < ENOUGH_GAIN * max(possible, 0)


def _slower_trial(run: Run, start: State, rate: float) -> Run:
    """Train from `start` for as many epochs as `run` had, within a bound on the steps."""
    epochs = len(run.history) - len(start.history)
    most = math.ceil(TRIAL_STEPS / run.learner.steps_per_epoch)
    planned = most if epochs >= most else run.settings.epochs
    trial = Run(start, run.subsets, run.settings.changed(lr=rate, epochs=planned, threads=1))
    trial.train(stop=lambda _: trial.epochs_done >= min(epochs, most))
    return trial


def check_rate(run: Run, start: State) -> None:
    """Raise DivergenceError if the learning rate kept the net from learning.

    Data with nothing to learn look the same, so a short trial from `start`, at a lower rate,
    decides. It is made only if the rate is very high or the net is no better than a constant.
    """
    settings, learner = run.settings, run.learner
    if not settings.solver.takes_steps:  # A line search never lets the loss rise.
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
    trial = _slower_trial(run, start, min(settings.lr / 10, usual))
    slower = _losses(trial, trial.training)
    if not (_falls_short(ours, slower) and (is_high or slower.beat_constant)):
        return
    if run.validation and trial.validation:  # An earlier epoch may be sound, or the trial overfit.
        run.restore_best()
        trial.restore_best()
        if not _falls_short(_losses(run, run.validation), _losses(trial, trial.validation)):
            return
    symptom = "the net saturated" if has_learnt else "the net is no better than a constant guess"
    raise run.divergence(f"{symptom}, and a lower rate does better", len(run.history), usual)


def signal_findings(run: Run) -> tuple[str, ...]:
    """Call this once the run has finished, and holds the weights that it keeps."""
    is_short = len(run.history) < FAIR_EPOCHS and run.members[0].steps < FAIR_STEPS
    if run.validation is None or is_short:
        return ()
    return () if _has_signal(run, run.validation) else (NO_SIGNAL,)
