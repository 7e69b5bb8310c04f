"""A model in a few lines: its task, its net, and what became of each column."""

from typing import Any, NamedTuple

import numpy as np

from fastnet.fitted.state import State
from fastnet.messages import list_some
from fastnet.options.declaration import LBFGS
from fastnet.options.settings import GIVEN_ROWS, rows_in_batch

FIRST_PRECISION = "first_average_precision"  # of two classes, with the first as the positive one
TITLES = {
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "auc": "AUC",
    "average_precision": "average precision",
    FIRST_PRECISION: "average precision",
    "calibration_error": "calibration error",
    "r2": "R2",
    "mae": "MAE",
    "rmse": "RMSE",
}
DOMINANT_SHARE = 0.85  # a class this common makes accuracy say little of the others
CV_CAVEAT = (
    "Each row was scored by the members that held it out. That is a little optimistic, since these "
    "rows also chose the epoch, the bins and the calibration, and a little pessimistic, since all "
    "the members together do better. It is far too good if rows were copied, or if the data drift."
)


def show(name: str, value: float) -> str:
    if name == "accuracy":
        return f"{value:.2%}"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:#.4g}".rstrip(".")


class Headline(NamedTuple):
    title: str
    value: str
    constant: str | None  # the same for a constant guess


def headlines(scores: dict[str, Any]) -> list[Headline]:
    """The main scores, the most telling first."""
    constant, titles = scores["baseline"], dict(TITLES)
    if FIRST_PRECISION in scores:  # show the rarer class's, since the other's is always high
        is_first = constant[FIRST_PRECISION] < 0.5
        title = f"average precision for {list(scores['recall'])[not is_first]!r}"
        titles[FIRST_PRECISION if is_first else "average_precision"] = title
        del titles["average_precision" if is_first else FIRST_PRECISION]
    names = [name for name in titles if name in scores]
    if constant.get("accuracy", 0) >= DOMINANT_SHARE:
        names.sort(
            key=lambda name: {"log_loss": 1, "calibration_error": 1, "accuracy": 2}.get(name, 0)
        )
    return [
        Headline(
            titles[name],
            show(name, scores[name]),
            show(name, constant[name]) if name in constant else None,
        )
        for name in names
    ]


def _describe_task(state: State) -> str:
    (trained, held), line = state.row_counts, f"Task: {state.objective.describe()}"
    if trained:
        in_folds = state.settings.members > 1 and state.settings.validation != GIVEN_ROWS
        use = "of them also held out in turn" if in_folds else "for validation"
        line += f"; {trained:,} rows for training" + (f", {held:,} {use}" if held else "")
    return line


def _describe_net(state: State) -> str:
    settings, trained = state.settings, state.row_counts[0]
    batch = rows_in_batch(settings.batch_size, trained) if trained else settings.batch_size
    steps = f", rate {settings.lr:g}, batch {batch}" * (settings.optimizer != LBFGS)
    parts = [
        *[f"{settings.members} members"] * (settings.members > 1),
        *[f"up to {settings.bins} bins"] * (settings.bins > 0),
        *["gates"] * settings.gates,
    ]
    return (
        f"Net: {'-'.join(map(str, state.widths))} "
        f"{', '.join([*dict.fromkeys(settings.activation or ['linear']), *parts])}; "
        f"{settings.loss} error on {settings.output} outputs; {settings.optimizer}{steps}; "
        f"recipe {settings.recipe}"
    )


def _describe_lone_classes(state: State) -> list[str]:
    if (classes := state.objective.classes) is None or state.objective.targets.form == "shares":
        return []
    lone = classes[np.round(state.objective.targets.shares * state.row_counts[0]) == 1].tolist()
    listed = list_some(list(map(repr, lone)), 20)
    return [f"Classes with a single training row, too few to learn from: {listed}"] * bool(lone)


def describe_cv_scores(state: State) -> list[str]:
    if not (scores := state.cv_scores):
        return []
    listed = (f"{each.title} {each.value}" for each in headlines(scores))
    return [f"Cross-validated on {state.row_counts[1]:,} rows: {', '.join(listed)}.", CV_CAVEAT]


def summarise(state: State) -> str:
    settings, lines = state.settings, [_describe_task(state), _describe_net(state)]
    if isinstance(shape := settings.image_shape, tuple):
        scaled = ", so all their pixels share one scale" if settings.scale else ""
        lines.append(f"The rows are images of {shape[0]} x {shape[1]}{scaled}.")
    if settings.distort:
        lines.append(f"Each epoch distorts them afresh, from a strength of {settings.distort:g}.")
    if state.objective.kernel.exposed:
        named = "".join(f" ({name})" for name in state.objective.targets.side_names)
        lines.append(f"Each row's mean is its rate times its exposure{named}.")
    if tails := state.scaling.tails:
        lines.append(f"Far values compressed: {list_some([f'column {at}' for at in tails], 20)}")
    lines += state.table.notes() if state.table else ()
    lines += _describe_lone_classes(state)
    return "\n".join([*lines, *describe_cv_scores(state), *state.findings])
