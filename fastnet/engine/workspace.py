"""Allocate each thread's buffers once, and describe them to the kernels."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.engine.arena import Arena
from fastnet.engine.split import Split
from fastnet.kernels.elementwise import ACTIVATION_KERNELS
from fastnet.kernels.gradients import GRADIENT_FLOATS, MARKED_UNITS, STRIP_UNITS
from fastnet.kernels.language import WORD_BITS
from fastnet.kernels.machine import LANES, ROW_VECTORS, TILE_VECTORS
from fastnet.kernels.memory import allocate, allocate_matrix, padded, struct_array
from fastnet.kernels.plan import Block, Layer, Panel, Plan, Slice, Worker
from fastnet.kernels.products import SKIP_WIDTH
from fastnet.kernels.scoring import LONGEST_STRIP, Scorer
from fastnet.limits import check_limit

SPARE_ROWS = 3  # dot products read four rows at a time, and centring adds one


class Needs(NamedTuple):
    """What the buffers must hold, beyond what the plan and arena say."""

    activations: tuple[str, ...]
    entries: int | None  # the most non-zeros in a block; None for dense blocks
    learning: bool


def _add_marks(units: Slice, rows: int, skip_width: int) -> None:
    def marks(count: int, bits: int) -> NDArray[np.int64]:
        stride = padded(count, WORD_BITS)
        return allocate(stride * padded(bits, WORD_BITS) // WORD_BITS, np.int64).reshape(-1, stride)

    if skip_width and units.units:
        row_marks, unit_marks = marks(rows, units.units), marks(units.units, rows)
        units.set(marked=1, skip_width=skip_width, row_marks=row_marks, unit_marks=unit_marks)


def _slice(arena: Arena, plan: Plan, depth: int, owner: int, needs: Needs) -> Slice:
    first, stop = arena.slice_cuts(depth, plan.crew)[owner : owner + 2]
    panels = [
        Panel(column=place.first - first, width=place.width, offset=place.offset)
        for place in arena.panels[depth]
        if first <= place.first < stop
    ]
    units = Slice(
        first=first,
        units=stop - first,
        width=padded(stop - first),
        values=allocate_matrix(plan.block_rows + SPARE_ROWS, stop - first),
        panels=struct_array(panels),
        panel_count=len(panels),
        widest_panel=max((panel.width for panel in panels), default=0),
    )
    if depth < plan.last:
        _add_marks(units, plan.block_rows, arena.zeros.skip_width(depth + 1))
    if needs.learning:
        deltas = allocate_matrix(plan.block_rows + 1, stop - first)
        errors = allocate_matrix(plan.block_rows, stop - first) if plan.sends_raw else deltas
        units.set(deltas=deltas, errors=errors)
    return units


def _block(arena: Arena, plan: Plan, needs: Needs) -> Block:
    rows, width = plan.block_rows, arena.widths[0]
    inputs, block = Slice(units=width, width=padded(width)), Block()
    if needs.entries is None:
        inputs.set(values=allocate_matrix(rows + SPARE_ROWS, width))
        _add_marks(inputs, rows + 1, arena.zeros.skip_width(0))
    else:
        check_limit("non-zeros in a block of rows", needs.entries + width, 2**30)
        block.set(
            row_starts=allocate(rows + 1, np.int32),
            row_entries=allocate(2 * needs.entries, np.int32),
        )
        if needs.learning and not plan.scatters:
            block.set(
                column_starts=allocate(width + 1, np.int32),
                column_entries=allocate(2 * (needs.entries + width), np.int32),
            )
    block.set(inputs=inputs)
    if needs.learning:
        row_weights = allocate(rows)
        row_weights[:] = 1
        targets = allocate(rows * plan.target_width).reshape(rows, -1)
        block.set(overlaps=allocate(rows + SPARE_ROWS), targets=targets, row_weights=row_weights)
    return block


def _output_sources(arena: Arena, plan: Plan, hidden: Slice, crew_rank: int) -> list[Slice]:
    """The thread's units of the last hidden layer, cut into the output's parts."""
    first_part, stop_part = arena.first_parts(plan.crew)[crew_rank : crew_rank + 2]
    values: NDArray[np.float32] = hidden.kept("values")
    return [
        Slice(
            first=first,
            units=stop - first,
            width=padded(stop - first),
            values=values[:, first - hidden.first :],
        )
        for first, stop in pairwise(arena.part_cuts[first_part : stop_part + 1])
    ]


def _layers(
    arena: Arena, plan: Plan, slices: list[list[Slice]], block: Block, crew_rank: int, needs: Needs
) -> Any:
    layers = []
    for depth, owners in enumerate(slices):
        layer = Layer(
            slices=struct_array(owners),
            slice_count=len(owners),
            listed=depth == 0 and arena.zeros.listed,
            centred=depth == 0 and bool(plan.lazy or plan.centred_columns),
            bias_row=arena.bias_row(depth),
        )
        sources = slices[depth - 1] if depth else [block.kept("inputs")]
        if depth < plan.last:
            activate, differentiate = ACTIVATION_KERNELS[needs.activations[depth]]
            layer.set(activate=activate.address, differentiate=differentiate.address)
            layer.set(own=owners[crew_rank], owns_bias=True)
        else:
            layer.set(own=owners[0], owns_bias=crew_rank == plan.crew - 1)
            layer.dots = 4 * arena.widths[-1] <= LANES <= arena.widths[-2] // 2
            sources = (
                _output_sources(arena, plan, sources[crew_rank], crew_rank) if depth else sources
            )
        layer.set(sources=struct_array(sources), source_count=len(sources))
        layers.append(layer)
    return struct_array(layers)


def _crew(arena: Arena, plan: Plan, needs: Needs) -> list[Worker]:
    widths, rows, last = arena.widths, plan.block_rows, plan.last
    hidden = [
        [_slice(arena, plan, depth, owner, needs) for owner in range(plan.crew)]
        for depth in range(last)
    ]
    partials = allocate_matrix(2 * plan.unit_parts * rows, widths[-1])
    piece = max(GRADIENT_FLOATS, MARKED_UNITS * ROW_VECTORS * LANES) * needs.learning
    back_width = SKIP_WIDTH if any(arena.zeros.skip_widths) else TILE_VECTORS * LANES
    workers: list[Worker] = []
    for crew_rank in range(plan.crew):
        output, losses = _slice(arena, plan, last, 0, needs), allocate(rows)
        block = _block(arena, plan, needs)
        if crew_rank == 0:
            first_output, first_losses = output, losses
        elif plan.shares_scoring:
            output.set(deltas=first_output.kept("deltas"), errors=first_output.kept("errors"))
            losses = first_losses
        worker = Worker(
            plan=plan,
            crew_rank=crew_rank,
            first_part=arena.first_parts(plan.crew)[crew_rank],
            layers=_layers(arena, plan, [*hidden, [output]], block, crew_rank, needs),
            block=block,
            partials=partials,
            losses=losses,
            factors=allocate(rows + LONGEST_STRIP),
            scratch=allocate(max(piece, max(widths[1:]) * back_width, padded(widths[-2]))),
            totals=allocate(rows + SPARE_ROWS),
            flipped=allocate_matrix(STRIP_UNITS * needs.learning, rows + 1),
            flipped_gradient=allocate(piece),
            positions=allocate(widths[0] + 8, np.int32),
            centred_bias=allocate(padded(widths[1])),
            drift=allocate(padded(widths[1])),
        )
        workers.append(worker)
    return workers


def make_workers(
    arena: Arena, plan: Plan, split: Split, needs: Needs, scorers: list[Scorer]
) -> list[Worker]:
    """A worker for each thread, each on cache lines of its own."""
    workers = [w for _ in range(split.threads // split.crew) for w in _crew(arena, plan, needs)]
    for rank, worker in enumerate(workers):
        worker.rank = rank
        if scorers:
            worker.set(scorer=scorers[rank])
    return [struct_array([worker])[0] for worker in workers]
