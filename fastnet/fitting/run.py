"""The training loop, which validates after each epoch and keeps the best epoch's weights.

A *member* is one net of the ensemble, and its *learner* is the engine's object that trains it. With
*folds*, each member holds out different rows. The engine works in *jobs* of a few milliseconds, so
that Ctrl-C and progress bars stay responsive. The *objective* combines the loss with the encoder of
the targets, and `z` is the last layer's pre-activations.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from fastnet.base.processor import thread_limit
from fastnet.base.types import Array, Indices
from fastnet.engine.learner import Learner
from fastnet.engine.partition import count_weights
from fastnet.engine.runner import Examples
from fastnet.errors import DivergenceError, InputError
from fastnet.fitted.state import Bookmark, Epoch, State
from fastnet.fitting.live_columns import LiveColumns
from fastnet.fitting.member import Member
from fastnet.fitting.pool import Pool
from fastnet.fitting.subsets import Subset, Subsets, locate_in_folds, row_shares, sample_rows
from fastnet.losses.definition import CLASSIFICATION
from fastnet.messages import message, option
from fastnet.options.settings import Settings
from fastnet.targets.calibration import Calibration

# The weights are checked for NaN and infinity at the end of an epoch, with at least this many steps
# between checks. A weight that is not finite stays so, so checks can be rare.
STEPS_BETWEEN_CHECKS = 32
# A learner holds on to its rows, so it is kept for reuse only if they have at most this many
# values.
MOST_KEPT_CELLS = 2**18
# Members get separate threads only if an epoch has more multiply-adds than this for each.
POOL_WORK = 2**21
# The `relax` option weakens the regularisation once less than this fraction of the targets'
# variance is unexplained.
NOISY = 0.2
# Temperature scaling, which calibrates a classifier, is fitted to about this many logits at most.
TEMPERATURE_CELLS = 2**16

StoppingRule = Callable[["Run"], bool]  # It is called before each epoch. True ends training.
# An observer is called after each job. It gets the epoch's record if that job ended the epoch.
Observer = Callable[["Run", Epoch | None], None]
# The entry of an epoch's record that decides which epoch is best. "epoch" keeps the last.
Criterion = Literal["validation_loss", "validation_score", "epoch"]


def out_of_epochs_or_patience(run: Run) -> bool:
    """Tell whether the epochs are used up, or `patience` of them have passed since the best."""
    patience = run.settings.patience
    if patience and run.best_epoch and len(run.history) - run.best_epoch >= patience:
        return True
    return run.epochs_done >= run.settings.epochs


class Run:
    """One session of training, which starts from `state` and uses its settings by default.

    `subsets` are the encoded training and validation rows. The members go through the epochs in
    step, and all keep the epoch that is best by `keep_by`. If `scored`, each epoch's record also
    has a "validation_score". `learners` come from an earlier run, and are reused if they fit.
    """

    def __init__(
        self,
        state: State,
        subsets: Subsets,
        settings: Settings | None = None,
        *,
        keep_by: Criterion = "validation_loss",
        scored: bool = False,
        learners: Sequence[Learner] = (),
    ) -> None:
        self.start = state
        self.objective = state.objective
        self.settings = settings or state.settings
        if not self.objective.function.formulas:
            raise InputError(
                t"this model was trained with the custom error function {state.settings.loss!r}, "
                t"which files do not hold; give it again as {option('loss')}"
            )
        self.subsets = subsets
        self.keep_by = keep_by
        self._scored = scored
        live = LiveColumns.find(state.scaling, subsets.training, subsets.validation)
        self.training = live.narrow_subset(subsets.training)
        self.validation = subsets.validation and live.narrow_subset(subsets.validation)
        narrow = subsets._replace(training=self.training, validation=self.validation)
        self.members = [
            Member(state, index, narrow, self.settings, live, learners[index] if learners else None)
            for index in range(len(state.nets))
        ]
        is_long = len(self.training.examples.order) * count_weights(state.widths) > POOL_WORK
        threads = min(len(self.members), thread_limit(self.settings.threads)) if is_long else 1
        self._pool = Pool(threads)
        self.epoch_rows = sum(len(member.training.examples.order) for member in self.members)
        self.fits_temperature = self.settings.calibrate and self.settings.task == CLASSIFICATION
        self.history = state.history
        self.strength = state.strength  # the factor that `relax` puts on the regularisation
        # A resumed run counts its epochs from the start. Further training counts from here.
        self._earlier_epochs = 0 if state.bookmark else len(state.history)
        self.best_epoch = state.best_epoch if self.validation else None
        self._held_out_z: Array | None = None

    @property
    def learner(self) -> Learner:
        """The first member's learner. The others differ only in their rows and seeds."""
        return self.members[0].learner

    def team(self) -> AbstractContextManager[None]:
        """Return a context manager that starts the threads. Train and predict inside it."""
        return self._pool.started() if len(self.members) > 1 else self.learner.team()

    def train(
        self, stop: StoppingRule = out_of_epochs_or_patience, observers: Sequence[Observer] = ()
    ) -> None:
        while not stop(self):
            record = None
            while record is None:
                self._pool.map(self._advance, self.members)
                self.objective.kernel.report_exception()
                if not math.isfinite(loss := sum(member.loss for member in self.members)):
                    raise self.divergence("the loss is no longer finite")
                record = self._end_epoch(loss) if self.share_done >= 1 else None
                for observe in observers:
                    observe(self, record)

    def _advance(self, member: Member) -> None:
        member.advance(len(self.history), self.strength)

    @property
    def share_done(self) -> float:
        """The fraction of the current epoch that every member has done."""
        return min(member.share_done for member in self.members)

    def _end_epoch(self, loss: float) -> Epoch:
        """Validate, note whether this epoch is the best, and return its record. `loss` is a sum."""
        number = len(self.history) + 1
        # If steps visit only a few of the weights, checking them all would be the slowest part.
        is_due = number % -(-STEPS_BETWEEN_CHECKS // self.learner.steps_per_epoch) == 0
        if is_due and self.learner.sweeps_weights:
            self.check_weights()
        record: Epoch = {"epoch": number, "loss": loss / self.epoch_rows}
        if self.validation:
            record |= self._validate(self.validation)
            best = self.history[self.best_epoch - 1] if self.best_epoch else None
            sign = -1 if self.keep_by == "validation_loss" else 1
            if best is None or sign * record[self.keep_by] > sign * best[self.keep_by]:
                self.best_epoch = number
        self.history = self.history + [record]  # noqa: RUF005
        for member in self.members:
            member.end_epoch(self.best_epoch == number)
        return record

    def _combined(self, z: Array, examples: Examples) -> Array:
        """Combine the members' z, and add the log of each row's exposure if there is one."""
        with np.errstate(all="ignore"):
            z = self.objective.combine(z)
        if self.objective.kernel.exposed:
            z = self.objective.add_exposure(z, examples.targets[examples.order])
        return z

    def forward(self, examples: Examples) -> Array:
        """Return the z of all the members, as the objective combines them."""
        found = self._pool.map(lambda member: member.learner.forward(examples), self.members)
        return self._combined(np.stack(found) if found[1:] else found[0][None], examples)

    def finite(self, z: Array) -> Array:
        """Return `z`, or raise DivergenceError if any of it is not finite."""
        if not np.isfinite(z).all():
            raise self.divergence("the outputs are no longer finite", len(self.history))
        return z

    @cached_property
    def _fold_positions(self) -> Indices:
        return locate_in_folds(self.subsets.folds)

    def _forward_held_out(self, validation: Examples) -> Array:
        """Return each validation row's z, from those members that never trained on it."""
        if not self.subsets.folds:
            return self.forward(validation)
        found = self._pool.map(Member.forward_held_out, self.members)
        return self._combined(np.concatenate(found).take(self._fold_positions, axis=0), validation)

    def held_out_z(self, sample: Examples) -> Array:
        """Return the z of some validation rows, from the members that never trained on them.

        The result is cached, so call this only once training is over.
        """
        assert self.validation is not None
        whole = self.validation.examples
        if self._held_out_z is None:
            self._held_out_z = self.finite(self._forward_held_out(whole))
        return self._held_out_z.take(np.searchsorted(whole.order, sample.order), axis=-2)

    def _validate(self, subset: Subset) -> Epoch:
        """Return the validation entries of the epoch's record. Under `relax`, update `strength`."""
        examples = subset.examples
        z = self._forward_held_out(examples)
        targets = examples.targets.take(examples.order, 0)
        if self.fits_temperature:  # Judge the epoch as it would be after calibration.
            factor, shifts = self.fit_temperature(examples, z)
            z = z * factor + shifts
        record = {"validation_loss": self.mean_loss(examples, z, targets)}
        if not math.isfinite(record["validation_loss"]):
            raise self.divergence("the validation loss is no longer finite")
        if (accuracy := self.objective.accuracy(z, targets)) is not None:
            record["validation_accuracy"] = accuracy
        if self.settings.relax:
            self.strength = min(self.objective.unexplained(z, targets) / NOISY, 1.0)
        if self._scored:
            y = subset.targets.y[examples.order]
            record["validation_score"] = (
                self.objective.score(z, y) if accuracy is None else accuracy
            )
        return record

    def fit_temperature(self, examples: Examples, z: Array) -> tuple[float, Array]:
        """Return the factor and shifts on z that calibrate a classifier on a sample of the rows."""
        sample = sample_rows(examples, TEMPERATURE_CELLS // z.shape[1] + 1).order
        positions = np.searchsorted(examples.order, sample)
        return self.objective.fit_temperature(z[positions], examples.targets[sample])

    def mean_loss(self, examples: Examples, z: Array, targets: Array) -> float:
        losses = self.objective.losses(z, targets)
        if examples.sample_weight is None:
            return float(losses.sum(dtype=np.float64)) / len(losses)
        return float((losses * row_shares(examples)).sum())

    @property
    def epochs_done(self) -> int:
        return len(self.history) - self._earlier_epochs

    @property
    def samples(self) -> int:
        """The rows trained on in all runs so far, counted once for each epoch and member."""
        epochs = len(self.history) - len(self.start.history)
        return self.start.samples + epochs * self.epoch_rows

    @property
    def reusable_learners(self) -> list[Learner]:
        """The learners for a later run to reuse, or none if they would keep much data in memory."""
        is_small = self.training.examples.rows.array.size <= MOST_KEPT_CELLS
        return [member.learner for member in self.members if is_small]

    def divergence(
        self, symptom: str, epoch: int | None = None, safe_rate: float = 0.1
    ) -> DivergenceError:
        """Return an error that reports `symptom`, and suggests a rate of at most `safe_rate`."""
        rate = self.learner.schedule.rate
        cure = option("lr", float(f"{min(rate / 10, safe_rate):.3g}"))
        if self.settings.scale is None:
            cure = message(t"{cure} or {option('scale', 'auto')}")
        return DivergenceError(
            t"training diverged in epoch {epoch or len(self.history) + 1}: {symptom}. "
            t"The learning rate was {rate:g}; try {cure}"
        )

    def check_weights(self, epoch: int | None = None) -> None:
        if not all(np.isfinite(member.arena.buffer).all() for member in self.members):
            raise self.divergence("the weights are no longer finite", epoch)

    def restore_best(self) -> None:
        if self.best_epoch:
            for member in self.members:
                member.restore_best()

    def adjust_outputs(self, factor: float, shifts: Array) -> None:
        """Change the last layer so that it gives z * factor + shifts."""
        for member in self.members:
            member.arena.adjust_outputs(factor, shifts)
        if self._held_out_z is not None:
            self._held_out_z = self._held_out_z * factor + shifts

    def state(self, calibration: Calibration | None, bookmark: Bookmark | None = None) -> State:
        """Return the model as it is now. A `bookmark` marks it as unfinished, and resumable."""
        goes_on = bool(bookmark or self.reusable_learners)
        nets, optimizers = zip(*(member.trained(goes_on) for member in self.members), strict=True)
        return replace(
            self.start,
            nets=list(nets),
            optimizers=list(optimizers),
            strength=self.strength,
            cv_scores=None,
            future_scores=None,
            calibration=calibration,
            samples=self.samples,
            history=self.history,
            best_epoch=self.best_epoch,
            bookmark=bookmark,
        )

    def snapshot(self, fingerprint: str) -> State:
        """Return a state to resume from, which gives exactly the result of an unbroken run.

        `fingerprint` is a hash of the data, which resuming checks.
        """
        self.check_weights()
        places = [member.place(self.best_epoch is not None) for member in self.members]
        return self.state(None, Bookmark(fingerprint, places))
