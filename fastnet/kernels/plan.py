"""The records that describe a net and its work to the kernels. `fastnet.engine` fills them in."""

from typing import Any

from fastnet.kernels.language import (
    Bytes,
    Doubles,
    Entry,
    Floats,
    Ints,
    Longs,
    Marks,
    Matrix,
    Pointer,
    inline,
)
from fastnet.kernels.output_stage import OutputStage
from fastnet.kernels.structs import Struct, struct

SOURCE_TYPES: dict[int, type[Pointer[Any]]] = {1: Bytes, 4: Floats, 8: Doubles}  # by size
SPACING = 16  # between 8-byte counters that different threads write

PREDICT, TRAIN, WEIGHT_GRADIENT, INPUT_GRADIENT = range(4)  # kinds of job
GATHER, STEP, ADD = range(3)  # see `sinks`
UNCENTRED, CENTRED, DEFERRED = range(3)  # see `centring`


@struct
class Source(Struct):
    """The caller's rows, read where they lie: a C-ordered array, or compressed sparse rows."""

    data: Bytes
    element: int
    rows: int = 0  # of an array
    width: int
    starts: Longs
    indices: Ints


@struct
class Panel(Struct):
    """Some columns of a layer's weights, stored row after row with the biases last."""

    column: int  # within its slice
    width: int
    offset: int  # in the arena


@struct
class Slice(Struct):
    """The units of a layer that one thread owns, with a row for each row of the block."""

    first: int
    units: int
    width: int  # padded to whole vectors
    # Neighbours in this list are one buffer, unless the net needs to keep both.
    z: Matrix
    values: Matrix
    errors: Matrix  # what is sent further back
    deltas: Matrix  # dE/dz
    steps: Matrix  # what gradients are made from; its spare row holds the column sums
    # Products at least this wide skip its zero values, and the deltas beside them. 0: no marks.
    skip_width: int
    row_marks: Marks
    unit_marks: Marks  # of the transpose
    panels: Panel
    panel_count: int
    widest_panel: int


@struct
class Group(Struct):
    """How a group of parameters learns: see `engine.net.Group`."""

    rate: float
    decay: float
    l2: float
    sparsity: float


@struct
class Products(Struct):
    """The kernels of an `operands.Operand`."""

    prepare: Entry
    multiply: Entry
    dot: Entry
    gradient: Entry
    send_back: Entry


@struct
class Layer(Struct):
    """One thread's view of a layer."""

    own: Slice
    slices: Slice  # every thread's, which together make up the layer
    slice_count: int
    sources: Slice  # the units below that this thread multiplies
    source_count: int
    operand: Products
    sink: int
    centring: int
    weights: Group
    biases: Group
    gates: Group
    bias_row: int
    owns_bias: int
    activate: Entry
    differentiate: Entry
    dropout: float
    flipped: Matrix  # for `turns`: the weights with a row for each unit, and then the biases


@struct
class Warps(Struct):
    """A bank of distortions. Each is a table of the cell that each of a row's cells comes from."""

    tables: Ints
    count: int
    key: int = 0  # hashed with a row's number to pick its table


@struct
class Block(Struct):
    """Some rows of a batch, scaled and ready for the first layer."""

    inputs: Slice
    input_errors: Slice  # a unit for each row of the first weights, in jobs that send errors there
    row_starts: Ints  # these four hold a listed operand, and the first two a binned one
    row_entries: Ints
    column_starts: Ints
    column_entries: Ints
    touched: Ints  # these three are for `operands.touched`: the columns that have entries,
    slots: Ints  # each column's place among them, from 1,
    numbers: Ints  # and each entry's, from 0
    touched_count: int = 0
    staged: Ints  # the rows in whatever form, and how many words they fill
    staged_words: int = 0
    targets: Matrix
    sample_weight: Floats
    distorted: Source  # these two hold the rows on their way to the reader, if they are distorted
    in_order: Longs
    shares_distorted: int  # whether the sharers have one such buffer, and each fills some rows


@struct
class Staging(Struct):
    """Rows are staged as (x - shift) * scale."""

    shift: Doubles
    scale: Doubles
    single_scale: Floats  # for marked rows, whose shift is 0 and whose scale float32 holds


@struct
class Centre(Struct):
    """One thread's terms for `centring`."""

    negative: Floats
    norm: float  # squared
    biases: Floats
    drift: Floats
    overlaps: Floats  # each row's product with `negative`


@struct
class BinnedColumn(Struct):
    first_input: int
    inputs: int
    first_knot: int
    last_knot: int  # counted from the first
    is_category: int


