"""Columns that each stand for several inputs of the first layer. Those are never held in memory."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base import checks
from fastnet.base.types import Array
from fastnet.engine.net import Parameters
from fastnet.errors import InputError
from fastnet.kernels.machine import LANES
from fastnet.kernels.memory import allocate, allocate_matrix, padded
from fastnet.kernels.plan import BinnedColumn, Binning
from fastnet.kernels.structs import struct_array

Counts = NDArray[np.int64]
NARROWEST_PIECE = 1e-30


class Ramps(NamedTuple):
    """Each is (its column - start) * slope, held between 0 and 1 unless it is the number itself."""

    inputs: Counts
    columns: Counts
    is_ramp: NDArray[np.bool_]
    start: Array
    stop: Array
    slope: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Bins:
    """A number gives itself, then a ramp from 0 to 1 across each piece between two of its edges.

    A category's column holds its level, and gives an indicator for each. Every input is then
    centred. Level -1 is an unseen category, whose inputs are all at their centres.
    """

    edges: Array  # in scaled units, rising down each column; a shorter one repeats its last
    levels: Counts  # for each column; 0 for a number
    centres: Array  # for each input

    @cached_property
    def pieces(self) -> Counts:
        return np.asarray((np.diff(self.edges, axis=0) > 0).sum(axis=0), np.int64)

    @cached_property
    def inputs(self) -> Counts:
        """How many each column gives."""
        return np.where(self.levels, self.levels, 1 + self.pieces)

    @property
    def variance(self) -> float:
        """About the sum of the inputs' variances."""
        return float(np.sum(self.centres * (1 - self.centres)) + np.sum(self.levels == 0))

    def fold_gates(self, parameters: Parameters) -> Parameters:
        """The same net with no gates."""
        first, *others = parameters
        weights = first["weights"] * first["gates"].repeat(self.inputs)[:, None]
        return [{"weights": weights, "biases": first["biases"]}, *others]

    @cached_property
    def ramps(self) -> Ramps:
        """Every input of the columns that are numbers."""
        columns = np.arange(len(self.levels)).repeat(self.inputs)
        pieces = np.arange(len(columns)) - (self.inputs.cumsum() - self.inputs)[columns] - 1
        inputs = np.flatnonzero(self.levels[columns] == 0)
        columns, pieces = columns[inputs], pieces[inputs]
        low, high = self.edges[pieces, columns], self.edges[pieces + 1, columns]
        is_ramp = pieces >= 0
        return Ramps(
            inputs, columns, is_ramp, low * is_ramp, high, 1 / np.where(is_ramp, high - low, 1)
        )

    def slopes(self, scaled: Array) -> Array:
        """Of each of `ramps`, by its column. On an edge it is the mean of the two sides'."""
        ramps, values = self.ramps, scaled[:, self.ramps.columns]
        sides = np.sign(values - ramps.start) + np.sign(ramps.stop - values)
        slopes: Array = np.where(ramps.is_ramp, sides / 2 * ramps.slope, 1)
        return slopes

    def check(self, columns: int) -> None:
        checks.finite_arrays(self, (len(self.edges) or 1, columns), "edges")
        checks.several(checks.whole(0), columns)("levels", self.levels.tolist())
        checks.finite_arrays(self, (int(self.inputs.sum()),), "centres")
        gaps, rises = np.diff(self.edges, axis=0), np.arange(len(self.edges) - 1)[:, None]
        is_sound = np.where(rises < self.pieces, gaps >= NARROWEST_PIECE, gaps == 0)
        if not is_sound.all() or self.edges[:, self.levels > 0].any():
            raise InputError("the edges of its bins do not rise")

    @cached_property
    def _fields(self) -> dict[str, Any]:
        """Those that every thread and member can share."""
        (depth, columns), is_category = self.edges.shape, self.levels > 0
        edges, slopes = allocate_matrix(depth, columns), allocate_matrix(depth, columns)
        is_own = np.arange(depth)[:, None] <= self.pieces
        edges[:, :columns], gaps = np.where(is_own, self.edges, np.inf), np.diff(self.edges, axis=0)
        slopes[:] = 1  # which holds past the last edge
        np.divide(1, gaps, out=slopes[:-1, :columns], where=gaps > 0)
        counts = self.inputs + 2 - is_category
        knots = [
            np.zeros(count) if level else np.r_[own[0] - 1.0, own[: count - 2], own[-1] + 1.0]
            for own, count, level in zip(self.edges.T, counts, self.levels, strict=True)
        ]
        described = np.column_stack(
            [self.inputs.cumsum() - self.inputs, self.inputs, counts.cumsum() - counts, counts - 1]
        )
        records = [
            BinnedColumn(first_input=a, inputs=b, first_knot=c, last_knot=d, is_category=kind)
            for (a, b, c, d), kind in zip(described.tolist(), is_category.tolist(), strict=True)
        ]
        return {
            "columns": struct_array(records),
            "edges": edges,
            "slopes": slopes,
            "most_edges": np.maximum.reduceat(1 + self.pieces, np.arange(0, columns, LANES)),
            "knots": np.concatenate(knots, dtype=np.float32),
            "centres": np.ascontiguousarray(self.centres, np.float32),
        }

    def for_worker(self, rows: int, units: int) -> Binning:
        """For blocks of this many rows, and a first layer of this many units."""
        knots, columns = len(self._fields["knots"]), len(self.levels)
        table = allocate(knots * padded(units)).reshape(knots, -1)
        return Binning(
            **self._fields,
            places=allocate_matrix(padded(rows, 4), columns),
            table=table,
            table_floats=table.size,
            gate_gradient=allocate(padded(columns)),
        )
