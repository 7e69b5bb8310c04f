"""Decide the kind of each column of a table, such as number, date, category or left out.

This step, the *survey*, looks at all the rows, before any are held out. In a sample, row numbers
would have gaps and pass for measurements.
"""

from collections.abc import Collection, Mapping

import numpy as np

from fastnet.base.types import RawArray
from fastnet.inputs.columns import KINDS, Column, LeftOut
from fastnet.inputs.columns.base import Reason
from fastnet.tables.frames import find_column
from fastnet.tables.table import Table


def _is_sorted(labels: RawArray) -> bool:
    """Tell whether the rows of each class stand together."""
    firsts = labels[np.flatnonzero(labels[1:] != labels[:-1]) + 1]
    return 0 < len(firsts) == len(set(firsts.tolist()) - {labels[0]})


def survey_columns(
    table: Table, left_out: Mapping[str, Reason], keep: Collection[str], labels: RawArray | None
) -> tuple[Column, ...]:
    """Return a `Column` of the right kind for each of the table's, with nothing learnt yet.

    Text is parsed here. The columns in `left_out` are left out, and so are those that only identify
    rows, unless they are in `keep`. `labels` gives each row's class, or is None.
    """
    dropped = {find_column(table.names, name): reason for name, reason in left_out.items()}
    kept = {find_column(table.names, name) for name in keep}
    is_sorted_by_class = labels is not None and _is_sorted(labels)

    def is_all_that_varies(name: str) -> bool:
        others = (at for at, other in enumerate(table.names) if other not in {name, *dropped})
        return all(table.column(at).series.nunique(dropna=False) < 2 for at in others)

    def survey(position: int, name: str) -> Column:
        if name in dropped:
            return LeftOut(name, dropped[name])
        cells = table.column(position)
        column = next(filter(None, (kind.recognise(cells) for kind in reversed(KINDS.values()))))
        if not cells.holds_numbers:
            column.parse(cells)
        if name in kept or not column.identifies_rows(cells, is_sorted_by_class):
            return column
        # If nothing else varies, numbers that count up must be the measurement.
        is_measured = not column.is_text and is_all_that_varies(name)
        return column if is_measured else LeftOut(name, "identifier")

    return tuple(survey(position, name) for position, name in enumerate(table.names))
