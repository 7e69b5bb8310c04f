"""Find an input that is the target itself, or that spells it out in other units or other words.

Such a *leak* gives a perfect score, and is never there when a prediction is needed.
"""

import numpy as np

from fastnet.base.types import Flags, Indices, Values
from fastnet.engine.rows import Rows
from fastnet.inputs.columns import NumberColumn
from fastnet.losses.definition import CLASSIFICATION
from fastnet.messages import list_some, message, option
from fastnet.options.settling import MOST_TABLE_COLUMNS
from fastnet.parsed.data import Data
from fastnet.parsed.targets import as_columns, as_labels, strata_of

FEWEST_ROWS = 20  # With fewer rows, a column may match the target by chance.
FIRST_LOOK_ROWS = 200  # About this many rows rule out most columns.
LEAST_CORRELATION = 0.999999  # This allows for a copy that was rounded to four digits or so.
MOSTLY = 0.75  # A copy must have values in over this share of the rows.
ROWS_PER_VALUE = 5  # A pairing of values proves something only if they repeat about this often.


def _values(data: Data, rows: Indices, positions: Indices) -> Values:
    """Return some cells as numbers, columns x rows. Categories are numbered arbitrarily."""
    values = data.comparable(rows, positions).astype(np.float64)
    if not isinstance(data.x, Rows):
        for own, position in zip(values, positions.tolist(), strict=True):
            column, cells = data.columns[position], data.x.column(position)
            if isinstance(column, NumberColumn) and not cells.holds_numbers:
                own[:] = column.parse(cells)[rows]
    return values


def _are_proportional(columns: Values, target: Values) -> Flags:
    """Flag the columns that are a straight-line function of the target, where both have values."""
    is_known = np.isfinite(columns) & np.isfinite(target)
    counts = is_known.sum(axis=1, keepdims=True)
    both = np.where(is_known, np.broadcast_arrays(columns, target), 0)
    both /= np.abs(both).max(axis=2, keepdims=True)
    both = is_known * (both - both.sum(axis=2, keepdims=True) / counts)
    both /= np.sqrt((both * both).sum(axis=2, keepdims=True))
    correlations = np.abs(both.prod(axis=0).sum(axis=1))
    return np.asarray((correlations > LEAST_CORRELATION) & (counts[:, 0] > MOSTLY * len(target)))


def _spell_out(columns: Values, target: Values, repeats: bool) -> Flags:
    """Flag the columns that are the target in another unit, or on a logarithmic scale.

    If the target's values repeat, also flag those that have one value of their own for each.
    """
    with np.errstate(all="ignore"):
        found = _are_proportional(columns, target) | _are_proportional(columns, np.log(target))
        found |= _are_proportional(np.log(columns), target)
    if repeats:
        _, firsts, numbers, _ = np.unique_all(target)
        columns = np.nan_to_num(columns, nan=-np.pi)  # A missing cell may stand for one class.
        spellings = columns[:, firsts]
        are_distinct = np.diff(np.sort(spellings, axis=1), axis=1).all(axis=1)
        found |= are_distinct & (columns == spellings[:, numbers]).all(axis=1)
    return found


def find_leaks(data: Data, task: str) -> list[str]:
    """Return a warning that names the columns which spell out the target, if any do.

    A table of one column is a look-up or a curve, for which that is no mistake.
    """
    y, rows = as_labels(data.targets.y), data.targets.counted_rows()
    is_readable = not data.x.sparse if isinstance(data.x, Rows) else bool(data.columns)
    is_table = is_readable and 1 < data.column_count <= MOST_TABLE_COLUMNS
    if not is_table or y.ndim > 1 or len(rows) < FEWEST_ROWS or (y[rows] == y[rows[0]]).all():
        return []
    strata = strata_of(y, task) if task == CLASSIFICATION else None
    target = as_columns(y if strata is None else strata)[:, 0]
    repeats = ROWS_PER_VALUE * len(np.unique(target)) <= len(rows) - data.relations.count_copies(
        rows
    )
    positions = data.used_positions
    for some in (rows[:: len(rows) // FIRST_LOOK_ROWS + 1], rows):
        if len(positions):
            positions = positions[_spell_out(_values(data, some, positions), target[some], repeats)]
    if len(positions) == 0:
        return []
    if isinstance(data.x, Rows):
        names, cure = list(map(str, positions)), "remove it from x"
    else:
        names = [repr(data.x.names[position]) for position in positions]
        cure = message(t"name it in {option('drop')}")
    return [
        message(
            t"The target is repeated or spelt out in column {list_some(names, 5)}, so the scores "
            t"say nothing about new rows. Unless they will have such a column, {cure}."
        )
    ]
