"""A trained net."""

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastnet.base import checks
from fastnet.engine.arena import Array
from fastnet.engine.predictor import Predictor
from fastnet.engine.rows import CHUNK_ELEMENTS, Rows
from fastnet.engine.zeros import lists_pay
from fastnet.errors import InputError, InputTypeError, warn
from fastnet.evaluation.scores import Scores, class_scores, value_scores
from fastnet.fitted.archive import load_state, save_state
from fastnet.fitted.state import Epoch, State
from fastnet.fitted.summary import summarise
from fastnet.fitting.preparation import matched_targets, prepare_more
from fastnet.fitting.run import Bench, Run
from fastnet.inputs.drift import Drift
from fastnet.inputs.learning import encoded_rows
from fastnet.inputs.scaling import LARGEST_INPUT
from fastnet.losses.family import find_error_function
from fastnet.targets.calibration import predict_values
from fastnet.targets.labels import ClassTargets

LATER_RATE = 0.2  # `partial_fit`'s share of the peak rate, after a cosine schedule
TOO_NARROW = "No rows were held out, so these intervals may be too narrow; set validation."


class Model:
    """What `fastnet.train` returns and `fastnet.load` reads. Predicting is safe from any thread."""

    def __init__(self, state: State) -> None:
        self._bench = Bench()
        self._adopt(state)

    def _adopt(self, state: State) -> None:
        for array in (*state.parameters.weights, *state.parameters.biases):
            array.flags.writeable = False  # the predictor has a packed copy, which would go stale
        self.state = state
        self.__dict__.pop("_predictor", None)

    def __reduce__(self) -> tuple[type, tuple[State]]:
        return Model, (replace(self.state, objective=replace(self.state.objective)),)

    def __repr__(self) -> str:
        widths, settings = self.state.parameters.widths, self.state.objective.settings
        return f"<fastnet.Model {'-'.join(map(str, widths))}, {settings.task}, {settings.loss}>"

    @property
    def weights(self) -> list[Array]:
        """A read-only fan_in x fan_out array for each layer, in scaled units."""
        return list(self.state.parameters.weights)

    @property
    def biases(self) -> list[Array]:
        return list(self.state.parameters.biases)

    @property
    def classes(self) -> NDArray[Any] | None:
        """The labels, in the order of `predict_proba`'s columns. None for regression."""
        targets = self.state.objective.targets
        return targets.classes.copy() if isinstance(targets, ClassTargets) else None

    @property
    def config(self) -> dict[str, Any]:
        """Every option as the run used it."""
        return asdict(self.state.objective.settings)

    @property
    def history(self) -> list[Epoch]:
        """A record for each epoch."""
        return list(self.state.history)

    @property
    def finished(self) -> bool:
        """False for a checkpoint of a run that `train(resume=...)` can finish."""
        return self.state.bookmark is None

    @property
    def predicts(self) -> str:
        """What `predict` estimates: "label", "mean", "median", "quantile" and so on."""
        objective = self.state.objective
        if isinstance(objective.targets, ClassTargets):
            return "label"
        is_median = objective.function.learns == "quantile" and objective.settings.quantiles == (
            0.5,
        )
        return "median" if is_median else objective.function.learns

    def summary(self) -> str:
        """The task, the net, and what became of each column, as the command line prints them."""
        return summarise(self.state)

    @cached_property
    def _predictor(self) -> Predictor:
        state, settings = self.state, self.state.objective.settings
        density = state.scaling.density
        sparse = density is not None and lists_pay(density, state.parameters.widths[1], 128)
        return Predictor(
            state.parameters,
            settings.activation,
            state.scaling.inputs,
            sparse,
            state.scaling.pixels,
            settings.threads,
        )

    def rows_of(self, x: Any, drift: Drift | None = None) -> Rows:
        """`x` checked and, if it is a table, encoded."""
        return encoded_rows(x, self.state.table, self.state.scaling, drift or Drift())

    def _chunks(self, rows: Rows, drift: Drift, *more: str) -> Iterator[tuple[slice, Array]]:
        """The output layer's pre-activations, for a bounded number of rows at a time.

        Afterwards comes the call's one warning, which ends with `more`.
        """
        predictor, peak, table = self._predictor, 0.0, self.state.table
        step, scaling = CHUNK_ELEMENTS // predictor.outputs, self.state.scaling
        held_close = None
        for first in range(0, rows.count or 1, step):
            stop = min(first + step, rows.count)
            z, chunk_peak = predictor.score(rows, first, stop)
            if chunk_peak > scaling.knee > 0:
                held_close = held_close or scaling.within_knee(rows)
                z, _ = predictor.score(held_close, first, stop)
            elif not chunk_peak < LARGEST_INPUT:
                rows.refuse_non_finite()
                raise InputError(
                    "x holds values too far outside the training range to compute with"
                )
            peak = max(peak, chunk_peak)
            yield slice(first, stop), z
        by_name = table is not None and not table.pixels
        warn([*drift.sentences(), *([] if by_name else scaling.range_warnings(rows, peak)), *more])

    def _map(self, x: Any, decode: Callable[[Array], NDArray[Any]], *more: str) -> NDArray[Any]:
        drift = Drift()
        pieces = [decode(z) for _, z in self._chunks(self.rows_of(x, drift), drift, *more)]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def outputs(self, x: Any) -> NDArray[np.float32]:
        """The output layer after its link, in scaled units."""
        return self._map(x, self.state.objective.kernel.apply_link)

    def predict(self, x: Any) -> NDArray[Any]:
        """Labels as they were given, or values in the target's units."""
        objective, calibration = self.state.objective, self.state.calibration
        targets, link = objective.targets, objective.kernel.apply_link
        if isinstance(targets, ClassTargets):
            return self._map(x, targets.decode)
        values = self._map(x, lambda z: predict_values(objective, calibration, link(z)))
        return values[:, 0] if targets.flat and objective.repeats == 1 else values

    def predict_proba(self, x: Any) -> NDArray[np.float64]:
        """A column for each of `classes`. Rows sum to 1, unless a row can have several labels."""
        objective = self.state.objective
        targets, link = objective.targets, objective.settings.output
        if not isinstance(targets, ClassTargets):
            raise InputTypeError(
                "predict_proba is for classes; for regression use predict_interval"
            )
        if link != "softmax":
            return self._map(x, lambda z: np.exp(targets.log_probabilities(z, link)))
        shares = self.outputs(x).astype(np.float64)
        shares /= np.einsum("ij->i", shares)[:, None]  # to sum to 1 in float64 as well
        return shares

    def predict_interval(self, x: Any, level: float = 0.9) -> tuple[NDArray[Any], NDArray[Any]]:
        """Lower and upper bounds that hold the target with probability `level`."""
        level = checks.probability("level", level)
        objective, calibration = self.state.objective, self.state.calibration
        if isinstance(objective.targets, ClassTargets):
            raise InputTypeError(
                "predict_interval is for regression; for classes use predict_proba"
            )
        if calibration is None:
            raise InputError("this model's run is unfinished, so it has no intervals; resume it")
        link, doubts = objective.kernel.apply_link, [TOO_NARROW] * (not calibration.held_out)
        bounds = self._map(x, lambda z: calibration.interval(objective, link(z), level), *doubts)
        bounds = bounds[:, 0] if objective.targets.flat else bounds
        return bounds[..., 0], bounds[..., 1]

    def evaluate(self, x: Any, y: Any) -> Scores:
        """Scores on these rows, with those of a constant guess under "baseline"."""
        objective, drift = self.state.objective, Drift()
        rows = self.rows_of(x, drift)
        y = matched_targets(self.state, y, rows.count)
        if rows.count == 0:
            raise InputError("x has no rows")
        if isinstance(objective.targets, ClassTargets):
            return class_scores(objective, objective.targets, self._chunks(rows, drift), y)
        z = np.concatenate([z for _, z in self._chunks(rows, drift)])
        return value_scores(objective, objective.targets, self.state.calibration, z, y)

    def partial_fit(
        self,
        x: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        lr: float | None = None,
        loss: Any = None,
    ) -> Self:
        """Train one more epoch on these rows, at a constant rate. On an error nothing changes.

        `loss` hands a loaded model its custom error function again.
        """
        state, settings = replace(self.state, bookmark=None), self.state.objective.settings
        if loss is not None:
            function = find_error_function(loss)
            if function.name != settings.loss:
                raise InputError(f"the model's loss is {settings.loss!r}, not {function.name!r}")
            state = replace(state, objective=replace(state.objective, function=function))
        if lr is None:
            lr = settings.lr * (LATER_RATE if settings.schedule == "cosine" else 1)
        settings = replace(settings, epochs=1, schedule="constant", lr=checks.positive("lr", lr))
        run = Run(*prepare_more(state, x, y, sample_weight), None, settings, self._bench)
        with run.learner.network.team():
            list(run.advance())
            self._adopt(run.finish())
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to exactly this path. An earlier file is replaced only by a whole one."""
        save_state(self.state, path)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. Nothing in the file is ever executed."""
    return Model(load_state(path))
