"""Plots of learning, of errors and calibration, and of comparisons."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Values
from fastnet.cli.figures import saved_figure
from fastnet.cli.image_plots import draw_images, draw_learning
from fastnet.evaluation.reliability import claims_of, reliability_curve
from fastnet.fitting.holdout import Labelled
from fastnet.model import Model
from fastnet.targets.arrays import as_labels
from fastnet.targets.labels import ClassTargets
from fastnet.targets.regression import ValueObjective
from fastnet.targets.sides import exposure_of

MOST_CLASSES = MOST_COLUMNS = 30
MOST_POINTS = 20_000
COVERAGE_LEVELS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])


def _curve(axes: Any, values: list[float], **style: Any) -> None:
    axes.plot(range(1, len(values) + 1), values, marker="." if len(values) < 30 else "", **style)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.set_xlabel("epoch")


def plot_history(model: Model, x: Any, path: str) -> None:
    series = {
        key: [epoch[key] for epoch in model.history if key in epoch] for key in model.history[0]
    }
    count, framing = 1 + ("validation_accuracy" in series), model.state.framing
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


def _draw_confusion(axes: Any, names: list[str], truth: NDArray[Any], guess: NDArray[Any]) -> None:
    misses = np.bincount(truth[truth != guess], minlength=len(names))
    shown = np.sort(np.argsort(-misses, kind="stable")[:MOST_CLASSES])
    counts = np.array(
        [np.bincount(guess[truth == code], minlength=len(names))[shown] for code in shown]
    )
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts) if len(shown) <= 15 else ():
        colour = "white" if shares[row, column] > 0.4 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", size=8, color=colour)
    labels = [names[code][:20] for code in shown]
    axes.set_xticks(range(len(shown)), labels, rotation=90 * (sum(map(len, labels)) > 40))
    axes.set_yticks(range(len(shown)), labels)
    title = "confusion" if len(shown) == len(names) else "confusion of the most missed classes"
    axes.set(xlabel="predicted", ylabel="true", title=title)


def _draw_against_diagonal(axes: Any, said: Values, found: Values, rows: Any, **style: Any) -> None:
    """The bars are Wilson's 95% interval for each share."""
    centre = (found * rows + 2) / (rows + 4)
    reach = 2 * np.sqrt(found * (1 - found) * rows + 1) / (rows + 4)
    (line,) = axes.plot(said, found, marker="o", markersize=4, **style)
    axes.vlines(said, centre - reach, centre + reach, color=line.get_color(), alpha=0.4)
    axes.axline((said[0], said[0]), slope=1, color="grey", linestyle=":")


def _draw_reliability(axes: Any, targets: ClassTargets, shares: Values, y: NDArray[Any]) -> None:
    claims, what = claims_of(targets, shares, y, targets.codes(y)), "the predicted class"
    if targets.form == "multilabel":
        what = "a label"
    elif shares.shape[1] == 2:
        what = str(targets.classes[1])[:30]
    _draw_against_diagonal(axes, *reliability_curve(claims))
    axes.set(xlabel=f"probability of {what}", ylabel="share that came true", title="reliability")


def _plot_classes(model: Model, rows: Labelled, path: str) -> None:
    targets, x, y = model.state.objective.targets, rows.x, as_labels(np.asarray(rows.y))
    names, shares = [str(label) for label in targets.classes.tolist()], model.predict_proba(x)
    if targets.form == "multilabel":
        with saved_figure(path, 2) as figure:
            (axes, beside), wrong = (
                figure.subplots(1, 2),
                ((shares > 0.5) != (y > 0.5)).mean(axis=0),
            )
            _draw_reliability(beside, targets, shares, y)
            axes.bar(names[:MOST_CLASSES], wrong[:MOST_CLASSES])
            axes.set(xlabel="label", title="share of rows missed")
        return
    truth, guess = targets.codes(y), shares.argmax(axis=1)
    known, framing = truth >= 0, model.state.framing
    images = framing is not None
    with saved_figure(path, 2 + images) as figure:
        panels = figure.subfigures(1, 2 + images)
        _draw_reliability(panels[-1].subplots(), targets, shares, y)
        _draw_confusion(panels[0].subplots(), names, truth[known], guess[known])
        if framing:
            missed = np.flatnonzero(known & (truth != guess))
            worst = missed[np.argsort(shares[missed, truth[missed]])[:20]]
            titles = [f"{names[truth[row]]} \u2192 {names[guess[row]]}" for row in worst]
            panels[1].suptitle("worst misses: true \u2192 predicted")
            draw_images(panels[1], framing, model.rows_of(x).dense(worst), titles, 5)


