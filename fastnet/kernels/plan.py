"""The structs that describe a net and its work to the kernels. `fastnet.engine` fills them in.

The kernels and the engine use these words:

job      One call from Python into compiled code. It runs a few milliseconds of blocks.
block    Up to 256 rows of a batch, which go through the net together.
stage    To read a block's rows from the caller's array, and scale them for the first layer.
team     The threads that work on one net. Each has a `Worker`.
sharers  The threads that work on the same block, each on its own units. See `partition`.
slice    The units of a layer that one thread owns.
panel    Some columns of a slice's weights, which are stored together.
arena    The one buffer that holds all the panels, and the optimiser's moments for them.
operand  The form of a layer's inputs, such as dense or sparse. See `operands`.
sink     Where a layer's gradient goes. See `sinks`.
marks    A bit for each non-zero of a slice, which lets products skip the zeros. See `marks`.
"""

from fastnet.kernels.language import (
    Bytes,
    Doubles,
    Entry,
    Floats,
    Ints,
    Longs,
    Marks,
    Matrix,
    inline,
)
from fastnet.kernels.output_stage import OutputStage
from fastnet.kernels.structs import UNUSED, Struct

SPACING = 16  # the distance, in 8-byte counters, between two that different threads write

PREDICT, TRAIN, WEIGHT_GRADIENT, INPUT_GRADIENT = range(4)  # the kinds of job
GATHER, STEP, ADD = range(3)  # the kinds of sink
UNCENTRED, CENTRED, DEFERRED = range(3)  # See `centring`.


class Source(Struct):
    """The caller's rows, read where they lie: a C-ordered array, or compressed sparse rows."""

    data: Bytes = UNUSED
    element: int = 0  # the size of one, in bytes
    rows: int = 0  # how many an array has
    width: int = 0
    starts: Longs = UNUSED  # These two are used only for compressed rows.
    indices: Ints = UNUSED


class Panel(Struct):
    """Some columns of a layer's weights, stored row after row with the biases last."""

    column: int  # its first column, counted within its slice
    width: int
    offset: int  # where it starts in the arena


class Slice(Struct):
    """The units of a layer that one thread owns, with a row for each row of the block."""

    first: int
    units: int
    width: int  # the units, padded to whole vectors
    # To save memory, `values` is `z` and the last three are one buffer, unless they must differ.
    z: Matrix  # the pre-activations
    values: Matrix  # the activations
    errors: Matrix = UNUSED  # what is sent back to the layer below
    deltas: Matrix = UNUSED  # dE/dz
    steps: Matrix = UNUSED  # the deltas, perhaps times -rate; one more row holds the column sums
    # Products at least this wide skip the units whose value is 0. It is 0 if there are no marks.
    skip_width: int = 0
    row_marks: Marks = UNUSED
    unit_marks: Marks = UNUSED  # the transpose of `row_marks`
    panels: Panel = UNUSED
    panel_count: int = 0
    widest_panel: int = 0


class Group(Struct):
    """How a group of parameters learns. `engine.net.Group` explains the fields."""

    rate: float
    decay: float
    l2: float
    sparsity: float


class Products(Struct):
    """The addresses of an `Operand`'s kernels. Prediction leaves the last two unused."""

    prepare: Entry
    multiply: Entry
    dot: Entry
    gradient: Entry = UNUSED
    send_back: Entry = UNUSED


class Layer(Struct):
    """One thread's view of a layer."""

    own: Slice
    slices: Slice  # every thread's slice of this layer
    slice_count: int
    sources: Slice  # the slices of the layer below that this thread multiplies
    source_count: int
    operand: Products
    sink: int
    centring: int
    weights: Group
    biases: Group
    gates: Group = UNUSED
    bias_row: int  # the row of each panel that holds the biases
    owns_bias: int  # whether this thread updates them
    activate: Entry = UNUSED
    differentiate: Entry = UNUSED
    dropout: float
    weights_t: Matrix = UNUSED  # for `per_sample`: the transposed weights, and then the biases


