"""The one run loop: epochs, validation and the best weights, with a stopping rule and observers."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Literal

import numpy as np

from fastnet.engine.learner import Learner
from fastnet.engine.net import Array, Parameters
from fastnet.engine.runner import Examples
from fastnet.errors import DivergenceError, InputError
from fastnet.fitted.state import Bookmark, Epoch, OptimizerState, State, make_descent
from fastnet.fitting.live_columns import LiveColumns
from fastnet.fitting.subsets import Subset, Subsets, row_shares
from fastnet.options.settings import Settings
from fastnet.targets.calibration import Calibration

STEPS_BETWEEN_CHECKS = 32  # a weight or moment that is not finite stays so
MOST_KEPT_CELLS = 2**18  # a learner that is kept for reuse keeps its rows alive

StoppingRule = Callable[["Run"], bool]  # asked before each epoch
Observer = Callable[["Run", Epoch | None], None]  # told after each job; the last brings the record
Criterion = Literal["validation_loss", "validation_score", "epoch"]


def out_of_epochs_or_patience(run: "Run") -> bool:
    done, patience = len(run.history), run.settings.patience
    stale = (
        run.best_epoch is not None and patience is not None and done - run.best_epoch >= patience
    )
    return bool(run.epochs_done >= run.settings.epochs or stale)


class Run:
    """Trains on from `state`, with its own settings unless others are given.

    Of the epochs, it keeps the best by `keep_by`. With `scored`, each record also has a
    "validation_score". `spare` is an earlier run's `reusable_learner`.
    """

    def __init__(
        self,
        state: State,
        subsets: Subsets,
        settings: Settings | None = None,
        *,
        keep_by: Criterion = "validation_loss",
        scored: bool = False,
        spare: Learner | None = None,
    ) -> None:
        self.start = state
        self.objective = state.objective
        self.settings = settings or state.settings
        if not self.objective.function.formulas:
            raise InputError(
                f"this model was trained with the custom error function {state.settings.loss!r}, "
                "which files do not hold; give it again as loss="
            )
        self._live = live = LiveColumns.find(state.scaling, *subsets)
        self.given_subsets, self.keep_by, self._scored = subsets, keep_by, scored
        self.training = live.narrow_subset(subsets.training)
        self.validation = subsets.validation and live.narrow_subset(subsets.validation)
        self.initial = live.narrow(state.net.parameters)
        self.learner = self._make_learner(spare)
        self.arena, (optimizer,) = self.learner.arena, state.optimizers
        starts = [self.initial, *map(live.narrow, optimizer.moments)]
        for flat, parameters in zip(self.arena.buffer, starts, strict=False):
            self.arena.write(flat, parameters)
        self.history, self.steps = state.history, optimizer.steps
        # A resumed run counts its epochs from the start. Further training counts from here.
        self._earlier_epochs = 0 if state.bookmark else len(state.history)
        bookmark = state.bookmark or Bookmark("")
        self.batch, self.loss = bookmark.batch, bookmark.loss
        self.best_epoch = state.best_epoch if self.validation else None
        self._best = np.zeros(self.arena.buffer.shape[1] if self.validation else 0, np.float32)
        if bookmark.best:
            self.arena.write(self._best, live.narrow(bookmark.best))

    def _make_learner(self, spare: Learner | None) -> Learner:
        scaling, examples = self.start.scaling, self.training.examples
        net = self.start.net.with_parameters(self.initial)
        inputs = self._live.narrow_inputs(scaling.inputs)
        job = net, make_descent(self.settings, len(examples.order)), self.objective.kernel, inputs
        if spare and spare.take_over(*job, examples):
            return spare
        density = scaling.density and scaling.density * (len(scaling.scale) / len(inputs.scale))
        return Learner(*job, density, examples, self.validation and self.validation.examples.rows)

    def team(self) -> AbstractContextManager[None]:
        """The threads. Training, and anything else that runs the net, must happen within it."""
        return self.learner.runner.team()

    def train(
        self, stop: StoppingRule = out_of_epochs_or_patience, observers: Sequence[Observer] = ()
    ) -> None:
        learner = self.learner
        while not stop(self):
            for place in learner.run_epoch(len(self.history), self.steps, self.batch, self.loss):
                self.batch, self.loss = place
                self.objective.kernel.report_exception()
                if not math.isfinite(self.loss):
                    raise self.divergence("the loss is no longer finite")
                record = self._end_epoch() if self.batch == learner.steps_per_epoch else None
                for observe in observers:
                    observe(self, record)

    def _end_epoch(self) -> Epoch:
        number, steps = len(self.history) + 1, self.learner.steps_per_epoch
        if number % -(-STEPS_BETWEEN_CHECKS // steps) == 0:
            self.check_weights()
        record: Epoch = {"epoch": number, "loss": self.loss / len(self.training.examples.order)}
        if self.validation:
            record |= self._validate(self.validation)
            best = self.history[self.best_epoch - 1] if self.best_epoch else None
            sign = -1 if self.keep_by == "validation_loss" else 1
            if best is None or sign * record[self.keep_by] > sign * best[self.keep_by]:
                self.best_epoch, self._best[:] = number, self.arena.buffer[0]
        self.history = self.history + [record]  # noqa: RUF005
        self.batch, self.loss, self.steps = 0, 0.0, self.steps + steps
        return record

    def _validate(self, subset: Subset) -> Epoch:
        (examples, y), z = subset, self.learner.forward(subset.examples)
        targets = examples.targets.take(examples.order, 0)
        record = {"validation_loss": self.mean_loss(examples, z, targets)}
        if not math.isfinite(record["validation_loss"]):
            raise self.divergence("the validation loss is no longer finite")
        if (accuracy := self.objective.accuracy(z, targets)) is not None:
            record["validation_accuracy"] = accuracy
        if self._scored:
            score = self.objective.score(z, y[examples.order]) if accuracy is None else accuracy
            record["validation_score"] = score
        return record

    def mean_loss(self, examples: Examples, z: Array, targets: Array) -> float:
        losses, _ = self.objective.kernel.errors(z, targets)
        if examples.sample_weight is None:
            return float(losses.sum(dtype=np.float64)) / len(losses)
        return float((losses * row_shares(examples)).sum())

    @property
    def epochs_done(self) -> int:
        return len(self.history) - self._earlier_epochs

    @property
    def samples(self) -> int:
        epochs = len(self.history) - len(self.start.history)
        return self.start.samples + epochs * len(self.training.examples.order)

    @property
    def reusable_learner(self) -> Learner | None:
        return self.learner if self.training.examples.rows.array.size <= MOST_KEPT_CELLS else None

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
        if not np.isfinite(self.arena.buffer).all():
            raise self.divergence("the weights are no longer finite", epoch)

    def restore_best(self) -> None:
        if self.best_epoch:
            self.arena.buffer[0] = self._best

    def _read(self, flat: Array) -> Parameters:
        return self._live.widen(self.arena.read(flat), len(self.start.scaling.scale))

    def state(self, calibration: Calibration | None, bookmark: Bookmark | None = None) -> State:
        parameters, *moments = map(self._read, self.arena.buffer)
        return replace(
            self.start,
            nets=[self.start.net.with_parameters(parameters)],
            optimizers=[OptimizerState(moments, self.steps)],
            calibration=calibration,
            samples=self.samples,
            history=self.history,
            best_epoch=self.best_epoch,
            bookmark=bookmark,
        )

    def snapshot(self, fingerprint: str) -> State:
        """The run as it stands, such that going on from it gives the bits of an unbroken run."""
        self.check_weights()
        best = self._read(self._best) if self.best_epoch else None
        return self.state(None, Bookmark(fingerprint, self.batch, self.loss, best))
