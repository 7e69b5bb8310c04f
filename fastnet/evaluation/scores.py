"""Scores of predictions, each beside that of a constant guess."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnet.engine.arena import Array
from fastnet.evaluation.residuals import residual_advice
from fastnet.losses.noise import Values
from fastnet.targets.calibration import Calibration, forecast, predict_values
from fastnet.targets.labels import ClassTargets
from fastnet.targets.objective import Objective, as_labels
from fastnet.targets.values import ValueTargets, as_columns, transform

Scores = dict[str, Any]
Chunks = Iterable[tuple[slice, Array]]
SMALLEST_SHARE = 1e-15


def _log_loss(targets: ClassTargets, logs: Values, y: NDArray[Any], codes: NDArray[Any]) -> float:
    """Summed over the rows."""
    if y.ndim == 1:
        return -float(logs[np.arange(len(codes)), codes].sum())
    total = (y * logs).sum()
    if targets.form == "multilabel":
        total += ((1.0 - y) * np.log(np.maximum(-np.expm1(logs), SMALLEST_SHARE))).sum()
    return -float(total)


def class_scores(
    objective: Objective, targets: ClassTargets, chunks: Chunks, y: NDArray[Any]
) -> Scores:
    """A label that the model never saw counts as a miss, and is left out of the losses."""
    y, link = as_labels(y), objective.settings.output
    targets.check_shape(y)
    codes, multilabel = targets.codes(y), targets.form == "multilabel"
    known = codes >= 0
    if not known.any():
        objective.encode(y)  # raises, with the classes that the model does know
    prior = np.log(np.maximum(targets.shares, SMALLEST_SHARE))
    sums, chosen = np.zeros(3), []
    for rows, z in chunks:
        chosen.append(targets.choose(z))
        z_known, y_known, seen = z[known[rows]], y[rows][known[rows]], codes[rows][known[rows]]
        logs = targets.log_probabilities(z_known, link)
        sums[0] += _log_loss(targets, logs, y_known, seen)
        sums[1] += _log_loss(targets, np.broadcast_to(prior, logs.shape), y_known, seen)
        if objective.function.formulas:
            sums[2] += objective.kernel.score(z_known, objective.encode(y_known))[0].sum(
                dtype=float
            )
    log_loss, prior_log_loss, loss = (sums / known.sum()).tolist()
    predicted = np.concatenate(chosen)
    if multilabel:
        truth = y > 0.5
        hits, guesses = (
            (predicted == truth).all(axis=1),
            ((targets.shares > 0.5) == truth).all(axis=1),
        )
        found, present = (truth & (predicted == 1)).sum(axis=0), truth.sum(axis=0)
    else:
        hits, guesses = predicted == codes, codes == targets.shares.argmax()
        found, present = (np.bincount(codes[rows], minlength=len(prior)) for rows in (hits, known))
    scores: Scores = {"accuracy": float(hits.mean())}
    if objective.function.formulas:
        scores["loss"] = loss
    if not known.all():
        scores["unknown_labels"] = int((~known).sum())
    recall = zip(targets.classes.tolist(), found, present, strict=True)
    return scores | {
        "log_loss": log_loss,
        "recall": {str(label): float(hit / count) for label, hit, count in recall if count},
        "baseline": {"accuracy": float(guesses.mean()), "log_loss": prior_log_loss},
    }


def fit_scores(predicted: Values, y: Values) -> Scores:
    errors = predicted - y
    squares, variance = np.mean(errors**2, axis=0), y.var(axis=0)
    unexplained = np.divide(squares, variance, out=(squares > 0) * 1.0, where=variance > 0)
    return {
        "r2": float(1 - unexplained.mean()),
        "mae": float(np.abs(errors).mean()),
        "rmse": float(np.sqrt(squares.mean())),
    }


def value_scores(
    objective: Objective,
    targets: ValueTargets,
    calibration: Calibration | None,
    z: Array,
    y: NDArray[Any],
) -> Scores:
    encoded, y = objective.encode(y), as_columns(y)
    scores: Scores = {}
    if objective.function.formulas:
        scores["loss"] = float(objective.kernel.score(z, encoded)[0].mean(dtype=float))
    outputs = objective.kernel.apply_link(z)
    predicted = predict_values(objective, calibration, outputs)
    scores |= fit_scores(objective.central(predicted), y)
    if calibration and (nll := calibration.nll(objective, outputs, y)) is not None:
        scores["nll"] = nll
    scores["baseline"] = fit_scores(targets.mean, y)
    advice = residual_advice(
        objective, forecast(objective, outputs), transform(y, targets.power), y
    )
    return scores | ({"residual_check": advice} if advice else {})
