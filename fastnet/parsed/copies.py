"""Find duplicate rows, or *copies*. Holding out a copy of a training row would flatter the score.

Rows are copies if their inputs and targets are equal, and that is unlikely to be chance. In a table
of a few categories, equal rows are ordinary, and new rows will repeat them too. Equal rows are also
ordinary if their inputs occur with other targets, as forms that were left blank do, or if one row
makes up most of the repeats, as a placeholder does.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastnet.base.types import Indices, RawArray, Values
from fastnet.engine.rows import CHUNK_ELEMENTS, Compressed, Rows
from fastnet.losses.definition import CLASSIFICATION
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.relations import merge_groups
from fastnet.parsed.targets import strata_of

# Equal rows count as copies only if the expected number of chance matches for the row is below
# this.
MOST_CHANCE = 0.01
FEW_REPEATS = 5  # A row that occurs at most this often is never taken for a placeholder.
FIRST_COLUMNS = 4  # The first round compares this many columns, and each later round twice as many.
# A cell's hash is salted with its column's number. Target columns are numbered from here, so that
# they never clash with input columns.
TARGET_SALT = 2**40
Hashes = NDArray[np.uint64]


def _hash(values: RawArray, salt: RawArray | int) -> Hashes:
    """Scramble numbers with SplitMix64's constants, differently for each `salt`.

    Zero and minus zero are alike, as are all NaNs.
    """
    numbers = values + np.float64(0)
    numbers[np.isnan(numbers)] = np.nan
    bits = numbers.view(np.uint64) + np.atleast_1d(salt).astype(np.uint64) * 0x9E3779B97F4A7C15
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits ^= bits >> 31
        bits *= factor
    return np.asarray(bits ^ (bits >> 31), np.uint64)


def _counts(hashes: Hashes) -> Indices:
    """For each hash, return how often it occurs."""
    _, numbers, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return counts[numbers]


def _hash_targets(data: Data, rows: Indices) -> Hashes:
    """Hash each row's targets, with any side columns (extra data for the loss, like exposure)."""
    y, sides = data.targets.y, data.targets.sides
    columns = list(y.reshape(len(y), -1).T)
    if y.dtype.kind not in "biuf":
        columns = [np.asarray(strata_of(column, CLASSIFICATION)) for column in columns]
    if sides:
        columns += list(sides.values.T)
    salts = TARGET_SALT + np.arange(len(columns))[:, None]
    return np.asarray(_hash(np.array(columns)[:, rows], salts).sum(axis=0))


def _in_rounds(positions: Indices, rows: int) -> Iterator[Indices]:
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


def _sum_by_row(sparse: Compressed, values: RawArray) -> RawArray:
    totals = np.concatenate([np.zeros(1, values.dtype), np.cumsum(values)])
    return np.diff(totals[sparse.starts])


def _find_equal_inputs(data: Data, rows: Indices) -> tuple[Indices, Hashes]:
    """Return the rows whose inputs another row shares, each with a hash of those inputs.

    A row drops out as soon as it differs from all others, so most cells are never read.
    """
    hashes = np.zeros(len(rows), np.uint64)
    if isinstance(data.x, Rows) and (sparse := data.x.sparse):
        cells = _hash(sparse.values, sparse.columns) * (sparse.values != 0)
        hashes = _sum_by_row(sparse, cells)[rows]
        is_repeated = _counts(hashes) > 1
        return rows[is_repeated], hashes[is_repeated]
    for positions in _in_rounds(data.used_positions, len(rows)):
        hashes += _hash(data.comparable(rows, positions), positions[:, None]).sum(axis=0)
        is_repeated = _counts(hashes) > 1
        rows, hashes = rows[is_repeated], hashes[is_repeated]
        if len(rows) == 0:
            break
    return rows, hashes


def _chance_of_same_inputs(data: Data, rows: Indices, wanted: Indices) -> Values:
    """For each `wanted` row, return the chance that a new row like those in `rows` has its inputs.

    That is the product of its cells' frequencies in their columns, if columns are independent. The
    loop stops early once every chance is far too small to matter.
    """
    if isinstance(data.x, Rows) and (sparse := data.x.sparse):  # Its zeros are nearly certain.
        shares = _counts(_hash(sparse.values, sparse.columns)) / data.x.count
        logs = _sum_by_row(sparse, np.log(shares) * (sparse.values != 0))
        return np.exp(logs[wanted])
    places = np.searchsorted(rows, wanted)
    chances = np.ones(len(wanted))
    for positions in _in_rounds(data.used_positions, len(rows)):
        for column in data.comparable(rows, positions):
            chances *= _counts(_hash(column, 0))[places] / len(rows)
            if chances.max() * data.x.count < MOST_CHANCE / 100:
                return chances
    return chances


def _without_placeholders(counts: Indices) -> Indices:
    """Given how often each repeated row occurs, return the counts with placeholders set to 0.

    Joins and oversampling repeat many rows. One row that outnumbers all other repeated rows is
    instead a common value, such as an unused account. New rows will repeat it, so every member of
    the ensemble must train on it.
    """
    counts = counts.copy()
    while counts.max() > FEW_REPEATS and 2 * counts.max() > counts.sum():
        counts[counts.argmax()] = 0
    return counts


def _find_copies(data: Data) -> Indices | None:
    """Give each row the number of the first row that it is a copy of, or else its own."""
    rows = data.targets.counted_rows()
    alike, inputs = _find_equal_inputs(data, rows)
    if len(alike) == 0:
        return None
    _, firsts, numbers, counts = np.unique_all(inputs + _hash_targets(data, alike))
    if counts.max() == 1:
        return None
    # From here on, each array has an entry for each set of equal rows. Frequencies count such a set
    # once, so that a row's own copies do not make its cells look common.
    originals = alike[firsts]
    distinct = np.setdiff1d(rows, np.delete(alike, firsts), assume_unique=True)
    target_counts = _counts(_hash_targets(data, distinct))[np.searchsorted(distinct, originals)]
    same_inputs = len(rows) * _chance_of_same_inputs(data, distinct, originals)
    with_other_targets = _counts(inputs)[firsts] - counts
    chance_matches = (same_inputs + with_other_targets) * target_counts / len(distinct)
    is_copied = (counts > 1) & (chance_matches < MOST_CHANCE)
    # Chance never repeats a whole table, so then it is enough that a row's inputs would be new.
    if len(alike) == len(rows) and np.gcd.reduce(counts) > 1:
        is_copied |= same_inputs < 1
    is_copied = _without_placeholders(counts * is_copied) > 0
    if not is_copied.any():
        return None
    copies = np.arange(data.x.count)
    copies[alike] = np.where(is_copied[numbers], originals[numbers], alike)
    return copies


def _tie_most_groups(copies: Indices, groups: Indices) -> bool:
    """Tell whether the copies would merge several groups into one with over half of the rows."""
    largest = np.bincount(merge_groups(groups, copies)).max()
    return bool(2 * largest > len(groups) and largest > np.bincount(groups).max())


def with_copies(data: Data, choices: Choices) -> Data:
    """Return the data with its copies marked in `relations`.

    The search is skipped if it is already done, or if `groups=False` says that rows are
    independent.
    """
    if data.relations.copies_sought or choices["groups"] is False:
        return data
    copies, groups = _find_copies(data), data.relations.groups
    # A row that recurs in most groups, such as a placeholder, will recur in new groups too.
    if copies is not None and groups is not None and _tie_most_groups(copies, groups):
        copies = None
    return data._replace(relations=data.relations._replace(copies=copies, copies_sought=True))
