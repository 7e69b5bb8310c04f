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
FIRST_LOOK_ROWS = 64  # About this many rows rule out most columns.
LEAST_CORRELATION = 0.999999  # This allows for a copy that was rounded to four digits or so.
MOST_CELLS = 2**20  # The other columns are then checked in about this many cells.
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


def _are_proportional(columns: Values, targets: Values) -> Flags:
    """Flag the rows of `columns` that are a straight-line function of the same row of `targets`.

    Only the places where both have values count.
    """
    both = np.array([columns, targets])
    is_known = np.isfinite(both).all(axis=0)
    counts = is_known.sum(axis=1, keepdims=True)
    both = np.where(is_known, both, 0)
    both /= np.abs(both).max(axis=2, keepdims=True)
    first, second = is_known * (both - both.sum(axis=2, keepdims=True) / counts)
    squares = np.vecdot(first, first) * np.vecdot(second, second)
    correlations = np.abs(np.vecdot(first, second)) / np.sqrt(squares)
    return np.asarray((correlations > LEAST_CORRELATION) & (counts[:, 0] > MOSTLY * both.shape[2]))


def _spell_out(columns: Values, target: Values, repeats: bool) -> Flags:
    """Flag the columns that are the target in another unit, or on a logarithmic scale.

    If the target's values repeat, also flag those that have one value of their own for each.
    """
    with np.errstate(all="ignore"):
        forms = np.vstack([columns, columns, np.log(columns)])
        targets = np.array([target, np.log(target), target]).repeat(len(columns), axis=0)
        found = np.asarray(_are_proportional(forms, targets).reshape(3, -1).any(axis=0))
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
    some = rows[:: len(rows) // FIRST_LOOK_ROWS + 1]
    repeats = len(np.unique(target[some])) < len(some)
    positions = data.used_positions
    positions = positions[_spell_out(_values(data, some, positions), target[some], repeats)]
    if len(positions):
        rows = rows[:: len(rows) * len(positions) // MOST_CELLS + 1]
        distinct_rows = len(rows) - data.relations.count_copies(rows)
        repeats = ROWS_PER_VALUE * len(np.unique(target[rows])) <= distinct_rows
        positions = positions[_spell_out(_values(data, rows, positions), target[rows], repeats)]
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