@struct
class Binning(Struct):
    """One thread's terms for `operands.binned`."""

    columns: BinnedColumn
    edges: Matrix  # these two have a column for each column; infinite edges fill a short one
    slopes: Matrix
    most_edges: Longs  # in each vector of columns
    knots: Floats  # the column's value at each
    centres: Floats  # of the inputs
    places: Matrix  # of the block's cells
    table: Matrix  # a row for each knot
    table_floats: int
    gate_gradient: Floats


@struct
class Schedule(Struct):
    begin_step: Entry  # the optimiser's two kernels
    update: Entry
    constants: Doubles
    rate: float
    warmup_steps: int
    total_steps: int  # 0 for a constant rate


@struct
class Job(Struct):
    """One compiled call: blocks `first` to `stop` of a pass over `rows` rows."""

    kind: int = PREDICT
    rows: int = 0
    first: int = 0
    stop: int = 0
    first_step: int = 0  # the steps taken before this pass
    source: Source
    distort: Entry  # unused for none
    reader: Entry
    source_order: Longs  # the source's row for position `source_position` and on
    source_position: int = 0
    source_count: int = 0
    order: Longs  # the same for targets and sample weights, from position 0
    targets: Matrix
    sample_weight: Floats
    weighted: int = 0
    strength: float = 1.0  # times the dropout, the decay and the sparsity
    out: Floats  # receives the outputs' z, or the gradient by the inputs


@struct
class Team(Struct):
    size: int
    arrivals: Longs
    dismissed: Longs
    yield_core: int  # addresses of two system calls
    sleep: int
    sleep_length: int


@struct
class Share(Struct):
    """One thread's share of the work: see `partition`."""

    sharers: int  # threads that work on each block, each with its own units
    place: int  # among them
    unit_parts: int  # partial sums that make up the summed layer
    parts: Slice  # our units below that layer, cut for those sums
    first_part: int
    part_count: int
    partials: Matrix  # two sets, used in turn, of `unit_parts` x `block_rows` rows
    turn: int = 0
    divides_rows: int  # whether the sharers divide the block's rows for the output stage
    copy: int  # how far our copy of the last layers lies from the layers themselves; 0 for none
    row_parts: int  # partial sums that make up a gradient
    row_part: int = 0  # the one that the present block adds to
    opens_part: int = 0


@struct
class Plan(Struct):
    """What all threads have in common."""

    run: Entry  # does the job: a kernel(worker)
    job: Job
    team: Team
    schedule: Schedule
    staging: Staging
    warps: Warps
    last: int  # the output layer's index
    summed: int  # that of the layer that is made of partial sums
    arena: Matrix  # a row of parameters, then one for each of the optimiser's moments
    moments: int
    gates: int  # how many of the parameters are gates, in whole vectors
    size: int  # of the parameters, without any thread's copies
    block_rows: int
    batch_rows: int
    batch_blocks: int
    gathers: int  # whether the layers' sink is GATHER
    gradients: Matrix  # then a row for each part
    part_losses: Doubles
    learns: int  # whether the weights may change between jobs
    sends_raw: int  # the split backward pass
    signed: int  # and each unit steps on its error's sign
    seed: int
    zeros: Floats
    one: Floats  # a vector of ones, then one of zeros


@struct
class Worker(Struct):
    """What one thread owns, and where it has got to."""

    plan: Plan
    rank: int
    share: Share
    layers: Layer
    block: Block
    centre: Centre
    bins: Binning
    single: Worker  # these three are for `turns`: the whole net, for one row at a time
    gram: Matrix  # the products of the block's rows with each other, which the sharers fill in
    taken: Matrix  # each row's step in the first layer
    output: OutputStage
    losses: Floats  # these three have a number for each row
    factors: Floats  # its share of the batch's gradient
    totals: Floats
    scratch: Floats
    transposed: Floats
    paired_left: Floats  # these two hold the sides of a product in bfloat16
    paired_right: Floats
    positions: Ints
    coefficients: Doubles  # the optimiser's, for this step
    position: int = 0  # of the block, in the pass
    rows: int = 0
    batch_rows: int = 0
    step: int = 0
    rate: float = 0.0
    stale: int = 1  # whether the centred biases, or the bins' table, are behind the weights
    loss_total: float = 0.0
    peak_bits: int = 0  # of the largest staged input, when predicting


@inline
def weights_of(plan: Plan, panel: Panel, row: int) -> Matrix:
    return Matrix(plan.arena.data + (panel.offset + row * panel.width), panel.width)
