"""Read the table formats that state each column's type: Parquet and ARFF."""

import csv
import io
import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from fastnet.errors import InputError, import_extra
from fastnet.tables.frames import loosely

_QUOTED = r"'[^'\n]*'" + r'|"[^"\n]*"'


def read_parquet(path: Path, as_text: Collection[str]) -> pd.DataFrame:
    """Read a Parquet file. Long whole numbers in the columns `as_text` keep all their digits."""
    arrow_error = import_extra("pyarrow", "parquet").ArrowException
    try:
        frame = pd.read_parquet(path)
        # Whole numbers with missing values come as floats, which cannot hold a long id.
        for name, column in frame.select_dtypes(float).items():
            if loosely(name) in map(loosely, as_text) and column.abs().max() >= 2**53:
                exact = pd.read_parquet(path, columns=[str(name)], dtype_backend="numpy_nullable")
                frame[name] = exact[name].array
    except arrow_error as error:
        raise InputError(f"it is not a sound Parquet file: {error}") from None
    keeps_index = None not in frame.index.names  # a named index becomes a column
    return frame.reset_index(drop=not keeps_index, allow_duplicates=True).rename(columns=str)


def read_arff(text: str) -> pd.DataFrame:
    """Read the text of a file in Weka's ARFF format. Nominal attributes become categories."""
    from scipy.io import arff

    # SciPy would take a comment after a row for a part of its last value. Where a category such as
    # 10% is declared, only a space can show that a comment starts.
    spaces = "+" if re.search(r"(?im)^\s*@attribute.*\{.*\S%", text) else "*"
    text = re.sub(rf"({_QUOTED})|[ \t]{spaces}%.*", lambda match: match[1] or "", text)
    parse_errors = arff.ArffError, csv.Error
    try:
        records, declared = arff.loadarff(io.StringIO(text))
    except (*parse_errors, NotImplementedError, LookupError, ValueError, StopIteration) as error:
        raise InputError(f"SciPy cannot read this ARFF file ({error!r}); save it as CSV") from None
    rows = re.split(r"(?im)^\s*@data\b", text, maxsplit=1)[-1]
    for row in re.sub(f"{_QUOTED}|%.*", "", rows).splitlines():
        if row.rstrip(" ,").count(",") >= len(declared.names()):  # SciPy would drop the surplus.
            raise InputError(f"the ARFF row {row[:60]!r} has more fields than there are attributes")
    frame = pd.DataFrame(records)
    for name, kind in zip(declared.names(), declared.types(), strict=True):
        if kind == "nominal":
            cells = frame[name].str.decode("ascii")
            frame[name] = cells.mask(cells == "?").astype("category")
    return frame.rename(columns=lambda name: name.strip("'\""))  # SciPy leaves some quotes on.
