"""Allocate each thread's buffers once, and describe them to the kernels."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise, product
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastnet.base.limits import check_limit
from fastnet.base.types import Array
from fastnet.engine.arena import Arena
from fastnet.engine.bins import Bins
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.layout import Layout
from fastnet.engine.net import Net
from fastnet.engine.partition import Partition
from fastnet.engine.rows import empty_source
from fastnet.kernels import plan as records
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.kernels.elementwise import ACTIVATION_KERNELS
from fastnet.kernels.language import WORD_BITS
from fastnet.kernels.machine import LANES, ROW_VECTORS, TILE_VECTORS
from fastnet.kernels.memory import allocate, allocate_matrix, padded
from fastnet.kernels.operands.definition import Operand
from fastnet.kernels.operands.dense import DENSE, TRANSPOSED_UNITS
from fastnet.kernels.operands.marked import MARKED_UNITS
from fastnet.kernels.operands.paired import PAIRED, PAIRED_DEPTH
from fastnet.kernels.operands.touched import TOUCHED, TOUCHED_AHEAD
from fastnet.kernels.output_stage import LONGEST_STRIP
from fastnet.kernels.plan import ADD, CENTRED, DEFERRED, GATHER, UNCENTRED, Slice, Worker
from fastnet.kernels.products import SKIP_WIDTH
from fastnet.kernels.sinks import PIECE_FLOATS
from fastnet.kernels.structs import UNUSED, on_own_lines, struct_array

SHARED_DISTORTIONS = 32  # rows in a block, whose distorting repays a barrier
SPARE_ROWS = 3  # dot products read four rows at a time


@cache
def _products(*kernels: Any) -> records.Products:
    """Prediction gives only the first few, so that the backward pass's are not compiled."""
    entries = dict(zip(Operand._fields, (each.entry for each in kernels), strict=False))
    return records.Products(**dict.fromkeys(("gradient", "send_back"), UNUSED) | entries)


@lru_cache(maxsize=64)
def _group(rate: float, decay: float, l2: float, sparsity: float) -> records.Group:
    return records.Group(rate=rate, decay=decay, l2=l2, sparsity=sparsity)


def make_slice(first: int, units: int, values: Any, **others: Any) -> Slice:
    """Unless `others` says so, it has no marks, no panels and no backward pass."""
    unused = ("errors", "deltas", "steps", "row_marks", "unit_marks", "panels")
    fields = dict.fromkeys(unused, UNUSED) | {"skip_width": 0, "panel_count": 0, "widest_panel": 0}
    fields |= {"z": values, **others}
    return Slice(first=first, units=units, width=padded(units), values=values, **fields)


