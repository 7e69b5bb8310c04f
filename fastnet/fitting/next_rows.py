"""Check whether a model's score will hold on the rows that come next: later ones, or new subjects.

Each check trains one light net without such rows, and scores it on them. The model itself still
trains on every row.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Array, Values
from fastnet.engine.rows import Rows
from fastnet.engine.runner import Examples
from fastnet.errors import FastnetError
from fastnet.evaluation import questions
from fastnet.evaluation.inference import Inference
from fastnet.evaluation.scores import SCORES
from fastnet.fitted.state import Horizon, Scores, State
from fastnet.fitted.summary import headlines
from fastnet.fitting.finishing import finish
from fastnet.fitting.lbfgs import make_run
from fastnet.fitting.preparation import prepare
from fastnet.messages import message, option, switched_off
from fastnet.options.choices import Choices, check_options
from fastnet.parsed.data import Data
from fastnet.parsed.holdout import TEST, TEST_SHARE, choose_splitter
from fastnet.parsed.relations import Relations, TimeColumn
from fastnet.parsed.sides import exposure_of
from fastnet.parsed.suspects import find_subjects, find_time
from fastnet.parsed.targets import as_columns
from fastnet.targets.regression import ValueObjective
from fastnet.targets.values import transform

LATER_SHARE = 0.15
FEWEST_ROWS = 100  # With fewer, a check that nobody asked for could show nothing.
# A lone net has learnt all it can in about a quarter of the epochs that members need.
EPOCH_SHARE = 0.25
FEWEST_EPOCHS = 3
CLEARLY_WORSE = 1.15  # The error must rise by this factor, and by more than chance would give.
CHANCE_DEVIATIONS = 2.5
LEVEL = 0.9  # Later rows' intervals are widened until this level covers the check's errors.
MOST_WIDENING_ROWS = 2000


class Check(NamedTuple):
    """What a light net made of the rows that were kept from it."""

    state: State
    new: Examples  # These are the rows that were kept from it.
    z: Array
    scores: Scores
    # These are its scores on its own validation rows, which were drawn as the model's folds were.
    usual_scores: Scores | None
    fewest_rows: int  # The smaller of those two sets has so many rows.

    def contradicts(self, cv_scores: Scores | None) -> bool:
        """Tell whether the new rows are clearly harder.

        A light net does worse than the model on any rows, so it is also compared with itself.
        """
        if not (cv_scores and self.usual_scores):
            return False
        name = "mae" if "mae" in cv_scores else "log_loss"
        # Rows of the commonest class tell little about a log loss.
        telling_rows = self.fewest_rows * (1 - cv_scores["baseline"].get("accuracy", 0))
        bar = CLEARLY_WORSE + CHANCE_DEVIATIONS / math.sqrt(max(telling_rows, 1))
        return bool(self.scores[name] > bar * max(cv_scores[name], self.usual_scores[name]))

    def against(self, cv_scores: Scores) -> str:
        """Give the first score that both have, as in "R2 is 0.1200, against 0.9500"."""
        usual = {each.title: each.value for each in headlines(cv_scores)}
        own = next(each for each in headlines(self.scores) if each.title in usual)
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
        new = run.training.examples._replace(order=np.sort(new_rows))
        z = run.finite(run.forward(new))

    def score(rows: Examples, z: Array, is_whole: bool) -> Scores:
        calibration = state.calibration if is_whole else None  # It takes time, and hardly matters.
        chunks = [(slice(None), z.copy())]
        targets = data.targets.take(rows.order)
        return SCORES[state.settings.task](state.objective, calibration, chunks, targets, None)

    scores = score(new, z, is_whole=relations.times is not None)
    if run.validation is None:
        return Check(state, new, z, scores, None, 0)
    usual = run.validation.examples
    usual_scores = score(usual, run.held_out_z(usual), is_whole=False)
    return Check(state, new, z, scores, usual_scores, min(len(new_rows), len(usual.order)))


def _later_widening(model: State, data: Data, check: Check) -> Values | None:
    """Return the factor by which the model's intervals must grow to cover the check's errors."""
    objective = check.state.objective
    if not isinstance(objective, ValueObjective) or objective.function.sides:
        return None
    step = math.ceil(len(check.new.order) / MOST_WIDENING_ROWS)
    later = data.take(check.new.order[::step])
    ends = questions.quantiles(model, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    exposure = exposure_of(later.targets.sides)
    (bounds,) = Inference(model).answer(later.x, [ends], exposure, warns=False)
    power, step_size = objective.encoder.power, objective.encoder.resolution
    y = transform(as_columns(later.targets.y), power)
    lower, upper = (
        transform(each, power) for each in np.unstack(bounds.reshape(*y.shape, 2), axis=2)
    )
    misses = np.abs(y - objective.forecast(check.z[:, ::step]).mean)
    reaches = (upper - lower + step_size) / 2 + 1e-9 * objective.encoder.scale
    level = min(LEVEL * (1 + 1 / len(y)), 1)
    return np.asarray(np.quantile(misses / reaches, level, axis=0)).clip(min=1)


def _check_later_rows(model: State, data: Data, column: TimeColumn) -> State:
    times = np.asarray(column.read(data.x))
    check = _run_check(model, data, data.relations._replace(times=times), LATER_SHARE)
    if check is None:
        return model
    latest = float(times[data.targets.counted_rows()].max())
    horizon = Horizon(column, latest, len(check.new.order), _later_widening(model, data, check))
    findings = model.findings
    if not model.settings.time and model.cv_scores and check.contradicts(model.cv_scores):
        warning = (
            t"The score may not hold for later rows: on the latest by {column.name!r}, "
            t"{check.against(model.cv_scores)}. To predict later rows, give "
            t"{option('time', column.name)}; otherwise give {switched_off('time')}."
        )
        findings += (message(warning),)
    return replace(model, horizon=horizon, future_scores=check.scores, findings=findings)


def _check_new_subjects(model: State, data: Data, time: TimeColumn | None) -> State:
    if not (model.cv_scores and (subjects := find_subjects(data, time))):
        return model
    check = _run_check(model, data, data.relations._replace(groups=subjects.groups), TEST_SHARE)
    if check is None or not check.contradicts(model.cv_scores):
        return model
    if isinstance(data.x, Rows):
        name = f"column {subjects.position}"
        cure = message(t"{option('groups')} that column's values")
    else:
        name = repr(data.x.names[subjects.position])
        cure = option("groups", data.x.names[subjects.position])
    warning = (
        t"The score may not hold for new values of {name}: on those, "
        t"{check.against(model.cv_scores)}. To predict for new ones, give {cure}; otherwise give "
        t"{switched_off('groups')}."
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
