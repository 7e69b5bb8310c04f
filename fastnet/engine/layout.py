"""Choose how a net is computed: the partition, and each layer's operand and sink.

The *partition* is how threads share a batch. An *operand* is the form of a layer's inputs, such as
dense or sparse, and a *sink* is where its gradient goes: see `kernels.operands` and
`kernels.sinks`. `kernels.plan` defines block, job, panel, stage, marks and gate.

The choices are made once for a run. They fix the order of the sums, and so every bit of the result.
For that reason the thread count must not affect them.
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

FEWEST_MARKED_ROWS = 8  # With fewer rows, marks cost more than they save.
MOST_MARKED_INPUTS = 2**16  # Marked rows are stored with their zeros, so their width is limited.
# A job makes at most this many updates of single weights. Python handles Ctrl-C only between jobs,
# so they must be short.
SWEPT_WEIGHTS = 2**26
# bfloat16 saves more time than the conversion takes only if a layer has this many inputs and units.
FEWEST_PAIRED_UNITS = 48
# With fewer rows, each weight is used too few times to be worth converting to bfloat16, and a
# product ends too soon to prefetch the next one's weights.
FEWEST_TALL_ROWS = 16
# A layer's weights are prefetched (STREAMED) if they and their moments are over this many times the
# size of the second-level cache.
STREAMED_CACHES = 4
PER_SAMPLE_ROWS = 32  # the rows in a block of per-sample SGD
# Per-sample SGD uses several threads only if a block's multiply-adds in the first layer are over
# this many times `COSTS.barrier_work`.
PER_SAMPLE_TEAM_WORK = 16
PREDICTED_ROWS = 96  # the rows in a block, when predicting


class StepRule(NamedTuple):
    """What the layout needs to know about the optimiser and the backward pass."""

    moments: int = 0  # how many running averages the optimiser keeps for each parameter
    plain: bool = False  # whether the update is just -rate times the gradient, as in plain SGD
    lazy: bool = False  # whether the optimiser leaves a weight alone if its gradient is 0
    sends_raw: bool = False  # whether `backprop` is "split": see `kernels.plan.Plan.sends_raw`
    bfloat16: bool = False  # whether products may be taken in bfloat16


DEFAULT_RULE = StepRule()


class Layout(NamedTuple):
    """The choices for one net. Each tuple has an element for each layer."""

    partition: Partition
    operands: tuple[Operand, ...]
    # A product skips the zeros in a layer's inputs if its result has at least this many columns. A
    # value of 0 means that those inputs have no marks.
    skip_widths: tuple[int, ...]
    sinks: tuple[int, ...]  # empty for prediction alone
    # If this is True, the rows are scaled but not shifted as they are read, so a zero stays zero.
    # `kernels.centring` then accounts for the shift.
    keeps_zeros: bool
    binned_columns: int  # how many columns are binned; 0 unless the first operand is BINNED


def _first_operand(
    density: float, inputs: int, fan_out: int, rows: int, dense_speedup: int
) -> Operand:
    """Return the operand for the first layer that is cheapest on two threads.

    `dense_speedup` is how many times faster than float32 a dense product would be: 2 in bfloat16.
    """
    vectors = padded(fan_out) // LANES
    costs = [
        (COSTS.dense(vectors, rows) / dense_speedup, DENSE),
        (COSTS.listed(vectors, rows, density), LISTED),
    ]
    if rows >= FEWEST_MARKED_ROWS and inputs <= MOST_MARKED_INPUTS:
        # Each panel of weights walks through the marks again. Two threads need at least two panels,
        # if the layer is wide enough to divide.
        panels = max(-(-fan_out // SKIP_WIDTH), min(fan_out // PART_UNITS, 2))
        costs.append((COSTS.marked(vectors, rows, density, panels), MARKED_INPUTS))
    return min(costs, key=lambda pair: pair[0])[1]


def _skip_width(density: float, rows: int) -> int:
    """Return the fewest columns at which a product gains by skipping zeros, or 0 if none does."""
    paying = (
        vectors * LANES
        for vectors in range(1, SKIP_WIDTH // LANES + 1)
        if COSTS.marked(vectors, rows, density) < COSTS.dense(vectors, rows)
    )
    return next(paying, 0) if rows >= FEWEST_MARKED_ROWS else 0


def _hidden_skip_widths(net: Net, rows: int) -> Iterator[int]:
    """Yield the `_skip_width` of each hidden layer's outputs, or 0 if no product is so wide."""
    widths = net.widths
    for depth, (_, activation, dropout) in enumerate(net.layers[:-1], start=1):
        sparsity = ACTIVATIONS[activation].sparsity if activation else 0
        width = sparsity and _skip_width((1 - sparsity) * (1 - dropout), min(rows, widths[depth]))
        yield int(width) if max(widths[depth - 1], widths[depth + 1]) >= width else 0


