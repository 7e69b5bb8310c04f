"""Check whether a model's score will hold on the rows that come next: later ones, or new subjects.

Each check trains one light net without such rows, and scores it on them. The model itself still
trains on every row.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastnet.base.types import Array, Values
from fastnet.engine.rows import Rows
from fastnet.engine.runner import Examples
from fastnet.errors import FastnetError
from fastnet.evaluation.scores import SCORES
from fastnet.fitted.state import Horizon, Scores, State
from fastnet.fitted.summary import headlines
from fastnet.fitting.finishing import finish
from fastnet.fitting.lbfgs import make_run
from fastnet.fitting.preparation import prepare
from fastnet.fitting.subsets import row_shares
from fastnet.messages import message, option, switched_off
from fastnet.options.choices import Choices, check_options
from fastnet.parsed.data import Data
from fastnet.parsed.holdout import TEST, TEST_SHARE, choose_splitter
from fastnet.parsed.relations import Relations, TimeColumn
from fastnet.parsed.suspects import find_subjects, find_time
from fastnet.parsed.targets import Targets, as_columns
from fastnet.targets.objective import Objective
from fastnet.targets.regression import ValueObjective
from fastnet.targets.values import transform

LATER_SHARE = 0.15
FEWEST_ROWS = 100  # With fewer, a check that nobody asked for could show nothing.
# A lone net has learnt all it can in about a quarter of the epochs that members need.
EPOCH_SHARE = 0.25
FEWEST_EPOCHS = 3
CLEARLY_WORSE = 1.1  # The error must rise by this factor, and by so many standard errors:
CLEAR_DEVIATIONS = 3


class MeanError(NamedTuple):
    value: float
    variance: float  # It is that of the mean itself, which falls as the rows grow.

    @classmethod
    def of(cls, objective: Objective[Any], rows: Examples, z: Array) -> MeanError:
        errors, shares = objective.error_sizes(z, rows.targets[rows.order]), row_shares(rows)
        mean = float(np.sum(errors * shares))
        return cls(mean, float(np.sum(((errors - mean) * shares) ** 2)))

    def is_clearly_above(self, other: MeanError) -> bool:
        chance = CLEAR_DEVIATIONS * math.sqrt(self.variance + other.variance)
        return self.value > max(CLEARLY_WORSE * other.value, other.value + chance)


class Check(NamedTuple):
    """What a light net made of the rows that were kept from it."""

    state: State
    targets: Targets  # These are the targets of those rows.
    z: Array
    # It did clearly worse on them than on its own validation rows, which were drawn as folds are.
    is_worse: bool

    def scores(self) -> Scores:
        state, chunks = self.state, [(slice(None), self.z.copy())]
        score = SCORES[state.settings.task]
        return score(state.objective, state.calibration, chunks, self.targets, None)


def _shortfall(scores: Scores, cv_scores: Scores) -> str | None:
    """If a check's scores are clearly below the cross-validated ones, give the first of each."""
    error = "mae" if "mae" in scores else "log_loss"
    if scores[error] <= CLEARLY_WORSE * cv_scores[error]:
        return None
    usual = {each.title: each.value for each in headlines(cv_scores)}
    own = next(each for each in headlines(scores) if each.title in usual)
    return f"{own.title} is {own.value}, against {usual[own.title]} cross-validated"


def _light_choices(model: State) -> Choices:
    settings = model.settings
    epochs = len(model.history)
    if settings.members > 1:
        epochs = max(math.ceil(EPOCH_SHARE * epochs), min(epochs, FEWEST_EPOCHS))
    options = settings.as_dict() | {"loss": model.objective.function, "patience": None}
    if settings.validation:  # The default for one net takes its place.
        del options["validation"]
    return check_options(options | {"members": 1, "epochs": epochs})


