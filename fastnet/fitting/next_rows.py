"""Check whether a model's score will hold on the rows that come next: later ones, or new subjects.

A *subject* is something that has many rows, such as a patient. Each check trains a *light net*
without such rows, and scores it on them. That is a single net with the model's settings, and with
fewer epochs if the model is an ensemble. The model itself still trains on every row. Any warning is
added to its `findings`. `z` is the last layer's pre-activations.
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
from fastnet.parsed.relations import Relations
from fastnet.parsed.suspects import find_subjects, find_time
from fastnet.parsed.targets import Targets, as_columns
from fastnet.parsed.time_column import TimeColumn, find_end
from fastnet.targets.objective import Objective
from fastnet.targets.regression import ValueObjective
from fastnet.targets.values import transform

LATER_SHARE = 0.15  # The check on later rows holds out about this fraction of the rows.
FEWEST_ROWS = 100  # The automatic checks are skipped with fewer training rows than this.
# A light net gets this fraction of an ensemble's epochs, as a single net needs no more.
EPOCH_SHARE = 0.25
FEWEST_EPOCHS = 3  # That cut never leaves it with fewer epochs than this.
CLEARLY_WORSE = 1.1  # An error is clearly worse only if it is higher by this factor.
CLEAR_DEVIATIONS = 3  # A light net's error must also be higher by this many standard errors.


class MeanError(NamedTuple):
    """The weighted mean error on some rows, with its sampling variance."""

    value: float
    variance: float  # the squared standard error of `value`

    @classmethod
    def of(cls, objective: Objective[Any], rows: Examples, z: Array) -> MeanError:
        errors, shares = objective.error_sizes(z, rows.targets[rows.order]), row_shares(rows)
        mean = float(np.sum(errors * shares))
        return cls(mean, float(np.sum(((errors - mean) * shares) ** 2)))

    def is_clearly_above(self, other: MeanError) -> bool:
        chance = CLEAR_DEVIATIONS * math.sqrt(self.variance + other.variance)
        return self.value > max(CLEARLY_WORSE * other.value, other.value + chance)


class Check(NamedTuple):
    """The result of testing a light net on the rows that it did not train on."""

    state: State  # the light net, as a finished model
    targets: Targets  # the targets of the test rows
    z: Array  # the light net's z for the test rows
    # Whether it did clearly worse on the test rows than on its own validation rows, which were
    # chosen by the same rules as the model's.
    is_worse: bool

    def scores(self) -> Scores:
        state, chunks = self.state, [(slice(None), self.z.copy())]
        score = SCORES[state.settings.task]
        return score(state.objective, state.calibration, chunks, self.targets, None)


def _shortfall(scores: Scores, cv_scores: Scores) -> str | None:
    """Return a phrase that compares a check's main score with the cross-validated one.

    Return None unless the check's error is clearly worse.
    """
    error = "mae" if "mae" in scores else "log_loss"
    if scores[error] <= CLEARLY_WORSE * cv_scores[error]:
        return None
    usual = {each.title: each.value for each in headlines(cv_scores)}
    own = next(each for each in headlines(scores) if each.title in usual)
    return f"{own.title} is {own.value}, against {usual[own.title]} cross-validated"


def _light_choices(model: State) -> Choices:
    """Return the options for this model's light net."""
    settings = model.settings
    epochs = len(model.history)
    if settings.members > 1:
        epochs = max(math.ceil(EPOCH_SHARE * epochs), min(epochs, FEWEST_EPOCHS))
    options = settings.as_dict() | {"loss": model.objective.function, "patience": None}
    if settings.validation:  # Use the default validation fraction for a single net instead.
        del options["validation"]
    return check_options(options | {"members": 1, "epochs": epochs})


def _run_check(model: State, data: Data, relations: Relations, share: float) -> Check | None:
    """Train a light net without about `share` of the rows, and test it on them.

    `relations` holds the times or groups by which the test rows are chosen. Return None if the rows
    cannot be split in that way.
    """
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
        # The test rows were left out by a sample weight of 0, so restore their real weights.
        weights = run.objective.weigh_rows(data.targets, known)
        new = run.training.examples._replace(order=np.sort(new_rows), sample_weight=weights)
        z = run.finite(run.forward(new))
        is_worse = False
        # A light net is weaker than the model on any rows, so it is compared only with itself.
        if run.validation:
            usual = run.validation.examples
            usual_error = MeanError.of(run.objective, usual, run.held_out_z(usual))
            is_worse = MeanError.of(run.objective, new, z).is_clearly_above(usual_error)
    return Check(state, data.targets.take(new.order), z, is_worse)


def _added_spread(model: State, check: Check) -> Values | None:
    """Return the extra spread (noise scale) that a regression's intervals need on later rows.

    It accounts for the amount by which the check's RMSE exceeds the model's. Drift is treated as
    one more source of noise, so its variance adds to that of the rest.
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
    """Test on the latest rows by `column`, and return the model with the result recorded.

    Warn if the score is clearly worse there, unless the caller named the time column.
    """
    times = np.asarray(column.read(data.x))
    check = _run_check(model, data, data.relations._replace(times=times), LATER_SHARE)
    if check is None:
        return model
    latest = find_end(times[data.targets.counted_rows()])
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
    """If a column seems to identify subjects, warn if the score is clearly worse on new ones."""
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
    """Run the checks that apply, and return the model with their results.

    If the `time` option names a column, check the later rows. Otherwise, if the model has a
    cross-validated score, look for columns that seem to be times or subjects, and check those.
    """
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
    except FastnetError as error:  # A failed automatic check must not lose the trained model.
        failure = message(t"The score could not be checked on later rows or new subjects: {error}.")
        return replace(model, findings=(*model.findings, failure))
    return model
