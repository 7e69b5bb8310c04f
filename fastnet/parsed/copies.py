"""Find duplicate rows, or *copies*. Holding out a copy of a training row would flatter the score.

Rows are copies if their inputs and targets are equal, and that is unlikely to be chance. In a table
of a few categories, equal rows are ordinary, and new rows will repeat them too. Equal rows are also
ordinary if their inputs occur with other targets, as forms that were left blank do, or if one row
makes up most of the repeats, as a placeholder does.
"""

import numpy as np

from fastnet.base.types import Indices, Values
from fastnet.engine.rows import Rows
from fastnet.options.choices import Choices
from fastnet.parsed.data import Data
from fastnet.parsed.equal_rows import (
    count_each,
    find_equal_inputs,
    hash_cells,
    hash_targets,
    in_rounds,
    sum_by_row,
)
from fastnet.parsed.relations import merge_groups

# Equal rows count as copies only if the expected number of chance matches for the row is below
# this.
MOST_CHANCE = 0.01
FEW_REPEATS = 5  # A row that occurs at most this often is never taken for a placeholder.
DWARFING = 10  # A row dwarfs another if it occurs over this many times as often.


def _chance_of_same_inputs(data: Data, rows: Indices, wanted: Indices) -> Values:
    """For each `wanted` row, return the chance that a new row like those in `rows` has its inputs.

    That is the product of its cells' frequencies in their columns, if columns are independent. The
    loop stops early once every chance is far too small to matter.
    """
    if isinstance(data.x, Rows) and (sparse := data.x.sparse):  # Its zeros are nearly certain.
        shares = count_each(hash_cells(sparse.values, sparse.columns)) / data.x.count
        logs = sum_by_row(sparse, np.log(shares) * (sparse.values != 0))
        return np.exp(logs[wanted])
    places = np.searchsorted(rows, wanted)
    chances = np.ones(len(wanted))
    for positions in in_rounds(data.used_positions, len(rows)):
        for column in data.comparable(rows, positions):
            chances *= count_each(hash_cells(column, 0))[places] / len(rows)
            if chances.max() * data.x.count < MOST_CHANCE / 100:
                return chances
    return chances


def _without_placeholders(counts: Indices) -> Indices:
    """Given how often each repeated row occurs, return the counts with placeholders set to 0.

    Joins and oversampling repeat many rows, and about equally. One row that outnumbers all other
    repeated rows together, or dwarfs each of them, is instead a common value, such as an unused
    account. New rows will repeat it, so every member of the ensemble must train on it.
    """
    counts = counts.copy()
    while (most := counts.max()) > FEW_REPEATS:
        position = counts.argmax()
        counts[position] = 0
        if most <= min(counts.sum(), DWARFING * counts.max()):
            counts[position] = most
            break
    return counts


def _find_copies(data: Data) -> Indices | None:
    """Give each row the number of the first row that it is a copy of, or else its own."""
    rows = data.targets.counted_rows()
    alike, inputs = find_equal_inputs(data.x, data.used_positions, rows)
    if len(alike) == 0:
        return None
    _, firsts, numbers, counts = np.unique_all(inputs + hash_targets(data.targets, alike))
    if counts.max() == 1:
        return None
    # From here on, each array has an entry for each set of equal rows. Frequencies count such a set
    # once, so that a row's own copies do not make its cells look common.
    originals = alike[firsts]
    distinct = np.setdiff1d(rows, np.delete(alike, firsts), assume_unique=True)
    target_counts = count_each(hash_targets(data.targets, distinct))[
        np.searchsorted(distinct, originals)
    ]
    same_inputs = len(rows) * _chance_of_same_inputs(data, distinct, originals)
    with_other_targets = count_each(inputs)[firsts] - counts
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
