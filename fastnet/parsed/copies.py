"""Find the rows that are copies of each other. A copy that is held out would flatter the score.

Rows are copies if their inputs and targets are equal, and chance would not make them so. In a table
of a few categories, equal rows are ordinary, and new rows will repeat them too.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Indices, RawArray, Values
from fastnet.engine.rows import CHUNK_ELEMENTS, Compressed, Rows
from fastnet.losses.definition import CLASSIFICATION
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.targets import strata_of

# If each column were shuffled, a row would be expected to have fewer equals than this.
MOST_CHANCE = 0.01
FIRST_COLUMNS = 4  # So many columns are compared first, and each later round takes twice as many.
Hashes = NDArray[np.uint64]


def _hash(values: RawArray, salt: RawArray | int) -> Hashes:
    """Scramble numbers, as SplitMix64 does. Zero and minus zero are alike, as are all NaNs."""
    numbers = values + np.float64(0)
    numbers[np.isnan(numbers)] = np.nan
    bits = numbers.view(np.uint64) + np.asarray(salt, np.uint64)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits ^= bits >> 31
        bits *= factor
    return bits


def _repeated(hashes: Hashes) -> NDArray[np.bool_]:
    ordered = np.sort(hashes)
    repeats = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    return np.isin(hashes, repeats)


def _log_shares(hashes: Hashes, rows: int) -> Values:
    """For each cell, return the log of the share of the rows that have the same."""
    _, positions, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return np.asarray(np.log(counts / rows)[positions])


def _target_columns(data: Data) -> list[RawArray]:
    y, sides = data.targets.y, data.targets.sides
    columns = list(y.reshape(len(y), -1).T)
    if y.dtype.kind not in "biuf":
        columns = [np.asarray(strata_of(column, CLASSIFICATION)) for column in columns]
    return [*columns, *sides.values.T] if sides else columns


def _in_rounds(positions: Indices, rows: int) -> Iterator[Indices]:
    """Yield ever more columns, from the middle on, since the edges of images are all alike."""
    positions = np.roll(positions, len(positions) // 2)
    size = FIRST_COLUMNS
    while len(positions):
        yield positions[:size]
        positions = positions[size:]
        size = min(2 * size, CHUNK_ELEMENTS // rows + 1)


def _sum_by_row(sparse: Compressed, values: RawArray) -> RawArray:
    totals = np.concatenate([np.zeros(1, values.dtype), np.cumsum(values)])
    return np.diff(totals[sparse.starts])


def _find_equal_rows(data: Data, rows: Indices) -> tuple[Indices, Hashes]:
    """Return the rows that have an equal, each with its hash.

    A row drops out as soon as it differs from all others, so most cells are never read.
    """
    targets = _target_columns(data)
    hashes = np.sum([_hash(each[rows], at) for at, each in enumerate(targets)], 0, np.uint64)
    if isinstance(data.x, Rows) and (sparse := data.x.sparse):
        cells = _hash(sparse.values, sparse.columns + len(targets)) * (sparse.values != 0)
        hashes += _sum_by_row(sparse, cells)[rows]
    else:
        for positions in _in_rounds(data.used_positions, len(rows)):
            cells = _hash(data.comparable(rows, positions), positions[:, None] + len(targets))
            hashes += cells.sum(axis=0)
            if not (is_repeated := _repeated(hashes)).any():
                break
            rows, hashes = rows[is_repeated], hashes[is_repeated]
    is_repeated = _repeated(hashes)
    return rows[is_repeated], hashes[is_repeated]


def _are_unlikely(data: Data, rows: Indices, equal: Indices) -> NDArray[np.bool_]:
    """Tell which of the `equal` rows chance would not repeat among `rows`."""
    count = len(rows)
    positions = np.searchsorted(rows, equal)
    bar = np.log(MOST_CHANCE / count)
    chances = sum(_log_shares(_hash(each[rows], 0), count) for each in _target_columns(data))
    chances = np.asarray(chances)[positions]
    if isinstance(data.x, Rows) and (sparse := data.x.sparse):  # Its zeros are nearly certain.
        shares = _log_shares(_hash(sparse.values, sparse.columns), data.x.count)
        return np.asarray(chances + _sum_by_row(sparse, shares * (sparse.values != 0))[equal] < bar)
    for wanted in _in_rounds(data.used_positions, count):
        if (chances < bar).all():
            break
        for column in data.comparable(rows, wanted):
            chances += _log_shares(_hash(column, 0), count)[positions]
    return np.asarray(chances < bar)


def with_copies(data: Data, choices: Choices) -> Data:
    """Look for copies, unless that is done or the caller said that all rows are independent."""
    if data.relations.copies_sought or choices["groups"] is False:
        return data
    rows = data.targets.counted_rows()
    equal, hashes = _find_equal_rows(data, rows)
    copies = None
    if len(equal) and (is_copy := _are_unlikely(data, rows, equal)).any():
        _, firsts, positions = np.unique(hashes[is_copy], return_index=True, return_inverse=True)
        copies = np.arange(data.x.count)
        copies[equal[is_copy]] = equal[is_copy][firsts][positions]
    return data._replace(relations=data.relations._replace(copies=copies, copies_sought=True))
