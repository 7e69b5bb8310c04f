"""Record what ties rows together: a shared group, their times, or being duplicates (*copies*).

The splitters in `parsed/splits/` use this to keep related rows on the same side of a split.
"""

from typing import NamedTuple

import numpy as np

from fastnet.base.types import Indices, RawArray, UserData, Values
from fastnet.engine.rows import Rows
from fastnet.errors import InputError
from fastnet.messages import option
from fastnet.options.choices import Choices
from fastnet.parsed.time_column import TimeColumn
from fastnet.tables.frames import as_pandas, find_column, is_series
from fastnet.tables.spelling import likeness
from fastnet.tables.table import Table


def renumber(labels: RawArray) -> Indices:
    """Number the distinct labels from 0 as they first appear, so that their names do not matter."""
    _, firsts, numbers = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[numbers]


def merge_groups(first: Indices, second: Indices) -> Indices:
    """Number the rows so that two share a number if either grouping links them."""
    first, second = renumber(first), renumber(second)
    first_of_second = np.empty_like(first)
    first_of_second[second] = first
    # Usually each second group lies within one first group, which spares the import of SciPy.
    if (first_of_second[second] == first).all():
        return first
    from scipy.sparse import coo_array, csgraph

    size = len(first)
    links = coo_array((np.ones(size, bool), (first, size + second)), (2 * size, 2 * size))
    return renumber(csgraph.connected_components(links, directed=False)[1][first])


def read_groups(labels: UserData, count: int) -> Indices:
    """Turn a label for each row into a number. Labels that are spelt nearly alike are one group."""
    import pandas as pd

    from fastnet.tables.cells import Cells

    labels = as_pandas(labels)
    if not is_series(labels):
        array = np.asarray(labels, None if hasattr(labels, "dtype") else object)
        if array.shape not in ((count,), (count, 1)):
            raise InputError(
                t"{option('groups')} takes one column's name, or a label for each of the {count} "
                t"rows, but its shape is {array.shape}"
            )
        labels = pd.Series(array.ravel())
    if len(labels) != count:
        raise InputError(f"x has {count} rows, so groups needs {count} too, not {len(labels)}")
    cells = Cells(labels if labels.name is not None else labels.rename("groups"))
    distinct, codes = cells.spellings
    if (is_blank := np.array([not label for label in distinct])[codes]).any():
        where = cells.locate(int(is_blank.argmax()))
        raise InputError(f"{where} is empty, but every row needs a group")
    return renumber(np.array(list(map(likeness, distinct)), np.dtypes.StringDType()))[codes]


class Relations(NamedTuple):
    """The ties between rows. Each array has an entry for each row, or is None if unknown."""

    groups: Indices | None = None  # The rows of one of the caller's groups share a number.
    times: Values | None = None
    copies: Indices | None = None  # A row and its copies share a number.
    copies_sought: bool = False  # whether the search for copies has run; it may have found none

    def take(self, rows: Indices) -> Relations:
        return self._replace(
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
            copies=None if self.copies is None else self.copies[rows],
        )

    def with_named_columns(self, x: Table | Rows, choices: Choices) -> Relations:
        """Read the columns that the options `groups` and `time` name, unless that is done."""
        groups, times = self.groups, self.times
        if choices["groups"] and groups is None:
            if isinstance(x, Rows):
                raise InputError(
                    t"x is an array, whose columns have no names; give {option('groups')} a label "
                    t"for each row"
                )
            position = x.names.index(find_column(x.names, choices["groups"]))
            groups = read_groups(x.column(position).series, x.count)
        if choices["time"] and times is None:
            times = TimeColumn.find(x, choices["time"]).read(x)
            if times is None or times.min() == times.max():
                raise InputError(t"{option('time', choices['time'])} is the same in every row")
        return self._replace(groups=groups, times=times)

    def count_copies(self, rows: Indices) -> int:
        """Count the rows among `rows` that duplicate an earlier one of them."""
        return 0 if self.copies is None else len(rows) - len(np.unique(self.copies[rows]))

    def count_groups(self, rows: Indices) -> int:
        return 0 if self.groups is None else len(np.unique(self.groups[rows]))
