"""Take the target column out of a table that was read from a file."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastnet.errors import InputError
from fastnet.io.tables import Table
from fastnet.tables import cells
from fastnet.tables.frames import find_column, loosely
from fastnet.tables.quantities import LONG_CLOCK, SHORT_CLOCK
from fastnet.tables.spelling import first_lookalike, is_code

MNIST_COLUMNS = 785
LABEL_NAMES = ("label", "labels", "class", "target", "digit", "y")


class Target(NamedTuple):
    values: pd.Series
    respelt: bool  # some number is spelt two ways, as 1.1 and 1.10, which as classes may be two


def _refuse_lookalikes(column: pd.Series, spelt: list[str], codes: Any) -> None:
    if found := first_lookalike(spelt):
        code, first = found
        raise InputError(
            f"{cells.place(column, int((codes == code).argmax()))}: {spelt[code]!r} is nearly the "
            f"label {first!r}; spell them alike, or give "
            f"categorical=[{column.name!r}] if they are two classes"
        )


def _reading_as_amounts(column: pd.Series, spelt: list[str]) -> cells.Reading | None:
    """None for labels. Codes such as 007 are labels, and so are a few times of day."""
    try:
        reading = cells.find_reading(column)
    except InputError:
        if len(spelt) > cells.MOST_CODES:
            raise
        return None  # a few labels, such as 1, 2 and >2
    if reading.notation in (LONG_CLOCK, SHORT_CLOCK):
        return reading if len(spelt) > cells.MOST_CODES or column.dtype.kind == "m" else None
    return reading if reading.kind == "number" and not any(map(is_code, spelt)) else None


def _read_plain_numbers(column: pd.Series, decimal: str) -> Target | None:
    """The usual regression target, whose many distinct cells would be slow to judge one by one."""
    if pd.api.types.infer_dtype(column, skipna=False) != "string" or cells.is_declared_text(column):
        return None
    codes, spelt = pd.factorize(column)
    text = "\n".join([*spelt.tolist(), ""])
    number = rf"-?(?:0|[1-9]\d{{0,14}})(?:[{decimal}]\d+)?(?:[eE][-+]?\d\d?)?\n"
    if codes.min() < 0 or not re.fullmatch(rf"(?a)(?:{number})++", text):
        return None
    values = np.array(text.replace(",", ".").split(), np.float64)
    if len(values) != len(spelt) or not re.search("[.,eE]", text):  # whole numbers stay whole
        return None
    fractions = values[values % 1 != 0]
    target = pd.Series(values[codes], column.index, name=column.name)
    return Target(target, len(np.unique(fractions)) < len(fractions))


def _read_target(column: pd.Series, decimal: str | None, as_labels: bool) -> Target:
    """Numbers where the cells are numbers, else text. `as_labels` is for known classes."""
    if not as_labels and (plain := _read_plain_numbers(column, decimal or ".")):
        return plain
    spelt, codes = cells.text_spellings(column)
    values: Any = pd.array(spelt, object)[codes]
    if column.dtype.kind in "biuf" and not as_labels:
        values = column.to_numpy()
    elif not as_labels and not cells.is_declared_text(column):
        amounts = cells.with_decimal_points(column) if decimal == "," else column
        if reading := _reading_as_amounts(amounts, spelt):
            values = cells.read_values(amounts, reading)
            if all(cell.lstrip("+-").isdecimal() for cell in spelt[:-1]) and column.notna().all():
                values = values.astype("int64")
    target = pd.Series(values, column.index, name=column.name)
    missing = (target.isna() | (target == "")).to_numpy()
    if missing.any():
        row = int(missing.argmax())
        literal = (
            ""
            if pd.isna(column.iloc[row])
            else f" (if that text is a class, give categorical=[{column.name!r}])"
        )
        raise InputError(
            f"{cells.place(column, row)}: the row has no target{literal}; fill it in or delete "
            f"the row ({missing.sum()} in all)"
        )
    if target.dtype.kind == "O" and not (as_labels or cells.is_declared_text(column)):
        _refuse_lookalikes(column, spelt, codes)
    if target.dtype.kind != "f":
        return Target(target, False)
    spellings = {spelt[code] for code in set(codes[values % 1 != 0])}
    return Target(target, target[target % 1 != 0].nunique() < len(spellings))


def target_name(frame: pd.DataFrame, target: str | int | None) -> str:
    names = list(frame.columns)
    if target is None and len(names) != MNIST_COLUMNS:
        listed = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
        raise InputError(f"say which column is the target with target=; the table has {listed}")
    if target is None:
        return next((name for name in names if loosely(name) in LABEL_NAMES), names[0])
    return find_column(names, target)


def take_target(
    table: Table, target: str | int | None, as_labels: bool = False
) -> tuple[pd.DataFrame, Target]:
    frame, name = table.frame, target_name(table.frame, target)
    return frame.drop(columns=name), _read_target(frame[name], table.decimal, as_labels)


def read_amounts(column: pd.Series) -> pd.Series:
    """A column that must hold numbers, or true and false. Empty cells become NaN."""
    if column.dtype.kind in "biuf":
        return column.astype(float)
    flags = column.astype(str).str.strip().str.lower().map({"true": 1.0, "false": 0.0})
    if flags.notna().all():
        return flags
    reading = cells.find_reading(column)
    if reading.kind != "number" or reading.notation in (LONG_CLOCK, SHORT_CLOCK):
        raise InputError(f"column {column.name!r} must hold plain numbers")
    return pd.Series(cells.read_values(column, reading), column.index, name=column.name)
