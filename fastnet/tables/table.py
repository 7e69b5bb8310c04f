"""The table of inputs that a user gives. Each column is parsed once, when it is first needed.

pandas is imported only once there is a table, so that users of arrays do not wait for it.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fastnet.base.types import Indices, RawArray, UserData
from fastnet.errors import InputError
from fastnet.tables.frames import as_pandas, distinct_names, is_frame, is_series

if TYPE_CHECKING:
    import pandas as pd

    from fastnet.tables.cells import Cells


class Table:
    """A pandas frame, with a cache of its parsed columns.

    `decimal` is the decimal mark, "." or ",", of the file that it came from, if any, and
    `file_encoding` is that file's text encoding.
    """

    def __init__(
        self, frame: pd.DataFrame, decimal: str | None = None, file_encoding: str | None = None
    ) -> None:
        self.frame = frame
        self.decimal = decimal
        self.file_encoding = file_encoding
        self.names = distinct_names(frame.columns)
        self.count = len(frame)
        self._columns: dict[int, Cells] = {}

    def _series(self, position: int) -> pd.Series:
        return self.frame.iloc[:, position]

    def column(self, position: int) -> Cells:
        from fastnet.tables.cells import Cells

        if position not in self._columns:
            self._columns[position] = Cells(self._series(position))
        return self._columns[position]

    def take(self, rows: Indices) -> Table:
        """Return a table of these rows, which reuses the text that has already been parsed."""
        taken = Table(self.frame.iloc[rows], self.decimal, self.file_encoding)
        for position, cells in self._columns.items():
            if not cells.holds_numbers:
                taken._columns[position] = cells.take(rows)
        return taken

    def with_categories(self, names: Iterable[str]) -> Table:
        """Return the table with these columns declared to be categories."""
        frame = self.frame.copy(deep=False)
        for position in map(self.names.index, names):
            _ = self.column(position).spellings  # This refuses cells that are lists.
            frame.isetitem(position, self._series(position).astype("category").array)
        return Table(frame, self.decimal, self.file_encoding)

    def python_cells(self) -> list[list[object]]:
        """Return a list for each column. For a few rows this is quicker than pandas' columns."""
        cells: list[list[object]] = self.frame.to_numpy(object).T.tolist()
        return cells

    def matrix(self, positions: Sequence[int]) -> RawArray | None:
        """Return these columns as one array, or None unless every cell in them is a number."""
        is_whole = positions == list(range(len(self.names)))
        frame = self.frame if is_whole else self.frame.iloc[:, list(positions)]
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes):
            return None
        values = frame.to_numpy()
        return values if values.dtype.kind != "f" or np.isfinite(values).all() else None


class OneRow(Table):
    """A table of one row, held as a list. Building a frame would take longer than predicting."""

    def __init__(self, names: list[str], cells: list[object]) -> None:
        self.names = names
        self.count = 1
        self._cells = cells
        self._columns = {}

    @cached_property
    def frame(self) -> pd.DataFrame:  # type: ignore[override]
        import pandas as pd

        return pd.DataFrame([self._cells], columns=self.names)

    def _series(self, position: int) -> pd.Series:
        import pandas as pd

        return pd.Series([self._cells[position]], name=self.names[position])

    def python_cells(self) -> list[list[object]]:
        return [[cell] for cell in self._cells]


class Pictures(Table):
    """A table whose one column holds picture files or Pillow images, not yet decoded.

    Decoding waits for a trained model, which knows the size and style to convert them to.
    """

    def __init__(self, pictures: Sequence[object]) -> None:
        self.names = ["picture"]
        self.count = len(pictures)
        self.pictures = pictures


def is_dict(x: object) -> bool:
    return isinstance(x, Mapping) and not hasattr(x, "tocsr")  # One of SciPy's formats is a dict.


def check_shape(shape: tuple[int, ...], columns: int) -> None:
    if len(shape) < 2 or math.prod(shape[1:]) != columns:
        raise InputError(f"the model takes {columns} columns, not shape {shape}")


def _as_python(cell: object) -> object:
    return cell.item() if isinstance(cell, np.generic) and cell.dtype.kind in "biufU" else cell


def as_table(x: UserData, names: list[str]) -> Table:
    """Read a frame, a dict or Series of one row's cells, a dict of columns, or an array.

    An array's columns get these `names`.
    """
    import pandas as pd

    if is_dict(x) or is_series(x):
        cells = list(map(_as_python, x.tolist() if is_series(x) else x.values()))
        if all(isinstance(cell, str) or not hasattr(cell, "__len__") for cell in cells):
            return OneRow(distinct_names(x.keys()), cells)
        try:
            x = pd.DataFrame(dict(x))
        except ValueError as error:
            raise InputError(f"x must hold one row's cells, or whole columns: {error}") from None
    x = as_pandas(x)
    if is_frame(x):
        return Table(x)
    array = np.asarray(x)
    check_shape(array.shape, len(names))
    return Table(pd.DataFrame(array.reshape(len(array), len(names)), columns=names, copy=False))
