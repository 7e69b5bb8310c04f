"""One flat buffer for a net's parameters and their moments, in the layout that the kernels read."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastnet.base.limits import check_network
from fastnet.base.types import Array
from fastnet.engine.layout import Layout
from fastnet.engine.net import Parameters, check_shapes
from fastnet.kernels.machine import L1_FLOATS, LANES, ROW_VECTORS, TILE_VECTORS
from fastnet.kernels.memory import GUARD_BYTES, allocate, padded
from fastnet.kernels.plan import GATHER
from fastnet.kernels.products import FEW_ROWS, SKIP_WIDTH

CACHE_BYTES = 4 * L1_FLOATS * 5 // 8  # what can be counted on to stay in the first-level cache
COPIED_FLOATS = 2**16  # a larger output layer is not worth a copy for each thread


class PanelPlace(NamedTuple):
    first: int  # unit
    width: int
    offset: int


def even_cuts(total: int, pieces: int, multiple: int = LANES) -> list[int]:
    """Bounds of `pieces` near-equal runs, at multiples of `multiple`."""
    steps = -(-total // multiple)
    return [min(-(-steps * piece // pieces) * multiple, total) for piece in range(pieces + 1)]


class Arena:
    """A layer below the summed one has a slice for each sharer. Each slice is cut into panels.

    `buffer` has a row of parameters, then one for each moment.
    """

    def __init__(self, widths: tuple[int, ...], layout: Layout, moments: int = 0) -> None:
        check_network(widths)
        partition, self.widths, self.last = layout.partition, widths, len(widths) - 2
        self.summed = self.last - partition.repeated_layers
        self.part_cuts = even_cuts(widths[self.summed], partition.unit_parts)
        self.panels: list[list[PanelPlace]] = []
        self.gates = layout.gates  # they come first
        offset, guard = padded(self.gates, 32), GUARD_BYTES // 4 * (partition.sharers > 1)
        for depth in range(self.last + 1):
            cuts = self.slice_cuts(depth, partition.sharers)
            vectors, multiple = self._panel_shape(layout, depth, cuts[1])
            self.panels.append([])
            for first, stop in pairwise(cuts):
                total, offset = padded(stop - first), offset + guard
                count = max(-(-total // (vectors * LANES)), 1)
                width = padded(-(-total // count) or 1, multiple)
                for column in range(0, total, width):
                    place = PanelPlace(first + column, min(width, total - column), offset)
                    self.panels[-1].append(place)
                    offset += padded((self.bias_row(depth) + 1) * place.width, 32)
        self.size, top = offset, offset - self.panels[self.summed][0].offset
        is_copied = self.summed < self.last or (GATHER not in layout.sinks and top <= COPIED_FLOATS)
        self.copy_size = (top + guard) * is_copied  # see `kernels.partition.copy_weights`
        # Rows of whole pages would put a weight and its moments in one cache set.
        length = padded(offset + (partition.sharers - 1) * self.copy_size, 1024) + 320
        self.buffer = allocate((1 + moments) * length).reshape(1 + moments, length)

    def _panel_shape(self, layout: Layout, depth: int, units: int) -> tuple[int, int]:
        """The most vectors across one of a slice's panels, and what its width is a multiple of."""
        rows = layout.partition.block_rows
        if not layout.sinks:
            return ROW_VECTORS, 2 * LANES
        if layout.gates and depth == 0:
            return ROW_VECTORS, LANES
        if layout.listed and depth == 0:  # its deltas are read over and over
            return min(max(CACHE_BYTES // (4 * LANES * rows), 8), ROW_VECTORS), LANES
        if 0 < layout.skip_widths[depth] <= padded(units):
            is_one_strip = units < 1.5 * SKIP_WIDTH  # which beats two narrow ones
            return ROW_VECTORS if is_one_strip else SKIP_WIDTH // LANES, LANES
        small = 4 * self.bias_row(depth) * units <= CACHE_BYTES
        return ROW_VECTORS if small or rows <= FEW_ROWS else TILE_VECTORS, 2 * LANES

    def first_parts(self, sharers: int) -> list[int]:
        """Bounds of each thread's run of the partial sums."""
        return even_cuts(len(self.part_cuts) - 1, sharers, 1)

    def slice_cuts(self, depth: int, sharers: int) -> list[int]:
        """Bounds of each thread's units. One thread alone can use the panels of any number."""
        if depth >= self.summed:
            return [0, self.widths[depth + 1]]
        if depth == self.summed - 1:  # the partial sums must not straddle threads
            return [self.part_cuts[part] for part in self.first_parts(sharers)]
        return even_cuts(self.widths[depth + 1], sharers)

    def bias_row(self, depth: int) -> int:
        """Rows up to it that no input feeds stay zero, which keeps padding units from learning."""
        return padded(self.widths[depth])

    def _pieces(self, flat: Array, parameters: Parameters) -> Iterator[tuple[Array, Array]]:
        if self.gates:
            yield flat[: self.gates], parameters[0]["gates"]
        for depth, layer in enumerate(parameters):
            rows = self.bias_row(depth) + 1
            for first, width, offset in self.panels[depth]:
                columns = layer["weights"][:, first : first + width]
                panel = flat[offset : offset + rows * width].reshape(rows, width)
                yield panel[: columns.shape[0], : columns.shape[1]], columns
                yield panel[-1, : columns.shape[1]], layer["biases"][first : first + width]

    def write(self, flat: Array, parameters: Parameters) -> None:
        check_shapes(parameters, self.widths, self.gates)
        for inside, outside in self._pieces(flat, parameters):
            inside[...] = outside

    def read(self, flat: Array) -> Parameters:
        parameters = [
            {"weights": np.empty(shape, np.float32), "biases": np.empty(shape[1], np.float32)}
            for shape in pairwise(self.widths)
        ]
        if self.gates:
            parameters[0]["gates"] = np.empty(self.gates, np.float32)
        for inside, outside in self._pieces(flat, parameters):
            outside[...] = inside
        return parameters

    def sum_squared_weights(self) -> float:
        spans = (
            self.buffer[0, offset : offset + self.bias_row(depth) * width]
            for depth, panels in enumerate(self.panels)
            for _, width, offset in panels
        )
        return sum(float(np.einsum("i,i", each, each)) for each in spans)

    def adjust_outputs(self, factor: float, shifts: Array) -> None:
        """Turn the output layer's z into z * factor + shifts."""
        rows = self.bias_row(self.last)
        for first, width, offset in self.panels[-1]:
            panel, some = (
                self.buffer[0, offset:][: (rows + 1) * width],
                shifts[first : first + width],
            )
            panel *= factor
            panel[rows * width :][: len(some)] += some
