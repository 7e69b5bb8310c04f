"""Define the flags that several commands share, and gather their values in a `Request`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import click

from fastnet.base import checks
from fastnet.messages import flag_of
from fastnet.options.declaration import OPTIONS
from fastnet.options.help import describe

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
# These flags say how a table's file is written.
DIALECT = ("encoding", "decimal", "header", "categorical", "sheet", "skip_unlabelled")


def _word(text: str) -> int | float | str:
    """Return the text as an int or a float if it is one, and otherwise unchanged."""
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text


def literal(text: str) -> object:
    """Parse a flag's text as a Python caller would have written it: "64,32" gives (64, 32).

    The option's own check comes later.
    """
    words = tuple(_word(word.strip()) for word in text.split(","))
    return words if len(words) > 1 else words[0]


def _column_or_false(text: str) -> str | bool:
    return False if text == "none" else text


def _together(*decorators: Decorator) -> Decorator:
    """Combine decorators into one, as if they were stacked in this order."""

    def apply(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _training_flag(name: str) -> Decorator:
    """Build the click option for one training option, from its declaration."""
    flag = flag_of(name)
    option = OPTIONS[name]
    if not option.metavar:
        return click.option(f"{flag}/--no-{flag[2:]}", name, default=None, help=describe(option))
    form: dict[str, Any] = {"type": literal}
    if option.default == ():  # Columns' names may hold commas, so their flags are repeated instead.
        form = {"multiple": True}
    elif option.check is checks.column_or_false:
        form = {"type": _column_or_false}
    return click.option(flag, name, metavar=option.metavar, help=describe(option), **form)


def training_flags(*left_out: str) -> Decorator:
    """Return a decorator that adds a flag for each training option but those `left_out`."""
    names = [name for name in OPTIONS if name not in (*left_out, *DIALECT)]
    return _together(*map(_training_flag, names))


table_flags = _together(
    click.option(
        "--encoding",
        metavar="NAME",
        help="A table's text encoding. Default: a model's own, or utf-8.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="A table's decimal mark."),
    click.option(
        "--header/--no-header", default=None, help="Whether a table's first row is names."
    ),
    _training_flag("categorical"),
    click.option("--sheet", metavar="NAME", help="Which of a workbook's sheets to read."),
)
unlabelled_flag = click.option(
    "--skip-unlabelled", is_flag=True, default=None, help="Leave out rows that have no target."
)
target_flag = click.option(
    "--target", metavar="COLUMN", help="A table's target: a name, or a position from 0."
)
exposure_flag = click.option(
    "--exposure",
    metavar="COLUMN",
    help="For counts and claims: each row's mean is its rate times this column.",
)
# These name columns that the loss reads beside the target. They are not inputs of the net.
side_flags = _together(
    click.option(
        "--weight", metavar="COLUMN", help="The column that says how much each row counts."
    ),
    exposure_flag,
    click.option(
        "--side",
        "sides",
        multiple=True,
        metavar="COLUMN",
        help="A column for a custom loss to read.",
    ),
)
test_flag = click.option(
    "--test", metavar="DATA", help="Test rows. Default: the set's own, or rows held out."
)
report_flags = _together(
    click.option("--plot", metavar="FILE", help="Draw a picture: .png, .svg or .pdf."),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
)


class Request(NamedTuple):
    """The flags that say how to read the data, train on it and report on it.

    A flag that was not given, or that the command lacks, has its default here.
    """

    dialect: dict[str, Any]  # These flags say how a table's file is written.
    options: dict[str, object]  # These are the training options, not yet checked.
    target: str | None = None
    test: str | None = None
    weight: str | None = None
    exposure: str | None = None
    sides: tuple[str, ...] = ()  # the columns that `--side` names, for a custom loss to read
    copy: tuple[str, ...] = ()
    plot: str | None = None
    as_json: bool = False

    @classmethod
    def from_flags(cls, flags: dict[str, Any]) -> Request:
        given = {name: value for name, value in flags.items() if value not in (None, ())}
        dialect = {name: given.pop(name) for name in DIALECT if name in given}
        options = {name: given.pop(name) for name in list(given) if name in OPTIONS}
        return cls(dialect, options, **given)

    def check_training_flags(self) -> None:
        """Check each training option on its own, so that an error names its flag."""
        for name, value in self.options.items():
            OPTIONS[name].check(flag_of(name), value)


class GroupedCommand(click.Command):
    """A command whose help has a section for each group of flags."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                name = parameter.name or ""
                title = "Table options" if name in DIALECT else "Options"
                group = OPTIONS[name].group if name in OPTIONS.keys() - DIALECT else title
                sections.setdefault(group, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)
