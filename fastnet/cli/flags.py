"""Flags that several commands share."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import MISSING
from typing import Any

import click

from fastnet.options.declaration import OPTIONS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
DIALECT = ("encoding", "decimal", "header", "categorical")


def _word(text: str) -> int | float | str:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text


def _literal(text: str) -> Any:
    """What a Python caller would have written. The option's own check judges it."""
    words = tuple(_word(word.strip()) for word in text.split(","))
    return words if len(words) > 1 else words[0]


def _together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _training_flag(name: str) -> Decorator:
    flag, declared = "--" + name.replace("_", "-"), OPTIONS[name]
    help_text, default = declared.metadata["help"], declared.default
    if isinstance(default, bool):
        help_text += f" Default: {'yes' if default else 'no'}."
        return click.option(f"{flag}/--no-{flag[2:]}", name, default=None, help=help_text)
    if default == ():  # columns' names, which may hold commas
        return click.option(flag, name, multiple=True, metavar="COLUMN", help=help_text)
    if default not in (MISSING, None):
        help_text += (
            f" Default: {','.join(map(str, default)) if isinstance(default, tuple) else default}."
        )
    return click.option(flag, name, type=_literal, metavar="VALUE", help=help_text)


def training_flags(*left_out: str) -> Decorator:
    return _together(*(_training_flag(name) for name in OPTIONS if name not in left_out))


table_flags = _together(
    click.option("--encoding", help="A table's text encoding. Default: utf-8."),
    click.option("--decimal", type=click.Choice([".", ","]), help="A table's decimal mark."),
    click.option(
        "--header/--no-header", default=None, help="Whether a table's first row is names."
    ),
    click.option(
        "--categorical",
        multiple=True,
        metavar="COLUMN",
        help="Read this column as categories, as spelt.",
    ),
)
target_flag = click.option(
    "--target", metavar="COLUMN", help="A table's target: a name, or a position from 0."
)
test_flag = click.option(
    "--test", metavar="DATA", help="Test rows. Default: the set's own, or a fifth held out."
)
report_flags = _together(
    click.option("--plot", metavar="FILE", help="Draw a picture: .png, .svg or .pdf."),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
)


def sort_flags(flags: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that were given, as the table's dialect and the training options."""
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    return {name: given.pop(name) for name in DIALECT if name in given}, given
