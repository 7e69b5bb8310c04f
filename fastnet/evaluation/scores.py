"""Scores of predictions, each beside that of a constant guess."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Array, Indices, Values
from fastnet.errors import InputError
from fastnet.evaluation.ranking import Ranking, rank
from fastnet.evaluation.reliability import calibration_error, claims_of
from fastnet.evaluation.residuals import residual_advice
from fastnet.fitted.summary import FIRST_PRECISION
from fastnet.losses.definition import CLASSIFICATION, REGRESSION
from fastnet.targets.arrays import as_labels
from fastnet.targets.calibration import Calibration
from fastnet.targets.classification import ClassObjective
from fastnet.targets.labels import ClassTargets
from fastnet.targets.objective import Objective
from fastnet.targets.predictive import CRPS_EDGES, Predictive
from fastnet.targets.regression import ValueObjective
from fastnet.targets.sides import Sides, exposure_of
from fastnet.targets.values import as_columns, binary_unit, r2

Scores = dict[str, Any]
Chunks = Iterable[tuple[slice, Array]]
SMALLEST_SHARE = 1e-15
MOST_RANKED_CELLS = 2**27  # rows x classes, whose probabilities must all be held at once


class Truth(NamedTuple):
    y: NDArray[Any]
    sample_weight: Values
    sides: Sides | None


def _log_losses(
    targets: ClassTargets, logs: Values, y: NDArray[Any], codes: NDArray[Any]
) -> Values:
    if y.ndim == 1:
        return np.asarray(-logs[np.arange(len(codes)), codes])
    terms = y * logs
    if targets.form == "multilabel":
        terms += (1.0 - y) * np.log(np.maximum(-np.expm1(logs), SMALLEST_SHARE))
    return np.asarray(-terms.sum(axis=1))


def _mean(values: NDArray[Any], sample_weight: Values) -> float:
    return float(np.average(values, weights=sample_weight))


def _probability_scores(
    targets: ClassTargets, shares: Values, y: NDArray[Any], codes: Indices, sample_weight: Values
) -> tuple[Scores, Scores]:
    """With a constant guess's. Of more than two classes, each is set against the rest."""
    is_multilabel, by_class = targets.form == "multilabel", {}
    for code, beliefs in enumerate(shares.T):
        is_own = y[:, code] > 0.5 if is_multilabel else codes == code
        if ranking := rank(beliefs, is_own, sample_weight):
            by_class[code] = ranking
    claims = claims_of(targets, shares, y, codes)
    scores: Scores = {"calibration_error": calibration_error(claims, sample_weight)}
    if not by_class:
        return scores, {}
    is_pair = shares.shape[1] == len(by_class) == 2 and not is_multilabel
    mean = by_class[1] if is_pair else Ranking(*np.mean([*by_class.values()], axis=0).tolist())
    rankings = {"average_precision": mean} | ({FIRST_PRECISION: by_class[0]} if is_pair else {})
    scores |= {name: each.average_precision for name, each in rankings.items()}
    return {"auc": mean.auc} | scores, {"auc": 0.5} | {
        name: each.share for name, each in rankings.items()
    }


