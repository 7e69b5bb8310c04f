"""Train with SciPy's L-BFGS on the full-batch gradient. Each iteration counts as an epoch."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache, cached_property
from typing import Any

import numpy as np

from fastnet.base.limits import MAX_EPOCHS
from fastnet.base.processor import thread_limit
from fastnet.base.types import Values
from fastnet.engine.gradient import Gradient
from fastnet.engine.partition import count_weights
from fastnet.errors import DivergenceError
from fastnet.fitted.state import State
from fastnet.fitting.run import Observer, Run, StoppingRule, out_of_epochs_or_patience
from fastnet.fitting.subsets import Subsets
from fastnet.messages import option

TEAM_WORK = 2**21  # A gradient uses several threads only if it has more multiply-adds than this.
MOST_LINE_STEPS = 50  # the most steps in one line search
# Weights are clipped to the first, which float32 can hold. The second is reported in place of a
# loss or gradient that is not finite.
LARGEST_WEIGHT = OVERFLOWN_LOSS = 1e30
CONVERGED, SEARCH_FAILED = 0, 2  # These are SciPy's status codes.


@cache
def _solver() -> tuple[Any, Any]:
    """Return SciPy's `minimize`, and a controller of BLAS's threads.

    The import takes a third of a second, so it waits until it is needed.
    """
    from scipy.optimize import minimize
    from threadpoolctl import ThreadpoolController

    return minimize, ThreadpoolController().select(user_api="blas")


class LbfgsRun(Run):
    """A training run in which SciPy's L-BFGS drives the loop over epochs."""

    tolerance = 1e-5  # The run has converged once no component of the gradient is larger.
    most_evaluations = 2**31 - 1
    has_converged = False

    @cached_property
    def _gradient(self) -> Gradient:
        work = self.epoch_rows * count_weights(self.start.widths)
        threads = thread_limit(self.settings.threads) if work > TEAM_WORK else 1
        return self.learner.whole_gradient(threads)

    def team(self) -> AbstractContextManager[None]:
        return self._gradient.runner.team()

    def train(
        self, stop: StoppingRule = out_of_epochs_or_patience, observers: Sequence[Observer] = ()
    ) -> None:
        arena = self.learner.arena
        parameters = arena.read(arena.buffer[0])
        # List the trainable groups of parameters, as (layer, name, L2 coefficient).
        free = [
            (depth, name, group.l2 / self.epoch_rows)
            for depth, layer in enumerate(self.start.net.layers)
            for name, group in layer.groups.items()
            if group.rate
        ]
        arrays = [parameters[depth][name] for depth, name, _ in free]
        sizes = [array.size for array in arrays]
        penalties = np.repeat([l2 for *_, l2 in free], sizes)
        cuts = np.cumsum(sizes)[:-1]

        def place(point: Values) -> float:
            """Write the solver's flat vector into `parameters`, and return its L2 penalty."""
            for array, values in zip(arrays, np.split(point, cuts), strict=True):
                array.reshape(-1)[:] = values.clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)
            return float(np.einsum("i,i,i", penalties, point, point)) / 2

        def evaluate(point: Values) -> tuple[float, Values]:
            penalty = place(point)
            loss, slopes = self._gradient.by_weights(parameters)
            self.objective.kernel.report_exception()
            flat = np.concatenate([slopes[depth][name].ravel() for depth, name, _ in free])
            if not (math.isfinite(loss) and np.isfinite(flat).all()):  # Make the search step back.
                return OVERFLOWN_LOSS, np.zeros_like(point)
            return loss + penalty, flat + penalties * point

        def end_iteration(intermediate_result: Any) -> None:
            loss = intermediate_result.fun - place(intermediate_result.x)
            arena.write(arena.buffer[0], parameters)
            record = self._end_epoch(loss * self.epoch_rows)
            for observe in observers:
                observe(self, record)
            if stop(self):
                raise StopIteration

        if stop(self):
            return
        minimize, blas = _solver()
        began = len(self.history)
        start = np.concatenate([array.ravel() for array in arrays], dtype=np.float64)
        limits = {"gtol": self.tolerance, "maxfun": self.most_evaluations, "maxiter": MAX_EPOCHS}
        # BLAS's threads would compete with ours, and their number would change the rounding.
        with blas.limit(limits=1):
            result = minimize(
                evaluate,
                start,
                method="L-BFGS-B",
                jac=True,
                callback=end_iteration,
                options=limits | {"maxls": MOST_LINE_STEPS},
            )
        if result.fun == OVERFLOWN_LOSS:
            raise DivergenceError(
                t"the untrained net's loss is not finite; try {option('scale', 'auto')}"
            )
        # A line search that finds nothing lower has reached the limit of float32.
        self.has_converged = result.status in (CONVERGED, SEARCH_FAILED)
        if len(self.history) == began:  # It began at a minimum, so record that as one epoch.
            with suppress(StopIteration):
                end_iteration(result)


def make_run(state: State, subsets: Subsets, **options: Any) -> Run:
    """Return the kind of `Run` that the optimiser needs: minibatch steps or L-BFGS."""
    return (Run if state.settings.solver.takes_steps else LbfgsRun)(state, subsets, **options)
