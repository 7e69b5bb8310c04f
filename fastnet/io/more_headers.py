"""Find the header rows after the first: units, more names, or the first header again."""

import operator
from collections.abc import Collection
from itertools import takewhile, zip_longest

import numpy as np

from fastnet.errors import InputError
from fastnet.io.delimited import Sample, cells_of, is_like, is_value, sample_columns
from fastnet.io.records import Records
from fastnet.messages import option
from fastnet.tables.frames import loosely
from fastnet.tables.spelling import is_missing


def _holds_values(column: tuple[str, ...]) -> bool:
    """Tell whether most of a column's cells are numbers, amounts or dates."""
    present = [cell for cell in column if not is_missing(cell)]
    return 2 * sum(map(is_value, present)) > len(present)


def _is_second_header(row: list[str], columns: Sample, may_have_words: Collection[int]) -> bool:
    """Tell whether a row under the header gives units or more names, for the `columns` below it.

    It must have words or dashes over most columns of numbers, at least two, and nothing that the
    data have. Words prove nothing over the columns at the positions `may_have_words`.
    """
    filled = {at: cell for at, cell in enumerate(row[: len(columns)]) if cell}
    if any(is_like(cell, columns[at]) for at, cell in filled.items() if not is_missing(cell)):
        return False
    numeric = [at for at, column in enumerate(columns) if _holds_values(column)]
    headed = [at for at in numeric if at in filled and filled[at] not in columns[at]]
    has_word = any(not is_missing(filled[at]) for at in headed if at not in may_have_words)
    return has_word and len(headed) >= max(len(numeric) / 2, 2)


def _is_index_name(row: list[str]) -> bool:
    """Tell whether a row has only a word in its first cell, as pandas writes under two headers."""
    return len(row) > 2 and not any(row[1:]) and not is_value(row[0])


def _merge_names(upper: list[str], lower: list[str]) -> list[str]:
    """Name the columns from two header rows: by the first that names them all, or else by both.

    A blank after a name may be part of that name's group, so only leading blanks are harmless.
    """
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    leading = len(list(takewhile(operator.not_, upper)))
    for names in ([*lower[:leading], *upper[leading:]], lower):
        needed = [name for name, pair in zip(names, pairs, strict=False) if any(pair)]
        if all(needed) and len(set(needed)) == len(needed):
            return names
    return [" ".join(dict.fromkeys(filter(None, pair))) for pair in pairs]


def _find_repeated_headers(header: str, body: Records, columns: Sample) -> list[int]:
    """Return the lines that repeat the header, as where files were joined end to end.

    In a table of nothing but text, they may show instead that the first row is data.
    """
    lines = body.lines_of(header)
    if lines and not any(map(_holds_values, columns)):
        raise InputError(
            t"line {lines[0]} repeats the header; delete it, or give {option('header', False)}"
        )
    return lines


def skip_more_headers(
    body: Records, header: str, separator: str, with_words: Collection[str]
) -> tuple[Records, list[str], list[int]]:
    """Return the rows of data, the columns' names, and the lines of any further header rows."""
    names = cells_of(header, separator)
    keys = set(map(loosely, with_words))
    may_have_words = [at for at, name in enumerate(names) if loosely(name) in keys]
    skipped: list[int] = []
    while len(body) > 2:
        text = body[:1].texts()[0]
        row = cells_of(text, separator)
        # A bare number is data. Stopping here spares most files the sample below.
        if any(cell.replace(".", "", 1).isdecimal() for cell in row):
            break
        # Leaving out the next row too allows for three header rows that agree in some cell.
        sample = sample_columns(body[2:], separator, text)
        if _is_second_header(row, sample, may_have_words):
            names = _merge_names(names, row)
        elif skipped and _is_index_name(row):
            names[0] = row[0]
        else:
            break
        skipped += [int(body.lines[0]), *body[1:].lines_of(text)]
        body = body[~np.isin(body.lines, skipped)]
    if body and body.lines_of(header):
        sample = sample_columns(body, separator, header)
        skipped += _find_repeated_headers(header, body, sample)
        body = body[~np.isin(body.lines, skipped)]
    return body, names, sorted(skipped)