def _run_check(model: State, data: Data, relations: Relations, share: float) -> Check | None:
    """Keep about `share` of the rows from a light net, chosen as `relations` require."""
    choices = _light_choices(model)
    splitter = choose_splitter(data._replace(relations=relations), choices, TEST)
    folds = splitter.test_folds(data.targets.counted_rows(), share)
    if not folds:
        return None
    ((known, new_rows),) = folds
    untrained, subsets = prepare(data._replace(targets=data.targets.counting_only(known)), choices)
    run = make_run(untrained, subsets)
    with run.team():
        run.train()
        state = finish(run, match_mean=True)
        # These rows had no weight in training, so they get their own back.
        weights = run.objective.weigh_rows(data.targets, known)
        new = run.training.examples._replace(order=np.sort(new_rows), sample_weight=weights)
        z = run.finite(run.forward(new))
        is_worse = False
        if run.validation:  # A light net does worse than the model anywhere, so it is its own bar.
            usual = run.validation.examples
            usual_error = MeanError.of(run.objective, usual, run.held_out_z(usual))
            is_worse = MeanError.of(run.objective, new, z).is_clearly_above(usual_error)
    return Check(state, data.targets.take(new.order), z, is_worse)


def _added_spread(model: State, check: Check) -> Values | None:
    """Return the spread that later rows need on top of their own, to err as the check did.

    Drift is taken as one more source of noise, so its square adds to that of the rest.
    """
    objective, calibration = check.state.objective, model.calibration
    if not (isinstance(objective, ValueObjective) and calibration):
        return None
    y = transform(as_columns(check.targets.y), objective.encoder.power)
    errors = y - objective.forecast(check.z).mean
    weights = check.targets.weights()
    rmse = np.hypot.reduce(errors * np.sqrt(weights / weights.sum())[:, None], axis=0)
    return calibration.spread_to_add(rmse)


def _check_later_rows(model: State, data: Data, column: TimeColumn) -> State:
    times = np.asarray(column.read(data.x))
    check = _run_check(model, data, data.relations._replace(times=times), LATER_SHARE)
    if check is None:
        return model
    latest = float(times[data.targets.counted_rows()].max())
    horizon = Horizon(column, latest, len(check.targets.y), _added_spread(model, check))
    scores = check.scores()
    model = replace(model, horizon=horizon, future_scores=scores)
    if model.settings.time or not (check.is_worse and model.cv_scores):
        return model
    if not (shortfall := _shortfall(scores, model.cv_scores)):
        return model
    warning = (
        t"The score may not hold for later rows: on the latest by {column.name!r}, {shortfall}. To "
        t"predict later rows, give {option('time', column.name)}; otherwise give "
        t"{switched_off('time')}."
    )
    return replace(model, findings=(*model.findings, message(warning)))


def _check_new_subjects(model: State, data: Data, time: TimeColumn | None) -> State:
    if not (model.cv_scores and (subjects := find_subjects(data, time))):
        return model
    check = _run_check(model, data, data.relations._replace(groups=subjects.groups), TEST_SHARE)
    if not (
        check and check.is_worse and (shortfall := _shortfall(check.scores(), model.cv_scores))
    ):
        return model
    if isinstance(data.x, Rows):
        name = f"column {subjects.position}"
        cure = message(t"{option('groups')} that column's values")
    else:
        name = repr(data.x.names[subjects.position])
        cure = option("groups", data.x.names[subjects.position])
    warning = (
        t"The score may not hold for new values of {name}: on those, {shortfall}. To predict for "
        t"new ones, give {cure}; otherwise give {switched_off('groups')}."
    )
    return replace(model, findings=(*model.findings, message(warning)))


def check_next_rows(model: State, data: Data) -> State:
    """Run the check that `time` asks for. With a cross-validated score, also test any suspects."""
    settings = model.settings
    if settings.time:
        return _check_later_rows(model, data, TimeColumn.find(data.x, settings.time))
    if model.cv_scores is None or model.row_counts[0] < FEWEST_ROWS:
        return model
    time = find_time(data)
    try:
        if time and settings.time is None:
            model = _check_later_rows(model, data, time)
        if settings.groups is None and data.relations.groups is None:
            model = _check_new_subjects(model, data, time)
    except FastnetError as error:  # A check that nobody asked for must not cost them their model.
        failure = message(t"The score could not be checked on later rows or new subjects: {error}.")
        return replace(model, findings=(*model.findings, failure))
    return model
