"""Take the target column out of a table that was read from a file.

The column is read as numbers if its cells are numbers, and otherwise as text labels. As in
`tables/cells.py`, `words` are a column's distinct cells, and `codes` each row's index among them.
"""

import operator
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastnet.base.types import Flags, RawArray
from fastnet.errors import InputError, TargetColumnError, attempt_all
from fastnet.io.decimal_marks import respell_numbers, with_decimal_points
from fastnet.io.tables import TableFile
from fastnet.messages import message, option
from fastnet.tables.cells import Cells
from fastnet.tables.dates import is_date
from fastnet.tables.formats import MOST_CODES
from fastnet.tables.frames import find_column, loosely
from fastnet.tables.quantities import CellFormat
from fastnet.tables.spelling import SPREADSHEET_ERROR, first_lookalike, is_code, is_missing

# 28 x 28 pixels and a label
MNIST_COLUMNS = 785
# In a table of that width, the default target has one of these names, or else is the first column.
LABEL_NAMES = ("label", "labels", "class", "target", "digit", "y")


class Target(NamedTuple):
    """A target column, as numbers or as text labels."""

    values: pd.Series
    # Whether a number is spelt in two ways, such as 1.1 and 1.10, which could be different classes.
    respelt: bool
    notes: Sequence[str] = ()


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
    row = int(missing.argmax())
    hint = message(t" (if that text is a class, give {option('categorical', [cells.name])})")
    is_empty = pd.isna(cells.series.iloc[row])
    raise InputError(
        t"{cells.locate(row)}: the row has no target{'' if is_empty else hint}; "
        t"fill it in, or leave out such rows ({missing.sum():,} in all) with "
        t"{option('skip_unlabelled', True)}"
    )


def _numeric_format(cells: Cells, words: list[str]) -> CellFormat | None:
    """Return how the cells spell their numbers, or None if they should be read as labels.

    Dates and identifiers such as 007 are labels. So are times such as 9:30, if there are at most
    MOST_CODES distinct ones.
    """
    if all(map(is_date, filter(None, words))):
        return None
    form = cells.format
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
    if len(values) != len(spelt):
        return None
    if not re.search("[.,eE]", text):
        values = values.astype(np.int64)
    fractions = values[values % 1 != 0]
    target = pd.Series(values[codes], column.index, name=column.name)
    return Target(target, len(np.unique(fractions)) < len(fractions))


def _find_missing(cells: Cells, decimal: str | None, as_labels: bool) -> Flags:
    """Flag the rows that have no target. Among labels, "None" and "-" are classes."""
    if cells.holds_numbers or cells.is_categorical:
        distinct, codes = cells.spellings
        return np.array([not cell for cell in distinct])[codes]
    words, codes = cells.words
    are_numbers = not as_labels and _numeric_format(_with_points(cells, decimal), words)
    is_blank = is_missing if are_numbers else operator.not_
    are_missing = [is_blank(word) or bool(SPREADSHEET_ERROR.fullmatch(word)) for word in words]
    return np.array(are_missing)[codes]


def _with_points(cells: Cells, decimal: str | None) -> Cells:
    return Cells(with_decimal_points(cells)) if decimal == "," else cells


def _read_present(cells: Cells, decimal: str | None, as_labels: bool) -> Target:
    """Read a column with no missing cell: as numbers if it holds them, and otherwise as text."""
    column = cells.series
    words, codes = cells.words
    is_text = as_labels or cells.is_categorical
    values: RawArray = np.array(words, object)[codes]
    if cells.holds_numbers and not as_labels:
        values = column.to_numpy()
    elif not is_text:
        with_points = _with_points(cells, decimal)
        if form := _numeric_format(with_points, words):
            values = with_points.numbers(form)
            if all(word.lstrip("+-").isdecimal() for word in words[:-1]):
                values = values.astype("int64")
    target = pd.Series(values, column.index, name=column.name)
    if target.dtype.kind == "O" and not is_text:
        _refuse_lookalikes(cells)
    if target.dtype.kind != "f":
        return Target(target, False)
    spellings = {words[code] for code in set(codes[values % 1 != 0])}
    return Target(target, target[target % 1 != 0].nunique() < len(spellings))


def _read_target(
    column: pd.Series, decimal: str | None, as_labels: bool, skip_unlabelled: bool
) -> Target:
    """Read the target of each row that has one. `as_labels` forces text."""
    if not as_labels and (plain := _read_plain_numbers(column, decimal or ".")):
        return plain
    cells = Cells(column)
    missing = _find_missing(cells, decimal, as_labels)
    if not missing.any():
        return _read_present(cells, decimal, as_labels)
    read = partial(_read_present, Cells(column[~missing]), decimal, as_labels)
    if missing.all():
        raise InputError(f"column {cells.name!r} has no target in any row")
    if not skip_unlabelled:
        checks: list[Callable[[], object]] = [partial(_refuse_missing, cells, missing), read]
        attempt_all(checks)
    return read()._replace(notes=[f"Left out {missing.sum():,} row(s) with no target."])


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
    table: TableFile, target: str | int | None, skip_unlabelled: bool, as_labels: bool = False
) -> tuple[pd.DataFrame, Target]:
    """Return the table without its target column, and that column. `as_labels` keeps it as text."""
    name = target_name(table.frame, target)
    inputs = table.frame.drop(columns=name)
    try:
        read = _read_target(table.frame[name], table.decimal, as_labels, skip_unlabelled)
    except InputError as error:
        refusal = TargetColumnError(t"{error}")
        refusal.inputs = respell_numbers(inputs, table.decimal)
        raise refusal from None
    if len(read.values) < len(inputs):
        inputs = inputs[inputs.index.isin(read.values.index)]
    return inputs, read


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
