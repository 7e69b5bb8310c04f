"""The columns and the plot of `predict --explain`: each row's strongest reasons."""

import numpy as np

from fastnet.base.types import RawArray, UserData, Values
from fastnet.cli.figures import saved_figure
from fastnet.errors import InputError
from fastnet.evaluation.explanation import Explanation
from fastnet.model import Model

MOST_PLOTTED_ROWS = 2000
RAISES, LOWERS, NEUTRAL = "tab:red", "tab:blue", "tab:gray"  # These are colours.


def check_explainable(model: Model) -> None:
    """Refuse a model whose rows each have several predictions, since their reasons would differ."""
    objective = model.state.objective
    if objective.classes is None:
        has_several = objective.encoder.outputs > 1 or len(model.state.settings.quantiles) > 1
    else:
        has_several = objective.encoder.form == "multilabel"
    if has_several:
        raise InputError("--explain needs one prediction a row; for this model use Model.explain")


def find_reasons(model: Model, x: UserData) -> tuple[Explanation, str]:
    """Return each row's effects on one number, and say which number that is.

    Of more than two classes, it is the probability of the row's likeliest.
    """
    found = model.explain(x)
    classes = model.classes
    if classes is None:
        return found, "the prediction"
    if found.values.ndim == 2:
        return found, f"the log odds of {str(classes[-1])!r}"
    rows = np.arange(len(found.values))
    chosen = (found.base_values + found.values.sum(axis=1)).argmax(axis=1)
    own = found._replace(
        values=found.values[rows, :, chosen], base_values=found.base_values[rows, chosen]
    )
    return own, "the probability of the likeliest class"


def reason_columns(found: Explanation, count: int) -> dict[str, RawArray]:
    """Return the columns `reason_1`, `effect_1` and so on, the largest effect first."""
    strongest = np.argsort(-np.abs(found.values), axis=1, stable=True)[:, :count]
    effects = np.take_along_axis(found.values, strongest, axis=1)
    names = np.where(effects == 0, "", np.array(found.feature_names, object)[strongest])
    columns = {}
    for rank in range(strongest.shape[1]):
        columns[f"reason_{rank + 1}"] = names[:, rank]
        columns[f"effect_{rank + 1}"] = effects[:, rank]
    return columns


def _ranks(cells: RawArray) -> Values:
    """Return each number's rank in its column, from 0 to 1. Any other cell gives NaN."""
    import pandas as pd

    numbers = pd.to_numeric(pd.Series(cells), errors="coerce")
    return np.asarray(numbers.rank(pct=True), np.float64)


def plot_reasons(found: Explanation, count: int, subject: str, path: str) -> None:
    """Draw the `count` strongest columns: as bars for one row, or with a dot for each of many."""
    import matplotlib

    shown = np.argsort(-np.abs(found.values).mean(axis=0), stable=True)[:count]
    names = [found.feature_names[column][:30] for column in shown]
    with saved_figure(path, 1.5, 0.35 + len(shown) / 14) as figure:
        axes = figure.subplots()
        if len(found.values) == 1:
            effects, cells = found.values[0, shown], found.data[0, shown]
            axes.barh(range(len(shown)), effects, color=np.where(effects > 0, RAISES, LOWERS))
            names = [f"{name} = {str(cell)[:20]}" for name, cell in zip(names, cells, strict=True)]
            axes.set_title(f"from {found.base_values[0]:.4g} for a typical row")
        else:
            some = slice(None, None, len(found.values) // MOST_PLOTTED_ROWS + 1)
            effects = found.values[some, shown]
            jitter = np.random.default_rng(0).uniform(-0.3, 0.3, effects.shape)
            dots = axes.scatter(
                effects,
                np.arange(len(shown)) + jitter,
                s=6,
                c=np.column_stack([_ranks(cells) for cells in found.data[some, shown].T]),
                cmap=matplotlib.colormaps["coolwarm"].with_extremes(bad=NEUTRAL),
                vmin=0,
                vmax=1,
                plotnonfinite=True,
            )
            bar = figure.colorbar(dots, ticks=[0, 1], label="the cell (grey if no number)")
            bar.set_ticklabels(["low", "high"])
            axes.set_title("a dot for each row")
        axes.axvline(0, color=NEUTRAL, linewidth=0.8)
        axes.set_yticks(range(len(shown)), names)
        axes.invert_yaxis()
        axes.set_xlabel(f"effect on {subject}")
