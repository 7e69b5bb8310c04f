"""The choices that shape the step: the partition, and each layer's operand and sink.

They are made here, once for a run. They fix the bits, so the thread count must not affect them.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from fastnet.engine.costs import COSTS
from fastnet.engine.net import Layer, Net
from fastnet.engine.partition import (
    PART_UNITS,
    Partition,
    block_limit,
    choose_partition,
    count_weights,
)
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.kernels.machine import L2_FLOATS, LANES
from fastnet.kernels.memory import padded
from fastnet.kernels.operands.binned import BINNED
from fastnet.kernels.operands.definition import Operand
from fastnet.kernels.operands.dense import DENSE, dot_dense, multiply_by_dots
from fastnet.kernels.operands.listed import LISTED, SCATTERED
from fastnet.kernels.operands.marked import MARKED, MARKED_INPUTS
from fastnet.kernels.operands.paired import PAIRED
from fastnet.kernels.operands.streamed import STREAMED
from fastnet.kernels.operands.touched import TOUCHED
from fastnet.kernels.plan import ADD, GATHER, STEP
from fastnet.kernels.products import SKIP_WIDTH

FEWEST_MARKED_ROWS = 8
MOST_MARKED_INPUTS = 2**16  # marked rows are held dense
SWEPT_WEIGHTS = 2**26  # in one compiled call, so that Ctrl-C is soon heard
FEWEST_PAIRED_UNITS = 48  # on each side of a layer, for its product to repay rounding both
FEWEST_TALL_ROWS = 16  # for a product to repay rounding, or to hide fetching
STREAMED_CACHES = 4  # times the second-level cache, past which a layer comes from further away
TURN_ROWS = 32
SHARED_TURN_WORK = 16  # times `barrier_work`, in a block's first layer, that earn a team
PREDICTED_ROWS = 96  # in a block


class Steps(NamedTuple):
    """What the layout needs to know of the steps that will be taken."""

    moments: int = 0
    plain: bool = False  # the optimiser's direction is the gradient itself
    lazy: bool = False  # it leaves a weight alone whose gradient is 0
    sends_raw: bool = False  # the split backward pass
    bfloat16: bool = False  # may be used for products


ANY_STEPS = Steps()


class Layout(NamedTuple):
    partition: Partition
    operands: tuple[Operand, ...]
    skip_widths: tuple[int, ...]  # each layer's narrowest product that uses marks; 0 for none
    sinks: tuple[int, ...]  # empty for prediction alone
    keeps_zeros: bool  # the inputs' zeros stay zeros, so `kernels.centring` must centre them
    gates: int  # one for each column, if the first operand is binned

    @property
    def listed(self) -> bool:
        return self.operands[0].readers is LISTED.readers


def _first_operand(
    density: float, inputs: int, fan_out: int, rows: int, dense_gain: int
) -> Operand:
    """The cheapest on two threads."""
    vectors = padded(fan_out) // LANES
    costs = [
        (COSTS.dense(vectors, rows) / dense_gain, DENSE),
        (COSTS.listed(vectors, rows, density), LISTED),
    ]
    if rows >= FEWEST_MARKED_ROWS and inputs <= MOST_MARKED_INPUTS:
        strips = max(-(-fan_out // SKIP_WIDTH), min(fan_out // PART_UNITS, 2))
        costs.append((COSTS.marked(vectors, rows, density, strips), MARKED_INPUTS))
    return min(costs, key=lambda pair: pair[0])[1]


def _skip_width(density: float, rows: int) -> int:
    paying = (
        vectors * LANES
        for vectors in range(1, SKIP_WIDTH // LANES + 1)
        if COSTS.marked(vectors, rows, density) < COSTS.dense(vectors, rows)
    )
    return next(paying, 0) if rows >= FEWEST_MARKED_ROWS else 0


def _hidden_skip_widths(net: Net, rows: int) -> Iterator[int]:
    widths = net.widths
    for depth, (_, activation, dropout) in enumerate(net.layers[:-1], start=1):
        sparsity = ACTIVATIONS[activation].sparsity if activation else 0
        width = sparsity and _skip_width((1 - sparsity) * (1 - dropout), min(rows, widths[depth]))
        yield int(width) if max(widths[depth - 1], widths[depth + 1]) >= width else 0


def _operands(
    first: Operand, skips: tuple[int, ...], widths: tuple[int, ...]
) -> tuple[Operand, ...]:
    operands = [first, *(MARKED if width else DENSE for width in skips[1:])]
    if 4 * widths[-1] <= LANES <= widths[-2] // 2 and operands[-1].dot is dot_dense:
        operands[-1] = operands[-1]._replace(multiply=multiply_by_dots)
    return tuple(operands)


def _only_adds(layer: Layer) -> bool:
    """Whether, under plain SGD, its step is just one rate times the gradient."""
    rate, groups = layer.groups["weights"].rate, layer.groups.values()
    is_plain = all(each.rate in (0, rate) and not any(each[2:]) for each in groups)
    return rate > 0 and is_plain and "gates" not in layer.groups


def _sinks(net: Net, partition: Partition, plain: bool, keeps_zeros: bool) -> tuple[int, ...]:
    if partition.batch_blocks > 1:
        return (GATHER,) * len(net.layers)
    adds = partition.in_turn or (plain and keeps_zeros and _only_adds(net.layers[0]))
    return ADD if adds else STEP, *[ADD if partition.in_turn else STEP] * (len(net.layers) - 1)


def _takes_turns(net: Net, first: Operand, batch_rows: int, steps: Steps) -> bool:
    """Whether `kernels.turns` applies. Each thread then repeats the later layers, in its cache."""
    widths = net.widths
    is_per_sample = batch_rows == 1 and steps.plain and all(map(_only_adds, net.layers))
    fits = count_weights(widths[1:]) <= L2_FLOATS and block_limit(widths, widths[0]) >= TURN_ROWS
    return is_per_sample and fits and first is not LISTED


def _is_lazy(layer: Layer, first: Operand, steps: Steps) -> bool:
    """Whether a step may skip the weights of the columns that its batch leaves at zero."""
    return steps.lazy and first is LISTED and not any(layer.groups["weights"][2:])


def _partition(
    net: Net, multiplied: float, rows: int, threads: int, moments: int, is_lazy: bool, in_turn: bool
) -> Partition:
    """`multiplied` is how many of a row's inputs are."""
    widths = net.widths
    if is_lazy:  # the first layer counts only as the rows that a batch touches
        widths = (int(min(widths[0], multiplied * rows + 1)), *widths[1:])
    if in_turn and multiplied * widths[1] * rows <= SHARED_TURN_WORK * COSTS.barrier_work:
        threads = 1  # they would share only the first layer
    # A gate's gradient sums over all the units, so threads cannot take slices of them.
    chosen = choose_partition(
        widths, multiplied, rows, moments, threads, not net.gates, not is_lazy
    )
    return (
        chosen._replace(in_turn=True, divides_rows=False, repeated_layers=0) if in_turn else chosen
    )


