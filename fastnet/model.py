"""A trained model: one net, or the mean of several."""

import os
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from html import escape
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastnet.base import checks
from fastnet.base.types import Array, Values
from fastnet.engine.learner import Learner
from fastnet.engine.net import Parameters, by_group, side_by_side
from fastnet.engine.predictor import Predictor
from fastnet.engine.rows import CHUNK_ELEMENTS, Rows
from fastnet.errors import InputError, import_extra, warn
from fastnet.evaluation.importance import permutation_importance
from fastnet.evaluation.scores import SCORES, Chunks, Scores, Truth, loss_scorer
from fastnet.evaluation.slopes import Slopes, numeric_columns
from fastnet.fitted.archive import from_record, save_state, to_record
from fastnet.fitted.model_file import Arrays, pack, read_record, unpack
from fastnet.fitted.state import Epoch, State
from fastnet.fitted.summary import summarise
from fastnet.fitting.finishing import finish
from fastnet.fitting.holdout import Labelled
from fastnet.fitting.preparation import matched_sides, matched_targets, prepare_more
from fastnet.fitting.run import Run
from fastnet.fitting.subsets import Subsets
from fastnet.inputs.drift import Drift
from fastnet.inputs.scaling import LARGEST_INPUT
from fastnet.losses.custom import CustomErrorFunction
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.family import custom_form, find_error_function
from fastnet.options.declaration import LBFGS
from fastnet.targets.arrays import check_sample_weight
from fastnet.targets.objective import Question
from fastnet.targets.sides import Sides

LATER_RATE = 0.2  # `partial_fit`'s share of the peak rate, after a cosine schedule
TOO_NARROW = "No rows were held out, so these intervals may be too narrow; give validation=0.2."


