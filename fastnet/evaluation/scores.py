"""Compute the scores of `Model.evaluate`, and the baseline scores of a constant guess.

Throughout, z is the last layer's pre-activations, and the model's `objective` turns it into
predictions and losses. `codes` are the indices of the true classes, negative for an unknown label.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fastnet.base.types import Array, Indices, RawArray, Values
from fastnet.errors import InputError
from fastnet.evaluation.ranking import Ranking, rank
from fastnet.evaluation.reliability import calibration_error, claims_of
from fastnet.evaluation.residuals import residual_advice
from fastnet.fitted.state import Scores
from fastnet.fitted.summary import FIRST_PRECISION
from fastnet.losses.definition import CLASSIFICATION, REGRESSION
from fastnet.parsed.sides import exposure_of
from fastnet.parsed.targets import Targets, as_columns, as_labels
from fastnet.targets.calibration import Calibration
from fastnet.targets.classification import ClassObjective
from fastnet.targets.labels import ClassEncoder
from fastnet.targets.objective import Objective
from fastnet.targets.predictive import CRPS_EDGES, Predictive
from fastnet.targets.regression import ValueObjective
from fastnet.targets.values import binary_unit, r2
from fastnet.targets.widening import Widening

Chunks = Iterable[tuple[slice, Array]]  # Each holds the z of the rows that its slice locates.
SMALLEST_SHARE = 1e-15  # A probability is raised to this where its log would otherwise be infinite.
# AUC, average precision and calibration error need every probability in memory at once, so they are
# left out if rows x classes exceeds this.
MOST_RANKED_CELLS = 2**27


def _log_losses(encoder: ClassEncoder, logs: Values, y: RawArray, codes: Indices) -> Values:
    """Return each row's log loss, given the log probabilities `logs`."""
    if y.ndim == 1:
        return np.asarray(-logs[np.arange(len(codes)), codes])
    terms = y * logs
    if encoder.form == "multilabel":
        terms += (1.0 - y) * np.log(np.maximum(-np.expm1(logs), SMALLEST_SHARE))
    return np.asarray(-terms.sum(axis=1))


def _mean(values: RawArray, weights: Values) -> float:
    return float(np.average(values, weights=weights))


def _probability_scores(
    encoder: ClassEncoder, probabilities: Values, y: RawArray, codes: Indices, weights: Values
) -> tuple[Scores, Scores]:
    """Return the model's scores and a constant guess's. Each class is ranked against the rest."""
    is_multilabel = encoder.form == "multilabel"
    by_class = {}
    for code, column in enumerate(probabilities.T):
        is_positive = y[:, code] > 0.5 if is_multilabel else codes == code
        if ranking := rank(column, is_positive, weights):
            by_class[code] = ranking
    claims = claims_of(encoder, probabilities, y, codes)
    scores: Scores = {"calibration_error": calibration_error(claims, weights)}
    if not by_class:
        return scores, {}
    if probabilities.shape[1] == len(by_class) == 2 and not is_multilabel:
        rankings = {"average_precision": by_class[1], FIRST_PRECISION: by_class[0]}
    else:
        rankings = {"average_precision": Ranking(*np.mean([*by_class.values()], axis=0).tolist())}
    scores |= {name: each.average_precision for name, each in rankings.items()}
    constant = {name: each.share for name, each in rankings.items()}
    return {"auc": rankings["average_precision"].auc} | scores, {"auc": 0.5} | constant


def _class_scores(
    objective: ClassObjective,
    _: Calibration | None,
    chunks: Chunks,
    targets: Targets,
    __: Widening | None,
) -> Scores:
    """Score classes. A label that the model never saw is a miss, and is left out of the losses."""
    encoder = objective.encoder
    y = as_labels(targets.y)
    weights = targets.weights()
    encoder.check_shape(y)
    codes = encoder.codes(y)
    is_known = codes >= 0
    if not weights[is_known].any():
        objective.encode(y)  # This raises an error that lists the classes that the model knows.
    log_priors = np.log(np.maximum(encoder.shares, SMALLEST_SHARE))
    is_ranked = len(y) * len(log_priors) <= MOST_RANKED_CELLS
    probabilities = np.empty((len(y) if is_ranked else 0, len(log_priors)), order="F")
    # For each row: the model's log loss, a constant guess's log loss, and the training loss.
    losses = np.zeros((3, len(y)))
    chosen = []
    for rows, z in chunks:
        chosen.append(encoder.choose(z))
        kept = is_known[rows]
        known_y, known_codes = y[rows][kept], codes[rows][kept]
        logs = encoder.log_probabilities(z[kept], objective.settings.output)
        out = losses[:, rows]
        out[0, kept] = _log_losses(encoder, logs, known_y, known_codes)
        constant_logs = np.broadcast_to(log_priors, logs.shape)
        out[1, kept] = _log_losses(encoder, constant_logs, known_y, known_codes)
        if objective.function.formulas:
            out[2, kept] = objective.losses(z[kept], objective.encode(known_y))
        if is_ranked:
            probabilities[rows] = objective.probabilities(z.copy())
    log_loss, constant_log_loss, loss = (_mean(each, weights * is_known) for each in losses)

    predicted = np.concatenate(chosen)
    if encoder.form == "multilabel":
        hits = encoder.hits(predicted, y)
        constant_hits = encoder.hits(encoder.shares > 0.5, y)
        positives = (y > 0.5) * weights[:, None]
        found, present = (positives * predicted).sum(axis=0), positives.sum(axis=0)
    else:
        hits = predicted == codes
        constant_hits = codes == encoder.shares.argmax()
        found = np.bincount(codes[hits], weights[hits], len(log_priors))
        present = np.bincount(codes[is_known], weights[is_known], len(log_priors))
    scores: Scores = {"accuracy": _mean(hits, weights)}
    if objective.function.formulas:
        scores["loss"] = loss
    if not is_known.all():
        scores["unknown_labels"] = int((~is_known).sum())
    baseline = {"accuracy": _mean(constant_hits, weights), "log_loss": constant_log_loss}
    if is_ranked:
        ours, constant = _probability_scores(encoder, probabilities, y, codes, weights)
        scores |= ours
        baseline |= constant
    recall = zip(encoder.classes.tolist(), found, present, strict=True)
    return scores | {
        "log_loss": log_loss,
        "recall": {str(label): float(hit / count) for label, hit, count in recall if count},
        "baseline": baseline,
    }


