"""Learn one column's encoding from the training rows, and apply it."""

import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastnet.engine.rows import Indices
from fastnet.errors import DataWarning
from fastnet.limits import MAX_CATEGORIES, check_limit
from fastnet.tables import cells
from fastnet.tables.cells import Numbers
from fastnet.tables.encoding import UNBOUNDED, Column, Range
from fastnet.tables.spelling import MISSING_TEXT, likeness

FEWEST_TO_IDENTIFY = 20
QUANTILE_ROWS = 20_000
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|key|no\.?)|index|row\w*|unnamed.*|id[\W_].*)|.*[a-z](Id|ID)"
)
_TIME_NAME = re.compile(r"(?i)t|x|.*(time|year|month|week|day|hour|step|period|age)s?")


def _counts_rows(name: str, values: Numbers, alone: bool) -> bool:
    """Distinct whole numbers that are named like an identifier, or simply count the rows."""
    named, span = _ID_NAME.fullmatch(name), np.ptp(values)
    counting = span == len(values) - 1 and not alone and not _TIME_NAME.fullmatch(name)
    if len(values) < FEWEST_TO_IDENTIFY or not (named or counting):
        return False
    return len(np.unique(values)) == len(values)


def _fences(known: Numbers) -> tuple[Range, Range]:
    """The range that cells are clipped to, and the wider one outside which they are mistakes.

    A cell is a mistake when it lies further out than the column's own tail could explain.
    """
    sample = np.sort(known[:: -(-len(known) // QUANTILE_ROWS)])
    for values in (sample, np.unique(sample)):  # the second, for a column of mostly one value
        outer, inner = max(len(values) // 100, 1), max(len(values) // 10, 3)
        if len(values) > 10 and (span := float(values[-1 - outer] - values[outer])) > 0:
            low, high = float(values[outer]), float(values[-1 - outer])
            tails = float(values[inner]) - low, high - float(values[-1 - inner])
            below, above = (max(8 * tail, 0.75 * span) for tail in tails)
            clipped = (
                max(low - 2 * span, float(known[known >= low - below].min()) - span / 4),
                min(high + 2 * span, float(known[known <= high + above].max()) + span / 4),
            )
            return clipped, (low - below, high + above)
    span = float(np.ptp(known))  # too few values to speak of tails
    return (
        (float(known.min()) - span, float(known.max()) + span) if span else UNBOUNDED
    ), UNBOUNDED


def _learn_text(column: pd.Series, order: Indices) -> Column:
    name, (spelt, codes) = str(column.name), cells.text_spellings(column)
    # In order of appearance, so that how a category is spelt cannot change the model.
    met = dict.fromkeys(spelt[code] for code in pd.unique(codes[order]))
    by_key: dict[str, str] = {}
    for cell in met:
        by_key.setdefault(cell if cells.is_declared_text(column) else likeness(cell), cell)
    categories = tuple(by_key.values())
    filled = int(np.array([cell != "" for cell in spelt])[codes[order]].sum())
    if filled >= FEWEST_TO_IDENTIFY and len(categories) > 0.9 * filled:
        return Column(name, "identifier")
    check_limit(f"categories in column {name!r}", len(categories), MAX_CATEGORIES)
    return Column(name, "text", categories=categories, merged=len(met) > len(categories))


def learn_column(column: pd.Series, order: Indices, guarded: bool, alone: bool) -> Column:
    name, kind = str(column.name), cells.kind_of(column)
    if kind == "text":
        return _learn_text(column, order)
    values, day_first = (
        cells.dates(column, None) if kind == "date" else (cells.numbers(column), None)
    )
    if column.dtype.kind in "iu" and _counts_rows(name, values, alone):
        if not _ID_NAME.fullmatch(name):
            warnings.warn(
                f"column {name!r} only counts the rows, so it is left out; if it is a measurement, "
                "give it as floats (with a decimal mark)",
                DataWarning,
                stacklevel=2,
            )
        return Column(name, "identifier")
    known = values[order][~np.isnan(values[order])]
    if len(known) == 0:
        return Column(name, "empty")
    clipped, sane = _fences(known) if guarded else (UNBOUNDED, UNBOUNDED)
    return Column(
        name,
        kind,
        fill=float(np.median(known)),
        flagged=len(known) < len(order),
        clipped=clipped,
        sane=sane if kind == "number" else UNBOUNDED,  # a later date is no mistake
        seen=(float(known.min()), float(known.max())),
        day_first=day_first,
    )


def _category_numbers(rule: Column, column: pd.Series) -> NDArray[np.intp]:
    """-1 for a category that training never saw."""
    exact = {category: number for number, category in enumerate(rule.categories)}
    folded = {likeness(category): number for category, number in exact.items()}
    for digit, word in (("0", "false"), ("1", "true")):
        folded.setdefault(digit, folded.get(word, -1))
    spelt, codes = cells.spellings(column)
    numbers = [
        exact.get(cell, folded.get("" if cell.lower() in MISSING_TEXT else likeness(cell), -1))
        for cell in spelt
    ]
    return np.array(numbers)[codes]


def encode_column(rule: Column, column: pd.Series, warn: bool) -> Iterator[tuple[Any, Numbers]]:
    """Up to three entries a row, each as its offset within the rule's width and its value."""
    if rule.kind == "text":
        numbers = _category_numbers(rule, column)
        if warn and len(numbers) >= FEWEST_TO_IDENTIFY and (numbers < 0).all():
            message = f"no cell of column {rule.name!r} is a category that training saw"
            warnings.warn(message, DataWarning, stacklevel=2)
        yield np.maximum(numbers, 0), (numbers >= 0).astype(np.float64)
        return
    values = (
        cells.dates(column, rule.day_first)[0] if rule.kind == "date" else cells.numbers(column)
    )
    missing = np.isnan(values)
    mistaken = (values < rule.sane[0]) | (values > rule.sane[1])
    tamed = np.where(missing | mistaken, rule.fill, values.clip(*rule.clipped))
    if (
        warn
        and (new := (tamed != values) & ((values < rule.seen[0]) | (values > rule.seen[1]))).any()
    ):
        row = int(new.argmax())
        warnings.warn(
            f"{cells.place(column, row)} is far outside the training range, so {values[row]:g} was "
            f"taken as {tamed[row]:g} ({new.sum()} such in the column)",
            DataWarning,
            stacklevel=2,
        )
    yield 0, tamed
    if rule.flagged:
        yield 1, missing * 1.0
    if rule.flags_wild:
        yield 1 + rule.flagged, np.where(mistaken, np.sign(values - rule.fill), 0.0)
