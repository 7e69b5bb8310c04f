"""Decide the kind of each column of a table, such as number, date, category or left out.

This step, the *survey*, looks at all the rows, before any are held out. In a sample, row numbers
would have gaps and pass for measurements.
"""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastnet.base.types import Indices, RawArray
from fastnet.errors import attempt_all
from fastnet.inputs.columns import KINDS, Column, DateColumn, LeftOut, TextColumn
from fastnet.inputs.columns.base import Reason
from fastnet.inputs.identifiers import FEWEST_DISTINCT, may_be_repeated_identifier
from fastnet.tables.table import Table

if TYPE_CHECKING:
    from fastnet.tables.cells import Cells


def _is_sorted(labels: RawArray) -> bool:
    """Tell whether the rows of each class stand together."""
    firsts = labels[np.flatnonzero(labels[1:] != labels[:-1]) + 1]
    return 0 < len(firsts) == len(set(firsts.tolist()) - {labels[0]})


class Declared(NamedTuple):
    """What the caller said about a table's columns. Each is given by its exact name."""

    left_out: Mapping[str, Reason] = {}
    kept: Collection[str] = ()  # These are inputs even if they seem only to identify rows.
    text: Collection[str] = ()


def survey_columns(
    table: Table, declared: Declared, labels: RawArray | None, distinct_rows: Callable[[], Indices]
) -> tuple[Column, ...]:
    """Return a `Column` of the right kind for each of the table's, with nothing learnt yet.

    Text is parsed here, and one error lists every column that is refused. `labels` gives each row's
    class, or is None. `distinct_rows` finds the rows that repeat no earlier one.
    """
    is_sorted_by_class = labels is not None and _is_sorted(labels)

    def is_all_that_varies(name: str) -> bool:
        unused = {name, *declared.left_out}
        others = (at for at, other in enumerate(table.names) if other not in unused)
        return all(table.column(at).series.nunique(dropna=False) < 2 for at in others)

    def only_identifies(column: Column, cells: Cells) -> bool:
        if column.identifies_rows(cells, is_sorted_by_class):
            # If nothing else varies, numbers that count up must be the measurement.
            return column.is_text or not is_all_that_varies(column.name)
        if isinstance(column, TextColumn | DateColumn) or not may_be_repeated_identifier(cells):
            return False
        rows = distinct_rows()  # A row that was entered twice repeats its identifier too.
        return (
            FEWEST_DISTINCT * table.count <= len(rows) < table.count
            and column.identifies_rows(cells.take(rows), is_sorted_by_class)
            and not is_all_that_varies(column.name)
        )

    def survey(position: int, name: str) -> Column:
        if name in declared.left_out:
            return LeftOut(name, declared.left_out[name])
        cells = table.column(position)
        if name in declared.text:
            return TextColumn(name)
        column = next(filter(None, (kind.recognise(cells) for kind in reversed(KINDS.values()))))
        if not cells.holds_numbers:
            column.parse(cells)
        if name not in declared.kept and only_identifies(column, cells):
            return LeftOut(name, "identifier")
        return column

    return tuple(attempt_all(partial(survey, *each) for each in enumerate(table.names)))
