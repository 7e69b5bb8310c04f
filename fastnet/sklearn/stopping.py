"""Apply scikit-learn's rules for recording the loss, lowering the learning rate and stopping."""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastnet.errors import warn
from fastnet.fitted.state import Epoch
from fastnet.fitting.lbfgs import LbfgsRun
from fastnet.fitting.run import Run

# The "adaptive" schedule stops, instead of slowing again, at or below this rate.
SLOWEST_RATE = 1e-6


def _penalty(run: Run) -> float:
    """Return the L2 penalty, which scikit-learn includes in the loss that it reports."""
    if not run.settings.l2:
        return 0.0
    squares = run.learner.arena.sum_squared_weights()
    return float(run.settings.l2 * squares / (2 * run.learner.descent.batch_rows))


def _loss_unit(run: Run) -> float:
    """Return the factor that turns fastnet's loss into scikit-learn's.

    scikit-learn averages a regression's loss over the outputs, in the target's units.
    """
    if run.objective.units is None:
        return 1.0
    _, scale = run.objective.units
    power = {"squared": 2, "naive": 1}.get(run.settings.loss, 0)
    return float((scale**power).sum()) / len(scale) ** 2


class EstimatorRules:
    """Two callbacks for `Run.train`: `observe` fills in the curves, and `stop` follows them."""

    def __init__(self, estimator: Any, run: Run, warns: bool) -> None:
        self._estimator = estimator
        self._unit = _loss_unit(run)
        self._warns = warns
        self._policy = estimator.learning_rate if estimator.solver == "sgd" else "constant"
        self._best = -np.inf
        self._stalled = 0  # It counts the epochs since the last improvement.

    def observe(self, run: Run, record: Epoch | None) -> None:
        """Add a finished epoch to the estimator's curves. `record` is None within an epoch."""
        if record is None:
            return
        estimator = self._estimator
        loss = record["loss"] + _penalty(run)
        estimator.n_iter_ += 1
        estimator.t_ += len(run.training.examples.order)
        estimator.loss_ = loss * self._unit
        estimator.loss_curve_.append(estimator.loss_)
        if run.validation:
            estimator.validation_scores_.append(record["validation_score"])
            estimator.validation_loss_curve_.append(record["validation_loss"] * self._unit)
        if estimator.verbose:
            print(f"Iteration {len(estimator.loss_curve_)}, loss = {estimator.loss_:.8f}")
        merit = record["validation_score"] if run.keep_by == "validation_score" else -loss
        self._stalled = self._stalled + 1 if merit < self._best + estimator.tol else 0
        self._best = max(self._best, merit)

    def stop(self, run: Run) -> bool:
        """Tell whether to stop. If the run goes on, also set the next epoch's rate."""
        estimator, schedule, settings = self._estimator, run.learner.schedule, run.settings
        if self._stalled > estimator.n_iter_no_change:
            if self._policy != "adaptive" or schedule.rate <= SLOWEST_RATE:
                return True
            schedule.rate /= 5
            self._stalled = 0
        if run.epochs_done >= settings.epochs:
            if self._warns and settings.schedule == "constant":
                message = f"max_iter ({settings.epochs}) was reached before the loss converged"
                warn([message], ConvergenceWarning)
            return True
        if self._policy == "invscaling":
            schedule.rate = settings.lr / (estimator.t_ + 1) ** estimator.power_t
        return False


def train_by_rules(estimator: Any, run: Run, warns: bool) -> None:
    """Train until scikit-learn would stop, and fill in the estimator's curves."""
    rules = EstimatorRules(estimator, run, warns)
    if not isinstance(run, LbfgsRun):
        run.train(rules.stop, [rules.observe])
        return
    run.tolerance = estimator.tol
    run.most_evaluations = estimator.max_fun
    run.train(observers=[rules.observe])
    if not run.has_converged:
        limit = "max_iter" if run.epochs_done >= run.settings.epochs else "max_fun"
        message = f"lbfgs failed to converge before {limit} ({getattr(estimator, limit)})"
        warn([message], ConvergenceWarning)