def _dense_forms(
    layout: Layout, widths: tuple[int, ...], paired: list[bool], moments: int
) -> Iterator[Operand]:
    """The layout's operands, with each dense one in the form that suits its size."""
    is_tall = layout.partition.block_rows >= FEWEST_TALL_ROWS and STEP in layout.sinks
    for depth, operand in enumerate(layout.operands):
        is_large = (1 + moments) * widths[depth] * widths[depth + 1] > STREAMED_CACHES * L2_FLOATS
        skips_deltas = any(layout.skip_widths[depth + 1 : depth + 2])
        streams = is_tall and is_large and not skips_deltas
        yield (
            operand
            if operand is not DENSE
            else PAIRED
            if paired[depth]
            else STREAMED
            if streams
            else DENSE
        )


def training_layout(
    net: Net, density: float | None, batch_rows: int, threads: int, steps: Steps = ANY_STEPS
) -> Layout:
    """`density` is the inputs' share of non-zeros, or None if they must be centred in full."""
    widths, pairs = net.widths, steps.bfloat16 and batch_rows >= FEWEST_TALL_ROWS
    paired = [pairs and min(sizes) >= FEWEST_PAIRED_UNITS for sizes in pairwise(widths)]

    def first_operand(rows: int) -> Operand:
        if net.gates or density is None:
            return BINNED if net.gates else DENSE
        return _first_operand(density, widths[0], widths[1], rows, 2 if paired[0] else 1)

    in_turn = _takes_turns(net, first_operand(TURN_ROWS), batch_rows, steps)
    rows = TURN_ROWS if in_turn else batch_rows
    first = first_operand(rows)
    is_lazy, keeps_zeros = _is_lazy(net.layers[0], first, steps), first not in (DENSE, BINNED)
    # The split backward pass sends errors through a unit whose output is 0, so it skips none.
    hidden = (
        0 if steps.sends_raw or any(paired[depth : depth + 2]) else width
        for depth, width in enumerate(_hidden_skip_widths(net, batch_rows))
    )
    skip_widths = (LANES * (first is MARKED_INPUTS), *hidden)
    multiplied = 2 * net.gates or widths[0] * ((density or 0) if keeps_zeros else 1)
    partition = _partition(net, multiplied, rows, threads, steps.moments, is_lazy, in_turn)
    sinks = _sinks(net, partition, steps.plain, keeps_zeros)
    if first is LISTED and sinks[0] == ADD and multiplied * partition.block_rows < 2 * widths[0]:
        first = SCATTERED  # too few entries to repay sorting them
    if is_lazy and sinks[0] == STEP:
        first = TOUCHED
    else:  # each step sweeps every weight, but for a first layer that is only added to
        most = max(SWEPT_WEIGHTS // (count_weights(widths[sinks[0] == ADD :]) or 1), 1)
        partition = partition._replace(job_rows=min(partition.job_rows, most * rows))
    operands = _operands(first, skip_widths, widths)
    layout = Layout(partition, operands, skip_widths, sinks, keeps_zeros, net.gates)
    return layout._replace(operands=tuple(_dense_forms(layout, widths, paired, steps.moments)))


def prediction_layout(net: Net, density: float | None, keeps_zeros: bool) -> Layout:
    widths, no_skips = net.widths, (0,) * len(net.layers)
    vectors = padded(widths[1]) // LANES
    listed = density is not None and COSTS.listed(vectors, 128, density) < COSTS.dense(vectors, 128)
    block_rows = min(PREDICTED_ROWS, block_limit(widths, widths[0]))
    partition = Partition(block_rows, job_rows=2**32 // sum(a * b for a, b in pairwise(widths)))
    first = BINNED if net.gates else LISTED if listed else DENSE
    keeps_zeros = (listed or keeps_zeros) and not net.gates
    return Layout(
        partition, _operands(first, no_skips, widths), no_skips, (), keeps_zeros, net.gates
    )
