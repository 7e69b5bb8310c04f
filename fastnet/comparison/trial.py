"""One run of one candidate. It may run in another process, so all it takes and gives pickles."""

import time
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fastnet.errors import DivergenceError, InputError
from fastnet.fitted.state import State
from fastnet.fitting.holdout import Labelled
from fastnet.fitting.preparation import Extras, Part, prepare
from fastnet.fitting.scored_run import ScoredRun
from fastnet.inputs.learning import Survey
from fastnet.kernels.step import lead
from fastnet.model import Model
from fastnet.targets.labels import ClassTargets
from fastnet.targets.objective import as_labels
from fastnet.training import complete

CALIBRATION_BINS = 15
HISTOGRAM_BINS = 40


class Splits(NamedTuple):
    training: Labelled
    validation: Labelled
    test: Labelled
    sample_weight: Any = None
    columns: Survey = None


class Outcome(NamedTuple):
    lr: float
    seed: int
    divergence: str | None = None
    merit: tuple[float, ...] = (-np.inf,)  # on the validation rows
    test: dict[str, float] | None = None
    samples_per_second: float = 0.0
    curve: tuple[float, ...] = ()
    histogram: dict[str, list[float]] | None = None


def _histogram(values: Any, low: float, high: float) -> dict[str, list[float]]:
    counts, edges = np.histogram(np.clip(values, low, high), HISTOGRAM_BINS, (low, high))
    return {"edges": edges.tolist(), "shares": (counts / counts.sum()).tolist()}


def _class_measures(
    model: Model, targets: ClassTargets, test: Labelled
) -> tuple[dict[str, float], Any]:
    outputs, shares, y = (
        model.outputs(test.x),
        model.predict_proba(test.x),
        as_labels(np.asarray(test.y)),
    )
    if targets.form == "multilabel":
        belief, happened = shares.ravel(), y.ravel()
    else:
        belief, happened = shares.max(axis=1), shares.argmax(axis=1) == targets.codes(y)
    gaps = np.bincount(
        (belief * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1), belief - happened
    )
    measures = {
        "calibration_error": float(np.abs(gaps).sum() / len(belief)),
        "polarisation": float(np.mean((outputs <= 0.1) | (outputs >= 0.9))),
    }
    return measures, _histogram(outputs, 0, 1)


def _value_measures(model: Model, test: Labelled) -> tuple[dict[str, float], Any]:
    y, objective = np.asarray(test.y, np.float64).reshape(len(test.y), -1), model.state.objective
    predicted, reach = objective.central(model.predict(test.x)), float(y.std()) or 1.0
    measures = {}
    with suppress(InputError):  # too few validation rows for such intervals
        lower, upper = (bound.reshape(y.shape) for bound in model.predict_interval(test.x, 0.9))
        measures["coverage"] = float(np.mean((lower <= y) & (y <= upper)))
    return measures, _histogram(y - predicted, -reach, reach)


def _measure(model: Model, splits: Splits, seconds: float) -> Outcome:
    targets, checked = model.state.objective.targets, model.evaluate(*splits.validation)
    scores = {
        name: value
        for name, value in model.evaluate(*splits.test).items()
        if isinstance(value, float)
    }
    if isinstance(targets, ClassTargets):
        measures, histogram = _class_measures(model, targets, splits.test)
    else:
        measures, histogram = _value_measures(model, splits.test)
    return Outcome(
        model.config["lr"],
        model.config["seed"],
        merit=(checked.get("accuracy", 0), -checked["loss"]),
        test=scores | measures,
        samples_per_second=model.state.samples / seconds,
        curve=tuple(epoch["validation_score"] for epoch in model.history),
        histogram=histogram,
    )


def prepare_trial(splits: Splits, options: dict[str, Any]) -> tuple[State, Part, Part | None]:
    return prepare(
        splits.training.x,
        splits.training.y,
        options,
        Extras(splits.validation, splits.sample_weight, columns=splits.columns),
    )


def run_trial(splits: Splits, options: dict[str, Any]) -> Outcome:
    """With `validation=0` the last epoch is kept; the validation rows then only pick_best the rate."""
    _ = lead.address  # compile before the clock starts
    began = time.perf_counter()
    untrained, training, held_out = prepare_trial(splits, options)
    run = ScoredRun(untrained, training, held_out)
    if options.get("validation") == 0:
        run.keep_by = "epoch"
    try:
        model = Model(complete(run, untrained, (training, held_out)))
    except DivergenceError as error:
        return Outcome(options["lr"], options["seed"], str(error))
    return _measure(model, splits, time.perf_counter() - began)
