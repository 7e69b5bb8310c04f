"""Hold a finished run against the constant guess, and say why if it is no better."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Array, Values
from fastnet.engine.runner import Examples
from fastnet.fitted.state import State
from fastnet.fitting.run import Run
from fastnet.fitting.subsets import Subset, Subsets, constant_guess, sample_rows
from fastnet.losses.family import MIXTURE
from fastnet.options.declaration import LBFGS
from fastnet.options.defaults import default_rate
from fastnet.targets.regression import ValueObjective

RATE_ROWS, SIGNAL_ROWS = 1024, 5000  # that are looked at
FEWEST_STEPS, TRIAL_STEPS = 3, 1000
OVERSHOOTING_STEPS = 100  # in fewer, even a sound rate may still be overshooting
FAIR_EPOCHS, FAIR_STEPS = 5, 2000  # a run shorter than both says nothing about the data
BLOW_UP = 100  # a final loss this many times the untrained net's is a divergence, though finite
HIGH_RATE = 20  # times the default
LEAST_LEAD = 0.15
ENOUGH_GAIN = 0.8  # of what the lower rate gains over the constant guess
NO_SIGNAL = (
    "No signal was found: on the held-out rows the model is not clearly better than a constant "
    "guess."
)

Measure = Callable[[Array, Array], Array]  # from z and the targets to a loss for each row


class Losses(NamedTuple):
    """For each row."""

    net: Values
    constant: Values

    @property
    def beat_constant(self) -> bool:
        needed = min(1.8 / math.sqrt(len(self.net)), 0.6)  # a few rows can never prove much
        # A large gain counts even if it lies in a few rows, as with a rare class.
        is_large = (
            0 <= self.net.sum() < self.constant.sum() * np.clip(1 - 3 / len(self.net), 0.5, 0.9)
        )
        return bool(is_large) or _effect(self.constant, self.net) > needed


def finite_outputs(run: Run, examples: Examples, held_out: bool) -> Array:
    z = run.forward_held_out(examples) if held_out else run.forward(examples)
    if not np.isfinite(z).all():
        raise run.divergence("the outputs are no longer finite", len(run.history))
    return z


def check_blow_up(run: Run) -> None:
    if not run.history or run.history[-1]["loss"] < BLOW_UP:
        return
    sample = sample_rows(run.training.examples, 512)
    targets, kept = sample.targets[sample.order], [m.arena.buffer[0].copy() for m in run.members]
    final = run.mean_loss(sample, run.forward(sample), targets)
    for member in run.members:
        member.arena.write(member.arena.buffer[0], member.initial)
    initial = run.mean_loss(sample, run.forward(sample), targets)
    for member, weights in zip(run.members, kept, strict=True):
        member.arena.buffer[0] = weights
    if not final < BLOW_UP * max(abs(initial), 1):
        raise run.divergence(f"the loss rose from {initial:.3g} to {final:.3g}", len(run.history))


def _losses(
    run: Run, subset: Subset, most: int = RATE_ROWS, measure: Measure | None = None
) -> Losses:
    """The constant is the better of the mean target and the net's own mean output."""
    sample = sample_rows(subset.examples, most)
    kernel, z = run.objective.kernel, finite_outputs(run, sample, subset is run.validation)
    targets, means = sample.targets[sample.order], constant_guess(kernel, sample)
    # Held-out rows come from several members in turn, whose components need not match.
    whole = run.forward(sample) if kernel.function is MIXTURE else z
    own = whole.mean(axis=-2, dtype=np.float64, keepdims=True)
    plain = np.array(np.pad(means, (0, kernel.outputs - len(means))), ndmin=z.ndim)
    guesses = [np.repeat(each.astype(np.float32), len(targets), axis=-2) for each in (own, plain)]
    if kernel.exposed:  # a constant rate
        guesses[0][..., : kernel.targets] += targets[:, -1:] - targets[:, -1].mean()
        guesses[1][..., : kernel.targets] += targets[:, -1:]
    losses = ((measure or run.objective.losses)(each, targets) for each in (z, *guesses))
    net, *constants = (np.nan_to_num(each, nan=1e30).astype(float) for each in losses)
    return Losses(net, min(constants, key=np.sum))