def _marks(units: int, rows: int, skip_width: int) -> dict[str, Any]:
    def words(count: int, bits: int) -> NDArray[np.int64]:
        stride = padded(count, WORD_BITS)
        return allocate(stride * padded(bits, WORD_BITS) // WORD_BITS, np.int64).reshape(-1, stride)

    if not (skip_width and units):
        return {}
    return {
        "skip_width": skip_width,
        "row_marks": words(rows, units),
        "unit_marks": words(units, rows),
    }


@dataclass
class Workspace:
    net: Net
    layout: Layout
    arena: Arena
    plan: records.Plan
    negative_centre: Array
    bins: Bins | None
    entries: int  # the most non-zeros in a block, should they be listed
    error: ErrorKernel | None  # None for prediction alone

    def __post_init__(self) -> None:
        self.widths, self.last, self.summed = self.arena.widths, self.arena.last, self.arena.summed
        self.rows, self.sharers = self.layout.partition.block_rows, self.layout.partition.sharers

    def _for_backward(self, count: int, dtype: DTypeLike = np.float32) -> Any:
        return allocate(count, dtype) if self.error else UNUSED

    def _own_slice(self, depth: int, place: int) -> Slice:
        is_hidden = depth < self.last
        rows = self.rows
        activation = self.net.layers[depth].activation
        owner, copy = (place, 0) if depth < self.summed else (0, place * self.arena.copy_size)
        first, stop = self.arena.slice_cuts(depth, self.sharers)[owner : owner + 2]
        places = [each for each in self.arena.panels[depth] if first <= each.first < stop]
        panels = [
            records.Panel(column=at - first, width=width, offset=o + copy)
            for at, width, o in places
        ]

        def matrix() -> Array:
            return allocate_matrix(rows + SPARE_ROWS, stop - first)

        fields = _marks(stop - first, rows, is_hidden and self.layout.skip_widths[depth + 1])
        if self.error:
            fields["deltas"] = deltas = matrix()
            fields["errors"] = matrix() if self.plan.sends_raw else deltas
            fields["steps"] = matrix() if self.layout.sinks[depth] == ADD else deltas
            if activation and ACTIVATIONS[activation].slope_needs_z:
                fields["z"] = matrix()
        fields |= {"panels": struct_array(panels), "panel_count": len(panels)}
        widest = max((each.width for each in places), default=0)
        return make_slice(first, stop - first, matrix(), widest_panel=widest, **fields)

    def _distorted(self, is_shared: bool = False) -> dict[str, Any]:
        if self.plan.warps is UNUSED:
            return {"distorted": UNUSED, "in_order": UNUSED, "shares_distorted": False}
        rows: Any = empty_source()
        rows.width, rows.element = self.layout.gates or self.widths[0], 8  # room for any type
        rows.rows = self.rows
        rows.data = allocate((self.rows + self.sharers) * rows.width, np.float64)
        in_order = np.arange(self.rows, dtype=np.int64)
        return {"distorted": rows, "in_order": in_order, "shares_distorted": is_shared}

    def _block(self, distorted: dict[str, Any] | None) -> records.Block:
        rows, width = self.rows, self.layout.gates or self.widths[0]
        values = UNUSED
        lists = dict.fromkeys(
            (
                "row_starts",
                "row_entries",
                "column_starts",
                "column_entries",
                "touched",
                "slots",
                "numbers",
            ),
            UNUSED,
        )
        if self.layout.listed:
            check_limit("non-zeros in a block of rows", self.entries, 2**30)
            staged = lists["row_entries"] = allocate(2 * self.entries, np.int32)
            lists["row_starts"] = allocate(rows + 1, np.int32)
            lists["column_starts"] = self._for_backward(width + 1, np.int32)
            if self.layout.operands[0] is TOUCHED:
                sizes = {
                    "touched": self.entries + TOUCHED_AHEAD + 1,
                    "slots": width,
                    "numbers": self.entries,
                }
                lists |= {name: allocate(size, np.int32) for name, size in sizes.items()}
            lists["column_entries"] = self._for_backward(2 * self.entries, np.int32)
        else:
            values = allocate_matrix(rows + SPARE_ROWS, width)
            staged = values.view(np.int32)
        if self.bins:
            lists["row_entries"] = allocate(4 * rows * width, np.int32)
            lists["row_starts"] = allocate(rows + 1, np.int32)
        targets = (
            allocate(rows * self.error.target_width).reshape(rows, -1) if self.error else UNUSED
        )
        return records.Block(
            **(distorted or self._distorted()),
            inputs=make_slice(0, width, values, **_marks(width, rows, self.layout.skip_widths[0])),
            input_errors=UNUSED,
            staged=staged,
            targets=targets,
            sample_weight=self._for_backward(rows),
            **lists,
        )

    def _layer(
        self, depth: int, place: int, below: list[Slice], here: list[Slice]
    ) -> records.Layer:
        """`below` and `here` have each sharer's slice."""
        groups, activation, dropout = self.net.layers[depth]
        owners = here if depth < self.summed else [here[place]]
        sources = below if 0 < depth < self.summed else [below[place]]
        sink = self.layout.sinks[depth] if self.layout.sinks else GATHER
        is_centred = depth == 0 and self.negative_centre is not UNUSED
        entries = [each.entry for each in ACTIVATION_KERNELS[activation]] if activation else None
        activate, differentiate = entries or (UNUSED, UNUSED)
        return records.Layer(
            own=here[place],
            slices=struct_array(owners),
            slice_count=len(owners),
            sources=struct_array(sources),
            source_count=len(sources),
            operand=_products(*self.layout.operands[depth][: 5 if self.error else 3]),
            sink=sink,
            centring=(DEFERRED if sink == ADD else CENTRED) if is_centred else UNCENTRED,
            **{"gates": UNUSED} | {name: _group(*each[1:]) for name, each in groups.items()},
            bias_row=self.arena.bias_row(depth),
            owns_bias=depth != self.summed or place == self.sharers - 1,
            activate=activate,
            differentiate=differentiate,
            dropout=dropout,
            flipped=UNUSED,
        )

    def _share(self, place: int, below: Slice, partials: Array) -> records.Share:
        partition, parts = self.layout.partition, [below]
        first_part, stop_part = self.arena.first_parts(self.sharers)[place : place + 2]
        if stop_part - first_part > 1:
            values = cast(Array, below.values)
            cuts = self.arena.part_cuts[first_part : stop_part + 1]
            parts = [make_slice(a, b - a, values[:, a - below.first :]) for a, b in pairwise(cuts)]
        return records.Share(
            sharers=self.sharers,
            place=place,
            unit_parts=partition.unit_parts,
            parts=struct_array(parts),
            first_part=first_part,
            part_count=len(parts),
            partials=partials,
            divides_rows=partition.divides_rows,
            copy=place * self.arena.copy_size,
            row_parts=partition.row_parts,
        )

    def _centre(self) -> records.Centre:
        negative = self.negative_centre
        arrays = dict.fromkeys(("biases", "drift", "overlaps"), UNUSED)
        if negative is UNUSED:
            return records.Centre(negative=UNUSED, norm=0.0, **arrays)
        length = max(padded(self.widths[1]), self.rows + LANES)
        norm = float(np.square(negative, dtype=np.float64).sum())
        return records.Centre(
            negative=negative, norm=norm, **{name: allocate(length) for name in arrays}
        )

    def _scratch(self) -> dict[str, Any]:
        piece = max(PIECE_FLOATS, max(MARKED_UNITS, TRANSPOSED_UNITS) * ROW_VECTORS * LANES)
        strip = SKIP_WIDTH if any(self.layout.skip_widths) else TILE_VECTORS * LANES
        backward = max(piece, max(self.widths[1:]) * strip) if self.error else 0
        widest = padded(max(self.widths)) + 2 * LANES + 32
        paired = max(
            (self.rows + 1) * widest // 2 + 32 * self.rows, PAIRED_DEPTH * ROW_VECTORS * LANES
        )
        return {
            **{
                name: allocate(paired) if PAIRED in self.layout.operands else UNUSED
                for name in ("paired_left", "paired_right")
            },
            "factors": self._for_backward(self.rows + LONGEST_STRIP),
            "totals": allocate(self.rows + SPARE_ROWS),
            "scratch": allocate(max(backward, padded(self.widths[-2]))),
            "transposed": self._for_backward(piece),
            "positions": allocate(self.widths[0] + 8, np.int32) if self.layout.listed else UNUSED,
            "coefficients": self._for_backward(4, np.float64),
        }

    def _sharing_workers(self, first_rank: int) -> list[Worker]:
        """The threads that share a block."""
        places, depths, partition = range(self.sharers), range(self.last + 1), self.layout.partition
        distorted = self._distorted(is_shared=True) if self.rows >= SHARED_DISTORTIONS else None
        blocks = [self._block(distorted) for _ in places]
        units = [[block.inputs for block in blocks]]
        units += [[self._own_slice(depth, place) for place in places] for depth in depths]
        turns = self._turns(units[1])
        losses = [self._for_backward(self.rows) for _ in places]
        if partition.divides_rows:  # each fills in some rows of the first's buffers
            (first, *others), losses = units[-1], losses[:1] * self.sharers
            shared = ("deltas", "errors", *["steps"] * (self.layout.sinks[-1] != ADD))
            for output, name in product(others, shared):
                setattr(output, name, getattr(first, name))
        partials = allocate_matrix(
            2 * partition.unit_parts * self.rows, self.widths[self.summed + 1]
        )
        return [
            Worker(
                plan=self.plan,
                rank=first_rank + place,
                share=on_own_lines(self._share(place, units[self.summed][place], partials)),
                layers=struct_array([self._layer(at, place, *units[at : at + 2]) for at in depths]),
                block=on_own_lines(blocks[place]),
                centre=on_own_lines(self._centre()),
                bins=self.bins.for_worker(self.rows, self.widths[1]) if self.bins else UNUSED,
                output=self.error.make_stage() if self.error else UNUSED,
                losses=losses[place],
                **self._scratch(),
                **turns[place],
            )
            for place in places
        ]

    def _single(self, place: int) -> Worker:
        """The whole net for one row, with a flipped copy of each layer after the first."""
        dense, no_skips = (DENSE,) * (self.last + 1), (0,) * (self.last + 1)
        layout = self.layout._replace(
            partition=Partition(1, 1), operands=dense, skip_widths=no_skips
        )
        (single,) = replace(self, layout=layout, negative_centre=UNUSED).workers()
        single.share.place = place  # so that only the first adds up the losses
        flipped = []
        for depth, (inputs, units) in enumerate(pairwise(self.widths[1:]), start=1):
            weights = allocate_matrix(padded(units) + 1 + units // inputs, inputs)
            single.layers[depth].flipped = cast(Any, weights)
            flipped.append(weights)
        vars(single)["flipped"] = flipped  # the array of layers hands out fresh views
        return single

    def _turns(self, firsts: list[Slice]) -> list[dict[str, Any]]:
        """For each sharer, whose steps in the first layer become a view of `taken`."""
        if not self.layout.partition.in_turn:
            return [dict.fromkeys(("single", "gram", "taken"), UNUSED)] * self.sharers
        gram, turns = allocate_matrix(self.rows + SPARE_ROWS, self.rows + SPARE_ROWS), []
        for place, own in enumerate(firsts):
            taken = allocate_matrix(self.rows + SPARE_ROWS, self.widths[1] + LANES)
            own.steps = cast(Any, taken[:, own.first :])
            turns.append({"single": self._single(place), "gram": gram, "taken": taken})
        return turns

    def workers(self) -> list[Worker]:
        firsts = range(0, self.layout.partition.threads, self.sharers)
        return [on_own_lines(each) for at in firsts for each in self._sharing_workers(at)]
