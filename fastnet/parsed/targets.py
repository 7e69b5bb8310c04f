"""Check a caller's targets, and hold them with their sample weights and side columns.

A *side column* is extra data for each row that the loss reads, such as an exposure.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Indices, RawArray, UserData, Values
from fastnet.engine.rows import real_array
from fastnet.errors import InputError, InputTypeError
from fastnet.losses.definition import CLASSIFICATION, TargetError
from fastnet.parsed.sides import Sides
from fastnet.tables.frames import as_pandas, file_lines, is_series, names_of


def _is_missing(label: object) -> bool:
    # NaN differs from itself, and comparing pandas' NA gives NA.
    return label is None or str(label != label) != "False"


def _target_array(y: UserData, rows: int) -> RawArray:
    """Return `y` as an array of one or two dimensions, and refuse a missing target."""
    if y is None:
        raise InputError("y is None, but training and scoring need targets")
    if isinstance(y, np.ma.MaskedArray) and np.ma.is_masked(y):
        raise InputError("y has masked values; drop those rows")
    array = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    if array.dtype.kind == "U" and isinstance(y, list) and not all(map(isinstance, y, repeat(str))):
        array = np.array(y, object)  # NumPy would have turned a NaN among text into "nan".
    if array.ndim not in (1, 2) or len(array) != rows or 0 in array.shape[1:]:
        raise InputError(
            f"x has {rows} rows, so y needs {rows} too, but its shape is {array.shape}"
        )
    if array.dtype.kind == "c":
        raise InputTypeError("y must not hold complex numbers")
    if array.dtype.kind == "T":
        array = array.astype(object)
    missing = np.zeros(0, bool)
    if array.dtype.kind == "O" and (kinds := set(map(type, array.flat))) != {str}:
        missing = np.vectorize(_is_missing, otypes=[bool])(array)
        if not missing.any() and not any(issubclass(kind, str) for kind in kinds):
            array = np.array(array.tolist())
    if array.dtype.kind in "fmM":
        missing = ~np.isfinite(array)
    if missing.any():
        raise TargetError(int(np.argwhere(missing)[0, 0]), "is missing, NaN or infinite")
    return array


def _sample_weights(sample_weight: UserData, rows: int) -> Values:
    """Check the sample weights, and return them scaled so that the largest is 1."""
    weights = real_array(as_pandas(sample_weight), "sample_weight").astype(np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight must have shape ({rows},), not {weights.shape}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must be finite and not negative")
    return np.asarray(weights / (weights.max() or 1))


def as_labels(y: RawArray) -> RawArray:
    """Flatten a matrix of one column."""
    return y[:, 0] if y.shape[1:] == (1,) else y


def as_columns(y: RawArray) -> Values:
    """Return a regression's targets as a matrix, with a column for each."""
    return real_array(y, "y, for regression,").astype(np.float64).reshape(len(y), -1)


def strata_of(y: RawArray, task: str) -> RawArray | None:
    """Return a number for each row's class, to stratify by, or None unless each has one class."""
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


class Targets(NamedTuple):
    """The targets `y` of some rows, not yet encoded, and what the caller said about them."""

    y: RawArray
    sample_weight: Values | None = None
    sides: Sides | None = None
    names: tuple[str, ...] = ()  # the names of the columns of `y`, if it had any
    lines: Indices | None = None  # each row's line number, if `y` was read from a text file
    is_categorical: bool = False  # `y` had pandas' category type.
    classes: UserData = None  # all the possible labels, if the caller listed them
    # Whether to take a matrix `y` as multilabel, even if each of these rows has only one label.
    is_multilabel: bool = False

    @classmethod
    def read(
        cls,
        y: UserData,
        count: int,
        sample_weight: UserData = None,
        sides: Sides | None = None,
        names: tuple[str, ...] = (),
        side_names: tuple[str, ...] = (),
    ) -> Targets:
        """Check a caller's targets, weights and side columns, which must each have `count` rows.

        Columns that have the given `names` or `side_names` are put in that order.
        """
        if count == 0:
            raise InputError("x has no rows")
        y = as_pandas(y)
        own_names = names_of(y)
        if own_names != names and sorted(own_names) == sorted(names):
            y = y.iloc[:, list(map(own_names.index, names))]
        return cls(
            _target_array(y, count),
            None if sample_weight is None else _sample_weights(sample_weight, count),
            sides and sides.matched(count, side_names),
            names_of(y),
            file_lines(y),
            is_categorical=is_series(y) and y.dtype == "category",
        )

    def take(self, rows: Indices) -> Targets:
        return self._replace(
            y=self.y[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            sides=self.sides and self.sides.take(rows),
            lines=None if self.lines is None else self.lines[rows],
        )

    def with_weights(self, sample_weight: UserData) -> Targets:
        return self._replace(sample_weight=_sample_weights(sample_weight, len(self.y)))

    def counting_only(self, rows: Indices) -> Targets:
        """Give every other row a weight of 0. Unlike `take`, this lets the inputs stay in place."""
        weights = np.zeros(len(self.y))
        weights[rows] = self.weights()[rows]
        return self._replace(sample_weight=weights)

    def counted_rows(self) -> Indices:
        """Return the rows that take part. One of weight 0 is left out altogether."""
        if self.sample_weight is None:
            return np.arange(len(self.y))
        return np.flatnonzero(self.weights())

    def weights(self) -> Values:
        """Return the sample weights, or ones if there are none."""
        if self.sample_weight is None:
            return np.ones(len(self.y))
        if not self.sample_weight.any():
            raise InputError("sample_weight is zero for every row")
        return self.sample_weight

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Make an error about one of these targets name its line in the file, not its row."""
        try:
            yield
        except TargetError as error:
            if self.lines is None:
                raise
            raise InputError(
                t"the target on line {self.lines[error.row]} {error.problem}"
            ) from None