def _has_signal(run: Run, subset: Subset) -> bool:
    """A spike in a learned density can swamp its gain, so there a better mean counts too."""
    objective, measures = run.objective, [run.objective.losses]
    if isinstance(objective, ValueObjective) and objective.noise.learns_spread:
        measures.append(objective.squared_misses)
    return any(_losses(run, subset, SIGNAL_ROWS, each).beat_constant for each in measures)


def beats_constant(state: State, subset: Subset) -> bool:
    """Whether a finished model is clearly better than a constant guess on these rows."""
    run = Run(state, Subsets(subset), state.settings.changed(threads=1))
    return _has_signal(run, run.training)


def _effect(worse: Values, better: Values, most_spread: float = math.inf) -> float:
    """The mean gain a row, in deviations of that gain. Rounding is no gain."""
    gains = worse - better
    return float(
        gains.mean() / (min(gains.std(), most_spread) + 1e-4 * np.abs(better).mean() + 1e-30)
    )


def _falls_short(ours: Losses, theirs: Losses) -> bool:
    gain, possible = (float(np.mean(ours.constant - each.net)) for each in (ours, theirs))
    lead = _effect(ours.net, theirs.net, float(ours.constant.std()))
    is_clear = lead > max(min(3 / math.sqrt(len(ours.net)), 0.5), LEAST_LEAD)
    return is_clear and gain < ENOUGH_GAIN * max(possible, 0)


def _slower_trial(run: Run, start: State, rate: float) -> Run:
    """As many epochs as `run` had, within a bound on the steps."""
    epochs, settings = len(run.history) - len(start.history), run.settings
    most = math.ceil(TRIAL_STEPS / run.learner.steps_per_epoch)
    planned = most if epochs >= most else settings.epochs
    trial = Run(start, run.given_subsets, settings.changed(lr=rate, epochs=planned, threads=1))
    trial.train(stop=lambda _: trial.epochs_done >= min(epochs, most))
    return trial


def check_rate(run: Run, start: State) -> None:
    """Raise DivergenceError if the rate kept the net from learning.

    Data with nothing to learn look the same, so a short trial from `start`, at a lower rate,
    decides. It is made only if the rate is very high or the net is no better than a constant.
    """
    settings, learner = run.settings, run.learner
    if settings.optimizer == LBFGS:  # its line search never lets the loss rise
        return
    inputs, epochs = len(start.scaling.shift), len(run.history) - len(start.history)
    usual = default_rate(vars(settings), run.objective.function, inputs, learner.descent.batch_rows)
    is_high = settings.lr >= HIGH_RATE * usual
    if epochs * learner.steps_per_epoch < (FEWEST_STEPS if is_high else OVERSHOOTING_STEPS):
        return
    ours = _losses(run, run.training)
    if (has_learnt := ours.beat_constant) and not is_high:
        return
    trial = _slower_trial(run, start, min(settings.lr / 10, usual))
    theirs = _losses(trial, trial.training)
    if not (_falls_short(ours, theirs) and (is_high or theirs.beat_constant)):
        return
    if run.validation and trial.validation:  # an earlier epoch may be sound, or the trial overfit
        run.restore_best()
        trial.restore_best()
        if not _falls_short(_losses(run, run.validation), _losses(trial, trial.validation)):
            return
    symptom = "the net saturated" if has_learnt else "the net is no better than a constant guess"
    raise run.divergence(f"{symptom}, and a lower rate does better", len(run.history), usual)


def signal_findings(run: Run) -> tuple[str, ...]:
    """Call once the run has finished, and holds the weights that it keeps."""
    is_short = len(run.history) < FAIR_EPOCHS and run.members[0].steps < FAIR_STEPS
    if run.validation is None or is_short:
        return ()
    return () if _has_signal(run, run.validation) else (NO_SIGNAL,)
