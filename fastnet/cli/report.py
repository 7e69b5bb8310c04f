"""Print scores and messages for a person to read."""

import json
from collections.abc import Mapping

import click

from fastnet.fitted.state import Scores
from fastnet.fitted.summary import headlines, show
from fastnet.messages import with_flags
from fastnet.model import Model

MOST_RECALLS = 20  # With more classes, only this many of the worst recalls are printed.
MOST_COLUMNS = 30  # Only this many of the most important columns are printed.
BAR_LENGTH = 30  # the length of the longest importance bar, in characters


def tell(*lines: str) -> None:
    """Print lines to standard error, which keeps standard output for results."""
    for line in lines:
        click.echo(line, err=True)


def with_flag_advice(scores: Scores) -> Scores:
    """Spell the options in any advice as flags."""
    return {
        key: with_flags(each) if isinstance(each, str) else each for key, each in scores.items()
    }


def print_json(result: Mapping[str, object]) -> None:
    click.echo(json.dumps(result))


def describe_predictions(model: Model, has_exposure: bool = True) -> str:
    line = f"Predictions are {model.predicts}s, in the target's own units"
    if not model.state.objective.kernel.exposed:
        return f"{line}."
    return line + (", for each row's exposure." if has_exposure else ", for an exposure of 1.")


def print_scores(model: Model, scores: Scores, rows: int, kind: str = "Test") -> None:
    for title, value, constant in headlines(scores):
        beside = f" (constant guess: {constant})" if constant else ""
        click.echo(f"{kind} {title}: {value}{beside}")
    for name in ("nll", "crps"):
        if name in scores:
            click.echo(f"{kind} {name}: {show(name, scores[name])}")
    if recall := list(scores.get("recall", {}).items()):
        title = "Recall"
        if len(recall) > MOST_RECALLS:
            title = "Worst recall"
            recall = sorted(recall, key=lambda item: item[1])[:MOST_RECALLS]
        listed = ", ".join(f"{label} {share:.1%}" for label, share in recall)
        click.echo(f"{title} by class: {listed}")
    click.echo(f"Scored on {rows:,} rows.")
    if "unknown_labels" in scores:
        click.echo(f"{scores['unknown_labels']:,} have a class that the model never saw: misses.")
    if model.classes is None:
        click.echo(describe_predictions(model))
    if "residual_check" in scores:
        click.echo(with_flags(scores["residual_check"]))


def print_importance(importance: dict[str | int, float]) -> None:
    shown = {str(name): rise for name, rise in list(importance.items())[:MOST_COLUMNS]}
    width = max(map(len, shown))
    largest = max(*shown.values(), 1e-300)
    click.echo("Rise in loss when a column is shuffled:")
    for name, rise in shown.items():
        bar = "#" * round(BAR_LENGTH * max(rise, 0) / largest)
        click.echo(f"  {name:<{width}}  {rise:>10.4g}  {bar}".rstrip())
    if len(importance) > len(shown):
        click.echo(f"  and {len(importance) - len(shown):,} more, which --json lists")
