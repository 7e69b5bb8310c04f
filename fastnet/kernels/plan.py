"""The structs that describe a net and its work to the kernels. `fastnet.engine` fills them in.

The kernels and the engine use these words:

job      One call from Python into compiled code. It runs a few milliseconds of blocks.
block    Up to 256 rows of a batch, which go through the net together.
step     One update of the weights, from one batch.
stage    To read a block's rows from the caller's array, and scale them for the first layer.
team     The threads that work on one net. Each has a `Worker`.
sharers  The threads that work on the same block, each on its own units. See `partition`.
share    The portion of the work that one thread does. See `Share`.
slice    The units of a layer that one thread owns.
part     One of the partial sums that are added up to give a layer's z, or a gradient.
panel    Some columns of a slice's weights, which are stored together.
arena    The one buffer that holds all the panels, and the optimiser's moments for them.
operand  The form of a layer's inputs, such as dense or sparse. See `operands`.
sink     Where a layer's gradient goes. See `sinks`.
marks    A bit for each non-zero of a slice, which lets products skip the zeros. See `marks`.
gate     A learned multiplier on all the inputs that one binned column gives. See `operands.binned`.
z        A layer's pre-activations, X W + b, where X is its inputs and W its weights.
deltas   dE/dz, the gradient of the loss by a layer's z. Formulas call them D.
errors   What the backward pass hands down to a layer. Times the activation's slope, they give its
         deltas. Ordinarily the deltas overwrite them, and are sent back in turn. See `Slice`.

A *position* is a row's index in a *pass*, which visits a set of rows once, perhaps shuffled.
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
UNCENTRED, CENTRED, DEFERRED = range(3)  # how a layer centres its inputs: see `centring`


class Source(Struct):
    """The caller's rows, read in place: a C-ordered array, or compressed sparse rows (CSR)."""

    data: Bytes = UNUSED
    element: int = 0  # the size of one number, in bytes
    rows: int = 0  # how many rows there are, if it is an array
    width: int = 0
    starts: Longs = UNUSED  # These two are CSR's `indptr` and `indices`. An array has neither.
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
    # To save memory, `z` and `values` are one buffer unless the activation's slope needs z.
    z: Matrix  # the pre-activations
    values: Matrix  # the activations
    # The layer above writes its D W^T here, and this layer sends back what it then holds. It is the
    # same buffer as `deltas`, so that the deltas are what is sent back. The exception is
    # `Plan.sends_raw`, under which the errors go back without being multiplied by the slope.
    errors: Matrix = UNUSED
    deltas: Matrix = UNUSED  # dE/dz
    # The gradient is computed from these. Under the ADD sink they are the deltas times -rate, and
    # otherwise they are the same buffer as `deltas`. One more row holds the column sums.
    scaled_deltas: Matrix = UNUSED
    # A product with this slice skips the zeros if its result has at least this many columns. A
    # value of 0 means that the slice has no marks.
    skip_width: int = 0
    row_marks: Marks = UNUSED  # for each row, a bit for each unit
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
    """The addresses of an `Operand`'s kernels. Prediction needs no `gradient` or `send_back`."""

    prepare: Entry
    multiply: Entry
    dot: Entry
    gradient: Entry = UNUSED
    send_back: Entry = UNUSED


class Layer(Struct):
    """One thread's view of a layer."""

    own: Slice  # this thread's slice of the layer's units
    slices: Slice  # every thread's slice of this layer
    slice_count: int
    x_slices: Slice  # the slices of the layer's inputs X that this thread multiplies
    x_slice_count: int
    operand: Products
    sink: int  # GATHER, STEP or ADD
    centring: int  # UNCENTRED, CENTRED or DEFERRED
    weights: Group
    biases: Group
    gates: Group = UNUSED
    bias_row: int  # the row of each panel that holds the biases
    owns_bias: int  # whether this thread updates them
    activate: Entry = UNUSED  # These two are the activation's kernels. The output layer has none.
    differentiate: Entry = UNUSED
    dropout: float
    weights_t: Matrix = UNUSED  # for `per_sample`: the transposed weights, and then the biases


class Warps(Struct):
    """A set of image distortions. Each is a table that says where each pixel is copied from."""

    tables: Ints
    count: int
    key: int = 0  # hashed with a row's number to pick its table


class Block(Struct):
    """Some rows of a batch, scaled and ready for the first layer."""

    inputs: Slice
    input_errors: Slice = UNUSED  # receives the gradient by the inputs, if the job asks for it
    # These four list the non-zeros by row and by column, for `operands.listed`. The entries are
    # (index, value) pairs. `operands.binned` uses the first two.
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
    shares_distorted: int = 0  # whether the sharers have one `distorted`, and each fill some rows


class Staging(Struct):
    """Rows are staged as (x - shift) * scale."""

    shift: Doubles
    scale: Doubles
    # This is `scale` in float32, for rows that have marks. Their shift is 0 and their scale is
    # rounded to float32, so they get the same result as in float64.
    single_scale: Floats = UNUSED


class Centre(Struct):
    """One thread's buffers for `centring`, whose docstring defines m, c and u."""

    negative: Floats = UNUSED  # -m, where m is the inputs' centre
    norm: float = 0.0  # the squared length of m
    biases: Floats = UNUSED  # c, the centred biases
    drift: Floats = UNUSED  # u, the sum of the scaled deltas since the job began
    overlaps: Floats = UNUSED  # -(x . m) for each row x of the block


class BinnedColumn(Struct):
    """Where one column's inputs and knots lie. `operands.binned` defines the knots."""

    first_input: int
    inputs: int  # how many inputs the column gives
    first_knot: int
    last_knot: int  # counted from `first_knot`
    is_category: int


