"""Turn any library's data frame into a pandas one, and find its columns by name."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeIs

import numpy as np

from fastnet.base.types import Indices, UserData
from fastnet.errors import InputError
from fastnet.messages import unknown_name

if TYPE_CHECKING:
    import narwhals
    import pandas as pd


def is_frame(data: object) -> TypeIs[pd.DataFrame]:
    """Tell whether this is a pandas frame, without the time that it takes to import pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def is_series(data: object) -> TypeIs[pd.Series]:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.Series)


def _pandas_column(column: narwhals.Series[Any]) -> pd.Series:
    """Convert through NumPy, since Polars' own conversion needs pyarrow."""
    import narwhals
    import pandas as pd

    if column.dtype in (narwhals.Categorical, narwhals.Enum):
        values = column.cast(narwhals.String).to_numpy()
        return pd.Series(values, name=column.name).astype("category")
    if column.dtype.is_nested() or column.dtype in (narwhals.Int128, narwhals.UInt128):
        return pd.Series(column.to_list(), name=column.name)  # NumPy has no such type.
    series = pd.Series(column.to_numpy(), name=column.name)
    if isinstance(column.dtype, narwhals.Datetime) and (zone := column.dtype.time_zone):
        return pd.to_datetime(series, utc=True).dt.tz_convert(zone)  # NumPy has no time zones.
    return series


def as_pandas(data: UserData) -> UserData:
    """Convert a frame or column of Polars, Arrow or another library. Leave all else as it is."""
    if type(data) is np.ndarray:
        return data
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


def distinct_names(labels: Iterable[object]) -> list[str]:
    """Return the columns' names as text, and refuse a name that two columns share."""
    names = list(map(str, labels))
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two columns are named {twice!r}; rename one")
    return names


def loosely(name: object) -> str:
    """Return a key for matching a column's name: in lower case, and without extra spaces."""
    return " ".join(str(name).split()).casefold()


def find_column(names: Sequence[str], wanted: str | int) -> str:
    """Return the name of the column that `wanted` means, or raise InputError.

    It tries the exact name, then the name ignoring case and spacing, then a position such as 0 or
    -1.
    """
    wanted = str(wanted)
    if wanted in names:
        return wanted
    alike = [name for name in names if loosely(name) == loosely(wanted)]
    if len(alike) > 1:
        listed = ", ".join(map(repr, alike))
        raise InputError(f"{wanted!r} could mean any of the columns {listed}; spell it exactly")
    if alike:
        return alike[0]
    if wanted.removeprefix("-").isdecimal() and -len(names) <= int(wanted) < len(names):
        return names[int(wanted)]
    raise InputError(unknown_name("column", wanted, names))


def names_of(data: UserData) -> tuple[str, ...]:
    """Return the names of a frame's columns or of a Series. An array has none."""
    names = data.columns if is_frame(data) else [getattr(data, "name", None)]
    return tuple(str(name) for name in names if name is not None)


def index_warnings(x: UserData, **others: UserData) -> tuple[str, ...]:
    """Warn of each pandas object among `others` that has the index of `x` in another order."""
    if not is_frame(x):
        return ()
    return tuple(
        f"x and {name} have the same index in different orders, but their rows are paired by "
        f"position. If one was sorted or shuffled alone, pass {name}.loc[x.index]."
        for name, other in others.items()
        if (is_frame(other) or is_series(other))
        and len(other) == len(x)
        and not other.index.equals(x.index)
        and other.index.nlevels == x.index.nlevels
        and other.index.isin(x.index).all()
        and x.index.isin(other.index).all()
    )


def file_lines(data: UserData) -> Indices | None:
    """Return each row's line number, if this frame or column was read from a text file."""
    is_from_file = (is_frame(data) or is_series(data)) and data.index.name == "line"
    return data.index.to_numpy() if is_from_file else None


def name_row(lines: Indices | None, row: int) -> str:
    """Say where a row is, for a message: by its line in the file if `lines` is known."""
    return f"in row {row}" if lines is None else f"on line {lines[row]}"
