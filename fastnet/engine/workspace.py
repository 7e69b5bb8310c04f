"""Allocate each thread's buffers once, and describe them to the kernels."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.base.limits import check_limit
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

SPARE_ROWS = 3  # dot products read four rows at a time, and centring adds one


class Needs(NamedTuple):
    """What the buffers must hold, beyond what the plan and arena say."""

    activations: tuple[str, ...]
    entries: int  # the most non-zeros in a block, should they be listed
    learning: bool


def _add_marks(units: Slice, rows: int, skip_width: int) -> None:
    def marks(count: int, bits: int) -> NDArray[np.int64]:
        stride = padded(count, WORD_BITS)
        return allocate(stride * padded(bits, WORD_BITS) // WORD_BITS, np.int64).reshape(-1, stride)

    if skip_width and units.units:
        row_marks, unit_marks = marks(rows, units.units), marks(units.units, rows)
        units.set(skip_width=skip_width, row_marks=row_marks, unit_marks=unit_marks)


def _slice(arena: Arena, plan: Plan, depth: int, crew_rank: int, needs: Needs) -> Slice:
    owner = crew_rank if depth < plan.joint else 0
    first, stop = arena.slice_cuts(depth, plan.crew)[owner : owner + 2]
    copy = arena.copy_offset(depth, crew_rank)
    panels = [
        Panel(column=place.first - first, width=place.width, offset=place.offset + copy)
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
    if not arena.zeros.listed:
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


def _parts(arena: Arena, plan: Plan, below: Slice, crew_rank: int) -> dict[str, Any]:
    """A worker's fields for its units below the joint, cut for the partial sums."""
    first_part, stop_part = arena.first_parts(plan.crew)[crew_rank : crew_rank + 2]
    parts = [below]
    if stop_part - first_part > 1:
        values: NDArray[np.float32] = below.kept("values")
        parts = [
            Slice(first=a, units=b - a, width=padded(b - a), values=values[:, a - below.first :])
            for a, b in pairwise(arena.part_cuts[first_part : stop_part + 1])
        ]
    return {"parts": struct_array(parts), "first_part": first_part, "part_count": len(parts)}


def _layer(
    arena: Arena, plan: Plan, depth: int, crew_rank: int, units: list[list[Slice]], needs: Needs
) -> Layer:
    """`units` has a list for the inputs and for each layer, with each thread's slice."""
    below, here = units[depth : depth + 2]
    own = here[crew_rank]
    owners = here if depth < plan.joint else [own]
    sources = below if 0 < depth < plan.joint else [below[crew_rank]]
    layer = Layer(
        own=own,
        slices=struct_array(owners),
        slice_count=len(owners),
        sources=struct_array(sources),
        source_count=len(sources),
        listed=depth == 0 and arena.zeros.listed,
        centred=depth == 0 and bool(plan.lazy or plan.centred_columns),
        dots=depth == plan.last and 4 * own.units <= LANES <= arena.widths[depth] // 2,
        bias_row=arena.bias_row(depth),
        copy=arena.copy_offset(depth, crew_rank),
        owns_bias=depth != plan.joint or crew_rank == plan.crew - 1,
    )
    if depth < plan.last:
        activate, differentiate = ACTIVATION_KERNELS[needs.activations[depth]]
        layer.set(activate=activate.address, differentiate=differentiate.address)
    return layer


def _scratch(arena: Arena, plan: Plan, needs: Needs) -> dict[str, Any]:
    widths, rows = arena.widths, plan.block_rows
    piece = max(GRADIENT_FLOATS, MARKED_UNITS * ROW_VECTORS * LANES) * needs.learning
    back_width = SKIP_WIDTH if any(arena.zeros.skip_widths) else TILE_VECTORS * LANES
    return {
        "factors": allocate(rows + LONGEST_STRIP),
        "scratch": allocate(max(piece, max(widths[1:]) * back_width, padded(widths[-2]))),
        "totals": allocate(rows + SPARE_ROWS),
        "flipped": allocate_matrix(STRIP_UNITS * needs.learning, rows + 1),
        "flipped_gradient": allocate(piece),
        "positions": allocate(widths[0] + 8, np.int32),
        "centred_bias": allocate(padded(widths[1])),
        "drift": allocate(padded(widths[1])),
    }


def _crew(arena: Arena, plan: Plan, needs: Needs) -> list[Worker]:
    ranks, depths = range(plan.crew), range(plan.last + 1)
    blocks = [_block(arena, plan, needs) for _ in ranks]
    units = [[block.kept("inputs") for block in blocks]]
    units += [[_slice(arena, plan, depth, rank, needs) for rank in ranks] for depth in depths]
    losses = [allocate(plan.block_rows) for _ in ranks]
    if plan.shares_scoring:
        first, *others = units[-1]
        losses = losses[:1] * plan.crew
        for output in others:
            output.set(deltas=first.kept("deltas"), errors=first.kept("errors"))
    partials = allocate_matrix(2 * plan.unit_parts * plan.block_rows, arena.widths[plan.joint + 1])
    return [
        Worker(
            plan=plan,
            crew_rank=rank,
            layers=struct_array([_layer(arena, plan, each, rank, units, needs) for each in depths]),
            block=blocks[rank],
            partials=partials,
            losses=losses[rank],
            **_parts(arena, plan, units[plan.joint][rank], rank),
            **_scratch(arena, plan, needs),
        )
        for rank in ranks
    ]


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
