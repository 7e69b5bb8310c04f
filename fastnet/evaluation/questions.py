"""Build the `Question`s that `Inference.answer` takes, one for each kind of prediction.

A question is a function of z, the last layer's pre-activations, so several can share one forward
pass. The model's `objective` knows how to turn z into labels, probabilities or values.
"""

from fastnet.base import checks
from fastnet.base.types import Array, Values
from fastnet.errors import InputError
from fastnet.evaluation.inference import Question
from fastnet.fitted.state import State
from fastnet.messages import message, option
from fastnet.targets.objective import Statistic
from fastnet.targets.widening import Widening

TOO_NARROW = message(
    t"No rows were held out, so these intervals may be too narrow; give "
    t"{option('validation', 0.2)}."
)


def outputs(state: State) -> Question:
    return Question(lambda z, _: state.objective.outputs(z))


def probabilities(state: State) -> Question:
    return Question(lambda z, _: state.objective.probabilities(z))


def predictions(state: State, threshold: object = None) -> Question:
    """Ask for labels or values. With a `threshold`, labels are chosen by their probability."""
    objective = state.objective
    if threshold is None:
        return Question(lambda z, _: objective.predict(z, state.calibration))
    if objective.classes is None:
        raise InputError(t"{option('threshold')} is for classes, and this is a regression model")
    choose = objective.encoder.choose_above(threshold)
    return Question(lambda z, _: objective.encoder.decode(choose(objective.probabilities(z))))


def _about_distribution(state: State, statistic: Statistic, points: int) -> Question:
    """Ask for a statistic of a regression's predictive distribution, such as its quantiles.

    The statistic has `points` values for each target.
    """
    objective, calibration = state.objective, state.calibration

    def answer(z: Array, widening: Widening | None) -> Values:
        found = objective.from_distribution(z, calibration, statistic, points, widening)
        return found[:, 0] if objective.encoder.flat else found

    caveat = TOO_NARROW if calibration and not calibration.held_out else ""
    return Question(answer, caveat, needs_spread=True)


def interval(state: State, level: float) -> Question:
    """Ask for intervals. The last axis of the answer holds the lower and upper bounds."""
    level = checks.probability("level", level)
    return _about_distribution(state, lambda predictive, _: predictive.interval(level), 2)


def quantiles(state: State, levels: object) -> Question:
    checked = checks.probabilities("levels", levels)
    return _about_distribution(state, lambda each, _: each.quantiles(checked), len(checked))
