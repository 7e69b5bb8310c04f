"""Decide what each column is, from the whole table: a split would hide that one counts the rows."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from fastnet.tables import cells
from fastnet.tables.encoding import Column
from fastnet.tables.frames import column_names, find_column
from fastnet.tables.spelling import likeness

FEWEST_TO_IDENTIFY = 20
FEWEST_MISSED_REPEATS = 15  # no repeat at all, where so many are expected, is not chance
YEARS = (1500, 2200)
_TIME_NAME = re.compile(
    r"t|x|(.*[\W_]|.*[a-z](?=[A-Z]))?"
    r"(?i:(time(step|stamp)?|date|year|quarter|month|week|day|hour|minute|second|step|period|age)s?)"
    r"([\W_](?i:index|number|num|no))?"
)


def _numbers_rows(name: str, values: cells.Numbers) -> bool:
    """Whole numbers that lie so close that, had they been measured, some would be equal.

    Time is counted out in the same way, so years are spared, and so is a name such as "day".
    """
    known = values[~np.isnan(values)]
    if len(known) < FEWEST_TO_IDENTIFY or _TIME_NAME.fullmatch(name):
        return False
    low, high = float(known.min()), float(known.max())
    room = max(2 * len(known), len(known) ** 2 / (2 * FEWEST_MISSED_REPEATS))
    if not len(known) - 1 <= high - low < room or YEARS[0] <= low <= high <= YEARS[1]:
        return False
    steps = np.diff(np.sort(known)) if (known == np.round(known)).all() else np.zeros(1)
    return bool(steps.min() == 1)


def _could_number_rows(column: pd.Series) -> bool:
    """A quick look, which spares most columns of a wide table from being read."""
    first = column.iloc[: 4 * FEWEST_TO_IDENTIFY].to_numpy(np.float64, na_value=np.nan)
    first = first[~np.isnan(first)]
    return len(set(first.tolist())) == len(first) and bool((first == np.round(first)).all())


def _names_rows(column: pd.Series) -> bool:
    spelt, codes = cells.text_spellings(column)
    filled = int(np.array([cell != "" for cell in spelt])[codes].sum())
    if filled < FEWEST_TO_IDENTIFY or len(spelt) <= 0.9 * filled:
        return False
    return len(set(map(likeness, filter(None, spelt)))) > 0.9 * filled


def _survey_column(column: pd.Series, kept: bool) -> tuple[Column, bool]:
    """The column if it is used, and whether it only identifies the rows."""
    name, reading = str(column.name), cells.find_reading(column)
    used = Column(name, reading.kind, notation=reading.notation, day_first=reading.day_first)
    if reading.kind == "text":
        return used, not kept and _names_rows(column)
    if column.dtype.kind in "iuf" and not _could_number_rows(column):
        return used, False
    values = cells.read_values(column, reading)  # refuses a stray cell, before any training
    return used, not kept and reading == cells.Reading("number") and _numbers_rows(name, values)


def survey_columns(frame: Any, drop: Collection[str], keep: Collection[str]) -> tuple[Column, ...]:
    """Each column's name and kind, and how its cells are spelt."""
    names = column_names(frame)
    dropped, kept = ({find_column(names, name) for name in each} for each in (drop, keep))
    found = {
        name: _survey_column(column, name in kept)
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