class Warps(Struct):
    """A bank of distortions. Each is a table of the cell that each of a row's cells comes from."""

    tables: Ints
    count: int
    key: int = 0  # hashed with a row's number to pick its table


class Block(Struct):
    """Some rows of a batch, scaled and ready for the first layer."""

    inputs: Slice
    input_errors: Slice = UNUSED  # receives the gradient by the inputs, if the job asks for it
    # These four hold the non-zeros, for `operands.listed`. `operands.binned` uses the first two.
    row_starts: Ints = UNUSED
    row_entries: Ints = UNUSED
    column_starts: Ints = UNUSED
    column_entries: Ints = UNUSED
    touched: Ints = UNUSED  # the columns that have entries, for `operands.touched`
    slots: Ints = UNUSED  # each column's place in `touched`, counted from 1
    numbers: Ints = UNUSED  # the place of each entry's column in `touched`, counted from 0
    touched_count: int = 0
    staged: Ints  # the staged rows, in whatever form, as 4-byte words
    staged_words: int = 0
    targets: Matrix = UNUSED
    sample_weight: Floats = UNUSED
    distorted: Source = UNUSED  # the distorted rows, before they are staged
    in_order: Longs = UNUSED  # 0, 1, 2 and so on: the order in which to read them
    shares_distorted: int = 0  # whether the sharers each fill some rows of one such buffer


class Staging(Struct):
    """Rows are staged as (x - shift) * scale."""

    shift: Doubles
    scale: Doubles
    # This is `scale` in float32, for marked rows. Their shift is 0, and it is exact.
    single_scale: Floats = UNUSED


class Centre(Struct):
    """One thread's buffers for `centring`, whose docstring defines m, c and u."""

    negative: Floats = UNUSED  # -m
    norm: float = 0.0  # the squared length of m
    biases: Floats = UNUSED  # c
    drift: Floats = UNUSED  # u
    overlaps: Floats = UNUSED  # each row's product with `negative`


class BinnedColumn(Struct):
    """Where one column's inputs and knots lie. `operands.binned` defines the knots."""

    first_input: int
    inputs: int
    first_knot: int
    last_knot: int  # counted from `first_knot`
    is_category: int


class Binning(Struct):
    """The bins, and one thread's buffers for `operands.binned`."""

    columns: BinnedColumn
    edges: Matrix  # a column of edges for each column, padded with infinity
    slopes: Matrix  # 1 over the distance from each edge to the next
    most_edges: Longs  # the most edges in each vector of columns
    knots: Floats  # the column's value at each knot
    centres: Floats  # the centre of each input
    places: Matrix  # where each of the block's cells lies among its column's knots
    table: Matrix  # a row for each knot
    table_floats: int
    gate_gradient: Floats


class Schedule(Struct):
    """The optimiser, and how its learning rate changes from step to step."""

    begin_step: Entry  # These two are the optimiser's kernels.
    update: Entry
    constants: Doubles
    rate: float
    warmup_steps: int
    total_steps: int  # 0 for a constant rate


class Job(Struct):
    """One call from Python. It runs blocks `first` to `stop` of a pass over `rows` rows."""

    kind: int = PREDICT
    rows: int = 0
    first: int = 0
    stop: int = 0
    first_step: int = 0  # the steps taken before this pass
    source: Source
    distort: Entry = UNUSED  # unused if the rows are not distorted
    reader: Entry = UNUSED
    source_order: Longs = UNUSED  # the row of `source` at each position from `source_position` on
    source_position: int = 0
    source_count: int = 0
    order: Longs = UNUSED  # the row of `targets` and `sample_weight` at each position of the pass
    targets: Matrix = UNUSED
    sample_weight: Floats = UNUSED
    weighted: int = 0
    strength: float = 1.0  # a factor on the dropout, the decay and the sparsity
    out: Floats = UNUSED  # the outputs' z, or the gradient by the inputs


