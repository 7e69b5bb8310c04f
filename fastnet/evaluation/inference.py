"""Run a finished model on new rows. Predictions, scores and slopes all start here."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Array, RawArray, UserData, Values
from fastnet.engine.predictor import Predictor
from fastnet.engine.rows import CHUNK_ELEMENTS, Rows
from fastnet.errors import InputError, warn
from fastnet.evaluation.importance import permutation_importance
from fastnet.evaluation.scores import SCORES, Chunks, loss_scorer
from fastnet.evaluation.slopes import Slopes
from fastnet.fitted.state import Scores, State
from fastnet.inputs.drift import Drift
from fastnet.inputs.scaling import LARGEST_INPUT
from fastnet.inputs.table_encoding import TableEncoding
from fastnet.parsed.data import Data
from fastnet.parsed.sides import Sides, exposure_of


class Question(NamedTuple):
    """Something to work out from z, the pre-activations of the last layer."""

    answer: Callable[[Array], RawArray]  # It may overwrite z.
    caveats: Sequence[str] = ()  # These sentences join the call's warning.


class Inference:
    """This runs a model's nets on new rows. It is safe to use from several threads at once."""

    def __init__(self, state: State) -> None:
        self._state = state

    @cached_property
    def _predictor(self) -> Predictor:
        state, scaling = self._state, self._state.scaling
        threads = state.settings.threads
        return Predictor(state.nets, scaling.inputs, scaling.density, scaling.pixels, threads)

    @cached_property
    def _slopes(self) -> Slopes:
        return Slopes(self._state)

    def _chunks(
        self, rows: Rows, sides: Sides | None, drift: Drift | None, caveats: Sequence[str] = ()
    ) -> Chunks:
        """Yield z for a bounded number of rows at a time. With a `drift`, warn at the end."""
        state = self._state
        objective, scaling = state.objective, state.scaling
        exposure = exposure_of(sides)
        step = max(CHUNK_ELEMENTS // (self._predictor.outputs * len(state.nets)), 1)
        peak = 0.0
        compressed = None
        for first in range(0, rows.count or 1, step):
            stop = min(first + step, rows.count)
            z, chunk_peak = self._predictor.forward(rows, first, stop)
            # Few calls pass the knee, so rows are compressed only once the kernels report that.
            if chunk_peak > scaling.knee > 0:
                compressed = compressed or scaling.knee_encoding(rows).compress(rows)
                z, _ = self._predictor.forward(compressed, first, stop)
            elif not chunk_peak < LARGEST_INPUT:
                rows.refuse_non_finite()
                raise InputError(
                    "x holds values too far outside the training range to compute with"
                )
            peak = max(peak, chunk_peak)
            z = objective.combine(z, state.calibration)
            if objective.kernel.exposed:
                own = np.ones((1, 1)) if exposure is None else exposure[first:stop]
                z = objective.add_exposure(z, objective.encoder.log_exposure(own))
            yield slice(first, stop), z
        if drift:
            # A table's columns have each checked their own range already.
            is_checked = isinstance(state.encoding, TableEncoding) and not state.encoding.pixels
            far = [] if is_checked else scaling.range_warnings(rows, peak)
            warn([*drift.sentences(), *far, *dict.fromkeys(caveats)])

    def _forward(
        self, x: UserData, exposure: UserData, caveats: Sequence[str]
    ) -> tuple[Rows, Chunks]:
        drift = Drift()
        rows = self._state.encode(x, drift)
        if sides := Sides.given(exposure):
            sides = sides.matched(rows.count)
            self._state.objective.check_sides(sides)
        return rows, self._chunks(rows, sides, drift, caveats)

    def answer(
        self, x: UserData, questions: Sequence[Question], exposure: UserData = None
    ) -> list[RawArray]:
        """Answer all the questions from one pass through the nets."""
        caveats = [caveat for question in questions for caveat in question.caveats]
        *earlier, last = questions
        by_chunk = [
            [*(question.answer(z.copy()) for question in earlier), last.answer(z)]
            for _, z in self._forward(x, exposure, caveats)[1]
        ]
        if len(by_chunk) == 1:
            return by_chunk[0]
        return list(map(np.concatenate, zip(*by_chunk, strict=True)))

    def slopes(self, x: UserData, exposure: UserData) -> Values:
        x = self._state.read(x)
        return self._slopes.find(x, *self._forward(x, exposure, ()))

    def scores(self, data: Data) -> Scores:
        state, drift = self._state, Drift()
        state.objective.check_sides(data.targets.sides)
        chunks = self._chunks(state.encode(data.x, drift), data.targets.sides, drift)
        return SCORES[state.settings.task](state.objective, state.calibration, chunks, data.targets)

    def importance(
        self, data: Data, repeats: int | None = None, seed: int = 0
    ) -> dict[str | int, float]:
        state, drift = self._state, Drift()
        state.objective.check_sides(data.targets.sides)
        rows = state.encode(data.x, drift)
        score = loss_scorer(state.objective, data.targets)

        def mean_loss(shuffled: Rows) -> float:
            own_drift = drift if shuffled is rows else None  # Only the true rows give warnings.
            return score(self._chunks(shuffled, data.targets.sides, own_drift))

        return permutation_importance(rows, state.encoding.spans, mean_loss, repeats, seed)