def _operands(
    first: Operand, skips: tuple[int, ...], widths: tuple[int, ...]
) -> tuple[Operand, ...]:
    """Choose each layer's operand. A last layer with very few units uses dot products."""
    operands = [first, *(MARKED if width else DENSE for width in skips[1:])]
    # "Very few" means at most a quarter of a vector, with at least two vectors of inputs.
    if 4 * widths[-1] <= LANES <= widths[-2] // 2 and operands[-1].dot is dot_dense:
        operands[-1] = operands[-1]._replace(multiply=multiply_by_dots)
    return tuple(operands)


def _only_adds(layer: Layer) -> bool:
    """Return whether, under plain SGD, the layer's update is just one rate times the gradient."""
    rate = layer.groups["weights"].rate
    groups = layer.groups.values()
    is_plain = all(each.rate in (0, rate) and not each.is_penalised for each in groups)
    return rate > 0 and is_plain and "gates" not in layer.groups


def _sinks(net: Net, partition: Partition, plain: bool, keeps_zeros: bool) -> tuple[int, ...]:
    """Choose each layer's sink."""
    if partition.batch_blocks > 1:
        return (GATHER,) * len(net.layers)
    if partition.per_sample:
        return (ADD,) * len(net.layers)
    adds = plain and keeps_zeros and _only_adds(net.layers[0])
    return ADD if adds else STEP, *[STEP] * (len(net.layers) - 1)


def _is_per_sample(net: Net, first: Operand, batch_rows: int, rule: StepRule) -> bool:
    """Return whether `kernels.per_sample` applies. The later layers must fit in a core's cache."""
    widths = net.widths
    is_plain = batch_rows == 1 and rule.plain and all(map(_only_adds, net.layers))
    has_room = block_limit(widths, widths[0]) >= PER_SAMPLE_ROWS
    return is_plain and has_room and count_weights(widths[1:]) <= L2_FLOATS and first is not LISTED


def _is_lazy(layer: Layer, first: Operand, rule: StepRule) -> bool:
    """Return whether a step may skip the weights of the columns that are 0 throughout its batch."""
    return rule.lazy and first is LISTED and not layer.groups["weights"].is_penalised


def _partition(
    net: Net, inputs: float, rows: int, threads: int, moments: int, is_lazy: bool, per_sample: bool
) -> Partition:
    """Choose the partition. `inputs` is how many of a row's inputs are multiplied."""
    widths = net.widths
    if is_lazy:  # Only the rows of weights that a batch touches count.
        widths = (int(min(widths[0], inputs * rows + 1)), *widths[1:])
    if per_sample and inputs * widths[1] * rows <= PER_SAMPLE_TEAM_WORK * COSTS.barrier_work:
        threads = 1  # Threads would share only the first layer, which is too small.
    # Each binned column has a gate, a learned multiplier, whose gradient is a sum over all the
    # first layer's units. So threads cannot divide those units among themselves.
    by_units = not net.binned_columns
    chosen = choose_partition(widths, inputs, rows, moments, threads, by_units, not is_lazy)
    if per_sample:
        return chosen._replace(per_sample=True, divides_rows=False, repeated_layers=0)
    return chosen


def _dense_forms(
    layout: Layout, widths: tuple[int, ...], paired: list[bool], moments: int
) -> Iterator[Operand]:
    """Yield the layout's operands, with PAIRED or STREAMED for DENSE where that is faster."""
    is_tall = layout.partition.block_rows >= FEWEST_TALL_ROWS and STEP in layout.sinks
    for depth, operand in enumerate(layout.operands):
        is_large = (1 + moments) * widths[depth] * widths[depth + 1] > STREAMED_CACHES * L2_FLOATS
        skips_deltas = any(layout.skip_widths[depth + 1 : depth + 2])
        if operand is DENSE and paired[depth]:
            yield PAIRED
        elif operand is DENSE and is_tall and is_large and not skips_deltas:
            yield STREAMED
        else:
            yield operand


