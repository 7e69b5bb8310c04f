"""Allocate each thread's buffers once, and describe them in the structs of `kernels.plan`.

That module defines worker, block, slice, panel and sharers. The buffers here are those that do not
depend on the operands. Each operand allocates its own: see `kernels.operands.definition`.
"""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise, product
from typing import Any, cast

import numpy as np

from fastnet.base.types import Array
from fastnet.engine.arena import Arena
from fastnet.engine.bins import Bins
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.layout import Layout
from fastnet.engine.net import Net
from fastnet.engine.partition import Partition
from fastnet.kernels import plan as records
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.kernels.compiled import Kernel
from fastnet.kernels.elementwise import ACTIVATION_KERNELS
from fastnet.kernels.machine import LANES, TILE_VECTORS
from fastnet.kernels.memory import EXTRA_ROWS, allocate, allocate_matrix, padded
from fastnet.kernels.operands.definition import Fields, Operand, Sizes
from fastnet.kernels.operands.dense import DENSE
from fastnet.kernels.output_stage import LONGEST_STRIP
from fastnet.kernels.plan import ADD, CENTRED, DEFERRED, GATHER, UNCENTRED, Slice, Source, Worker
from fastnet.kernels.products import SKIP_WIDTH
from fastnet.kernels.sinks import LARGEST_PIECE
from fastnet.kernels.structs import UNUSED, on_own_lines, struct_array

# From this many rows in a block, the sharers divide the work of distorting it. With fewer, the
# barrier that this needs would take more time than it saves.
SHARED_DISTORTIONS = 32


@cache
def _products(*kernels: Kernel) -> records.Products:
    """Compile an operand's kernels, given in the order of its fields, and list their addresses."""
    entries = (each.entry for each in kernels)
    return records.Products(**dict(zip(Operand._fields, entries, strict=False)))


@lru_cache(maxsize=64)
def _group(rate: float, decay: float, l2: float, sparsity: float) -> records.Group:
    return records.Group(rate=rate, decay=decay, l2=l2, sparsity=sparsity)


def make_slice(first: int, units: int, values: object, **others: object) -> Slice:
    """Describe `units` units from `first` on. Their z shares a buffer with `values` by default."""
    fields = {"z": values, **others}
    return Slice(first=first, units=units, width=padded(units), values=values, **fields)