class Model:
    """What `fastnet.train` returns and `fastnet.load` reads. Predicting is safe from any thread."""

    def __init__(self, state: State) -> None:
        self._spares: list[Learner] = []  # the last `partial_fit`'s, since building one is slow
        self._adopt(state)

    def _adopt(self, state: State) -> None:
        self.state = state
        for name in ("_predictor", "_parameters", "_slopes"):
            self.__dict__.pop(name, None)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the members of a model file, so that later versions can migrate it."""
        function = self.state.objective.function
        custom = function if isinstance(function, CustomErrorFunction) else None
        return _unpickle, (pack(to_record(self.state)), custom)

    def __repr__(self) -> str:
        widths, settings = "-".join(map(str, self.state.widths)), self.state.settings
        count = f"{settings.members} x " * (settings.members > 1)
        return f"<fastnet.Model {count}{widths}, {settings.task}, {settings.loss}>"

    def _repr_html_(self) -> str:
        """For notebooks. The summary holds users' text, which must stay text."""
        lines = "".join(f"<li>{escape(line)}</li>" for line in self.summary().splitlines())
        return f"<div><code>{escape(repr(self))}</code><ul>{lines}</ul></div>"

    @cached_property
    def _parameters(self) -> Parameters:
        bins, nets = self.state.scaling.bins, [net.parameters for net in self.state.nets]
        joined = side_by_side([bins.fold_gates(each) for each in nets] if bins else nets)
        for layer in joined:
            for array in layer.values():
                array.flags.writeable = False  # a change would have no effect
        return joined

    @property
    def weights(self) -> list[Array]:
        """A read-only fan_in x fan_out array for each layer, in scaled units.

        Members stand side by side as one net, and gates are folded into the first layer.
        """
        return by_group(self._parameters)[0]

    @property
    def biases(self) -> list[Array]:
        return by_group(self._parameters)[1]

    @property
    def members(self) -> list[Model]:
        """A model of each net alone. Their z are averaged, or for regression their forecasts."""
        return [Model(self.state.of_member(index)) for index in range(len(self.state.nets))]

    @property
    def cv_scores(self) -> Scores | None:
        """As `evaluate` gives them, from the rows that members held out. None without folds."""
        return deepcopy(self.state.cv_scores)

    @property
    def classes(self) -> NDArray[Any] | None:
        """The labels, in the order of `predict_proba`'s columns. None for regression."""
        classes = self.state.objective.classes
        return None if classes is None else classes.copy()

    @property
    def config(self) -> dict[str, Any]:
        """Every option as the run used it."""
        return dict(vars(self.state.settings))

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
        return self.state.objective.predicts

    def summary(self) -> str:
        """The task, the net, and what became of each column, as the command line prints them."""
        return summarise(self.state)

    @cached_property
    def _predictor(self) -> Predictor:
        scaling, threads = self.state.scaling, self.state.settings.threads
        return Predictor(self.state.nets, scaling.inputs, scaling.density, scaling.pixels, threads)

    def rows_of(self, x: Any, drift: Drift | None = None) -> Rows:
        """`x` checked and, if it is a table or pictures, encoded."""
        return self.state.rows_of(x, drift or Drift())

    def read_pictures(self, pictures: Any) -> NDArray[np.float32]:
        """Files, folders or Pillow's images as the net would see them: a row for each."""
        return self.state.picture_rows(pictures)

    def _chunks(self, rows: Rows, sides: Sides | None, drift: Drift | None, *more: str) -> Chunks:
        """The output layer's pre-activations, for a bounded number of rows at a time.

        Given a `drift`, the call's one warning comes afterwards. It ends with `more`.
        """
        predictor, peak, table = self._predictor, 0.0, self.state.table
        step = max(CHUNK_ELEMENTS // (predictor.outputs * len(self.state.nets)), 1)
        objective, scaling, held_close = self.state.objective, self.state.scaling, None
        for first in range(0, rows.count or 1, step):
            stop = min(first + step, rows.count)
            z, chunk_peak = predictor.forward(rows, first, stop)
            if chunk_peak > scaling.knee > 0:
                held_close = held_close or scaling.within_knee(rows)
                z, _ = predictor.forward(held_close, first, stop)
            elif not chunk_peak < LARGEST_INPUT:
                rows.refuse_non_finite()
                raise InputError(
                    "x holds values too far outside the training range to compute with"
                )
            peak = max(peak, chunk_peak)
            z, part = objective.combine(z, self.state.calibration), slice(first, stop)
            yield part, objective.expose(z, sides and sides.take(part))
        if drift:
            far = [] if table and not table.pixels else scaling.range_warnings(rows, peak)
            warn([*drift.sentences(), *far, *more])

    def _exposure(self, exposure: Any, rows: Rows) -> Sides | None:
        if sides := Sides.given(exposure):
            self.state.objective.check_sides(sides := sides.matched(rows.count))
        return sides

    def _map(
        self, x: Any, decode: Callable[[Array], NDArray[Any]], exposure: Any = None, *more: str
    ) -> NDArray[Any]:
        drift = Drift()
        rows = self.rows_of(x, drift)
        chunks = self._chunks(rows, self._exposure(exposure, rows), drift, *more)
        pieces = [decode(z) for _, z in chunks]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def outputs(self, x: Any) -> NDArray[np.float32]:
        """The members' mean output layer, after its link, in scaled units."""
        return self._map(x, self.state.objective.outputs)

    def predict(self, x: Any, *, exposure: Any = None, threshold: Any = None) -> NDArray[Any]:
        """Labels as they were given, or values in the target's units.

        Here and below, no `exposure` means one of 1, and so gives rates. `threshold` is the least
        probability at which `classes[1]` is chosen, or a dict that names the class.
        """
        objective, calibration = self.state.objective, self.state.calibration
        if threshold is not None:
            if self.classes is None:
                raise InputError("threshold= is for classes, and this is a regression model")
            targets = objective.targets
            choose = targets.choose_above(threshold)
            return self._map(
                x, lambda z: targets.decode(choose(objective.probabilities(z))), exposure
            )
        return self._map(x, lambda z: objective.predict(z, calibration), exposure)

    def predict_proba(self, x: Any) -> NDArray[np.float64]:
        """A column for each of `classes`. Rows sum to 1, unless a row can have several labels."""
        return self._map(x, self.state.objective.probabilities)

    def _at_levels(self, x: Any, question: Question, points: int, exposure: Any) -> Values:
        objective, calibration = self.state.objective, self.state.calibration
        doubts = [TOO_NARROW] if calibration and not calibration.held_out else []
        found = self._map(
            x, lambda z: objective.ask(z, calibration, question, points), exposure, *doubts
        )
        return found[:, 0] if objective.targets.flat else found

    def predict_interval(
        self, x: Any, level: float = 0.9, *, exposure: Any = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Lower and upper bounds that hold the target with probability `level`."""
        level = checks.probability("level", level)
        bounds = self._at_levels(x, lambda predictive, _: predictive.interval(level), 2, exposure)
        return bounds[..., 0], bounds[..., 1]

    def predict_quantiles(self, x: Any, levels: Any, *, exposure: Any = None) -> NDArray[Any]:
        """Rows x levels, or rows x targets x levels for a `y` with columns. They never cross."""
        levels = checks.several(checks.probability, least=1)("levels", levels)
        return self._at_levels(
            x, lambda predictive, _: predictive.quantiles(levels), len(levels), exposure
        )

    def _truth(self, rows: Rows, y: Any, sample_weight: Any, sides: Sides | None) -> Truth:
        y = matched_targets(self.state, y, rows.count)
        if rows.count == 0:
            raise InputError("x has no rows")
        sizes = check_sample_weight(sample_weight, rows.count)
        sides = matched_sides(self.state, sides, rows.count)
        self.state.objective.check_sides(sides)
        return Truth(y, np.ones(len(y)) if sizes is None else sizes, sides)

    def evaluate(
        self, x: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None, sides: Any = None
    ) -> Scores:
        """Scores on these rows, with those of a constant guess under "baseline"."""
        state, drift = self.state, Drift()
        rows = self.rows_of(x, drift)
        truth = self._truth(rows, y, sample_weight, Sides.given(exposure, sides))
        chunks = self._chunks(rows, truth.sides, drift)
        return SCORES[state.settings.task](state.objective, state.calibration, chunks, truth)

    def importance(
        self,
        x: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        sides: Any = None,
        repeats: int | None = None,
        seed: int = 0,
    ) -> dict[Any, float]:
        """The rise in `evaluate`'s loss when each column is shuffled, the largest first.

        A table's columns go by name, and an array's by position.
        """
        state, drift = self.state, Drift()
        rows = self.rows_of(x, drift)
        truth = self._truth(rows, y, sample_weight, Sides.given(exposure, sides))
        score = loss_scorer(state.objective, truth)

        def mean_loss(some: Rows) -> float:
            return score(self._chunks(some, truth.sides, drift if some is rows else None))

        spans: Any = state.table and state.table.spans
        spans = spans or {column: slice(column, column + 1) for column in range(rows.width)}
        repeats = None if repeats is None else checks.whole(1)("repeats", repeats)
        return permutation_importance(
            rows, spans, mean_loss, repeats, checks.whole(0)("seed", seed)
        )

    @cached_property
    def _slopes(self) -> Slopes:
        return Slopes(self.state)

    @property
    def numeric_columns(self) -> list[Any]:
        """What the last axis of `input_gradients` runs over: names, or an array's positions."""
        if table := self.state.table:
            return [rule.name for rule in numeric_columns(table)]
        return list(range(len(self.state.scaling.shift)))

    def input_gradients(self, x: Any, *, exposure: Any = None) -> NDArray[np.float64]:
        """The slope of the prediction by each of `numeric_columns`, in their own units.

        Rows x columns, or rows x outputs x columns. For classes it is that of `predict_proba`, and
        of two classes only the second's. A missing cell has NaN.
        """
        drift = Drift()
        rows = self.rows_of(x, drift)
        return self._slopes.find(x, rows, self._chunks(rows, self._exposure(exposure, rows), drift))

    def partial_fit(
        self,
        x: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        exposure: Any = None,
        sides: Any = None,
        lr: float | None = None,
        loss: Any = None,
    ) -> Self:
        """Train one more epoch on these rows, at a constant rate. On an error nothing changes.

        `loss` hands a loaded model its custom error function again.
        """
        state, settings = replace(self.state, bookmark=None), self.state.settings
        if settings.optimizer == LBFGS:
            raise InputError("partial_fit needs steps on batches, which optimizer='lbfgs' has not")
        if loss is not None:
            function = find_error_function(loss)
            if function.name != settings.loss:
                raise InputError(f"the model's loss is {settings.loss!r}, not {function.name!r}")
            if custom_form(function) != custom_form(state.objective.function):
                raise InputError(
                    f"this {function.name!r} has other outputs or sides than the model's"
                )
            state = replace(state, objective=replace(state.objective, function=function))
        if lr is None:
            lr = settings.lr * (LATER_RATE if settings.schedule == "cosine" else 1)
        settings = settings.changed(epochs=1, schedule="constant", lr=checks.positive("lr", lr))
        state, subset = prepare_more(
            state, Labelled(x, y, Sides.given(exposure, sides)), sample_weight
        )
        spares, self._spares = self._spares, []
        run = Run(state, Subsets(subset), settings, spares=spares)
        with run.team():
            run.train()
            self._adopt(finish(run))
        self._spares = run.reusable_learners
        return self

    def save(self, path: str | os.PathLike[str], *, moments: bool = True) -> None:
        """Write the model to exactly this path. An earlier file is replaced only by a whole one.

        Without the optimiser's `moments` the file is smaller, and `partial_fit` starts them afresh.
        """
        keeps = checks.boolean("moments", moments)
        save_state(self.state if keeps else self.state.without_moments(), path)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model as ONNX, for any runtime to predict with."""
        import_extra("onnx", "onnx")
        from fastnet.export.whole_model import write_onnx

        write_onnx(self.state, path)


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. Nothing in the file is ever executed."""
    return Model(from_record(read_record(path), path))


def _unpickle(members: Arrays, function: ErrorFunction | None) -> Model:
    """Pickles name this function, so it must keep its name and place."""
    return Model(from_record(unpack(members, "the pickle"), "the pickle", function))
