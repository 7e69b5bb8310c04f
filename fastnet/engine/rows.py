"""The caller's input matrix, in a form that the kernels can read, copied only if necessary."""

import math
import mmap
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.limits import MAX_INPUTS, check_limit
from fastnet.base.types import Indices, RawArray, Values
from fastnet.errors import InputError, InputTypeError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ColumnMap = Callable[[Values], Values]
READABLE_TYPES = frozenset(map(np.dtype, (np.uint8, np.float32, np.float64)))
CHUNK_ELEMENTS = 2**22  # about how many numbers are converted at a time


class Compressed(NamedTuple):
    """Compressed sparse rows, with no column twice in a row."""

    starts: Indices
    columns: NDArray[np.int32]
    values: RawArray
    width: int


def real_array(data: object, name: str) -> RawArray:
    """Return `data` as an array of booleans, integers or floats."""
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        raise InputError(f"{name} has masked values; fill them first")
    try:
        array = np.asarray(data)
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        kind = InputTypeError if isinstance(error, TypeError) else InputError
        raise kind(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputTypeError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def _readable(array: RawArray) -> RawArray:
    """Return the same numbers, C-ordered, in a small type that the kernels read."""
    dtype: type = np.float32 if np.can_cast(array.dtype, np.float32) else np.float64
    if array.dtype.kind in "biu" and array.min(initial=0) >= 0 and array.max(initial=0) <= 255:
        dtype = np.uint8
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def _is_mapped(array: object) -> bool:
    """Return whether the array is a view of a memory-mapped file."""
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


def _compress(matrix: Any) -> Compressed:
    """Convert a SciPy matrix, and check it in full. Neither SciPy nor the kernels test an index."""
    if matrix.ndim != 2:
        raise InputError(f"x must have rows and columns, but its shape is {matrix.shape}")
    check_limit("input columns", matrix.shape[1], MAX_INPUTS)
    try:
        if hasattr(matrix, "indptr"):  # A new object on the same arrays has no cached checks.
            matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
            matrix.check_format(full_check=True)
            if (np.diff(matrix.indptr) < 0).any():
                raise InputError("indptr must not decrease")
        if matrix.format != "csr":
            matrix = matrix.copy().tocsr()  # Copying checks a COO matrix's indices.
            matrix.check_format(full_check=True)
    except (ValueError, IndexError) as error:
        raise InputError(f"x is a malformed sparse matrix: {error}") from None
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    starts = np.require(matrix.indptr, np.int64, ["C", "A"])
    columns = np.require(matrix.indices, np.int32, ["C", "A"])
    return Compressed(starts, columns, _readable(real_array(matrix.data, "x")), matrix.shape[1])


def _entries_of(columns: NDArray[np.int32], wanted: list[int]) -> list[Indices]:
    """Return, for each wanted column, the indices of the entries that lie in it."""
    entries = np.flatnonzero(np.isin(columns, wanted))
    entries = entries[np.argsort(columns[entries], kind="stable")]
    starts, stops = (np.searchsorted(columns[entries], wanted, side) for side in ("left", "right"))
    return [entries[start:stop] for start, stop in zip(starts, stops, strict=True)]


class Rows:
    """The caller's rows. Arrays that the kernels cannot read are converted a chunk at a time.

    If `read_often` is set, such an array is converted once instead, unless it is memory-mapped.
    `in_place` says whether the kernels can read `array` as it is.
    """

    def __init__(self, x: object, *, read_often: bool = False) -> None:
        self.sparse: Compressed | None = None
        self._maps: list[tuple[int, ColumnMap]] = []
        if isinstance(x, Compressed) or hasattr(x, "tocsr"):
            self.sparse = x if isinstance(x, Compressed) else _compress(x)
            self.array = self.sparse.values
            self.count, self.width = len(self.sparse.starts) - 1, self.sparse.width
            self.in_place = True
            return
        array = real_array(x, "x")
        if array.ndim < 2:
            raise InputError(
                f"x must have a row for each sample, but its shape is {array.shape}; use "
                "x.reshape(1, -1) for one sample or x.reshape(-1, 1) for one column"
            )
        flags = array.flags
        self.in_place = array.dtype in READABLE_TYPES and flags.c_contiguous and flags.aligned
        self.count, self.width = len(array), math.prod(array.shape[1:])
        check_limit("input columns", self.width, MAX_INPUTS)
        if read_often and not self.in_place and not _is_mapped(array):
            array = _readable(array)
            self.in_place = True
        self.array = array

    def mapped(self, maps: Mapping[int, ColumnMap], read_often: bool) -> Rows:
        """Return these rows with a function applied to some columns. Sparse zeros stay zeros."""
        if self.sparse is not None:
            values, columns = self.array.astype(np.float64), self.sparse.columns
            for column, entries in zip(maps, _entries_of(columns, list(maps)), strict=True):
                values[entries] = maps[column](values[entries])
            return Rows(self.sparse._replace(values=values))
        rows = Rows(self.array)
        rows._maps = [*self._maps, *maps.items()]
        rows.in_place = False
        return Rows(rows._flat(slice(None))) if read_often and not _is_mapped(self.array) else rows

    def columns(self, order: Indices, wanted: Indices) -> RawArray:
        """Return the wanted columns of the rows in `order`, transposed."""
        if self.sparse is None:
            cells = self.array[order[:, None], *np.unravel_index(wanted, self.array.shape[1:])]
            found = cells.T.astype(np.float64, order="C") if self._maps else _readable(cells.T)
            for column, function in self._maps:
                for place in np.flatnonzero(wanted == column):
                    found[place] = function(found[place])
            return found
        starts, lengths = self.sparse.starts[order], np.diff(self.sparse.starts)[order]
        rows = np.repeat(np.arange(len(order)), lengths)
        entries = np.arange(len(rows)) + (starts - (np.cumsum(lengths) - lengths))[rows]
        places = np.full(self.width, len(wanted), np.int32)  # Unwanted columns go to an extra row.
        places[wanted] = np.arange(len(wanted))
        found = np.zeros((len(wanted) + 1, len(order)), self.array.dtype)
        found[places[self.sparse.columns[entries]], rows] = self.array[entries]
        return found[:-1]

    @cached_property
    def are_finite(self) -> bool:
        """Whether no cell is NaN or infinite. Finding out takes no copy of the array."""
        if self.array.dtype.kind != "f" or self.array.size == 0:
            return True
        return math.isfinite(self.array.min()) and math.isfinite(self.array.max())

    @property
    def chunk_rows(self) -> int:
        """How many rows make a chunk. It does not depend on the type of their numbers."""
        per_row = self.width if self.sparse is None else len(self.array) // max(self.count, 1)
        return max(CHUNK_ELEMENTS // max(per_row, 1), 1)

    def _flat(self, which: Indices | slice) -> RawArray:
        if not self._maps:
            return _readable(self.array[which]).reshape(-1, self.width)
        flat = self.array[which].astype(np.float64, order="C").reshape(-1, self.width)
        for column, function in self._maps:
            flat[:, column] = function(flat[:, column])
        return flat

    def dense(self, order: Indices) -> RawArray:
        """Return the rows in `order` as a matrix that the kernels can read."""
        if self.sparse is None:
            is_run = len(order) and (np.diff(order) == 1).all()  # A slice is copied far faster.
            return self._flat(slice(order[0], order[-1] + 1) if is_run else order)
        copy = np.zeros((len(order), self.width), self.array.dtype)
        firsts, stops = self.sparse.starts[order], self.sparse.starts[order + 1]
        for row, first, stop in zip(copy, firsts, stops, strict=True):
            row[self.sparse.columns[first:stop]] = self.array[first:stop]
        return copy

    def fill_source(self, source: Any, order: Indices) -> Indices:
        """Point a Source at the rows in `order`, and return their numbers within it."""
        array = self.array
        if not self.in_place:
            array, order = self.dense(order), np.arange(len(order), dtype=np.int64)
        source.data, source.element, source.width = array, array.itemsize, self.width
        source.rows = len(array)
        if self.sparse is not None:
            source.starts, source.indices = self.sparse.starts, self.sparse.columns
        return order

    def as_scipy(self) -> csr_array:
        """Return sparse rows as a SciPy matrix on the same memory."""
        from scipy.sparse import csr_array

        assert self.sparse is not None
        parts = self.sparse.values, self.sparse.columns, self.sparse.starts
        return csr_array(parts, (self.count, self.width))

    def take(self, order: Indices) -> Rows:
        """Return a copy of some of the caller's rows."""
        return Rows(self.array[order] if self.sparse is None else self.as_scipy()[order])

    def most_entries(self, rows: int) -> int:
        """Return an upper bound on the non-zeros in any `rows` rows."""
        if self.sparse is None:
            return rows * self.width
        return min(rows * int(np.diff(self.sparse.starts).max(initial=0)), len(self.array))

    def chunks(self) -> Iterator[tuple[int, RawArray]]:
        """Yield a dense array in chunks of rows, each with its first row's number."""
        for top in range(0, self.count, self.chunk_rows):
            yield top, self._flat(slice(top, top + self.chunk_rows))

    def refuse_non_finite(self, name: str = "x") -> None:
        """Raise an error that names the first NaN or infinite cell, if there is one.

        This is slow, so call it only after a kernel has met such a cell.
        """
        cells: Iterator[tuple[int, int, float]]
        if self.sparse is not None:
            bad = np.flatnonzero(~np.isfinite(self.array))[:1]
            rows = np.searchsorted(self.sparse.starts, bad, "right") - 1
            cells = zip(rows, self.sparse.columns[bad], self.array[bad], strict=True)
        else:
            cells = (
                (top + row, column, chunk[row, column])
                for top, chunk in self.chunks()
                for row, column in np.argwhere(~np.isfinite(chunk))[:1]
            )
        for row, column, value in cells:
            kind = "NaN" if np.isnan(value) else "an infinite value"
            raise InputError(
                f"{name} holds {kind} at row {row}, column {column}; fill or drop such cells"
            )
