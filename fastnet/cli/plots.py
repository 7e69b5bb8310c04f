"""Plots of learning, of errors and calibration, and of comparisons."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from fastnet.base.types import RawArray, Values
from fastnet.cli.figures import saved_figure
from fastnet.cli.image_plots import draw_images, draw_learning
from fastnet.evaluation.reliability import claims_of, reliability_curve
from fastnet.inputs.drift import Drift
from fastnet.model import Model
from fastnet.parsed.data import Data
from fastnet.parsed.sides import exposure_of
from fastnet.parsed.targets import as_labels
from fastnet.tables.frames import UserData
from fastnet.targets.labels import ClassEncoder
from fastnet.targets.regression import ValueObjective

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CLASSES = MOST_COLUMNS = 30
MOST_COUNTED_CLASSES = 15  # With more, the counts would not fit in the cells.
MOST_POINTS = 20_000
COVERAGE_LEVELS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])


def _curve(axes: Axes, values: list[float], **style: Any) -> None:
    axes.plot(range(1, len(values) + 1), values, marker="." if len(values) < 30 else "", **style)
    axes.locator_params("x", integer=True)
    axes.set_xlabel("epoch")


def plot_history(model: Model, x: UserData, path: str) -> None:
    series = {
        key: [epoch[key] for epoch in model.history if key in epoch] for key in model.history[0]
    }
    count = 2 if "validation_accuracy" in series else 1
    framing = model.state.framing
    with saved_figure(path, 2 if framing else count, 1.8 if framing else 1) as figure:
        if framing:
            figure, below = figure.subfigures(2, 1, height_ratios=(1, 0.8))
            draw_learning(below, model, framing, x)
        panels = figure.subplots(1, count, squeeze=False)[0]
        _curve(panels[0], series["loss"], label="training")
        if "validation_loss" in series:
            _curve(panels[0], series["validation_loss"], label="validation")
            panels[0].axvline(
                model.state.best_epoch, color="grey", linestyle=":", label="epoch kept"
            )
        if 0 < 10 * min(series["loss"]) < max(series["loss"]):
            panels[0].set_yscale("log")
            if max(series["loss"]) < 300 * min(series["loss"]):
                panels[0].yaxis.get_major_locator().set_params(subs=(1, 2, 5))
            panels[0].yaxis.set_major_formatter("{x:g}")
            panels[0].yaxis.set_minor_formatter("")
        panels[0].set(title=f"{model.config['loss']} loss")
        panels[0].legend()
        if "validation_accuracy" in series:
            _curve(panels[1], series["validation_accuracy"], color="C1")
            panels[1].set(title="validation accuracy")


def _draw_confusion(axes: Axes, names: list[str], truth: RawArray, guess: RawArray) -> None:
    misses = np.bincount(truth[truth != guess], minlength=len(names))
    shown = np.sort(np.argsort(-misses, kind="stable")[:MOST_CLASSES])
    counts = np.array(
        [np.bincount(guess[truth == code], minlength=len(names))[shown] for code in shown]
    )
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)
    if len(shown) <= MOST_COUNTED_CLASSES:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.4 else "black"
            axes.text(
                column, row, counts[row, column], ha="center", va="center", size=8, color=colour
            )
    labels = [names[code][:20] for code in shown]
    axes.set_xticks(range(len(shown)), labels, rotation=90 if sum(map(len, labels)) > 40 else 0)
    axes.set_yticks(range(len(shown)), labels)
    title = "confusion" if len(shown) == len(names) else "confusion of the most missed classes"
    axes.set(xlabel="predicted", ylabel="true", title=title)


def _draw_against_diagonal(
    axes: Axes, said: Values, found: Values, rows: Values | int, **style: Any
) -> None:
    """The bars are Wilson's 95% interval for each share."""
    centre = (found * rows + 2) / (rows + 4)
    reach = 2 * np.sqrt(found * (1 - found) * rows + 1) / (rows + 4)
    (line,) = axes.plot(said, found, marker="o", markersize=4, **style)
    axes.vlines(said, centre - reach, centre + reach, color=line.get_color(), alpha=0.4)
    axes.axline((said[0], said[0]), slope=1, color="grey", linestyle=":")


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
            draw_images(
                panels[1], framing, model.state.encode(rows.x, Drift()).dense(worst), titles, 5
            )


