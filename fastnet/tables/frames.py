"""Any library's data frame as a pandas one, and its columns by name."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastnet.errors import InputError
from fastnet.messages import unknown_name


def is_frame(data: object) -> bool:
    """Tell whether this is a pandas frame, without the time that it takes to import pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def is_series(data: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.Series)


def _pandas_column(column: Any) -> Any:
    """Through NumPy, since Polars's own conversion needs pyarrow."""
    import narwhals
    import pandas as pd

    if column.dtype in (narwhals.Categorical, narwhals.Enum):
        values = column.cast(narwhals.String).to_numpy()
        return pd.Series(values, name=column.name).astype("category")
    if column.dtype.is_nested() or column.dtype in (narwhals.Int128, narwhals.UInt128):
        return pd.Series(column.to_list(), name=column.name)  # NumPy has no such type.
    return pd.Series(column.to_numpy(), name=column.name)


def as_pandas(data: Any) -> Any:
    """A Polars, Arrow or other frame or column as pandas's. Anything else stays as it is."""
    if hasattr(type(data), "__dask_graph__"):  # Narwhals takes Dask's frames but not its columns.
        return data.compute()
    is_foreign = hasattr(type(data), "columns") or hasattr(type(data), "__arrow_c_stream__")
    if not is_foreign or is_frame(data) or is_series(data) or isinstance(data, tuple):
        return data
    import narwhals
    import pandas as pd

    try:
        frame = narwhals.from_native(data, allow_series=True, pass_through=True)
    except narwhals.exceptions.DuplicateError as error:
        raise InputError(f"two columns have one name; rename one. {error}") from None
    if isinstance(frame, narwhals.Series):
        return _pandas_column(frame).rename(frame.name or None)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    elif not isinstance(frame, narwhals.DataFrame):
        frame = narwhals.from_arrow(data, backend="pyarrow")
    return pd.DataFrame({each.name: _pandas_column(each) for each in frame.iter_columns()})


class OneRow(NamedTuple):
    """One row of a table. Making a frame of it would take longer than predicting from it."""

    names: list[str]
    cells: list[Any]

    def column(self, place: int) -> Any:
        import pandas as pd

        return pd.Series([self.cells[place]], name=self.names[place])


def _is_dict(x: Any) -> bool:
    return isinstance(x, Mapping) and not hasattr(x, "tocsr")  # one of SciPy's formats is a dict


def _plain(cell: Any) -> Any:
    return cell.item() if isinstance(cell, np.generic) and cell.dtype.kind in "biufU" else cell


def as_table(x: Any) -> Any:
    """As `as_pandas`. A dict or a Series of cells is a OneRow, and a dict of columns a frame."""
    if not (_is_dict(x) or is_series(x)):
        return as_pandas(x)
    cells = list(map(_plain, x.values() if _is_dict(x) else x.tolist()))
    if all(isinstance(cell, str) or not hasattr(cell, "__len__") for cell in cells):
        return OneRow(_distinct_names(x.keys()), cells)
    import pandas as pd

    try:
        return pd.DataFrame(dict(x))
    except ValueError as error:
        raise InputError(f"x must hold one row's cells, or whole columns: {error}") from None


def as_matrix(x: Any) -> Any:
    """For a model that knows its columns only by position. A Series is one row."""
    if _is_dict(x):
        raise InputError("the model was trained on an array, so a dict's names mean nothing to it")
    return x.to_numpy()[None] if is_series(x) else as_pandas(x)


def column_names(frame: Any) -> list[str]:
    return _distinct_names(frame.columns)


def _distinct_names(given: Iterable[Any]) -> list[str]:
    names = list(map(str, given))
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two columns are named {twice!r}; rename one")
    return names


def loosely(name: object) -> str:
    """A column's name without the differences that people do not mean."""
    return " ".join(str(name).split()).casefold()


def find_column(names: Sequence[str], wanted: str | int) -> str:
    """By name, then by name in any letter case, then by position from 0 (or -1 for the last)."""
    wanted = str(wanted)
    if wanted in names:
        return wanted
    alike = [name for name in names if loosely(name) == loosely(wanted)]
    if len(alike) > 1:
        raise InputError(f"{wanted!r} could mean any of the columns {alike}; spell it exactly")
    if alike:
        return alike[0]
    if wanted.removeprefix("-").isdecimal() and -len(names) <= int(wanted) < len(names):
        return names[int(wanted)]
    raise InputError(unknown_name("column", wanted, names))
