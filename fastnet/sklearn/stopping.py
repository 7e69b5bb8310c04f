"""A run that scores, slows and stops by scikit-learn's rules."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastnet.fitted.state import Epoch
from fastnet.fitting.scored_run import ScoredRun
from fastnet.targets.labels import ClassTargets

SLOWEST_RATE = 1e-6


class EstimatorRun(ScoredRun):
    def __init__(self, estimator: Any, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.estimator = estimator
        self.keep_by = "validation_score" if estimator.early_stopping else "epoch"

    def _penalty(self) -> float:
        if not self.settings.l2:
            return 0.0
        squares = sum(np.square(w).sum() for w in self.arena.read(self.arena.buffer[0]).weights)
        return self.settings.l2 * float(squares) / (2 * self.learner.batch_rows)

    def _loss_unit(self) -> float:
        """scikit-learn averages a regression's loss over the outputs, in the target's units."""
        targets = self.objective.targets
        if isinstance(targets, ClassTargets):
            return 1.0
        power = {"squared": 2, "naive": 1}.get(self.settings.loss, 0)
        return float(np.mean(targets.scale**power)) / len(targets.scale)

    def _record(self, record: Epoch, loss: float, unit: float) -> None:
        estimator = self.estimator
        estimator.n_iter_ += 1
        estimator.t_ += len(self.training.examples.order)
        estimator.loss_ = loss * unit
        estimator.loss_curve_.append(estimator.loss_)
        if self.validation:
            estimator.validation_scores_.append(record["validation_score"])
            estimator.validation_loss_curve_.append(record["validation_loss"] * unit)
        if estimator.verbose:
            print(f"Iteration {len(estimator.loss_curve_)}, loss = {estimator.loss_:.8f}")

    def train(self, epochs: int, may_stop: bool) -> None:
        estimator, schedule, unit = self.estimator, self.learner.schedule, self._loss_unit()
        policy = estimator.learning_rate if estimator.solver == "sgd" else "constant"
        best, stalled = -np.inf, 0
        for _ in range(epochs):
            if policy == "invscaling":
                schedule.rate = self.settings.lr / (estimator.t_ + 1) ** estimator.power_t
            *_, record = filter(None, self.advance())
            loss = record["loss"] + self._penalty()
            self._record(record, loss, unit)
            merit = record["validation_score"] if estimator.early_stopping else -loss
            stalled = stalled + 1 if merit < best + estimator.tol else 0
            best = max(best, merit)
            if stalled > estimator.n_iter_no_change:
                if policy != "adaptive" or schedule.rate <= SLOWEST_RATE:
                    return
                schedule.rate, stalled = schedule.rate / 5, 0
        if may_stop and self.settings.schedule == "constant":
            message = f"max_iter ({epochs}) was reached before the loss settled"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
