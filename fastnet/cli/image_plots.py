"""Plots of images, and of weights as images."""

import warnings
from itertools import zip_longest
from pathlib import Path
from typing import Any, cast

import numpy as np

from fastnet.cli.figures import saved_figure
from fastnet.engine.distortion import Distortion
from fastnet.inputs.framing import Framing
from fastnet.model import Model

SHOWN_ACROSS, MOST_ANSWERS = 12, 48


def draw_images(figure: Any, framing: Framing, rows: Any, titles: Any, across: int) -> None:
    """Ink is drawn dark, whichever it was."""
    shares = (np.asarray(rows, float) - framing.paper) / (framing.ink - framing.paper or 1)
    images = framing.layout.as_images(shares.clip(0, 1))
    images = images if images.shape[3] == 3 else images.mean(axis=3)
    grid = figure.subplots(-(-len(rows) // across) or 1, across, squeeze=False)
    for index, axes in enumerate(grid.flat):
        axes.set(xticks=[], yticks=[], frame_on=False)
        if index < len(rows):
            axes.imshow(
                images[index], cmap="gray_r" if framing.is_inked else "gray", vmin=0, vmax=1
            )
            axes.set_title(titles[index] if titles else "", size=9)


def draw_learning(figure: Any, model: Model, framing: Framing, x: Any) -> None:
    """Some rows as training began with them, and the first units that the next layer heeds most."""
    (above, below), layout, strength = (
        figure.subfigures(2, 1, height_ratios=(1, 1.8)),
        framing.layout,
        model.config["distort"],
    )
    rows = model.rows_of(x)
    samples = rows.dense(np.linspace(0, rows.count - 1, SHOWN_ACROSS).astype(np.int64))
    if strength:
        tables = np.empty(samples.shape, np.int32)
        Distortion(layout, strength).fill(tables, np.random.default_rng(0))
        samples = np.take_along_axis(samples, tables, axis=1)
    above.suptitle("distorted samples" if strength else "samples")
    draw_images(above, framing, samples, None, SHOWN_ACROSS)
    first, *later = model.weights
    if len(first) == layout.cells:  # bins have no such picture
        heeded = np.linalg.norm(first, axis=0) * (np.linalg.norm(later[0], axis=1) if later else 1)
        units = layout.as_images(first.T[np.argsort(-heeded)[: 2 * SHOWN_ACROSS]]).mean(axis=3)
        below.suptitle("the first layer's weights: red for, blue against")
        for axes, unit in zip_longest(below.subplots(2, SHOWN_ACROSS).flat, units):
            axes.axis("off")
            if unit is not None:
                axes.imshow(unit, cmap="RdBu_r", vmin=-np.abs(unit).max(), vmax=np.abs(unit).max())


def plot_answers(model: Model, x: Any, files: list[str], path: str) -> None:
    """The first images, as the net saw them."""
    rows, framing = model.rows_of(x), cast(Framing, model.state.framing)
    shown = rows.dense(np.arange(min(rows.count, MOST_ANSWERS)))
    with warnings.catch_warnings(action="ignore"):  # predicting has given them already
        answers = [" ".join(map(_short, np.ravel(each)[:3])) for each in model.predict(shown)]
        if model.classes is not None:
            beliefs = model.predict_proba(shown).max(axis=1)
            answers = [
                f"{answer} ({belief:.0%})" for answer, belief in zip(answers, beliefs, strict=True)
            ]
    names = [Path(file).name[-18:] for file in files] or [f"row {at}" for at in range(len(shown))]
    across = min(max(len(shown), 2), 8)
    with saved_figure(path, across / 3.6, -(-len(shown) // across) / 2.4 + 0.1) as figure:
        more = f" (the first {len(shown)} of {rows.count:,})" * (rows.count > len(shown))
        figure.suptitle(f"what the net saw{more}")
        titles = [f"{name}\n{answer}" for name, answer in zip(names, answers, strict=False)]
        draw_images(figure, framing, shown, titles, across)


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)[:14]
