"""One run of one candidate. It may run in another process, so all it takes and gives pickles."""

from contextlib import suppress
from typing import Any, NamedTuple, cast

import numpy as np

from fastnet.errors import DivergenceError, InputError
from fastnet.evaluation.scores import Scores
from fastnet.fitted.state import State
from fastnet.fitting.finishing import finish_first_run
from fastnet.fitting.holdout import Labelled
from fastnet.fitting.lbfgs import make_run
from fastnet.fitting.preparation import Extras, prepare, validation_subset
from fastnet.fitting.run import Criterion
from fastnet.fitting.soundness import beats_constant
from fastnet.fitting.subsets import Subsets
from fastnet.inputs.learning import Survey
from fastnet.kernels.compiled import working_clock
from fastnet.losses.definition import CLASSIFICATION, REGRESSION
from fastnet.model import Model
from fastnet.targets.regression import ValueObjective
from fastnet.targets.sides import exposure_of
from fastnet.targets.values import as_columns

HISTOGRAM_BINS = 40


class TrialData(NamedTuple):
    training: Labelled
    validation: Labelled
    test: Labelled
    sample_weight: Any = None
    columns: Survey = None


class Outcome(NamedTuple):
    lr: float
    seed: int
    divergence: str | None = None
    merit: tuple[float, ...] = (-np.inf, -np.inf)  # on the validation rows
    test: dict[str, float] | None = None
    samples_per_second: float = 0.0
    curve: tuple[float, ...] = ()
    histogram: dict[str, list[float]] | None = None
    beats_constant: tuple[str, ...] = ()  # the scores in which it clearly does


def _histogram(values: Any, low: float, high: float) -> dict[str, list[float]]:
    counts, edges = np.histogram(np.clip(values, low, high), HISTOGRAM_BINS, (low, high))
    return {"edges": edges.tolist(), "shares": (counts / counts.sum()).tolist()}


def _class_measures(model: Model, test: Labelled) -> tuple[dict[str, float], Any]:
    outputs = model.outputs(test.x)
    measures = {"polarisation": float(np.mean((outputs <= 0.1) | (outputs >= 0.9)))}
    return measures, _histogram(outputs, 0, 1)


def _value_measures(model: Model, test: Labelled) -> tuple[dict[str, float], Any]:
    y, objective = as_columns(np.asarray(test.y)), cast(ValueObjective, model.state.objective)
    exposure, reach = exposure_of(test.sides), float(y.std()) or 1.0
    predicted = objective.central(model.predict(test.x, exposure=exposure))
    measures = {}
    with suppress(InputError):  # too few validation rows for such intervals
        bounds = model.predict_interval(test.x, 0.9, exposure=exposure)
        lower, upper = (bound.reshape(y.shape) for bound in bounds)
        measures["coverage"] = float(np.mean((lower <= y) & (y <= upper)))
    return measures, _histogram(y - predicted, -reach, reach)


MEASURES = {CLASSIFICATION: _class_measures, REGRESSION: _value_measures}


def _leads(model: Model, data: TrialData, scores: Scores) -> tuple[str, ...]:
    """The scores in which the model is clearly better than a constant guess on the test rows."""
    state, constant = model.state, scores["baseline"]
    rows = data.validation if "unknown_labels" in scores else data.test
    has_learnt = beats_constant(state, validation_subset(state, rows))
    if model.classes is None:
        return ("nll", "crps", "r2") * has_learnt
    # McNemar's test: only the rows that it does not give the commonest class can gain or lose.
    targets, count = state.objective.targets, len(data.test.y)
    chosen = model.predict_proba(data.test.x).argmax(axis=1)
    differing = count if targets.form == "multilabel" else np.sum(chosen != targets.shares.argmax())
    gain = (scores["accuracy"] - constant["accuracy"]) * count
    is_sharper = has_learnt and scores["log_loss"] < constant["log_loss"]
    return ("accuracy",) * bool(gain > 2 * differing**0.5) + ("log_loss",) * is_sharper


def _measure(model: Model, data: TrialData, seconds: float) -> Outcome:
    checked, tested = (
        model.evaluate(rows.x, rows.y, **rows.keywords()) for rows in (data.validation, data.test)
    )
    scores = {name: value for name, value in tested.items() if isinstance(value, float)}
    objective = model.state.objective
    if (
        isinstance(objective, ValueObjective)
        and objective.noise.counts
        and not objective.targets.whole
    ):
        scores.pop("nll", None)  # it is then no probability, and compares with no density
    measures, histogram = MEASURES[model.state.settings.task](model, data.test)
    return Outcome(
        model.config["lr"],
        model.config["seed"],
        merit=(checked.get("accuracy", 0), -checked["loss"]),
        test=scores | measures,
        samples_per_second=model.state.samples / seconds,
        curve=tuple(epoch["validation_score"] for epoch in model.history),
        histogram=histogram,
        beats_constant=_leads(model, data, tested),
    )


def prepare_trial(data: TrialData, options: dict[str, Any]) -> tuple[State, Subsets]:
    return prepare(
        data.training.x,
        data.training.y,
        options,
        Extras(
            data.validation, data.sample_weight, sides=data.training.sides, columns=data.columns
        ),
    )


def run_trial(data: TrialData, options: dict[str, Any]) -> Outcome:
    """With `validation=0` the last epoch is kept; the validation rows then only choose the rate."""
    began = working_clock()
    untrained, subsets = prepare_trial(data, options)
    keep_by: Criterion = "epoch" if options.get("validation") == 0 else "validation_loss"
    run = make_run(untrained, subsets, keep_by=keep_by, scored=True)
    try:
        with run.team():
            run.train()
            model = Model(finish_first_run(run, untrained))
    except DivergenceError as error:
        return Outcome(options["lr"], options["seed"], str(error))
    return _measure(model, data, working_clock() - began)