def training_layout(
    net: Net, density: float | None, batch_rows: int, threads: int, rule: StepRule = DEFAULT_RULE
) -> Layout:
    """Choose the layout for training.

    `density` is the fraction of the inputs that are not zero. It is None if they must be centred as
    they are read, which leaves no zeros to skip.
    """
    widths = net.widths
    pairs = rule.bfloat16 and batch_rows >= FEWEST_TALL_ROWS
    paired = [pairs and min(sizes) >= FEWEST_PAIRED_UNITS for sizes in pairwise(widths)]

    def first_operand(rows: int) -> Operand:
        if net.binned_columns or density is None:
            return BINNED if net.binned_columns else DENSE
        # A dense product counts as twice as fast if it will be in bfloat16.
        return _first_operand(density, widths[0], widths[1], rows, 2 if paired[0] else 1)

    per_sample = _is_per_sample(net, first_operand(PER_SAMPLE_ROWS), batch_rows, rule)
    rows = PER_SAMPLE_ROWS if per_sample else batch_rows
    first = first_operand(rows)
    is_lazy = _is_lazy(net.layers[0], first, rule)
    keeps_zeros = first not in (DENSE, BINNED)
    # The split backward pass sends errors through a unit whose output is 0, so it skips none.
    hidden = (
        0 if rule.sends_raw or any(paired[depth : depth + 2]) else width
        for depth, width in enumerate(_hidden_skip_widths(net, batch_rows))
    )
    skip_widths = (LANES if first is MARKED_INPUTS else 0, *hidden)
    # This is how many rows of weights one sample reads. A binned column reads two rows of a table.
    multiplied: float = 2 * net.binned_columns or widths[0]
    if keeps_zeros:
        multiplied *= density or 0
    partition = _partition(net, multiplied, rows, threads, rule.moments, is_lazy, per_sample)
    sinks = _sinks(net, partition, rule.plain, keeps_zeros)
    if first is LISTED and sinks[0] == ADD and multiplied * partition.block_rows < 2 * widths[0]:
        first = SCATTERED  # With under two non-zeros a column, sorting them by column is a loss.
    if is_lazy and sinks[0] == STEP:
        first = TOUCHED
    else:  # Each step visits every weight, except in a first layer whose sink is ADD.
        swept = count_weights(widths[1:] if sinks[0] == ADD else widths)
        most = max(SWEPT_WEIGHTS // (swept or 1), 1)
        partition = partition._replace(job_rows=min(partition.job_rows, most * rows))
    operands = _operands(first, skip_widths, widths)
    layout = Layout(partition, operands, skip_widths, sinks, keeps_zeros, net.binned_columns)
    return layout._replace(operands=tuple(_dense_forms(layout, widths, paired, rule.moments)))


def prediction_layout(net: Net, density: float | None, keeps_zeros: bool) -> Layout:
    """Choose the layout for forward passes.

    Pass `keeps_zeros` to set `Layout.keeps_zeros` even if the inputs are dense. A binned net
    ignores it. `density` is as in `training_layout`.
    """
    widths = net.widths
    no_skips = (0,) * len(net.layers)
    vectors = padded(widths[1]) // LANES
    # The costs are compared for a typical block, of 128 rows.
    listed = density is not None and COSTS.listed(vectors, 128, density) < COSTS.dense(vectors, 128)
    block_rows = min(PREDICTED_ROWS, block_limit(widths, widths[0]))
    # A job does at most 2^32 multiply-adds.
    partition = Partition(block_rows, job_rows=2**32 // sum(a * b for a, b in pairwise(widths)))
    first = LISTED if listed else DENSE
    keeps_zeros = listed or keeps_zeros
    if net.binned_columns:
        first = BINNED
        keeps_zeros = False
    operands = _operands(first, no_skips, widths)
    return Layout(partition, operands, no_skips, (), keeps_zeros, net.binned_columns)
