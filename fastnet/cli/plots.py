"""Plots of learning, of errors and calibration, and of comparisons."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from fastnet.base.types import RawArray, UserData, Values
from fastnet.cli.figures import saved_figure
from fastnet.cli.image_plots import draw_images, draw_learning
from fastnet.evaluation.reliability import claims_of, reliability_curve
from fastnet.inputs.drift import Drift
from fastnet.model import Model
from fastnet.parsed.data import Data
from fastnet.parsed.sides import exposure_of
from fastnet.parsed.targets import as_labels
from fastnet.targets.labels import ClassEncoder
from fastnet.targets.regression import ValueObjective

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CLASSES = MOST_COLUMNS = 30  # A plot shows at most this many classes, or columns.
MOST_COUNTED_CLASSES = 15  # With more classes, counts would not fit in the confusion matrix.
MOST_POINTS = 20_000  # A regression's plots thin the rows to at most this many.
COVERAGE_LEVELS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])


def _curve(axes: Axes, values: list[float], **style: Any) -> None:
    axes.plot(range(1, len(values) + 1), values, marker="." if len(values) < 30 else "", **style)
    axes.locator_params("x", integer=True)
    axes.set_xlabel("epoch")


def _use_log_scale(axes: Axes) -> None:
    """Make the y axis logarithmic, with plain numbers for labels."""
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")


def plot_history(model: Model, x: UserData, path: str) -> None:
    """Draw the learning curves. For a model of images, add some of `x` and the first weights."""
    history = model.history
    series = {key: [epoch[key] for epoch in history if key in epoch] for key in history[0]}
    count = 2 if "validation_accuracy" in series else 1
    framing = model.state.framing
    with saved_figure(path, 2 if framing else count, 1.8 if framing else 1) as figure:
        if framing:
            figure, below = figure.subfigures(2, 1, height_ratios=(1, 0.8))
            draw_learning(below, model, framing, x)
        axes, *beside = figure.subplots(1, count, squeeze=False)[0]
        losses = series["loss"]
        _curve(axes, losses, label="training")
        if "validation_loss" in series:
            _curve(axes, series["validation_loss"], label="validation")
            axes.axvline(model.state.best_epoch, color="grey", linestyle=":", label="epoch kept")
        if 0 < 10 * min(losses) < max(losses):
            _use_log_scale(axes)
            if max(losses) < 300 * min(losses):
                axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
        axes.set(title=f"{model.config['loss']} loss")
        axes.legend()
        if beside:
            _curve(beside[0], series["validation_accuracy"], color="C1")
            beside[0].set(title="validation accuracy")


def _draw_confusion(axes: Axes, names: list[str], truth: RawArray, guess: RawArray) -> None:
    """Draw the confusion matrix, for the most missed classes if there are too many to show."""
    misses = np.bincount(truth[truth != guess], minlength=len(names))
    shown = np.sort(np.argsort(-misses, kind="stable")[:MOST_CLASSES])
    counts = np.array([np.bincount(guess[truth == code], minlength=len(names)) for code in shown])
    counts = counts[:, shown]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)
    if len(shown) <= MOST_COUNTED_CLASSES:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.4 else "black"
            count = counts[row, column]
            axes.text(column, row, count, ha="center", va="center", size=8, color=colour)
    labels = [names[code][:20] for code in shown]
    axes.set_xticks(range(len(shown)), labels, rotation=90 if sum(map(len, labels)) > 40 else 0)
    axes.set_yticks(range(len(shown)), labels)
    title = "confusion" if len(shown) == len(names) else "confusion of the most missed classes"
    axes.set(xlabel="predicted", ylabel="true", title=title)


def _draw_against_diagonal(
    axes: Axes, expected: Values, observed: Values, rows: Values | int, **style: Any
) -> None:
    """Draw `observed` shares against `expected` ones, each with Wilson's 95% interval.

    `rows` is the number of rows behind each share.
    """
    centre = (observed * rows + 2) / (rows + 4)
    reach = 2 * np.sqrt(observed * (1 - observed) * rows + 1) / (rows + 4)
    (line,) = axes.plot(expected, observed, marker="o", markersize=4, **style)
    axes.vlines(expected, centre - reach, centre + reach, color=line.get_color(), alpha=0.4)
    axes.axline((expected[0], expected[0]), slope=1, color="grey", linestyle=":")


def _draw_reliability(axes: Axes, encoder: ClassEncoder, shares: Values, y: RawArray) -> None:
    claims = claims_of(encoder, shares, y, encoder.codes(y))
    what = "the predicted class"
    if encoder.form == "multilabel":
        what = "a label"
    elif shares.shape[1] == 2:
        what = str(encoder.classes[1])[:30]
    _draw_against_diagonal(axes, *reliability_curve(claims))
    axes.set(xlabel=f"probability of {what}", ylabel="share that came true", title="reliability")


def _plot_classes(model: Model, rows: Data, path: str) -> None:
    """Draw a classifier's errors and its reliability curve, and for images its worst misses."""
    encoder = model.state.objective.encoder
    y = as_labels(rows.targets.y)
    names = [str(label) for label in encoder.classes.tolist()]
    shares = model.predict_proba(rows.x)
    if encoder.form == "multilabel":
        with saved_figure(path, 2) as figure:
            axes, beside = figure.subplots(1, 2)
            wrong = ((shares > 0.5) != (y > 0.5)).mean(axis=0)
            _draw_reliability(beside, encoder, shares, y)
            axes.bar(names[:MOST_CLASSES], wrong[:MOST_CLASSES])
            axes.set(xlabel="label", title="share of rows missed")
        return
    truth, guess = encoder.codes(y), shares.argmax(axis=1)
    known = truth >= 0
    framing = model.state.framing
    count = 3 if framing else 2
    with saved_figure(path, count) as figure:
        panels = figure.subfigures(1, count)
        _draw_reliability(panels[-1].subplots(), encoder, shares, y)
        _draw_confusion(panels[0].subplots(), names, truth[known], guess[known])
        if framing:
            missed = np.flatnonzero(known & (truth != guess))
            worst = missed[np.argsort(shares[missed, truth[missed]])[:20]]
            titles = [f"{names[truth[row]]} \u2192 {names[guess[row]]}" for row in worst]
            panels[1].suptitle("worst misses: true \u2192 predicted")
            images = model.state.encode(rows.x, Drift()).dense(worst)
            draw_images(panels[1], framing, images, titles, 5)


