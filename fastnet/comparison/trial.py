"""Run and score one *trial*: a training run of one loss, at one learning rate and seed.

A trial may run in another process, so its data and its outcome must pickle.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np

from fastnet.base.types import RawArray
from fastnet.errors import DivergenceError, InputError
from fastnet.evaluation import questions
from fastnet.fitted.state import Scores, State
from fastnet.fitting.finishing import finish_first_run
from fastnet.fitting.lbfgs import make_run
from fastnet.fitting.preparation import InputCache, prepare
from fastnet.fitting.run import Criterion
from fastnet.fitting.soundness import beats_constant
from fastnet.fitting.subsets import Subsets, validation_subset
from fastnet.kernels.compiled import working_clock
from fastnet.model import Model
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.sides import exposure_of
from fastnet.parsed.targets import as_columns
from fastnet.targets.regression import ValueObjective

HISTOGRAM_BINS = 40
Histogram = dict[str, list[float]]


@dataclass(frozen=True)
class TrialData:
    """The rows that all trials share. Trials that encode the inputs alike also share that work."""

    training: Data
    validation: Data
    test: Data
    cache: InputCache = field(default_factory=dict)

    def __reduce__(self) -> tuple[object, ...]:
        """Leave the cache behind, since it may hold addresses in this process's memory."""
        return TrialData, (self.training, self.validation, self.test)

    def prepare(self, choices: Choices) -> tuple[State, Subsets]:
        """Return an untrained model for these options, and its encoded rows."""
        return prepare(self.training, choices, self.validation, cache=self.cache)


class Outcome(NamedTuple):
    """The result of one trial. If it diverged, only the first three fields are filled in."""

    lr: float
    seed: int
    divergence: str | None = None  # the error's message, if training diverged
    # The validation (accuracy, -loss), by which learning rates are ranked. A regression's accuracy
    # is 0.
    merit: tuple[float, ...] = (-np.inf, -np.inf)
    test: dict[str, float] | None = None  # the scores on the test rows
    samples_per_second: float = 0.0
    curve: tuple[float, ...] = ()  # the validation score after each epoch
    histogram: Histogram | None = None  # of the test outputs, or of a regression's residuals
    beats_constant: tuple[str, ...] = ()  # the scores in which it clearly beats a constant guess


class Measures(NamedTuple):
    """The measures that a trial reports beyond those of `Model.evaluate`."""

    scores: dict[str, float]
    histogram: Histogram
    beats_constant: tuple[str, ...]


def _histogram(values: RawArray, low: float, high: float) -> Histogram:
    counts, edges = np.histogram(np.clip(values, low, high), HISTOGRAM_BINS, (low, high))
    return {"edges": edges.tolist(), "shares": (counts / counts.sum()).tolist()}


def _class_measures(model: Model, test: Data, scores: Scores, has_learnt: bool) -> Measures:
    """Measure a classifier. `has_learnt` is the verdict of `soundness.beats_constant` on it."""
    state, constant = model.state, scores["baseline"]
    asked = [questions.outputs(state), questions.probabilities(state)]
    outputs, probabilities = model.inference.answer(test.x, asked)
    # McNemar's test against always guessing the commonest class. Only rows where the model guesses
    # otherwise can gain or lose, and the net gain must exceed two standard deviations.
    encoder = state.objective.encoder
    differing = np.count_nonzero(probabilities.argmax(axis=1) != encoder.shares.argmax())
    if encoder.form == "multilabel":
        differing = np.intp(len(outputs))
    beats = {
        "accuracy": (scores["accuracy"] - constant["accuracy"]) * len(outputs) > 2 * differing**0.5,
        "log_loss": has_learnt and scores["log_loss"] < constant["log_loss"],
    }
    # Polarisation is the share of the outputs that are near 0 or 1.
    polarisation = float(np.mean((outputs <= 0.1) | (outputs >= 0.9)))
    leads = tuple(name for name in beats if beats[name])
    return Measures({"polarisation": polarisation}, _histogram(outputs, 0, 1), leads)


def _value_measures(model: Model, test: Data, has_learnt: bool) -> Measures:
    """Measure a regression: its residuals, and the coverage of its 90% intervals."""
    objective = cast(ValueObjective, model.state.objective)
    y = as_columns(test.targets.y)
    exposure = exposure_of(test.targets.sides)
    asked = [questions.predictions(model.state), questions.interval(model.state, 0.9)]
    try:
        predicted, bounds = model.inference.answer(test.x, asked, exposure)
    except InputError:  # There are too few validation rows for such intervals.
        predicted, scores = model.predict(test.x, exposure=exposure), {}
    else:
        lower, upper = np.unstack(bounds.reshape(*y.shape, 2), axis=2)
        scores = {"coverage": float(np.mean((lower <= y) & (y <= upper)))}
    limit = float(y.std()) or 1.0
    histogram = _histogram(y - objective.central(predicted), -limit, limit)
    return Measures(scores, histogram, ("nll", "crps", "r2") if has_learnt else ())


def _measure(model: Model, data: TrialData, seconds: float) -> Outcome:
    """Score a trained model on the validation and test rows. Training took `seconds`."""
    state, objective = model.state, model.state.objective
    validated, tested = map(model.inference.scores, (data.validation, data.test))
    scores = {name: value for name, value in tested.items() if isinstance(value, float)}
    known_rows = data.validation if "unknown_labels" in tested else data.test
    has_learnt = beats_constant(state, validation_subset(state, known_rows))
    if isinstance(objective, ValueObjective):
        measures = _value_measures(model, data.test, has_learnt)
        if objective.noise.counts and not objective.encoder.whole:
            # A count likelihood of fractional targets is not a probability, so it cannot be
            # compared.
            scores.pop("nll", None)
    else:
        measures = _class_measures(model, data.test, tested, has_learnt)
    return Outcome(
        state.settings.lr,
        state.settings.seed,
        merit=(validated.get("accuracy", 0), -validated["loss"]),
        test=scores | measures.scores,
        samples_per_second=state.samples / seconds,
        curve=tuple(epoch["validation_score"] for epoch in state.history),
        histogram=measures.histogram,
        beats_constant=measures.beats_constant,
    )


def run_trial(data: TrialData, choices: Choices) -> Outcome:
    """Train and score one model.

    With `validation=0` the last epoch is kept. The validation rows then only choose the rate.
    """
    began = working_clock()
    untrained, subsets = data.prepare(choices)
    keep_by: Criterion = "epoch" if choices["validation"] == 0 else "validation_loss"
    run = make_run(untrained, subsets, keep_by=keep_by, scored=True)
    try:
        with run.team():
            run.train()
            model = Model(finish_first_run(run, untrained))
    except DivergenceError as error:
        return Outcome(choices["lr"], choices["seed"], str(error))
    return _measure(model, data, working_clock() - began)
