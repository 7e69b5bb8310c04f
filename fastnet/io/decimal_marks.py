"""Find and apply a file's *decimal mark*, the point or comma that starts a number's fraction."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastnet.errors import InputError
from fastnet.messages import option
from fastnet.tables.cells import STRAY_POINT, Cells
from fastnet.tables.formats import MOST_CODES, is_mostly
from fastnet.tables.frames import loosely
from fastnet.tables.spelling import comma_to_point, is_missing, parse_number, possible_marks

_MARK = re.compile(r"[.,]\d")


class Evidence(NamedTuple):
    """What one column's cells say about the decimal mark."""

    votes: Counter[str]  # the distinct cells that are a number under only this mark
    ambiguous: dict[str, str]  # for each mark, a cell such as 1.234 that has it and fits both

    @classmethod
    def of(cls, cells: Iterable[str]) -> Evidence:
        """Weigh a column. One that is not of numbers, such as tags like "1,2", says nothing."""
        evidence = cls(Counter(), {})
        counts = Counter(cells)
        if not (marked := list(filter(_MARK.search, counts))):
            return evidence
        counts = Counter({cell: rows for cell, rows in counts.items() if not is_missing(cell)})
        marks = {cell: possible_marks(cell) for cell in counts}
        if is_mostly(counts, [cell for cell in marks if marks[cell]]):
            for cell in marked:
                if len(marks[cell]) == 1:
                    evidence.votes[marks[cell]] += 1
                elif marks[cell]:
                    evidence.ambiguous["," if "," in cell else "."] = cell
        return evidence


def ambiguous_mark(cell: str) -> InputError:
    return InputError(
        t"in {cell!r} the mark could set off decimals or thousands; "
        t"give the decimal mark with {option('decimal', ',')} or {option('decimal', '.')}"
    )


def find_decimal_mark(columns: Collection[Evidence], separator: str, usual: str | None) -> str:
    """Return the decimal mark, "." or ",", under which more of the cells are numbers.

    A tie goes to `usual`, if that is given, and to "." if no cell is ambiguous. Otherwise the
    file's `separator` suggests a mark: "," for a semicolon, and "." for any other. Raise InputError
    if an ambiguous cell holds the other mark.
    """
    votes = sum((column.votes for column in columns), Counter())
    ambiguous = {mark: cell for column in columns for mark, cell in column.ambiguous.items()}
    if votes["."] != votes[","]:
        return max(votes, key=votes.__getitem__)
    if usual or not ambiguous:
        return usual or "."
    expected = "," if separator == ";" else "."
    if ambiguous.keys() == {expected}:
        return expected
    raise ambiguous_mark(max(ambiguous.values()))


def with_decimal_points(cells: Cells) -> pd.Series:
    """Respell a column from a file of decimal commas, so that it reads the same with points."""
    counts = cells.count_filled()
    distinct, codes = cells.spellings
    respelt = {cell: point for cell in counts if (point := comma_to_point(cell))}
    dotted = [cell for cell in counts if possible_marks(cell) == "."]
    if not is_mostly(counts, [*respelt, *dotted]):
        return cells.series
    dtype = "object"
    if dotted and not any("," in cell for cell in respelt):
        values = set(map(parse_number, dotted))
        if len(values) == len(dotted) and len(counts) > MOST_CODES:
            return cells.series  # This column has decimal points, whatever the others have.
        # Cells such as 1.1 and 1.10 are category codes, not numbers.
        respelt, dtype = dict.fromkeys(filter(is_missing, distinct), ""), "category"
    else:
        # A cell with a point is not refused here, because the user may yet drop the column.
        respelt |= {cell: cell + STRAY_POINT for cell in dotted}
    spelt = np.array([respelt.get(cell, cell) or np.nan for cell in distinct], object)
    return pd.Series(spelt[codes], cells.series.index, dtype, cells.series.name)


def respell_numbers(
    frame: pd.DataFrame, decimal: str | None, text: Collection[str] = ()
) -> pd.DataFrame:
    """Turn decimal commas into points in numbers that are still text, such as "1,50 EUR".

    A frame cannot record its decimal mark, so the rest of fastnet assumes a point. The columns
    named in `text` are known to be categories, and are left unchanged.
    """
    if decimal != ",":
        return frame
    frame = frame.copy(deep=False)
    categories = set(map(loosely, text))
    for name, column in frame.items():
        is_text = column.dtype == object or isinstance(column.dtype, pd.StringDtype)
        if is_text and loosely(name) not in categories:
            frame[name] = with_decimal_points(Cells(column))
    return frame
