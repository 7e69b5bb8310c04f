"""Write the text of `Model.summary`: the task, net, columns, scores and warnings."""

from typing import NamedTuple

import numpy as np

from fastnet.fitted.state import Scores, State
from fastnet.messages import list_some
from fastnet.options.settings import GIVEN_ROWS, rows_in_batch

# The key of the average precision that takes the first of two classes as the positive one.
FIRST_PRECISION = "first_average_precision"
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
DOMINANT_SHARE = 0.85  # With a class this common, accuracy says little of the others.


def show(name: str, value: float) -> str:
    """Format the value of the score with this name."""
    if name == "accuracy":
        return f"{value:.2%}"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:#.4g}".rstrip(".")


class Headline(NamedTuple):
    """One score, formatted for display."""

    title: str
    value: str
    constant: str | None  # the same score for a constant guess, if there is one


def headlines(scores: Scores) -> list[Headline]:
    """Return the main scores, the most telling first."""
    constant = scores["baseline"]
    titles = dict(TITLES)
    if FIRST_PRECISION in scores:  # Show the rarer class's, since the other's is always high.
        rare = 0 if constant[FIRST_PRECISION] < 0.5 else 1
        names = [FIRST_PRECISION, "average_precision"]
        titles[names[rare]] = f"average precision for {list(scores['recall'])[rare]!r}"
        del titles[names[1 - rare]]
    names = [name for name in titles if name in scores]
    if constant.get("accuracy", 0) >= DOMINANT_SHARE:
        ranks = {"log_loss": 1, "calibration_error": 1, "accuracy": 2}
        names.sort(key=lambda name: ranks.get(name, 0))
    return [
        Headline(
            titles[name],
            show(name, scores[name]),
            show(name, constant[name]) if name in constant else None,
        )
        for name in names
    ]


def _describe_task(state: State) -> str:
    trained, held_out = state.row_counts
    line = f"Task: {state.objective.describe()}"
    if trained:
        line += f"; {trained:,} rows for training"
    if held_out:
        in_folds = state.settings.members > 1 and state.settings.validation != GIVEN_ROWS
        line += (
            f", {held_out:,} {'of them also held out in turn' if in_folds else 'for validation'}"
        )
    return line


def _describe_net(state: State) -> str:
    settings = state.settings
    parts = list(dict.fromkeys(settings.activation or ["linear"]))
    if settings.members > 1:
        parts.append(f"{settings.members} members")
    if settings.bins:
        parts.append(f"up to {settings.bins} bins")
    if settings.gates:
        parts.append("gates")
    solver = settings.optimizer
    if settings.solver.takes_steps:
        trained = state.row_counts[0]
        batch = rows_in_batch(settings.batch_size, trained) if trained else settings.batch_size
        solver += f", rate {settings.lr:g}, batch {batch}"
    return (
        f"Net: {'-'.join(map(str, state.widths))} {', '.join(parts)}; {settings.loss} error on "
        f"{settings.output} outputs; {solver}; recipe {settings.recipe}"
    )


def _describe_lone_classes(state: State) -> list[str]:
    """Return a line that names the classes with only one training row, if there are any."""
    classes, encoder = state.objective.classes, state.objective.encoder
    if classes is None or encoder.form == "shares":
        return []
    lone = classes[np.round(encoder.shares * state.row_counts[0]) == 1].tolist()
    listed = list_some(list(map(repr, lone)), 20)
    return [f"Classes with a single training row, too few to learn from: {listed}"] if lone else []


def _describe_folds(state: State) -> list[str]:
    """Return lines that say how groups, time and duplicate rows affected the held-out rows."""
    lines = []
    if state.group_count:
        lines.append(f"The rows form {state.group_count:,} groups, and each is held out whole.")
    elif state.settings.time and state.row_counts[1] and state.settings.validation != GIVEN_ROWS:
        lines.append(f"Rows are held out in blocks of time, by {state.settings.time!r}.")
    if state.copy_count:
        lines.append(f"Copies of other rows: {state.copy_count:,}. Each stays with its original.")
    return lines


def describe_scores(state: State) -> list[str]:
    """Return a line for the scores on the latest rows, and one for the cross-validated scores."""

    def listed(scores: Scores) -> str:
        return ", ".join(f"{each.title} {each.value}" for each in headlines(scores))

    lines = []
    if state.future_scores and (horizon := state.horizon):
        lines.append(
            f"On {horizon.checked_rows:,} later rows by {horizon.column.name!r}, from one net "
            f"that trained only on earlier ones: {listed(state.future_scores)}."
        )
    if state.cv_scores:
        lines.append(f"Cross-validated on {state.row_counts[1]:,} rows: {listed(state.cv_scores)}.")
    return lines


def summarise(state: State) -> str:
    settings = state.settings
    lines = [_describe_task(state), _describe_net(state)]
    if isinstance(shape := settings.image_shape, tuple):
        scaled = ", so all their pixels share one scale" if settings.scale else ""
        lines.append(f"The rows are images of {shape[0]} x {shape[1]}{scaled}.")
    if settings.distort:
        lines.append(f"Each epoch distorts them afresh, from a strength of {settings.distort:g}.")
    if state.objective.kernel.exposed:
        named = "".join(f" ({name})" for name in state.objective.side_names)
        lines.append(f"Each row's mean is its rate times its exposure{named}.")
    if settings.monotone:
        ways = (f"{name} ({'rising' if way > 0 else 'falling'})" for name, way in settings.monotone)
        lines.append(f"Monotone: {', '.join(ways)}")
    lines += state.encoding.notes()
    lines += _describe_lone_classes(state) + _describe_folds(state)
    return "\n".join([*lines, *describe_scores(state), *state.findings])