class Binning(Struct):
    """The bins, and one thread's buffers for `operands.binned`."""

    columns: BinnedColumn
    edges: Matrix  # a column of edges for each column, padded with infinity
    slopes: Matrix  # 1 over the distance from each edge to the next
    most_edges: Longs  # for each group of LANES columns, the most edges that any of them has
    knots: Floats  # the column's value at each knot
    centres: Floats  # the centre of each input
    places: Matrix  # where each of the block's cells lies among its column's knots
    table: Matrix  # for each knot, a row of what its column adds to z there
    table_floats: int
    gate_gradient: Floats


class Schedule(Struct):
    """The optimiser, and how its learning rate changes from step to step."""

    begin_step: Entry  # These two are the optimiser's kernels.
    update: Entry
    constants: Doubles  # the values of the optimiser's options, such as Adam's betas
    rate: float
    warmup_steps: int
    total_steps: int  # 0 for a constant rate
    has_signs: int
    signs: Floats  # the sign that each parameter in the arena must keep, or 0 for either


class Job(Struct):
    """One call from Python. It runs blocks `first` to `stop` of a pass over `rows` rows."""

    kind: int = PREDICT
    rows: int = 0
    first: int = 0
    stop: int = 0
    first_step: int = 0  # the steps taken before this pass
    source: Source
    distort: Entry = UNUSED  # unused if the rows are not distorted
    reader: Entry = UNUSED  # the kernel that stages the rows
    source_order: Longs = UNUSED  # the row of `source` at each position from `source_position` on
    source_position: int = 0
    source_count: int = 0  # the length of `source_order`
    order: Longs = UNUSED  # the row of `targets` and `sample_weight` at each position of the pass
    targets: Matrix = UNUSED
    sample_weight: Floats = UNUSED
    weighted: int = 0  # whether there are sample weights
    strength: float = 1.0  # a factor on the dropout, the weight decay and the L1 penalty
    out: Floats = UNUSED  # the outputs' z, or the gradient by the inputs


class Team(Struct):
    """What the threads need in order to wait for each other. See `barrier`."""

    size: int
    arrivals: Longs  # how many barriers each thread has reached
    dismissed: Longs  # 1 once Python has told the threads to stop
    yield_core: int  # These two are the addresses of system calls.
    sleep: int
    sleep_length: int  # the argument for `sleep`


class Share(Struct):
    """The portion of the work that one thread does. `partition` defines the summed layer."""

    sharers: int  # how many threads work on each block, each with its own units
    place: int  # this thread's index among them
    unit_parts: int  # how many partial sums make up the summed layer's z
    parts: Slice  # this thread's inputs to that layer, with a slice for each partial sum
    first_part: int  # the index of this thread's first partial sum
    part_count: int  # how many of the partial sums it computes
    partials: Matrix  # two sets, used alternately, of `unit_parts` x `block_rows` rows
    partials_set: int = 0  # the set in use
    divides_rows: int  # whether the sharers divide the block's rows for the output stage
    # This is how far this thread's private copy of the last layers' weights lies from the originals
    # in the arena. It is 0 if the thread works on the originals.
    copy: int
    row_parts: int  # how many partial sums make up a gradient
    row_part: int = 0  # the one that the present block adds to
    is_first_in_part: int = 0  # whether the present block is the first of its batch to add to it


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
    moments: int  # how many running averages the optimiser keeps for each parameter
    gate_count: int  # how many gates start the arena, padded to whole vectors
    size: int  # how many floats the parameters take, without any thread's private copy
    block_rows: int
    batch_rows: int
    batch_blocks: int
    gathers: int  # whether the layers' sink is GATHER
    gradients: Matrix  # if so, the gradient so far, with a row for each part
    part_losses: Doubles  # each part's total loss, SPACING apart
    learns: int  # whether the weights may change between jobs
    # This is set for `backprop="split"`. That backward pass sends the raw errors, o - t, back along
    # the weights, and applies no activation's slope on the way.
    sends_raw: int
    signed: int  # whether, in that backward pass, a unit uses only the sign of its error
    seed: int
    zeros: Floats
    # This is a vector of ones followed by a vector of zeros. So `load(ones + n)` gives a mask whose
    # last n lanes are 0, which clears n padding units.
    ones: Floats


class Worker(Struct):
    """One thread's buffers, and the block and step that it is working on."""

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
    row_deltas: Matrix = UNUSED  # each row's scaled deltas in the first layer
    output: OutputStage
    losses: Floats  # each row's loss
    factors: Floats  # each row's sample weight, divided by the number of rows in the batch
    totals: Floats  # scratch space with a number for each row
    scratch: Floats
    transposed: Floats = UNUSED  # a transposed piece of gradient, for `operands.dense`
    paired_left: Floats = UNUSED  # These two hold the sides of a product, for `operands.paired`.
    paired_right: Floats = UNUSED
    positions: Ints = UNUSED  # the columns of one row's non-zeros, for `operands.listed`
    coefficients: Doubles  # the optimiser's coefficients for this step
    position: int = 0  # where the block starts in the pass
    rows: int = 0  # how many rows the block has
    batch_rows: int = 0
    step: int = 0  # how many steps came before this one
    rate: float = 0.0  # this step's learning rate
    stale: int = 1  # whether the centred biases, or the bins' table, are older than the weights
    loss_total: float = 0.0
    peak_bits: int = 0  # the float32 bits of the largest staged input, when predicting


@inline
def weights_of(plan: Plan, panel: Panel, row: int) -> Matrix:
    """Return a panel's weights, from this row on."""
    return Matrix(plan.arena.data + (panel.offset + row * panel.width), panel.width)
