"""The *arena* is one flat buffer for a net's parameters and the optimiser's moments.

It is laid out as the kernels read it. A layer's units are cut into a *slice* for each thread that
shares a block, and a slice's weights into *panels* of a few columns. A panel is stored row after
row, with its biases last. `kernels.partition` defines sharers and the summed layer.
"""

from collections.abc import Iterator
from functools import cached_property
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
COPIED_FLOATS = 2**16  # A larger output layer is not worth a copy for each thread.


class PanelPlace(NamedTuple):
    """Which units a panel holds, and where it starts in the arena."""

    first: int  # its first unit
    width: int
    offset: int


def even_cuts(total: int, count: int, multiple: int = LANES) -> list[int]:
    """Cut `total` into `count` near-equal ranges at multiples of `multiple`. Return the bounds."""
    groups = -(-total // multiple)
    return [min(-(-groups * index // count) * multiple, total) for index in range(count + 1)]


class Arena:
    """The buffer, and where each panel lies in it. Only layers below the summed one are sliced.

    `buffer` has a row of parameters, then one for each moment.
    """

    def __init__(self, widths: tuple[int, ...], layout: Layout, moments: int = 0) -> None:
        check_network(widths)
        partition = layout.partition
        self.widths = widths
        self.last = len(widths) - 2
        self.summed = self.last - partition.repeated_layers
        self.part_cuts = even_cuts(widths[self.summed], partition.unit_parts)
        self.panels: list[list[PanelPlace]] = []
        self.gate_count = layout.binned_columns  # A gate is a binned column's multiplier.
        # The gates come first. Each panel starts on a multiple of 32 floats, or two cache lines.
        offset = padded(self.gate_count, 32)
        guard = GUARD_BYTES // 4 if partition.sharers > 1 else 0
        for depth in range(self.last + 1):
            cuts = self.slice_cuts(depth, partition.sharers)
            vectors, multiple = self._panel_shape(layout, depth, cuts[1])
            self.panels.append([])
            for first, stop in pairwise(cuts):
                total = padded(stop - first)
                offset = offset + guard
                count = max(-(-total // (vectors * LANES)), 1)
                width = padded(-(-total // count) or 1, multiple)
                for column in range(0, total, width):
                    place = PanelPlace(first + column, min(width, total - column), offset)
                    self.panels[-1].append(place)
                    offset += padded((self.bias_row(depth) + 1) * place.width, 32)
        self.size = offset
        top = offset - self.panels[self.summed][0].offset  # the summed layer and those after it
        is_copied = self.summed < self.last or (GATHER not in layout.sinks and top <= COPIED_FLOATS)
        self.copy_size = top + guard if is_copied else 0  # See `kernels.partition.copy_weights`.
        # If a row were a whole number of pages (1024 floats), a weight and its moments would
        # compete for one cache set. The extra 320 floats stagger them.
        length = padded(offset + (partition.sharers - 1) * self.copy_size, 1024) + 320
        self.buffer = allocate((1 + moments) * length).reshape(1 + moments, length)

    def _panel_shape(self, layout: Layout, depth: int, units: int) -> tuple[int, int]:
        """Return the most vectors across a panel, and what its width must be a multiple of."""
        rows = layout.partition.block_rows
        if not layout.sinks:
            return ROW_VECTORS, 2 * LANES
        if layout.binned_columns and depth == 0:
            return ROW_VECTORS, LANES
        if layout.operands[depth].is_listed:  # The deltas are reread often, so must fit in cache.
            return min(max(CACHE_BYTES // (4 * LANES * rows), 8), ROW_VECTORS), LANES
        if 0 < layout.skip_widths[depth] <= padded(units):
            is_one_panel = units < 1.5 * SKIP_WIDTH  # One wide panel beats two narrow ones.
            return ROW_VECTORS if is_one_panel else SKIP_WIDTH // LANES, LANES
        small = 4 * self.bias_row(depth) * units <= CACHE_BYTES
        return ROW_VECTORS if small or rows <= FEW_ROWS else TILE_VECTORS, 2 * LANES

    def first_parts(self, sharers: int) -> list[int]:
        """Return the bounds that divide the summed layer's partial sums among the threads."""
        return even_cuts(len(self.part_cuts) - 1, sharers, 1)

    def slice_cuts(self, depth: int, sharers: int) -> list[int]:
        """Return the bounds of each thread's units in the layer at `depth`.

        `sharers` may be fewer than the arena was laid out for. A thread then owns more panels.
        """
        if depth >= self.summed:
            return [0, self.widths[depth + 1]]
        if depth == self.summed - 1:  # A partial sum must not straddle two threads.
            return [self.part_cuts[part] for part in self.first_parts(sharers)]
        return even_cuts(self.widths[depth + 1], sharers)

    def bias_row(self, depth: int) -> int:
        """Return the row of a layer's panels that holds the biases.

        The rows between the last input and this one stay zero, which keeps padding units from
        learning.
        """
        return padded(self.widths[depth])

    def _views(self, flat: Array, depth: int) -> Iterator[tuple[Array, slice]]:
        """Yield each of a layer's panels as a matrix, with the units that it holds."""
        rows = self.bias_row(depth) + 1
        for first, width, offset in self.panels[depth]:
            yield flat[offset:][: rows * width].reshape(rows, width), slice(first, first + width)

    def _matching_views(self, flat: Array, parameters: Parameters) -> Iterator[tuple[Array, Array]]:
        """Yield each view of `flat` with the view of `parameters` that holds the same numbers."""
        if self.gate_count:
            yield flat[: self.gate_count], parameters[0]["gates"]
        for depth, layer in enumerate(parameters):
            for panel, units in self._views(flat, depth):
                columns = layer["weights"][:, units]
                yield panel[: columns.shape[0], : columns.shape[1]], columns
                yield panel[-1, : columns.shape[1]], layer["biases"][units]

    def write(self, flat: Array, parameters: Parameters) -> None:
        """Copy parameters into `flat`, which is laid out like a row of `buffer`."""
        check_shapes(parameters, self.widths, self.gate_count)
        for inside, outside in self._matching_views(flat, parameters):
            inside[...] = outside

    def laid_out(self, parameters: Parameters) -> Array:
        """Return a new array that holds these parameters as a row of `buffer` would."""
        flat = allocate(self.buffer.shape[1])
        self.write(flat, parameters)
        return flat

    def read(self, flat: Array) -> Parameters:
        """Copy parameters out of `flat`, which is laid out like a row of `buffer`."""
        parameters = [
            {"weights": np.empty(shape, np.float32), "biases": np.empty(shape[1], np.float32)}
            for shape in pairwise(self.widths)
        ]
        if self.gate_count:
            parameters[0]["gates"] = np.empty(self.gate_count, np.float32)
        for inside, outside in self._matching_views(flat, parameters):
            outside[...] = inside
        return parameters

    @cached_property
    def _weight_spans(self) -> list[Array]:
        """Flat views of the weights in `buffer`, without the biases."""
        layers = (self._views(self.buffer[0], depth) for depth in range(self.last + 1))
        return [panel[:-1].reshape(-1, copy=False) for layer in layers for panel, _ in layer]

    def sum_squared_weights(self) -> float:
        return sum(float(np.einsum("i,i", each, each)) for each in self._weight_spans)

    def adjust_outputs(self, factor: float, shifts: Array) -> None:
        """Turn the output layer's z into z * factor + shifts."""
        for panel, units in self._views(self.buffer[0], self.last):
            panel *= factor
            panel[-1, : len(shifts[units])] += shifts[units]
