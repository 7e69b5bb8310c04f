"""Notice when the residuals contradict the error function's noise model."""

import numpy as np

from fastnet.losses.noise import Forecast, Gaussian, Values
from fastnet.targets.regression import ValueObjective
from fastnet.targets.values import MAD_TO_DEVIATION, transform

FEWEST_ROWS = 60


def _spread_growth(residuals: Values, centre: Values) -> float:
    """The typical miss in the top third of the predictions, over that in the bottom third."""
    thirds = np.array_split(np.abs(residuals[np.argsort(centre)]), 3)
    low, high = (float(np.quantile(thirds[index], 0.68)) for index in (0, 2))
    return high / low if low > 0 else 1.0


def _tail_ratio(residuals: Values) -> float:
    """The deviation over its robust estimate: 1 for Gaussian noise, 1.38 for Laplace."""
    robust = MAD_TO_DEVIATION * float(np.median(np.abs(residuals - np.median(residuals))))
    return float(residuals.std()) / robust if robust > 0 else 1.0


def _remedies(objective: ValueObjective, y: Values) -> str:
    remedies = []
    if objective.settings.target_transform is None and objective.settings.output == "linear":
        if y.min() > 0:
            remedies = ["target_transform='log'", "loss='gamma'"]
        elif y.min() == 0:
            remedies = ["loss='poisson'", "target_transform='sqrt'"]
    return " or ".join([*remedies, "loss='gaussian'"])


def residual_advice(objective: ValueObjective, predicted: Forecast, y: Values) -> str | None:
    """One line of advice, or None. Thresholds rise for few rows, where chance does more."""
    if len(y) < FEWEST_ROWS:
        return None
    chance, targets = len(y) ** -0.5, transform(y, objective.targets.power)
    for column in range(y.shape[1]):
        centre = predicted.centre[:, column]
        residuals = (targets[:, column] - centre) / predicted.spread[:, column]
        which = f" of target {column}" if y.shape[1] > 1 else ""
        growth = _spread_growth(residuals, centre)
        if growth > 1.5 + 10 * chance and not objective.learns_spread:
            return (
                f"The spread{which} grows with the prediction ({growth:.1f}x from the lowest third "
                f"to the highest): try {_remedies(objective, y[:, column])}."
            )
        ratio = _tail_ratio(residuals)
        if ratio > 1.25 + 4 * chance and isinstance(objective.function.noise, Gaussian):
            return (
                f"The residuals{which} have heavy tails (their deviation is {ratio:.1f}x what the "
                "bulk implies): try loss='huber' or loss='naive'."
            )
    return None
