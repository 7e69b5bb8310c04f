"""Run a trained model on new rows. Predictions, scores and input gradients all start here.

Throughout, z is the last layer's pre-activations, and the model's `objective` turns it into
predictions and losses. `Drift` collects warnings about rows that are unlike the training rows.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Array, Indices, RawArray, UserData, Values
from fastnet.engine.net import Net, pooled
from fastnet.engine.predictor import Predictor
from fastnet.engine.rows import CHUNK_ELEMENTS, Rows
from fastnet.errors import InputError, warn
from fastnet.evaluation.importance import permutation_importance
from fastnet.evaluation.scores import SCORES, Chunks, loss_scorer
from fastnet.evaluation.slopes import Slopes
from fastnet.fitted.nets import make_net
from fastnet.fitted.state import Scores, State
from fastnet.inputs.drift import Drift
from fastnet.inputs.scaling import LARGEST_INPUT
from fastnet.inputs.table_encoding import TableEncoding
from fastnet.options.settling import spread_settings
from fastnet.parsed.data import Data
from fastnet.parsed.sides import EXPOSURE, Sides, exposure_of
from fastnet.tables.table import Table
from fastnet.targets.widening import Widening


class Question(NamedTuple):
    """One kind of prediction, such as labels or intervals, as a function of z."""

    # This takes z, which it may overwrite, and any widening of the rows' predicted distributions.
    answer: Callable[[Array, Widening | None], RawArray]
    caveat: str = ""  # a sentence to add to the call's warning
    needs_spread: bool = False  # whether `answer` needs the widening, which takes time to compute


class Inference:
    """The runner of one model's nets on new rows. Several threads may use it at once."""

    def __init__(self, state: State) -> None:
        self._state = state

    def _make_predictor(self, nets: Sequence[Net]) -> Predictor:
        scaling, threads = self._state.scaling, self._state.settings.threads
        return Predictor(nets, scaling.inputs, scaling.density, scaling.pixels, threads)

    @cached_property
    def _predictor(self) -> Predictor:
        return self._make_predictor(self._state.nets)

    @cached_property
    def _spread_predictor(self) -> Predictor:
        """The predictor for the small extra nets that estimate how noisy a regression's row is."""
        calibration = self._state.calibration
        assert calibration is not None
        assert calibration.spread_nets is not None
        settings = spread_settings(self._state.settings, rows=1)
        nets = calibration.spread_nets.parameters
        return self._make_predictor([make_net(settings, parameters) for parameters in nets])

    def spread_factors(self, rows: Rows) -> Values:
        """Return each row's factor on its spread, from the spread nets. It is 1 without them."""
        calibration = self._state.calibration
        assert calibration is not None
        if calibration.spread_nets is None:
            return np.ones((rows.count, len(calibration.dispersion)))
        outputs, _ = self._spread_predictor.forward(rows, 0, rows.count)
        return calibration.spread_nets.factors(np.nan_to_num(pooled(outputs)).astype(float))

    def _widening(self, x: Table | Rows, rows: Rows) -> Widening | None:
        """Return how to widen each row's predicted distribution, or None if all rows are alike.

        Noisy rows get a factor from the spread nets. Rows that are later in time than all the
        training rows get an added spread from the model's `horizon`.
        """
        calibration, horizon = self._state.calibration, self._state.horizon
        if calibration is None or not (calibration.spread_nets or horizon):
            return None
        factors = self.spread_factors(rows)
        added = np.zeros_like(factors)
        if horizon and horizon.added_spread is not None:
            added[horizon.are_later(x)] = horizon.added_spread
        return Widening(factors, added)

    @cached_property
    def _slopes(self) -> Slopes:
        return Slopes(self._state)

    def chunks(self, rows: Rows, sides: Sides | None, drift: Drift | None) -> Chunks:
        """Yield (slice of rows, their z), for a bounded number of rows at a time.

        `sides` may hold an exposure, whose log is added to z. If `drift` is given, its warnings are
        issued after the last chunk.
        """
        state = self._state
        objective, scaling = state.objective, state.scaling
        exposure = exposure_of(sides)
        step = max(CHUNK_ELEMENTS // (self._predictor.outputs * len(state.nets)), 1)
        peak = 0.0
        compressed = None
        for first in range(0, rows.count or 1, step):
            stop = min(first + step, rows.count)
            z, chunk_peak = self._predictor.forward(rows, first, stop)
            # The peak is the largest scaled input, and inputs beyond the *knee* must be compressed.
            # That is rare, so the rows are first run as they are, and run again only if need be.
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
            warn(drift.sentences() + far)

    def _read_exposure(self, exposure: UserData, rows: Rows) -> Sides | None:
        if exposure is None:
            return None
        sides = Sides.read(EXPOSURE, exposure).matched(rows.count)
        self._state.objective.check_sides(sides)
        return sides

    def answer(
        self, x: UserData, questions: Sequence[Question], exposure: UserData = None
    ) -> list[RawArray]:
        """Answer all the questions from one pass through the nets."""
        x, drift = self._state.read(x), Drift()
        rows = self._state.encode(x, drift)
        widening = None
        for question in questions:
            if question.needs_spread and widening is None:
                widening = self._widening(x, rows)
            if question.caveat and question.caveat not in drift.notes:
                drift.notes.append(question.caveat)
        sides = self._read_exposure(exposure, rows)
        by_chunk = []
        for part, z in self.chunks(rows, sides, drift):
            own = None if widening is None else widening.take(part)
            answers = [question.answer(z.copy(), own) for question in questions[:-1]]
            answers.append(questions[-1].answer(z, own))
            by_chunk.append(answers)
        if len(by_chunk) == 1:
            return by_chunk[0]
        return list(map(np.concatenate, zip(*by_chunk, strict=True)))

    def slopes(self, x: UserData, exposure: UserData) -> Values:
        """Return the derivatives of the predictions, as `Model.input_gradients` describes."""
        x, drift = self._state.read(x), Drift()
        rows = self._state.encode(x, drift)
        chunks = self.chunks(rows, self._read_exposure(exposure, rows), drift)
        return self._slopes.find(x, rows, chunks)

    def scores(self, data: Data) -> Scores:
        state, drift = self._state, Drift(data.notes)
        state.objective.check_sides(data.targets.sides)
        x = state.read(data.x)
        rows = state.encode(x, drift)
        chunks = self.chunks(rows, data.targets.sides, drift)
        score = SCORES[state.settings.task]
        return score(
            state.objective, state.calibration, chunks, data.targets, self._widening(x, rows)
        )

    def importance(
        self, data: Data, repeats: int | None = None, seed: int = 0
    ) -> dict[str | int, float]:
        state, drift = self._state, Drift(data.notes)
        state.objective.check_sides(data.targets.sides)
        rows = state.encode(state.read(data.x), drift)
        score = loss_scorer(state.objective, data.targets)
        sides = data.targets.sides

        def score_rows(shuffled: Rows, positions: Indices) -> Values:
            own_drift = drift if shuffled is rows else None  # Only the true rows give warnings.
            return score(
                self.chunks(shuffled, sides and sides.take(positions), own_drift), positions
            )

        return permutation_importance(rows, state.encoding.spans, score_rows, repeats, seed)
