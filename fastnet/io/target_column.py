"""Take the target column out of a table that was read from a file.

The column is read as numbers if its cells are numbers, and otherwise as text labels. As in
`tables/cells.py`, `words` are a column's distinct cells, and `codes` each row's index among them.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastnet.base.types import Flags, RawArray
from fastnet.errors import InputError
from fastnet.io.tables import TableFile
from fastnet.messages import message, option
from fastnet.tables.cells import MOST_CODES, Cells
from fastnet.tables.frames import find_column, loosely
from fastnet.tables.quantities import CellFormat
from fastnet.tables.spelling import first_lookalike, is_code

# 28 x 28 pixels and a label
MNIST_COLUMNS = 785
# In a table of that width, the default target has one of these names, or else is the first column.
LABEL_NAMES = ("label", "labels", "class", "target", "digit", "y")


class Target(NamedTuple):
    """A target column, as numbers or as text labels."""

    values: pd.Series
    # Whether a number is spelt in two ways, such as 1.1 and 1.10, which could be different classes.
    respelt: bool


def _refuse_lookalikes(cells: Cells) -> None:
    """Raise InputError if two labels are nearly the same, such as "Cat" and "cat"."""
    words, codes = cells.words
    if found := first_lookalike(words):
        code, first = found
        raise InputError(
            t"{cells.locate(int((codes == code).argmax()))}: {words[code]!r} is nearly the label "
            t"{first!r}; spell them alike, or give {option('categorical', [cells.name])} if they "
            t"are two classes"
        )


def _refuse_missing(cells: Cells, missing: Flags) -> None:
    if not missing.any():
        return
    row = int(missing.argmax())
    hint = message(t" (if that text is a class, give {option('categorical', [cells.name])})")
    is_empty = pd.isna(cells.series.iloc[row])
    raise InputError(
        t"{cells.locate(row)}: the row has no target{'' if is_empty else hint}; "
        t"fill it in or delete the row ({missing.sum()} in all)"
    )


def _numeric_format(cells: Cells, words: list[str]) -> CellFormat | None:
    """Return how the cells spell their numbers, or None if they should be read as labels.

    Dates and identifiers such as 007 are labels. So are times such as 9:30, if there are at most
    MOST_CODES distinct ones.
    """
    try:
        form = cells.format
    except InputError:
        if len(words) > MOST_CODES:
            raise
        return None  # These are a few labels, such as 1, 2 and >2.
    if form is None or form.is_date:
        return None
    if form.is_clock:
        return form if len(words) > MOST_CODES or cells.series.dtype.kind == "m" else None
    return None if any(map(is_code, words)) else form


def _read_plain_numbers(column: pd.Series, decimal: str) -> Target | None:
    """Parse a column of plain decimal numbers in one pass, or return None for any other column.

    This is a fast path for the usual regression target, in which nearly every cell is distinct.
    """
    if pd.api.types.infer_dtype(column, skipna=False) != "string" or Cells(column).is_categorical:
        return None
    codes, spelt = pd.factorize(column)
    text = "\n".join([*spelt.tolist(), ""])
    number = rf"-?(?:0|[1-9]\d{{0,14}})(?:[{decimal}]\d+)?(?:[eE][-+]?\d\d?)?\n"
    if codes.min() < 0 or not re.fullmatch(rf"(?a)(?:{number})++", text):
        return None
    values = np.array(text.replace(",", ".").split(), np.float64)
    # A column of whole numbers is left to the general path, which keeps them as integers.
    if len(values) != len(spelt) or not re.search("[.,eE]", text):
        return None
    fractions = values[values % 1 != 0]
    target = pd.Series(values[codes], column.index, name=column.name)
    return Target(target, len(np.unique(fractions)) < len(fractions))


def _read_target(column: pd.Series, decimal: str | None, as_labels: bool) -> Target:
    """Read numbers where the cells are numbers, and otherwise text. `as_labels` forces text."""
    if not as_labels and (plain := _read_plain_numbers(column, decimal or ".")):
        return plain
    cells = Cells(column)
    words, codes = cells.words
    is_text = as_labels or cells.is_categorical
    values: RawArray = np.array(words, object)[codes]
    if cells.holds_numbers and not as_labels:
        values = column.to_numpy()
    elif not is_text:
        with_points = Cells(cells.with_decimal_points()) if decimal == "," else cells
        if form := _numeric_format(with_points, words):
            values = with_points.numbers(form)
            if all(word.lstrip("+-").isdecimal() for word in words[:-1]) and column.notna().all():
                values = values.astype("int64")
    target = pd.Series(values, column.index, name=column.name)
    _refuse_missing(cells, (target.isna() | (target == "")).to_numpy())
    if target.dtype.kind == "O" and not is_text:
        _refuse_lookalikes(cells)
    if target.dtype.kind != "f":
        return Target(target, False)
    spellings = {words[code] for code in set(codes[values % 1 != 0])}
    return Target(target, target[target % 1 != 0].nunique() < len(spellings))


def target_name(frame: pd.DataFrame, target: str | int | None) -> str:
    """Return the target column's name. `target` may be None only for a table as wide as MNIST's."""
    names = list(frame.columns)
    if target is None and len(names) != MNIST_COLUMNS:
        listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
        raise InputError(
            t"say which column is the target with {option('target')}; the table has {listed}"
        )
    if target is None:
        return next((name for name in names if loosely(name) in LABEL_NAMES), names[0])
    return find_column(names, target)


def take_target(
    table: TableFile, target: str | int | None, as_labels: bool = False
) -> tuple[pd.DataFrame, Target]:
    """Return the table without its target column, and that column. `as_labels` keeps it as text."""
    name = target_name(table.frame, target)
    return table.frame.drop(columns=name), _read_target(table.frame[name], table.decimal, as_labels)


def read_amounts(column: pd.Series) -> pd.Series:
    """Read a column that must hold numbers, or true and false. Empty cells become NaN."""
    if column.dtype.kind in "biuf":
        return column.astype(float)
    flags = column.astype(str).str.strip().str.lower().map({"true": 1.0, "false": 0.0})
    if flags.notna().all():
        return flags
    cells = Cells(column)
    if cells.format is None or cells.format.is_date or cells.format.is_clock:
        raise InputError(f"column {column.name!r} must hold plain numbers")
    return pd.Series(cells.numbers(cells.format), column.index, name=column.name)
