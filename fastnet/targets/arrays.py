"""The caller's targets and sample weights, as checked arrays."""

from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnet.engine.rows import real_array
from fastnet.errors import InputError, InputTypeError
from fastnet.losses.definition import CLASSIFICATION, TargetError
from fastnet.tables.frames import as_pandas, is_frame


def _is_missing(label: Any) -> bool:
    return label is None or str(label != label) != "False"


def target_array(y: Any, rows: int) -> NDArray[Any]:
    """`y` as an array of one or two dimensions, with nothing missing."""
    if y is None:
        raise InputError("y is None, but training and scoring need targets")
    if isinstance(y, np.ma.MaskedArray) and np.ma.is_masked(y):
        raise InputError("y has masked values; drop those rows")
    array = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    if array.dtype.kind == "U" and isinstance(y, list) and not all(map(isinstance, y, repeat(str))):
        array = np.array(y, object)  # NumPy would have turned a NaN among text into "nan"
    if array.ndim not in (1, 2) or len(array) != rows or 0 in array.shape[1:]:
        raise InputError(
            f"x has {rows} rows, so y needs {rows} too, but its shape is {array.shape}"
        )
    if array.dtype.kind == "c":
        raise InputTypeError("y must not hold complex numbers")
    if array.dtype.kind == "T":
        array = array.astype(object)
    missing = np.zeros(0, bool)
    if array.dtype.kind == "O":
        kinds = set(map(type, array.flat))
        if kinds != {str}:
            missing = np.vectorize(_is_missing, otypes=[bool])(array)
            if not missing.any() and not any(issubclass(kind, str) for kind in kinds):
                array = np.array(array.tolist())
    if array.dtype.kind in "fmM":
        missing = ~np.isfinite(array)
    if missing.any():
        raise TargetError(int(np.argwhere(missing)[0, 0]), "is missing, NaN or infinite")
    return array


def name_row(column: Any, row: int) -> str:
    """By its line, if the column was read from a file."""
    lines = getattr(column, "index", [])
    return f"on line {lines[row]}" if getattr(lines, "name", None) == "line" else f"in row {row}"


def as_labels(y: NDArray[Any]) -> NDArray[Any]:
    return y[:, 0] if y.shape[1:] == (1,) else y


def check_sample_weight(sample_weight: Any, rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = real_array(as_pandas(sample_weight), "sample_weight").astype(np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight must have shape ({rows},), not {weights.shape}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must be finite and not negative")
    if not weights.any():
        raise InputError("sample_weight is zero for every row")
    return np.asarray(weights / weights.max())


def target_names(y: Any) -> tuple[str, ...]:
    names = y.columns if is_frame(y) else [getattr(y, "name", None)]
    return tuple(str(name) for name in names if name is not None)


def in_order(y: Any, wanted: tuple[str, ...]) -> Any:
    """A frame of targets with these names is put in their order."""
    y = as_pandas(y)
    names = target_names(y)
    if names != wanted and sorted(names) == sorted(wanted):
        return y.iloc[:, [names.index(name) for name in wanted]]
    return y


def strata_of(y: NDArray[Any], task: str) -> NDArray[Any] | None:
    """Numbers that are equal where labels are. None for regression or several labels a row."""
    labels = as_labels(y)
    if task != CLASSIFICATION:
        return None
    if labels.ndim == 2:
        return labels.argmax(axis=1) if (labels.sum(axis=1) == 1).all() else None
    if labels.dtype.kind in "biuf":
        return labels
    listed = labels.tolist()
    numbers = {label: number for number, label in enumerate(dict.fromkeys(listed))}
    return np.fromiter(map(numbers.__getitem__, listed), np.int64, len(listed))