def _draw_coverage(axes: Axes, model: Model, rows: Data, y: Values, names: Sequence[str]) -> None:
    """Draw the share of the targets that each central interval covers.

    A count can fall on a bound. A second curve then leaves such rows out, and the interval's level
    should lie between the two.
    """
    levels = np.r_[(1 - COVERAGE_LEVELS) / 2, (1 + COVERAGE_LEVELS) / 2]
    quantiles = model.predict_quantiles(rows.x, levels, exposure=exposure_of(rows.targets.sides))
    lower, upper = np.split(quantiles.reshape(*y.shape, -1).transpose(2, 0, 1), 2)
    strictly_inside = ((lower < y) & (y < upper)).mean(axis=1).T
    covered = ((lower <= y) & (y <= upper)).mean(axis=1).T
    for index, name in enumerate(names):
        colour = f"C{index}"
        inside, within = strictly_inside[index], covered[index]
        _draw_against_diagonal(axes, COVERAGE_LEVELS, within, len(y), color=colour, label=name)
        if (within - inside).max() > 0.01:
            label = f"{name}, leaving out those on a bound"
            axes.plot(COVERAGE_LEVELS, inside, linestyle="--", color=colour, label=label)
    axes.set(xlabel="level of the central interval", ylabel="share covered", title="coverage")
    axes.legend(loc="upper left")


def _plot_residuals(model: Model, rows: Data, path: str) -> None:
    """Draw the residuals of up to four targets, and the coverage of any intervals."""
    objective = cast(ValueObjective, model.state.objective)
    rows = rows.take(np.arange(0, rows.x.count, -(-rows.x.count // MOST_POINTS)))
    predicted = objective.central(model.predict(rows.x, exposure=exposure_of(rows.targets.sides)))
    y = np.asarray(rows.targets.y, float).reshape(predicted.shape)
    count = min(predicted.shape[1], 4)
    names = model.state.target_names[:count] or [f"target {index}" for index in range(count)]
    residuals = y - predicted
    has_intervals = model.finished and not objective.function.sides
    alpha = 0.8 if len(y) < 500 else 0.25
    with saved_figure(path, count + has_intervals) as figure:
        panels = figure.subplots(1, count + has_intervals, squeeze=False)[0]
        if has_intervals:
            _draw_coverage(panels[-1], model, rows, y, names)
        for axes, name, *points in zip(panels, names, predicted.T, residuals.T, strict=False):
            axes.scatter(*points, s=6, alpha=alpha, linewidths=0, rasterized=True)
            axes.axhline(0, color="black", linewidth=0.8)
            axes.set(xlabel=f"predicted {name}", ylabel="true - predicted", title="residuals")


def plot_errors(model: Model, rows: Data, path: str) -> None:
    """Draw where the model misses, and beside that whether it is as sure as it should be."""
    (_plot_residuals if model.classes is None else _plot_classes)(model, rows, path)


def plot_importance(importance: dict[str | int, float], path: str) -> None:
    shown = list(importance.items())[:MOST_COLUMNS]
    with saved_figure(path, 1.3, 0.3 + len(shown) / 22) as figure:
        axes = figure.subplots()
        axes.barh(range(len(shown)), [rise for _, rise in shown])
        axes.set_yticks(range(len(shown)), [str(name)[:40] for name, _ in shown])
        axes.invert_yaxis()
        axes.margins(y=0.02)
        part = f" of the first {len(shown)} columns" if len(shown) < len(importance) else ""
        axes.set(xlabel="rise in loss when the column is shuffled", title=f"importance{part}")


def plot_comparison(comparison: dict[str, Any], path: str) -> None:
    """Draw each compared loss's learning curve, and a histogram of its outputs or residuals.

    Both come from its first seed that did not diverge.
    """
    with saved_figure(path, 2) as figure:
        curves, histograms = figure.subplots(1, 2)
        completed = [each for each in comparison["results"] if each["test"]]
        for result in completed:
            _curve(curves, result["curve"], label=result["loss"])
            edges, shares = result["histogram"]["edges"], result["histogram"]["shares"]
            histograms.stairs(shares, edges, linewidth=1.5)
        classes = comparison["task"] == "classification"
        scores = np.concatenate([each["curve"] for each in completed])
        low = np.quantile(scores, 0.05)  # The first epochs would dwarf the rest.
        high = scores.max()
        margin = (high - low) / 20 + 1e-4
        title = "validation accuracy" if classes else "validation R2"
        curves.set(title=title, ylim=(low - margin, high + margin))
        curves.legend()
        _use_log_scale(histograms)
        histograms.set(ylabel="share", title="test outputs" if classes else "test residuals")