def _coverage(model: Model, rows: Labelled, y: Values) -> tuple[Values, Values] | None:
    """Levels x targets: the shares strictly inside each central interval, and within it."""
    if not model.finished or model.state.objective.function.sides:
        return None
    levels = np.r_[(1 - COVERAGE_LEVELS) / 2, (1 + COVERAGE_LEVELS) / 2]
    found = model.predict_quantiles(rows.x, levels, exposure=exposure_of(rows.sides))
    lower, upper = np.split(found.reshape(*y.shape, -1).transpose(2, 0, 1), 2)
    return ((lower < y) & (y < upper)).mean(axis=1), ((lower <= y) & (y <= upper)).mean(axis=1)


def _draw_coverage(axes: Any, names: Any, inside: Values, within: Values, rows: int) -> None:
    """A count can fall on a bound, so then the level should lie between two curves."""
    for index, name in enumerate(names):
        style = {"color": f"C{index}", "label": name}
        _draw_against_diagonal(axes, COVERAGE_LEVELS, within[:, index], rows, **style)
        if (within - inside)[:, index].max() > 0.01:
            style["label"] = f"{name}, leaving out those on a bound"
            axes.plot(COVERAGE_LEVELS, inside[:, index], linestyle="--", **style)
    axes.set(xlabel="level of the central interval", ylabel="share covered", title="coverage")
    axes.legend(loc="upper left")


def _plot_residuals(model: Model, rows: Labelled, path: str) -> None:
    objective = cast(ValueObjective, model.state.objective)
    rows = rows.take(np.arange(0, len(rows.y), -(-len(rows.y) // MOST_POINTS)))
    predicted = objective.central(model.predict(rows.x, exposure=exposure_of(rows.sides)))
    y, count = np.asarray(rows.y, float).reshape(predicted.shape), min(predicted.shape[1], 4)
    names = model.state.target_names[:count] or [f"target {index}" for index in range(count)]
    residuals, coverage = y - predicted, _coverage(model, rows, y)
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


def plot_errors(model: Model, rows: Labelled, path: str) -> None:
    """Where the model misses, and beside that whether it is as sure as it should be."""
    (_plot_residuals if model.classes is None else _plot_classes)(model, rows, path)


def plot_importance(importance: dict[Any, float], path: str) -> None:
    shown = list(importance.items())[:MOST_COLUMNS]
    with saved_figure(path, 1.3, 0.3 + len(shown) / 22) as figure:
        axes = figure.subplots()
        axes.barh(range(len(shown)), [rise for _, rise in shown])
        axes.set_yticks(range(len(shown)), [str(name)[:40] for name, _ in shown])
        axes.invert_yaxis()
        axes.margins(y=0.02)
        part = f" of the first {len(shown)} columns" * (len(shown) < len(importance))
        axes.set(xlabel="rise in loss when the column is shuffled", title=f"importance{part}")


def plot_comparison(comparison: dict[str, Any], path: str) -> None:
    """Each candidate's first seed: its learning curve, and a histogram of its outputs."""
    with saved_figure(path, 2) as figure:
        curves, histograms = figure.subplots(1, 2)
        sound = [each for each in comparison["results"] if each["test"]]
        for result in sound:
            _curve(curves, result["curve"], label=result["loss"])
            edges, shares = result["histogram"]["edges"], result["histogram"]["shares"]
            histograms.stairs(shares, edges, linewidth=1.5)
        classes = comparison["task"] == "classification"
        scores = np.concatenate([each["curve"] for each in sound])
        low, high = np.quantile(scores, 0.05), scores.max()  # the first epochs would dwarf the rest
        margin = (high - low) / 20 + 1e-4
        title = "validation accuracy" if classes else "validation R2"
        curves.set(title=title, ylim=(low - margin, high + margin))
        curves.legend()
        histograms.set(
            yscale="log", ylabel="share", title=f"test {'outputs' if classes else 'residuals'}"
        )
        histograms.yaxis.set_major_formatter("{x:g}")
        histograms.yaxis.set_minor_formatter("")
