"""The one run loop: epochs, validation and the best weights, with a stopping rule and observers."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import Literal, cast

import numpy as np

from fastnet.base.processor import thread_limit
from fastnet.base.types import Array, Indices
from fastnet.engine.learner import Learner
from fastnet.engine.partition import count_weights
from fastnet.engine.runner import Examples
from fastnet.errors import DivergenceError, InputError
from fastnet.fitted.state import Bookmark, Epoch, State
from fastnet.fitting.holdout import locate_in_folds
from fastnet.fitting.live_columns import LiveColumns
from fastnet.fitting.member import Member
from fastnet.fitting.pool import Pool
from fastnet.fitting.subsets import Subset, Subsets, row_shares, sample_rows
from fastnet.kernels.operands.touched import TOUCHED
from fastnet.losses.definition import CLASSIFICATION
from fastnet.options.settings import Settings
from fastnet.targets.calibration import Calibration

STEPS_BETWEEN_CHECKS = 32  # a weight or moment that is not finite stays so
MOST_KEPT_CELLS = 2**18  # a learner that is kept for reuse keeps its rows alive
POOL_WORK = 2**21  # multiply-adds in a member's epoch that repay handing it to another thread
NOISY = 0.2  # the unexplained share of the variance below which `relax` begins
TEMPERED_CELLS = 2**16  # outputs that a temperature is fitted to

StoppingRule = Callable[["Run"], bool]  # asked before each epoch
Observer = Callable[["Run", Epoch | None], None]  # told after each job; the last brings the record
Criterion = Literal["validation_loss", "validation_score", "epoch"]


def out_of_epochs_or_patience(run: Run) -> bool:
    done, patience = len(run.history), run.settings.patience
    stale = (
        run.best_epoch is not None and patience is not None and done - run.best_epoch >= patience
    )
    return bool(run.epochs_done >= run.settings.epochs or stale)


class Run:
    """Trains on from `state`, with its own settings unless others are given.

    Its members go through the epochs in step, and all keep the best by `keep_by`. With `scored`,
    each record also has a "validation_score". `spares` are an earlier run's `reusable_learners`.
    """

    def __init__(
        self,
        state: State,
        subsets: Subsets,
        settings: Settings | None = None,
        *,
        keep_by: Criterion = "validation_loss",
        scored: bool = False,
        spares: Sequence[Learner] = (),
    ) -> None:
        self.start = state
        self.objective = state.objective
        self.settings = settings or state.settings
        if not self.objective.function.formulas:
            raise InputError(
                f"this model was trained with the custom error function {state.settings.loss!r}, "
                "which files do not hold; give it again as loss="
            )
        live = LiveColumns.find(state.scaling, subsets.training, subsets.validation)
        self.given_subsets, self.keep_by, self._scored = subsets, keep_by, scored
        self.training = live.narrow_subset(subsets.training)
        self.validation = subsets.validation and live.narrow_subset(subsets.validation)
        narrow = Subsets(self.training, self.validation, subsets.folds)
        self.members = [
            Member(state, index, narrow, self.settings, live, spares[index] if spares else None)
            for index in range(len(state.nets))
        ]
        is_long = len(self.training.examples.order) * count_weights(state.widths) > POOL_WORK
        threads = min(len(self.members), thread_limit(self.settings.threads)) if is_long else 1
        self._pool = Pool(threads)
        self.epoch_rows = sum(len(member.training.examples.order) for member in self.members)
        self.tempers = self.settings.calibrate and self.settings.task == CLASSIFICATION
        self.history, self.strength = state.history, state.strength
        # A resumed run counts its epochs from the start. Further training counts from here.
        self._earlier_epochs = 0 if state.bookmark else len(state.history)
        self.best_epoch = state.best_epoch if self.validation else None

    @property
    def learner(self) -> Learner:
        """The first member's. The others differ only in their rows and seeds."""
        return self.members[0].learner

    def team(self) -> AbstractContextManager[None]:
        """The threads. Training, and anything else that runs the nets, must happen within it."""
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
        """Of the present epoch."""
        return min(member.share_done for member in self.members)

    def _end_epoch(self, loss: float) -> Epoch:
        number = len(self.history) + 1
        # Where steps visit few of the weights, a sweep of them all must wait for the end.
        is_due = number % -(-STEPS_BETWEEN_CHECKS // self.learner.steps_per_epoch) == 0
        if is_due and self.learner.runner.layout.operands[0] is not TOUCHED:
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
        with np.errstate(all="ignore"):
            z = self.objective.combine(z)
        kernel = self.objective.kernel
        if kernel.exposed:
            z[..., : kernel.targets] += examples.targets[examples.order, -1:]
        return z

    def forward(self, examples: Examples) -> Array:
        """The members' z, as the objective combines them."""
        found = self._pool.map(lambda member: member.learner.forward(examples), self.members)
        return self._combined(np.stack(found) if found[1:] else found[0][None], examples)

    @cached_property
    def _fold_places(self) -> Indices:
        return locate_in_folds(self.given_subsets.folds)

    def forward_held_out(self, examples: Examples) -> Array:
        """For some of the validation rows, the z of the members that never trained on each."""
        if not self.given_subsets.folds:
            return self.forward(examples)
        places, order = self._fold_places, cast(Subset, self.validation).examples.order
        if examples.order is not order:
            places = places[:, np.searchsorted(order, examples.order)]
        found = self._pool.map(
            lambda member: member.learner.forward(cast(Subset, member.validation).examples),
            self.members,
        )
        return self._combined(np.concatenate(found).take(places, axis=0), examples)

    def _validate(self, subset: Subset) -> Epoch:
        (examples, y), z = subset, self.forward_held_out(subset.examples)
        targets = examples.targets.take(examples.order, 0)
        if self.tempers:  # an epoch is not blamed for what calibration will mend
            factor, shifts = self.temper(subset, z)
            z = z * factor + shifts
        record = {"validation_loss": self.mean_loss(examples, z, targets)}
        if not math.isfinite(record["validation_loss"]):
            raise self.divergence("the validation loss is no longer finite")
        if (accuracy := self.objective.accuracy(z, targets)) is not None:
            record["validation_accuracy"] = accuracy
        if self.settings.relax:
            self.strength = min(self.objective.unexplained(z, targets) / NOISY, 1.0)
        if self._scored:
            score = self.objective.score(z, y[examples.order]) if accuracy is None else accuracy
            record["validation_score"] = score
        return record

    def temper(self, subset: Subset, z: Array) -> tuple[float, Array]:
        """`Objective.temper`, from the subset's z."""
        examples = subset.examples
        sample = sample_rows(examples, TEMPERED_CELLS // z.shape[1] + 1).order
        return self.objective.temper(
            z[np.searchsorted(examples.order, sample)], examples.targets[sample]
        )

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
        epochs = len(self.history) - len(self.start.history)
        return self.start.samples + epochs * self.epoch_rows

    @property
    def reusable_learners(self) -> list[Learner]:
        is_small = self.training.examples.rows.array.size <= MOST_KEPT_CELLS
        return [member.learner for member in self.members if is_small]

    def divergence(
        self, symptom: str, epoch: int | None = None, safe_rate: float = 0.1
    ) -> DivergenceError:
        rate = self.learner.schedule.rate
        also = " or scale='auto'" if self.settings.scale is None else ""
        return DivergenceError(
            f"training diverged in epoch {epoch or len(self.history) + 1}: {symptom}. "
            f"The learning rate was {rate:g}; try lr={min(rate / 10, safe_rate):.3g}{also}"
        )

    def check_weights(self, epoch: int | None = None) -> None:
        if not all(np.isfinite(member.arena.buffer).all() for member in self.members):
            raise self.divergence("the weights are no longer finite", epoch)

    def restore_best(self) -> None:
        for member in self.members if self.best_epoch else ():
            member.restore_best()

    def adjust_outputs(self, factor: float, shifts: Array) -> None:
        for member in self.members:
            member.arena.adjust_outputs(factor, shifts)

    def state(self, calibration: Calibration | None, bookmark: Bookmark | None = None) -> State:
        goes_on = bool(bookmark or self.reusable_learners)
        nets, optimizers = zip(*(member.trained(goes_on) for member in self.members), strict=True)
        return replace(
            self.start,
            nets=list(nets),
            optimizers=list(optimizers),
            strength=self.strength,
            cv_scores=None,
            calibration=calibration,
            samples=self.samples,
            history=self.history,
            best_epoch=self.best_epoch,
            bookmark=bookmark,
        )

    def snapshot(self, fingerprint: str) -> State:
        """The run as it stands, such that going on from it gives the bits of an unbroken run."""
        self.check_weights()
        places = [member.place(self.best_epoch is not None) for member in self.members]
        return self.state(None, Bookmark(fingerprint, places))