class Team(Struct):
    """What the threads need in order to wait for each other. See `barrier`."""

    size: int
    arrivals: Longs  # how many barriers each thread has reached
    dismissed: Longs  # 1 once Python has told the threads to stop
    yield_core: int  # These two are the addresses of system calls.
    sleep: int
    sleep_length: int


class Share(Struct):
    """One thread's share of the work. `partition` defines parts and the summed layer."""

    sharers: int  # how many threads work on each block, each with its own units
    place: int  # this thread's index among them
    unit_parts: int  # how many partial sums make up the summed layer's z
    parts: Slice  # this thread's inputs to that layer, with a slice for each partial sum
    first_part: int
    part_count: int
    partials: Matrix  # two sets, used alternately, of `unit_parts` x `block_rows` rows
    partials_set: int = 0  # the set in use
    divides_rows: int  # whether the sharers divide the block's rows for the output stage
    copy: int  # the offset of this thread's copy of the last layers' weights; 0 for none
    row_parts: int  # how many partial sums make up a gradient
    row_part: int = 0  # the one that the present block adds to
    opens_part: int = 0  # whether this block is the first to do so


class Plan(Struct):
    """What all threads have in common."""

    run: Entry  # the kernel that does the job, given a worker
    job: Job
    team: Team
    schedule: Schedule
    staging: Staging
    warps: Warps
    last: int  # the output layer's index
    summed: int  # the index of the layer whose z is made of partial sums
    arena: Matrix  # a row of parameters, then one for each of the optimiser's moments
    moments: int
    gate_count: int  # how many gates start the arena, padded to whole vectors
    size: int  # the length of the parameters, without any thread's copies
    block_rows: int
    batch_rows: int
    batch_blocks: int
    gathers: int  # whether the layers' sink is GATHER
    gradients: Matrix  # if so, a row for each part
    part_losses: Doubles
    learns: int  # whether the weights may change between jobs
    sends_raw: int  # whether the backward pass is split, and so sends raw errors back
    signed: int  # whether each unit then steps on the sign of its error
    seed: int
    zeros: Floats
    ones: Floats  # a vector of ones, then one of zeros


class Worker(Struct):
    """What one thread owns, and where it has got to."""

    plan: Plan
    rank: int  # its index in the team
    share: Share
    layers: Layer
    block: Block
    centre: Centre
    bins: Binning = UNUSED
    # These three are for `per_sample`.
    row_worker: Worker = UNUSED  # the whole net, for one row at a time
    gram: Matrix = UNUSED  # the products of the block's rows with each other
    row_steps: Matrix = UNUSED  # each row's step in the first layer
    output: OutputStage
    losses: Floats  # each row's loss
    factors: Floats  # each row's share of the batch's gradient
    totals: Floats  # scratch space with a number for each row
    scratch: Floats
    transposed: Floats = UNUSED  # a transposed piece of gradient, for `operands.dense`
    paired_left: Floats = UNUSED  # These two hold the sides of a product, for `operands.paired`.
    paired_right: Floats = UNUSED
    positions: Ints = UNUSED  # the columns of one row's non-zeros, for `operands.listed`
    coefficients: Doubles  # the optimiser's coefficients for this step
    position: int = 0  # where the block starts in the pass
    rows: int = 0
    batch_rows: int = 0
    step: int = 0
    rate: float = 0.0
    stale: int = 1  # whether the centred biases, or the bins' table, are older than the weights
    loss_total: float = 0.0
    peak_bits: int = 0  # the float32 bits of the largest staged input, when predicting


@inline
def weights_of(plan: Plan, panel: Panel, row: int) -> Matrix:
    """Return a panel's weights, from this row on."""
    return Matrix(plan.arena.data + (panel.offset + row * panel.width), panel.width)
