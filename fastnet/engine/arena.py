"""One flat buffer for a net's weights and their moments, in the layout that the kernels read."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.limits import check_network
from fastnet.engine.split import Split
from fastnet.engine.zeros import Zeros
from fastnet.errors import InputError
from fastnet.kernels.machine import LANES, ROW_VECTORS, TILE_VECTORS
from fastnet.kernels.memory import GUARD_BYTES, allocate, padded
from fastnet.kernels.products import FEW_ROWS, SKIP_WIDTH

Array = NDArray[np.float32]
CACHE_BYTES = 20 * 1024  # what can be counted on to stay in the first-level cache
COPIED_FLOATS = 2**16  # a larger joint is not worth a copy for each thread


class Parameters(NamedTuple):
    """A value for each weight and bias: the values themselves, or an optimiser's moment."""

    weights: list[Array]
    biases: list[Array]

    @property
    def widths(self) -> tuple[int, ...]:
        return (self.weights[0].shape[0], *(layer.shape[1] for layer in self.weights))

    def check(self, widths: tuple[int, ...]) -> None:
        for name, arrays, shapes in (
            ("weights", self.weights, list(pairwise(widths))),
            ("biases", self.biases, [(width,) for width in widths[1:]]),
        ):
            found = [array.shape for array in arrays]
            if found != shapes:
                raise InputError(f"{name} must have shapes {shapes} for this net, not {found}")
            if not all(array.dtype == np.float32 and np.isfinite(array).all() for array in arrays):
                raise InputError(f"{name} must be finite float32 numbers")


class PanelPlace(NamedTuple):
    first: int  # unit
    width: int
    offset: int


def even_cuts(total: int, pieces: int, multiple: int = LANES) -> list[int]:
    """Bounds of `pieces` near-equal runs, at multiples of `multiple`."""
    steps = -(-total // multiple)
    return [min(-(-steps * piece // pieces) * multiple, total) for piece in range(pieces + 1)]


class Arena:
    """Each layer is cut into a slice for each thread of the crew, and each slice into panels."""

    def __init__(
        self, widths: tuple[int, ...], split: Split, zeros: Zeros, moments: int, wide: bool = False
    ) -> None:
        check_network(widths)
        self.widths, self.zeros, self.moments = widths, zeros, moments
        self.joint = len(widths) - 2 - split.head_layers
        self.part_cuts = even_cuts(widths[self.joint], split.unit_parts)
        self.panels: list[list[PanelPlace]] = []
        offset, guard = 0, GUARD_BYTES // 4 * (split.crew > 1)
        for depth in range(len(widths) - 1):
            cuts = self.slice_cuts(depth, split.crew)
            vectors, multiple = self._panel_shape(depth, cuts[1], split.block_rows, wide)
            self.panels.append([])
            for first, stop in pairwise(cuts):
                total = padded(stop - first)
                offset += guard * (depth <= self.joint)
                count = max(-(-total // (vectors * LANES)), 1)
                width = padded(-(-total // count) or 1, multiple)
                for column in range(0, total, width):
                    place = PanelPlace(first + column, min(width, total - column), offset)
                    self.panels[-1].append(place)
                    offset += padded((self.bias_row(depth) + 1) * place.width, 32)
        self.size = offset
        starts = [layer[0].offset for layer in self.panels] + [offset]
        small_joint = split.batch_blocks == 1 and offset - starts[self.joint] <= COPIED_FLOATS
        self._first_copied = self.joint + (not small_joint)
        self._copy_size = offset - starts[self._first_copied] + guard
        # A gap of whole pages would put a weight and its moments in one cache set.
        self.gap = padded(offset + (split.crew - 1) * self._copy_size, 1024) + 320
        self.buffer = allocate((1 + moments) * self.gap).reshape(1 + moments, self.gap)

    def _panel_shape(self, depth: int, units: int, rows: int, wide: bool) -> tuple[int, int]:
        """The most vectors across one of a slice's panels, and what its width is a multiple of."""
        if self.zeros.listed and depth == 0 and not wide:  # its deltas are read over and over
            return min(max(CACHE_BYTES // (4 * LANES * rows), 8), ROW_VECTORS), LANES
        if 0 < self.zeros.skip_width(depth) <= padded(units):
            return SKIP_WIDTH // LANES, LANES
        small = 4 * self.bias_row(depth) * units <= CACHE_BYTES
        return ROW_VECTORS if wide or small or rows <= FEW_ROWS else TILE_VECTORS, 2 * LANES

    def copy_offset(self, depth: int, crew_rank: int) -> int:
        """How far beyond a layer's panels a thread has its own: see `kernels.copies`."""
        return crew_rank * self._copy_size if depth >= self._first_copied else 0

    def first_parts(self, crew: int) -> list[int]:
        """Bounds of each thread's share of the joint's partial sums."""
        return even_cuts(len(self.part_cuts) - 1, crew, 1)

    def slice_cuts(self, depth: int, crew: int) -> list[int]:
        """Bounds of each thread's units. A crew of one can use any crew's panels."""
        if depth >= self.joint:
            return [0, self.widths[depth + 1]]
        if depth == self.joint - 1:  # the partial sums must not straddle threads
            return [self.part_cuts[part] for part in self.first_parts(crew)]
        return even_cuts(self.widths[depth + 1], crew)

    def bias_row(self, depth: int) -> int:
        """Rows up to it that no input feeds stay zero, which keeps padding units from learning."""
        return padded(self.widths[depth])

    def _pieces(self, flat: Array, parameters: Parameters) -> Iterator[tuple[Array, Array]]:
        for depth, (weights, biases) in enumerate(zip(*parameters, strict=True)):
            rows = self.bias_row(depth) + 1
            for first, width, offset in self.panels[depth]:
                columns = weights[:, first : first + width]
                panel = flat[offset : offset + rows * width].reshape(rows, width)
                yield panel[: columns.shape[0], : columns.shape[1]], columns
                yield panel[-1, : columns.shape[1]], biases[first : first + width]

    def write(self, flat: Array, parameters: Parameters) -> None:
        parameters.check(self.widths)
        for inside, outside in self._pieces(flat, parameters):
            inside[...] = outside

    def read(self, flat: Array) -> Parameters:
        parameters = Parameters(
            [np.empty(shape, np.float32) for shape in pairwise(self.widths)],
            [np.empty(width, np.float32) for width in self.widths[1:]],
        )
        for inside, outside in self._pieces(flat, parameters):
            outside[...] = inside
        return parameters

    def shift_outputs(self, shifts: Array) -> None:
        """Add to the output layer's biases."""
        bias_row = self.bias_row(len(self.panels) - 1)
        for first, width, offset in self.panels[-1]:
            part = shifts[first : first + width]
            self.buffer[0, offset + bias_row * width :][: len(part)] += part