def _fit_scores(predicted: Values, y: Values, sample_weight: Values) -> Scores:
    """Return R2, MAE and RMSE."""
    sizes = np.abs(predicted - y)
    unit = binary_unit(sizes.max())  # Dividing by this keeps the squares from overflowing.
    return {
        "r2": r2(predicted, y, sample_weight),
        "mae": _mean(sizes.mean(axis=1), sample_weight),
        "rmse": float(_mean(((sizes / unit) ** 2).mean(axis=1), sample_weight) ** 0.5 * unit),
    }


def _distribution_scores(
    objective: ValueObjective,
    calibration: Calibration,
    z: Array,
    y: Values,
    sample_weight: Values,
    widening: Widening | None,
) -> Scores:
    """Return the predictive distribution's mean negative log-likelihood and CRPS, if finite."""

    def score(predictive: Predictive, rows: slice) -> Values:
        nll, crps = predictive.nll(y[rows]), predictive.crps(y[rows])
        return np.column_stack([nll.sum(axis=1), crps.mean(axis=1)])

    by_row = objective.from_distribution(z, calibration, score, len(CRPS_EDGES), widening)
    found = zip(("nll", "crps"), by_row.T, strict=True)
    return {name: _mean(each, sample_weight) for name, each in found if np.isfinite(each).all()}


def _value_scores(
    objective: ValueObjective,
    calibration: Calibration | None,
    chunks: Chunks,
    targets: Targets,
    widening: Widening | None,
) -> Scores:
    """Score a regression, and add any advice that its residuals suggest."""
    sample_weight = targets.weights()
    encoded = objective.encode(targets.y, targets.sides)
    z = np.concatenate([z for _, z in chunks], axis=1)
    scores: Scores = {}
    if objective.function.formulas:
        scores["loss"] = _mean(objective.losses(z, encoded), sample_weight)
    y = as_columns(targets.y)
    predicted = objective.central(objective.predict(z, calibration))
    scores |= _fit_scores(predicted, y, sample_weight)
    if calibration and objective.function.noise:
        scores |= _distribution_scores(objective, calibration, z, y, sample_weight, widening)
    constant = objective.encoder.mean
    if (exposure := exposure_of(targets.sides)) is not None:
        constant = constant * (exposure / objective.encoder.exposure)
    scores["baseline"] = _fit_scores(constant, y, sample_weight)
    advice = None if objective.function.sides else residual_advice(objective, z, y)
    return scores | ({"residual_check": advice} if advice else {})


def loss_scorer(objective: Objective[Any], targets: Targets) -> Callable[[Chunks, Indices], Values]:
    """Return a function that gives what each prediction adds to the mean loss of these targets.

    It takes the predictions, and the position of each one's target.
    """
    if not objective.function.formulas:
        raise InputError(
            f"this needs the custom error function {objective.function.name!r}, which files do "
            "not hold; use the model that training returned, or a pickle of it"
        )
    y = targets.y
    sample_weight = targets.weights()
    if objective.classes is not None:  # As in the scores, a new label does not count.
        y = as_labels(y)
        if (known := objective.encoder.codes(y) >= 0).any() and not known.all():
            y = np.where(known, y, y[known.argmax()])
            sample_weight = sample_weight * known
    encoded = objective.encode(y, targets.sides)
    shares = sample_weight / sample_weight.sum()

    def score(chunks: Chunks, positions: Indices) -> Values:
        losses = np.concatenate([objective.losses(z, encoded[positions[at]]) for at, z in chunks])
        return np.where(shares[positions] > 0, losses, 0) * shares[positions]

    return score


SCORES: dict[str, Callable[[Any, Calibration | None, Chunks, Targets, Widening | None], Scores]] = {
    CLASSIFICATION: _class_scores,
    REGRESSION: _value_scores,
}
