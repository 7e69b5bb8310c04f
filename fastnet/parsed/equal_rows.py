"""Find rows that are equal, by hashing their cells."""

from collections.abc import Iterator

import numpy as np

from fastnet.base.hashing import GOLDEN_RATIO, Hashes, scramble
from fastnet.base.types import Indices, RawArray
from fastnet.engine.rows import CHUNK_ELEMENTS, Compressed, Rows
from fastnet.losses.definition import CLASSIFICATION
from fastnet.parsed.targets import Targets, strata_of
from fastnet.tables.table import Table

FIRST_COLUMNS = 4  # The first round compares this many columns, and each later round twice as many.
# A cell's hash is salted with its column's number. Target columns are numbered from here, so that
# they never clash with input columns.
TARGET_SALT = 2**40


def comparable(x: Table | Rows, rows: Indices, positions: Indices) -> RawArray:
    """Return some cells as numbers that are equal where the cells are: columns x rows."""
    if isinstance(x, Rows):
        return x.columns(rows, positions)
    columns = [x.column(at).comparable[rows] for at in positions.tolist()]
    return np.array(columns, np.float64).reshape(len(positions), len(rows))


def hash_cells(values: RawArray, salt: RawArray | int) -> Hashes:
    """Hash numbers, differently for each `salt`.

    Zero and minus zero are alike, as are all NaNs.
    """
    numbers = values + np.float64(0)
    numbers[np.isnan(numbers)] = np.nan
    salts = np.atleast_1d(salt).astype(np.uint64)
    return scramble(numbers.view(np.uint64) + salts * GOLDEN_RATIO)


def count_each(hashes: Hashes) -> Indices:
    """For each hash, return how often it occurs."""
    _, numbers, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return counts[numbers]


def hash_targets(targets: Targets, rows: Indices) -> Hashes:
    """Hash each row's targets, with any side columns (extra data for the loss, like exposure)."""
    y, sides = targets.y, targets.sides
    columns = list(y.reshape(len(y), -1).T)
    if y.dtype.kind not in "biuf":
        columns = [np.asarray(strata_of(column, CLASSIFICATION)) for column in columns]
    if sides:
        columns += list(sides.values.T)
    salts = TARGET_SALT + np.arange(len(columns))[:, None]
    return np.asarray(hash_cells(np.array(columns)[:, rows], salts).sum(axis=0))


def in_rounds(positions: Indices, rows: int) -> Iterator[Indices]:
    """Yield the column positions in ever larger batches.

    The edges of images are all alike, so the batches start near the middle. They start a little
    past it, since the exact middle of a flattened image is on its left edge.
    """
    positions = np.roll(positions, -int(0.55 * len(positions)))
    size = FIRST_COLUMNS
    while len(positions):
        yield positions[:size]
        positions = positions[size:]
        size = min(2 * size, CHUNK_ELEMENTS // rows + 1)


def sum_by_row(sparse: Compressed, values: RawArray) -> RawArray:
    totals = np.concatenate([np.zeros(1, values.dtype), np.cumsum(values)])
    return np.diff(totals[sparse.starts])


def find_equal_inputs(x: Table | Rows, used: Indices, rows: Indices) -> tuple[Indices, Hashes]:
    """Return the rows whose `used` columns equal another's, each with a hash of those cells.

    A row drops out as soon as it differs from all others, so most cells are never read.
    """
    hashes = np.zeros(len(rows), np.uint64)
    if isinstance(x, Rows) and (sparse := x.sparse):
        cells = hash_cells(sparse.values, sparse.columns) * (sparse.values != 0)
        hashes = sum_by_row(sparse, cells)[rows]
        is_repeated = count_each(hashes) > 1
        return rows[is_repeated], hashes[is_repeated]
    for positions in in_rounds(used, len(rows)):
        hashes += hash_cells(comparable(x, rows, positions), positions[:, None]).sum(axis=0)
        is_repeated = count_each(hashes) > 1
        rows, hashes = rows[is_repeated], hashes[is_repeated]
        if len(rows) == 0:
            break
    return rows, hashes


def find_distinct(x: Table, positions: Indices, targets: Targets) -> Indices:
    """Return the rows that repeat no earlier one, in the columns at `positions` and the targets."""
    rows = np.arange(x.count)
    alike, inputs = find_equal_inputs(x, positions, rows)
    if len(alike) == 0:
        return rows
    firsts = np.unique(inputs + hash_targets(targets, alike), return_index=True)[1]
    return np.delete(rows, np.delete(alike, firsts))
