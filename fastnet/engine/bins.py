"""Bins turn each column into several inputs of the first layer.

Those inputs are never held in memory: see `kernels.operands.binned`. Each binned column has a
*gate*, a learned multiplier on all of its inputs.
"""

from collections.abc import Sized
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base import checks
from fastnet.base.types import Array, Flags
from fastnet.engine.net import Parameters
from fastnet.errors import InputError
from fastnet.kernels.machine import LANES
from fastnet.kernels.memory import allocate_matrix
from fastnet.kernels.plan import BinnedColumn
from fastnet.kernels.structs import struct_array

Counts = NDArray[np.int64]
NARROWEST_PIECE = 1e-30  # the least distance between two edges


class Ramps(NamedTuple):
    """The inputs that the numeric columns give. Each field has an element for each input.

    An input is (its column's value - start) * slope. A *ramp* is such an input clipped to lie
    between 0 and 1. A column's first input is the value itself, and is not clipped.
    """

    inputs: Counts
    columns: Counts
    is_ramp: Flags
    start: Array
    stop: Array
    slope: NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Bins:
    """The edges or levels of each column, and the inputs that they give.

    A numeric column gives itself, and then a ramp from 0 to 1 across each *piece*, the interval
    between two edges. A categorical column holds a *level*, the number of a category, and gives a
    one-hot input for each level. Every input is then centred. Level -1 is an unseen category, whose
    inputs are all at their centres.
    """

    edges: Array  # in scaled units, rising down each column; a short column repeats its last edge
    levels: Counts  # how many each column has; 0 for a numeric column
    centres: Array  # one for each input

    @cached_property
    def pieces(self) -> Counts:
        """How many intervals lie between each column's edges."""
        return np.asarray((np.diff(self.edges, axis=0) > 0).sum(axis=0), np.int64)

    @cached_property
    def inputs(self) -> Counts:
        """How many inputs each column gives."""
        return np.where(self.levels, self.levels, 1 + self.pieces)

    @property
    def variance(self) -> float:
        """Roughly the sum of the inputs' variances."""
        return float(np.sum(self.centres * (1 - self.centres)) + np.sum(self.levels == 0))

    def fold_gates(self, parameters: Parameters) -> Parameters:
        """Return the same net with its gates multiplied into its first weights."""
        first, *others = parameters
        weights = first["weights"] * first["gates"].repeat(self.inputs)[:, None]
        return [{"weights": weights, "biases": first["biases"]}, *others]

    @cached_property
    def ramps(self) -> Ramps:
        """Every input of the numeric columns."""
        columns = np.arange(len(self.levels)).repeat(self.inputs)
        pieces = np.arange(len(columns)) - (self.inputs.cumsum() - self.inputs)[columns] - 1
        inputs = np.flatnonzero(self.levels[columns] == 0)
        columns, pieces = columns[inputs], pieces[inputs]
        low, high = self.edges[pieces, columns], self.edges[pieces + 1, columns]
        is_ramp = pieces >= 0
        slope = 1 / np.where(is_ramp, high - low, 1)
        return Ramps(inputs, columns, is_ramp, low * is_ramp, high, slope)

    def slopes(self, scaled: Array) -> Array:
        """Return each of `ramps`' derivative by its column. On an edge, average the two sides."""
        ramps, values = self.ramps, scaled[:, self.ramps.columns]
        sides = np.sign(values - ramps.start) + np.sign(ramps.stop - values)
        slopes: Array = np.where(ramps.is_ramp, sides / 2 * ramps.slope, 1)
        return slopes

    def check(self, columns: int) -> None:
        checks.finite_arrays(self, (len(self.edges) or 1, columns), "edges")
        checks.several(checks.whole(0), columns)("levels", self.levels.tolist())
        checks.finite_arrays(self, (int(self.inputs.sum()),), "centres")
        gaps = np.diff(self.edges, axis=0)
        rises = np.arange(len(self.edges) - 1)[:, None]
        is_sound = np.where(rises < self.pieces, gaps >= NARROWEST_PIECE, gaps == 0)
        if not is_sound.all() or self.edges[:, self.levels > 0].any():
            raise InputError("the edges of its bins do not rise")

    @cached_property
    def shared_fields(self) -> dict[str, Sized]:
        """The fields of a `kernels.plan.Binning` that every thread and member can share."""
        depth, columns = self.edges.shape
        is_category = self.levels > 0
        edges, slopes = allocate_matrix(depth, columns), allocate_matrix(depth, columns)
        is_own = np.arange(depth)[:, None] <= self.pieces
        edges[:, :columns] = np.where(is_own, self.edges, np.inf)
        gaps = np.diff(self.edges, axis=0)
        slopes[:] = 1  # This value remains past the last edge.
        np.divide(1, gaps, out=slopes[:-1, :columns], where=gaps > 0)
        # These are the numbers of knots, which `kernels.operands.binned` defines.
        counts = self.inputs + 2 - is_category
        knots = [
            np.zeros(count) if level else np.r_[own[0] - 1.0, own[: count - 2], own[-1] + 1.0]
            for own, count, level in zip(self.edges.T, counts, self.levels, strict=True)
        ]
        inputs = self.inputs
        described = (inputs.cumsum() - inputs, inputs, counts.cumsum() - counts, counts - 1)
        records = [
            BinnedColumn(first_input=a, inputs=b, first_knot=c, last_knot=d, is_category=kind)
            for a, b, c, d, kind in np.column_stack([*described, is_category]).tolist()
        ]
        return {
            "columns": struct_array(records),
            "edges": edges,
            "slopes": slopes,
            "most_edges": np.maximum.reduceat(1 + self.pieces, np.arange(0, columns, LANES)),
            "knots": np.concatenate(knots, dtype=np.float32),
            "centres": np.ascontiguousarray(self.centres, np.float32),
        }
