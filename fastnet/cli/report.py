"""Scores and messages for a person to read."""

import json
from typing import Any

import click

from fastnet.cli.translation import as_flags
from fastnet.evaluation.scores import Scores
from fastnet.fitted.summary import TITLES, show
from fastnet.model import Model

MOST_RECALLS = 20


def tell(*lines: str) -> None:
    for line in lines:
        click.echo(line, err=True)


def for_command_line(scores: Scores) -> Scores:
    """With any advice in terms of flags."""
    return {key: as_flags(each) if isinstance(each, str) else each for key, each in scores.items()}


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(result))


def describe_predictions(model: Model, has_exposure: bool = True) -> str:
    line = f"Predictions are {model.predicts}s, in the target's own units"
    if not model.state.objective.kernel.exposed:
        return f"{line}."
    return line + (", for each row's exposure." if has_exposure else ", for an exposure of 1.")


def print_scores(model: Model, scores: Scores, rows: int, kind: str = "Test") -> None:
    lines = [
        f"{kind} {title}: {show(name, scores[name])} "
        f"(constant guess: {show(name, scores['baseline'][name])})"
        for name, title in TITLES.items()
        if name in scores
    ]
    lines += [
        f"{kind} {name}: {show(name, scores[name])}" for name in ("nll", "crps") if name in scores
    ]
    if recall := list(scores.get("recall", {}).items()):
        title = "Recall" if len(recall) <= MOST_RECALLS else "Worst recall"
        if len(recall) > MOST_RECALLS:
            recall = sorted(recall, key=lambda item: item[1])[:MOST_RECALLS]
        lines.append(
            f"{title} by class: " + ", ".join(f"{label} {share:.1%}" for label, share in recall)
        )
    lines.append(f"Scored on {rows:,} rows.")
    if "unknown_labels" in scores:
        lines.append(f"{scores['unknown_labels']:,} have a class that the model never saw: misses.")
    if model.classes is None:
        lines.append(describe_predictions(model))
    if "residual_check" in scores:
        lines.append(scores["residual_check"])
    click.echo("\n".join(lines))