def _class_scores(
    objective: ClassObjective, _: Calibration | None, chunks: Chunks, truth: Truth
) -> Scores:
    """A label that the model never saw counts as a miss, and is left out of the losses."""
    targets, link = objective.targets, objective.settings.output
    y, sample_weight = as_labels(truth.y), truth.sample_weight
    targets.check_shape(y)
    codes, multilabel = targets.codes(y), targets.form == "multilabel"
    known = codes >= 0
    if not sample_weight[known].any():
        objective.encode(y)  # raises, with the classes that the model does know
    prior = np.log(np.maximum(targets.shares, SMALLEST_SHARE))
    losses, chosen = np.zeros((3, len(y))), []
    shares = np.empty((len(prior), len(y) * (len(y) * len(prior) <= MOST_RANKED_CELLS))).T
    for rows, z in chunks:
        chosen.append(targets.choose(z))
        kept, out = known[rows], losses[:, rows]
        z_known, y_known, seen = z[kept], y[rows][kept], codes[rows][kept]
        logs = targets.log_probabilities(z_known, link)
        out[0, kept] = _log_losses(targets, logs, y_known, seen)
        out[1, kept] = _log_losses(targets, np.broadcast_to(prior, logs.shape), y_known, seen)
        if objective.function.formulas:
            out[2, kept] = objective.kernel.errors(z_known, objective.encode(y_known))[0]
        if len(shares):
            shares[rows] = objective.probabilities(z.copy())
    log_loss, prior_log_loss, loss = (_mean(each, sample_weight * known) for each in losses)
    predicted = np.concatenate(chosen)
    hits = targets.hits(predicted, y) if multilabel else predicted == codes
    if multilabel:
        lit, guesses = (y > 0.5) * sample_weight[:, None], targets.hits(targets.shares > 0.5, y)
        found, present = (lit * predicted).sum(axis=0), lit.sum(axis=0)
    else:
        guesses = codes == targets.shares.argmax()
        found, present = (
            np.bincount(codes[rows], sample_weight[rows], len(prior)) for rows in (hits, known)
        )
    scores: Scores = {"accuracy": _mean(hits, sample_weight)}
    if objective.function.formulas:
        scores["loss"] = loss
    if not known.all():
        scores["unknown_labels"] = int((~known).sum())
    recall = zip(targets.classes.tolist(), found, present, strict=True)
    baseline = {"accuracy": _mean(guesses, sample_weight), "log_loss": prior_log_loss}
    if len(shares):
        ours, constant = _probability_scores(targets, shares, y, codes, sample_weight)
        scores, baseline = scores | ours, baseline | constant
    return scores | {
        "log_loss": log_loss,
        "recall": {str(label): float(hit / count) for label, hit, count in recall if count},
        "baseline": baseline,
    }


def _fit_scores(predicted: Values, y: Values, sample_weight: Values) -> Scores:
    sizes = np.abs(predicted - y)
    unit = binary_unit(sizes.max())
    return {
        "r2": r2(predicted, y, sample_weight),
        "mae": _mean(sizes.mean(axis=1), sample_weight),
        "rmse": float(_mean(((sizes / unit) ** 2).mean(axis=1), sample_weight) ** 0.5 * unit),
    }


def _distribution_scores(
    objective: ValueObjective, calibration: Calibration, z: Array, y: Values, sample_weight: Values
) -> Scores:
    def score(predictive: Predictive, rows: slice) -> Values:
        return np.column_stack(
            [predictive.nll(y[rows]).sum(axis=1), predictive.crps(y[rows]).mean(axis=1)]
        )

    found = zip(
        ("nll", "crps"), objective.ask(z, calibration, score, len(CRPS_EDGES)).T, strict=True
    )
    return {name: _mean(each, sample_weight) for name, each in found if np.isfinite(each).all()}


def _value_scores(
    objective: ValueObjective, calibration: Calibration | None, chunks: Chunks, truth: Truth
) -> Scores:
    (y, sample_weight, sides), targets = truth, objective.targets
    z, encoded = np.concatenate([z for _, z in chunks], axis=1), objective.encode(y, sides)
    scores: Scores = {}
    if objective.function.formulas:
        scores["loss"] = _mean(objective.losses(z, encoded), sample_weight)
    y, exposure = as_columns(y), exposure_of(sides)
    predicted = objective.central(objective.predict(z, calibration))
    scores |= _fit_scores(predicted, y, sample_weight)
    if calibration and objective.function.noise:
        scores |= _distribution_scores(objective, calibration, z, y, sample_weight)
    constant = targets.mean * (1 if exposure is None else exposure / targets.exposure)
    scores["baseline"] = _fit_scores(constant, y, sample_weight)
    advice = None if objective.function.sides else residual_advice(objective, z, y)
    return scores | ({"residual_check": advice} if advice else {})


def loss_scorer(objective: Objective[Any], truth: Truth) -> Callable[[Chunks], float]:
    """The mean loss alone, for many predictions of the same targets."""
    if not objective.function.formulas:
        raise InputError(
            f"this needs the custom error function {objective.function.name!r}, which files do "
            "not hold; use the model that training returned, or a pickle of it"
        )
    y, sample_weight, sides = truth
    if objective.classes is not None:  # as in the scores, a label that is new does not count
        y = as_labels(y)
        if (known := objective.targets.codes(y) >= 0).any() and not known.all():
            y, sample_weight = np.where(known, y, y[known.argmax()]), sample_weight * known
    encoded = objective.encode(y, sides)
    return lambda chunks: _mean(
        np.concatenate([objective.losses(z, encoded[rows]) for rows, z in chunks]), sample_weight
    )


SCORES: dict[str, Callable[[Any, Calibration | None, Chunks, Truth], Scores]] = {
    CLASSIFICATION: _class_scores,
    REGRESSION: _value_scores,
}
