"""Scores of predictions, each beside that of a constant guess."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnet.engine.net import Array
from fastnet.evaluation.residuals import residual_advice
from fastnet.losses.definition import CLASSIFICATION, REGRESSION
from fastnet.losses.noise import Values
from fastnet.targets.arrays import as_labels
from fastnet.targets.calibration import Calibration
from fastnet.targets.classification import ClassObjective
from fastnet.targets.labels import ClassTargets
from fastnet.targets.regression import ValueObjective
from fastnet.targets.values import as_columns, binary_unit, r2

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


def _class_scores(
    objective: ClassObjective, _: Calibration | None, chunks: Chunks, y: NDArray[Any]
) -> Scores:
    """A label that the model never saw counts as a miss, and is left out of the losses."""
    targets, y, link = objective.targets, as_labels(y), objective.settings.output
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
            sums[2] += objective.kernel.errors(z_known, objective.encode(y_known))[0].sum(
                dtype=float
            )
    log_loss, prior_log_loss, loss = (sums / known.sum()).tolist()
    predicted = np.concatenate(chosen)
    hits = targets.hits(predicted, y) if multilabel else predicted == codes
    if multilabel:
        truth, guesses = y > 0.5, targets.hits(targets.shares > 0.5, y)
        found, present = (truth & (predicted == 1)).sum(axis=0), truth.sum(axis=0)
    else:
        guesses = codes == targets.shares.argmax()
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


def _fit_scores(predicted: Values, y: Values) -> Scores:
    sizes = np.abs(predicted - y)
    unit = binary_unit(sizes.max())
    rmse = float(np.sqrt(np.mean((sizes / unit) ** 2)) * unit)
    return {"r2": r2(predicted, y), "mae": float(sizes.mean()), "rmse": rmse}


def _value_scores(
    objective: ValueObjective, calibration: Calibration | None, chunks: Chunks, y: NDArray[Any]
) -> Scores:
    z, encoded, y = np.concatenate([z for _, z in chunks]), objective.encode(y), as_columns(y)
    scores: Scores = {}
    if objective.function.formulas:
        scores["loss"] = float(objective.kernel.errors(z, encoded)[0].mean(dtype=float))
    outputs = objective.kernel.apply_link(z)
    scores |= _fit_scores(objective.central(objective.values(outputs, calibration)), y)
    if calibration and (nll := objective.nll(outputs, calibration, y)) is not None:
        scores["nll"] = nll
    scores["baseline"] = _fit_scores(objective.targets.mean, y)
    advice = residual_advice(objective, objective.forecast(outputs), y)
    return scores | ({"residual_check": advice} if advice else {})


SCORES: dict[str, Callable[[Any, Calibration | None, Chunks, NDArray[Any]], Scores]] = {
    CLASSIFICATION: _class_scores,
    REGRESSION: _value_scores,
}
