"""Write predictions as CSV."""

import csv
import io
from typing import Any, BinaryIO

from numpy.typing import NDArray

from fastnet.tables.spelling import parse_number

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_inert_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    risky = text.lstrip(" ").startswith(FORMULA_STARTS) and parse_number(text) is None
    return f"'{text}" if risky else text


def _cells(values: NDArray[Any]) -> list[Any]:
    if values.dtype.kind in "biuf":
        return list(values.tolist())
    labels = values.astype(str).tolist()
    inert = {label: as_inert_text(label) for label in set(labels)}
    return [inert[label] for label in labels]


def write_columns(
    columns: dict[str, NDArray[Any]], file: BinaryIO, chunk_rows: int = 2**14
) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(as_inert_text, columns))
    for top in range(0, len(next(iter(columns.values()))), chunk_rows):
        cells = (_cells(values[top : top + chunk_rows]) for values in columns.values())
        writer.writerows(zip(*cells, strict=True))
    text.detach()
