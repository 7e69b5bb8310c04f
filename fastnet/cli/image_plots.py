"""Plot images, and first-layer weights as images.

A model's `Framing` describes its images: their shape, and the pixel values of the background
(`paper`) and of full `ink`.
"""

import warnings
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from fastnet.base.types import RawArray, UserData
from fastnet.cli.figures import saved_figure
from fastnet.engine.distortion import Distortion
from fastnet.inputs.drift import Drift
from fastnet.inputs.framing import Framing
from fastnet.model import Model

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure

SHOWN_ACROSS = 12  # the number of images in each row of `draw_learning`
MOST_ANSWERS = 48  # `plot_answers` draws at most this many images.


def draw_images(
    figure: Figure | SubFigure, framing: Framing, rows: RawArray, titles: Sequence[str], across: int
) -> None:
    """Draw a grid of images. Ink is drawn dark, even if it was light."""
    shares = (np.asarray(rows, float) - framing.paper) / (framing.ink - framing.paper or 1)
    images = framing.layout.as_images(shares.clip(0, 1))
    images = images if images.shape[3] == 3 else images.mean(axis=3)
    grid = figure.subplots(-(-len(rows) // across) or 1, across, squeeze=False)
    colours = "gray_r" if framing.is_inked else "gray"
    for index, axes in enumerate(grid.flat):
        axes.set(xticks=[], yticks=[], frame_on=False)
        if index < len(rows):
            axes.imshow(images[index], cmap=colours, vmin=0, vmax=1)
            axes.set_title(titles[index] if titles else "", size=9)


def draw_learning(figure: Figure | SubFigure, model: Model, framing: Framing, x: UserData) -> None:
    """Draw some training images, and the weights of the first layer's most influential units."""
    above, below = np.ravel(figure.subfigures(2, 1, squeeze=False, height_ratios=(1, 1.8)))
    layout = framing.layout
    strength = model.state.settings.distort
    rows = model.state.encode(model.state.read(x), Drift())
    samples = rows.dense(np.linspace(0, rows.count - 1, SHOWN_ACROSS).astype(np.int64))
    if strength:
        tables = np.empty(samples.shape, np.int32)
        Distortion(layout, strength).fill(tables, np.random.default_rng(0))
        samples = np.take_along_axis(samples, tables, axis=1)
    above.suptitle("distorted samples" if strength else "samples")
    draw_images(above, framing, samples, (), SHOWN_ACROSS)
    first, *later = model.weights
    # The weights form images only if there is one input for each pixel value.
    if len(first) == layout.cells:
        outgoing = np.linalg.norm(later[0], axis=1) if later else 1
        influence = np.linalg.norm(first, axis=0) * outgoing
        units = layout.as_images(first.T[np.argsort(-influence)[: 2 * SHOWN_ACROSS]]).mean(axis=3)
        below.suptitle("the first layer's weights: red for, blue against")
        for axes, unit in zip_longest(below.subplots(2, SHOWN_ACROSS).flat, units):
            axes.axis("off")
            if unit is not None:
                axes.imshow(unit, cmap="RdBu_r", vmin=-np.abs(unit).max(), vmax=np.abs(unit).max())


def plot_answers(model: Model, x: UserData, files: list[str], path: str) -> None:
    """Draw the first images as the net saw them, each with its prediction."""
    rows = model.state.encode(model.state.read(x), Drift())
    framing = cast(Framing, model.state.framing)
    shown = rows.dense(np.arange(min(rows.count, MOST_ANSWERS)))
    with warnings.catch_warnings(action="ignore"):  # Predicting has already given any warning.
        answers = [" ".join(map(_short, np.ravel(each)[:3])) for each in model.predict(shown)]
        if model.classes is not None:
            for row, chance in enumerate(model.predict_proba(shown).max(axis=1)):
                answers[row] += f" ({chance:.0%})"
    names = [Path(file).name[-18:] for file in files] or [f"row {at}" for at in range(len(shown))]
    across = min(max(len(shown), 2), 8)
    with saved_figure(path, across / 3.6, -(-len(shown) // across) / 2.4 + 0.1) as figure:
        more = f" (the first {len(shown)} of {rows.count:,})" if rows.count > len(shown) else ""
        figure.suptitle(f"what the net saw{more}")
        titles = [f"{name}\n{answer}" for name, answer in zip(names, answers, strict=False)]
        draw_images(figure, framing, shown, titles, across)


def _short(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)[:14]