def _coverage(model: Model, rows: Data, y: Values) -> tuple[Values, Values] | None:
    """Return the shares strictly inside each central interval, and inside or on its bounds."""
    if not model.finished or model.state.objective.function.sides:
        return None
    levels = np.r_[(1 - COVERAGE_LEVELS) / 2, (1 + COVERAGE_LEVELS) / 2]
    found = model.predict_quantiles(rows.x, levels, exposure=exposure_of(rows.targets.sides))
    lower, upper = np.split(found.reshape(*y.shape, -1).transpose(2, 0, 1), 2)
    return ((lower < y) & (y < upper)).mean(axis=1), ((lower <= y) & (y <= upper)).mean(axis=1)


def _draw_coverage(
    axes: Axes, names: Sequence[str], inside: Values, within: Values, rows: int
) -> None:
    """A count can fall on a bound, so then the level should lie between two curves."""
    for index, name in enumerate(names):
        colour = f"C{index}"
        _draw_against_diagonal(
            axes, COVERAGE_LEVELS, within[:, index], rows, color=colour, label=name
        )
        if (within - inside)[:, index].max() > 0.01:
            label = f"{name}, leaving out those on a bound"
            axes.plot(COVERAGE_LEVELS, inside[:, index], linestyle="--", color=colour, label=label)
    axes.set(xlabel="level of the central interval", ylabel="share covered", title="coverage")
    axes.legend(loc="upper left")


def _plot_residuals(model: Model, rows: Data, path: str) -> None:
    objective = cast(ValueObjective, model.state.objective)
    rows = rows.take(np.arange(0, rows.x.count, -(-rows.x.count // MOST_POINTS)))
    predicted = objective.central(model.predict(rows.x, exposure=exposure_of(rows.targets.sides)))
    y = np.asarray(rows.targets.y, float).reshape(predicted.shape)
    count = min(predicted.shape[1], 4)
    names = model.state.target_names[:count] or [f"target {index}" for index in range(count)]
    residuals = y - predicted
    coverage = _coverage(model, rows, y)
    with saved_figure(path, count + bool(coverage)) as figure:
        panels = figure.subplots(1, count + bool(coverage), squeeze=False)[0]
        if coverage:
            _draw_coverage(panels[-1], names, *coverage, len(y))
        for index, axes in enumerate(panels[:count]):
            points = predicted[:, index], residuals[:, index]
            axes.scatter(
                *points, s=6, alpha=0.8 if len(y) < 500 else 0.25, linewidths=0, rasterized=True
            )
            axes.axhline(0, color="black", linewidth=0.8)
            axes.set(
                xlabel=f"predicted {names[index]}", ylabel="true - predicted", title="residuals"
            )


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
    """Draw each candidate's learning curve and a histogram of its outputs, for its first seed."""
    with saved_figure(path, 2) as figure:
        curves, histograms = figure.subplots(1, 2)
        sound = [each for each in comparison["results"] if each["test"]]
        for result in sound:
            _curve(curves, result["curve"], label=result["loss"])
            edges, shares = result["histogram"]["edges"], result["histogram"]["shares"]
            histograms.stairs(shares, edges, linewidth=1.5)
        classes = comparison["task"] == "classification"
        scores = np.concatenate([each["curve"] for each in sound])
        low, high = (
            np.quantile(scores, 0.05),
            scores.max(),
        )  # The first epochs would dwarf the rest.
        margin = (high - low) / 20 + 1e-4
        title = "validation accuracy" if classes else "validation R2"
        curves.set(title=title, ylim=(low - margin, high + margin))
        curves.legend()
        histograms.set(
            yscale="log", ylabel="share", title=f"test {'outputs' if classes else 'residuals'}"
        )
        histograms.yaxis.set_major_formatter("{x:g}")
        histograms.yaxis.set_minor_formatter("")
