"""Decide what each column is, from all the rows: a sample would hide that one counts them."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastnet.inputs.column import Column
from fastnet.tables import cells
from fastnet.tables.frames import column_names, find_column
from fastnet.tables.spelling import likeness

FEWEST_TO_IDENTIFY = 20
FEWEST_MISSED_REPEATS = 15  # no repeat at all, where so many are expected, is not chance
MOST_REPEATS = 0.03  # some rows may have been entered twice
YEARS = (1700, 2100)
_TIME_NAME = re.compile(
    r"t|x|(.*[\W_]|.*[a-z](?=[A-Z]))?"
    r"(?i:(time(step|stamp)?|date|year|quarter|month|week|day|hour|minute|second|step|period|age)s?)"
    r"([\W_](?i:index|number|num|no))?"
)


def _is_time(name: str, known: cells.Numbers) -> bool:
    """Time is counted out as rows are: by its name, as years, or as dates such as 20240131."""
    is_date = (known // 100 % 100 <= 12).all() and (known % 100 <= 31).all()
    years = known // 10_000 if is_date and known.min() > YEARS[1] else known
    return bool(_TIME_NAME.fullmatch(name) or YEARS[0] <= years.min() <= years.max() <= YEARS[1])


def _numbers_rows(name: str, values: cells.Numbers, in_class_order: bool) -> bool:
    """Whole numbers that lie so close that, had they been measured, more would be equal."""
    known = values[~np.isnan(values)]
    if len(known) < FEWEST_TO_IDENTIFY or (known != np.round(known)).any():
        return False
    steps = np.diff(known)
    if in_class_order and steps[0] and np.mean(steps == steps[0]) > 1 - MOST_REPEATS:
        return True  # even steps down a sorted file give the class away, whatever they count
    distinct = np.unique(known)
    repeats, span = len(known) - len(distinct), np.ptp(distinct)
    room = max(2 * len(known), len(known) ** 2 / (2 * FEWEST_MISSED_REPEATS * (1 + repeats)))
    is_packed = repeats <= MOST_REPEATS * len(known) and span < room
    return bool(is_packed and np.diff(distinct).min() == 1 and not _is_time(name, distinct))


def _could_number_rows(column: pd.Series) -> bool:
    """A quick look, which spares most columns of a wide table from being read."""
    first = np.asarray(column.values[: 4 * FEWEST_TO_IDENTIFY], np.float64)
    first = first[~np.isnan(first)]
    return len(set(first.tolist())) >= 0.9 * len(first) and bool((first == np.round(first)).all())


def _names_rows(column: pd.Series) -> bool:
    spelt, codes = cells.text_spellings(column)
    filled = int(np.array([cell != "" for cell in spelt])[codes].sum())
    if filled < FEWEST_TO_IDENTIFY or len(spelt) <= 0.9 * filled:
        return False
    return len(set(map(likeness, filter(None, spelt)))) > 0.9 * filled


def _survey_column(column: pd.Series, kept: bool, in_class_order: bool) -> tuple[Column, bool]:
    """The column if it is used, and whether it only identifies the rows."""
    name, reading = str(column.name), cells.find_reading(column)
    used = Column(name, reading.kind, notation=reading.notation, day_first=reading.day_first)
    if reading.kind == "text":
        return used, not kept and _names_rows(column)
    if reading.kind == "date" or (column.dtype.kind in "iuf" and not _could_number_rows(column)):
        return used, False
    values = cells.read_values(column, reading)  # refuses a stray cell, before any training
    return used, not kept and reading == cells.Reading("number") and _numbers_rows(
        name, values, in_class_order
    )


def _is_sorted(labels: NDArray[Any]) -> bool:
    """Whether each class's rows stand together."""
    firsts = labels[np.flatnonzero(labels[1:] != labels[:-1]) + 1]
    return 0 < len(firsts) == len(set(firsts.tolist()) - {labels[0]})


def survey_columns(
    frame: Any, drop: Collection[str], keep: Collection[str], labels: NDArray[Any] | None
) -> tuple[Column, ...]:
    """Each column's name and kind, and how its cells are spelt."""
    names, in_class_order = column_names(frame), labels is not None and _is_sorted(labels)
    dropped, kept = ({find_column(names, name) for name in each} for each in (drop, keep))
    found = {
        name: _survey_column(column, name in kept, in_class_order)
        for name, (_, column) in zip(names, frame.items(), strict=True)
        if name not in dropped
    }

    def is_alone(name: str) -> bool:
        """If nothing else varies, a count must be the measurement."""
        others = (column for label, column in frame.items() if str(label) in found.keys() - {name})
        return all(column.nunique(dropna=False) < 2 for column in others)

    def decide(name: str) -> Column:
        if name in dropped:
            return Column(name, "dropped")
        used, identifies = found[name]
        if identifies and (used.kind == "text" or not is_alone(name)):
            return Column(name, "identifier")
        return used

    return tuple(map(decide, names))