@dataclass
class Workspace:
    """Builds a `Worker` for each thread. A thread's `place` is its index among the sharers."""

    net: Net
    layout: Layout
    arena: Arena
    plan: records.Plan
    negative_centre: Array  # minus the inputs' centre, if `kernels.centring` applies it
    bins: Bins | None
    entries: int  # the most non-zeros in a block
    error: ErrorKernel | None  # None if there is no backward pass

    def __post_init__(self) -> None:
        self.widths, self.last, self.summed = self.arena.widths, self.arena.last, self.arena.summed
        self.rows, self.sharers = self.layout.partition.block_rows, self.layout.partition.sharers
        columns = self.layout.binned_columns or self.widths[0]
        bins = self.bins.shared_fields if self.bins else {}
        self.sizes = Sizes(self.rows, columns, self.entries, self.widths, bool(self.error), bins)

    def _for_backward(self, count: int, dtype: type[np.floating] = np.float32) -> object:
        return allocate(count, dtype) if self.error else UNUSED

    def _matrix(self, columns: int) -> Array:
        return allocate_matrix(self.rows + EXTRA_ROWS, columns)

    def _input_buffers(self, depth: int, units: int) -> Fields:
        """Return what the operand of the layer at `depth` adds to a slice of its inputs."""
        operand = self.layout.operands[depth]
        return operand.slice_buffers(self.rows, units, self.layout.skip_widths[depth])

    def _own_slice(self, depth: int, place: int) -> Slice:
        """Allocate one thread's slice of the layer at `depth`."""
        owner, copy = (place, 0) if depth < self.summed else (0, place * self.arena.copy_size)
        first, stop = self.arena.slice_cuts(depth, self.sharers)[owner : owner + 2]
        units = stop - first
        panels = [
            records.Panel(column=each.first - first, width=each.width, offset=each.offset + copy)
            for each in self.arena.panels[depth]
            if first <= each.first < stop
        ]
        fields = self._input_buffers(depth + 1, units) if depth < self.last else {}
        if self.error:
            fields["deltas"] = deltas = self._matrix(units)
            fields["errors"] = self._matrix(units) if self.plan.sends_raw else deltas
            is_scaled = self.layout.sinks[depth] == ADD
            fields["scaled_deltas"] = self._matrix(units) if is_scaled else deltas
            if (name := self.net.layers[depth].activation) and ACTIVATIONS[name].slope_needs_z:
                fields["z"] = self._matrix(units)
        fields |= {"panels": struct_array(panels), "panel_count": len(panels)}
        widest = max((each.width for each in panels), default=0)
        return make_slice(first, units, self._matrix(units), widest_panel=widest, **fields)

    def _distorted(self, is_shared: bool = False) -> Fields:
        """Return a block's buffers for distorted rows, if there are any."""
        if self.plan.warps is UNUSED:
            return {}
        width = self.sizes.columns
        data = allocate((self.rows + self.sharers) * width, np.float64)  # This fits any type.
        rows = Source(data=data, element=8, rows=self.rows, width=width)
        in_order = np.arange(self.rows, dtype=np.int64)
        return {"distorted": rows, "in_order": in_order, "shares_distorted": is_shared}

    def _block(self, distorted: Fields) -> records.Block:
        fields = self.layout.operands[0].block_buffers(self.sizes)
        values = fields.pop("values", UNUSED)
        columns = self.sizes.columns
        inputs = make_slice(0, columns, values, **self._input_buffers(0, columns))
        if self.error:
            fields["targets"] = allocate(self.rows * self.error.target_width).reshape(self.rows, -1)
            fields["sample_weight"] = allocate(self.rows)
        return records.Block(inputs=inputs, **distorted, **fields)

    def _layer(
        self, depth: int, place: int, below: list[Slice], here: list[Slice]
    ) -> records.Layer:
        """Describe a layer to one thread. `below` and `here` hold a slice for each sharer."""
        layer, operand = self.net.layers[depth], self.layout.operands[depth]
        owners = here if depth < self.summed else [here[place]]
        x_slices = below if 0 < depth < self.summed else [below[place]]
        sink = self.layout.sinks[depth] if self.layout.sinks else GATHER
        centring = UNCENTRED
        if depth == 0 and self.negative_centre is not UNUSED:
            centring = DEFERRED if sink == ADD else CENTRED
        kernels = [operand.prepare, operand.multiply, operand.dot]
        if self.error:  # Prediction need not compile these.
            kernels += [operand.gradient, operand.send_back]
        fields: Fields = {name: _group(*each.settings) for name, each in layer.groups.items()}
        if layer.activation:
            activate, differentiate = ACTIVATION_KERNELS[layer.activation]
            fields |= {"activate": activate.entry, "differentiate": differentiate.entry}
        return records.Layer(
            own=here[place],
            slices=struct_array(owners),
            slice_count=len(owners),
            x_slices=struct_array(x_slices),
            x_slice_count=len(x_slices),
            operand=_products(*kernels),
            sink=sink,
            centring=centring,
            bias_row=self.arena.bias_row(depth),
            owns_bias=depth != self.summed or place == self.sharers - 1,
            dropout=layer.dropout,
            **fields,
        )

    def _share(self, place: int, below: Slice, partials: Array) -> records.Share:
        """Describe one thread's partial sums. `below` is its slice of the summed layer's inputs."""
        partition = self.layout.partition
        parts = [below]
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
        if self.negative_centre is UNUSED:
            return records.Centre()
        length = max(padded(self.widths[1]), self.rows + LANES)
        arrays = {name: allocate(length) for name in ("biases", "drift", "overlaps")}
        norm = float(np.square(self.negative_centre, dtype=np.float64).sum())
        return records.Centre(negative=self.negative_centre, norm=norm, **arrays)

    def _scratch(self) -> Fields:
        """Return a worker's scratch buffers: the common ones, and those of its operands."""
        band = SKIP_WIDTH if any(self.layout.skip_widths) else TILE_VECTORS * LANES
        backward = max(LARGEST_PIECE, max(self.widths[1:]) * band) if self.error else 0
        fields = {
            "factors": self._for_backward(self.rows + LONGEST_STRIP),
            "totals": allocate(self.rows + EXTRA_ROWS),
            "scratch": allocate(max(backward, padded(self.widths[-2]))),
            "coefficients": self._for_backward(4, np.float64),  # An optimiser has four.
        }
        for worker_buffers in {each.worker_buffers for each in self.layout.operands}:
            fields |= worker_buffers(self.sizes)
        return fields

    def _sharing_workers(self, first_rank: int) -> list[Worker]:
        """Build the workers of the threads that share a block."""
        places, depths = range(self.sharers), range(self.last + 1)
        partition = self.layout.partition
        shared = self._distorted(is_shared=True) if self.rows >= SHARED_DISTORTIONS else None
        blocks = [self._block(shared or self._distorted()) for _ in places]
        units = [[block.inputs for block in blocks]]
        units += [[self._own_slice(depth, place) for place in places] for depth in depths]
        per_sample = self._per_sample_fields(units[1])
        losses = [self._for_backward(self.rows) for _ in places]
        if partition.divides_rows:  # Each thread fills in some rows of the first one's buffers.
            losses = losses[:1] * self.sharers
            names = ["deltas", "errors"]
            if self.layout.sinks[-1] != ADD:
                names.append("scaled_deltas")
            for output, name in product(units[-1][1:], names):
                setattr(output, name, getattr(units[-1][0], name))
        partial_rows = 2 * partition.unit_parts * self.rows
        partials = allocate_matrix(partial_rows, self.widths[self.summed + 1])
        return [
            Worker(
                plan=self.plan,
                rank=first_rank + place,
                share=on_own_lines(self._share(place, units[self.summed][place], partials)),
                layers=struct_array([self._layer(at, place, *units[at : at + 2]) for at in depths]),
                block=on_own_lines(blocks[place]),
                centre=on_own_lines(self._centre()),
                output=self.error.make_stage() if self.error else UNUSED,
                losses=losses[place],
                **self._scratch(),
                **per_sample[place],
            )
            for place in places
        ]

    def _row_worker(self, place: int) -> Worker:
        """Build a worker that takes one row through transposed copies of the later layers."""
        dense, no_skips = (DENSE,) * (self.last + 1), (0,) * (self.last + 1)
        alone = Partition(block_rows=1, job_rows=1)
        layout = self.layout._replace(partition=alone, operands=dense, skip_widths=no_skips)
        (worker,) = replace(self, layout=layout, negative_centre=UNUSED).workers()
        worker.share.place = place  # Only the first place adds up the losses.
        # Indexing `layers` gives a temporary view, so the worker must keep the copies alive.
        copies = vars(worker)["copies"] = []
        # Each copy has a row for each padded unit, and then enough rows to hold the biases.
        for depth, (inputs, units) in enumerate(pairwise(self.widths[1:]), start=1):
            copies.append(allocate_matrix(padded(units) + 1 + units // inputs, inputs))
            worker.layers[depth].weights_t = cast(Any, copies[-1])
        return worker

    def _per_sample_fields(self, first_layer: list[Slice]) -> list[Fields]:
        """Return each sharer's buffers for per-sample SGD, and point `scaled_deltas` into them."""
        if not self.layout.partition.per_sample:
            return [{}] * self.sharers
        gram = self._matrix(self.rows + EXTRA_ROWS)
        fields: list[Fields] = []
        for place, own in enumerate(first_layer):
            s = self._matrix(self.widths[1] + LANES)  # `kernels.per_sample` defines s.
            own.scaled_deltas = cast(Any, s[:, own.first :])
            fields.append({"row_worker": self._row_worker(place), "gram": gram, "row_deltas": s})
        return fields

    def workers(self) -> list[Worker]:
        firsts = range(0, self.layout.partition.threads, self.sharers)
        return [on_own_lines(each) for at in firsts for each in self._sharing_workers(at)]
