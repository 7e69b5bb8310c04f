"""The records that describe a training run to the kernels. `fastnet.engine` fills them in."""

from typing import Any

from fastnet.kernels.language import Bytes, Doubles, Floats, Ints, Longs, Marks, Matrix, Pointer
from fastnet.kernels.memory import Struct, struct
from fastnet.kernels.optimizers import Pace
from fastnet.kernels.scoring import Scorer

SOURCE_TYPES: dict[int, type[Pointer[Any]]] = {1: Bytes, 4: Floats, 8: Doubles}  # by size
SPACING = 16  # between 8-byte counters that different threads write


@struct
class Source(Struct):
    """The caller's rows, read where they lie: a C-ordered array, or compressed sparse rows."""

    data: Bytes
    element: int
    width: int
    reader: int  # the address of one of `readers`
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
    values: Matrix
    errors: Matrix  # what is sent further back: the deltas themselves, unless the pass is split
    deltas: Matrix  # dE/dz
    # Products at least this wide skip its zero values, and the deltas beside them. 0: no marks.
    skip_width: int
    row_marks: Marks
    unit_marks: Marks  # of the transpose
    panels: Panel
    panel_count: int
    widest_panel: int


@struct
class Layer(Struct):
    """One thread's view of a layer."""

    own: Slice
    slices: Slice
    slice_count: int
    sources: Slice  # the units below that this thread multiplies
    source_count: int
    listed: int  # the source is the block's lists of non-zeros
    centred: int  # the source's centre is a rank-one term: see `centring`
    dots: int  # it is an output layer of very few units
    bias_row: int
    owns_bias: int
    copy: int  # how far its panels lie beyond their usual place: see `copies`
    activate: int
    differentiate: int


@struct
class Block(Struct):
    """At most `block_rows` rows of a batch, scaled and ready for the first layer."""

    inputs: Slice
    row_starts: Ints
    row_entries: Ints
    column_starts: Ints
    column_entries: Ints
    overlaps: Floats  # each row's product with `negative_centre`
    targets: Matrix
    row_weights: Floats


@struct
class Schedule(Struct):
    """The optimiser's settings, from which each step's Pace follows."""

    update: int
    moments: int
    rate: float
    warmup_steps: int
    total_steps: int  # 0 for a constant rate
    weight_decay: float
    l2: float
    first_decay: float
    second_decay: float
    epsilon: float
    nesterov: int


@struct
class Job(Struct):
    """One compiled call: blocks `first` to `stop` of a pass over `rows` rows."""

    learning: int
    source: Source
    source_order: Longs  # the source's row for position `source_position` and on
    source_position: int
    source_count: int
    order: Longs  # the same for targets and row weights, from position 0
    rows: int
    batch_rows: int
    batch_blocks: int
    first: int
    stop: int
    first_step: int  # the steps taken before this pass
    scores: Floats  # receives the outputs' pre-activations when not learning


@struct
class Team(Struct):
    size: int
    arrivals: Longs
    dismissed: Longs
    yield_core: int  # addresses of two system calls
    sleep: int
    sleep_length: int


@struct
class Plan(Struct):
    job: Job
    team: Team
    schedule: Schedule
    last: int  # the output layer's index
    joint: int  # that of the layer in which a crew's units come together
    arena: Floats  # weights, then each moment, `gap` elements apart
    gap: int
    size: int  # of the weights, without any thread's copies
    block_rows: int
    crew: int  # threads that share a block, each with its own units
    unit_parts: int  # partial sums that make up a unit of the joint
    row_parts: int  # partial sums that make up a gradient
    fused: int  # a batch is one block, so the optimiser follows each piece of gradient at once
    gradients: Floats  # otherwise they gather here, a part every `gap` elements
    part_losses: Doubles
    shares_scoring: int  # the crew divides the block's rows to score them
    shift: Doubles
    scale: Doubles
    scales_narrowly: int  # `shift` is zero and `narrow_scale` equals `scale`
    narrow_scale: Floats
    negative_centre: Floats  # sparse rows are centred by a rank-one term
    centred_columns: int
    centre_norm: float  # squared
    direct: int  # plain SGD on very few rows: deltas carry -rate, and products add into the weights
    lazy: int  # plain SGD on sparse rows: only rows with a non-zero input are touched
    scatters: int  # lazy, and so few non-zeros that an index by column would not pay
    targets: Matrix
    target_width: int
    row_weights: Floats
    weighted: int
    learns_biases: int
    sends_raw: int  # the split backward pass
    signed: int  # and each unit steps on its error's sign
    keep: float  # 1 - dropout
    seed: int
    zeros: Floats
    one: Floats


@struct
class Worker(Struct):
    """What one thread owns, and where it has got to."""

    plan: Plan
    rank: int
    crew_rank: int
    parts: Slice  # its units below the joint, cut for the partial sums
    first_part: int
    part_count: int
    layers: Layer
    block: Block
    scorer: Scorer
    partials: Matrix  # two sets, used in turn, of `unit_parts` x `block_rows` rows
    losses: Floats
    factors: Floats  # each row's share of the batch's gradient
    scratch: Floats
    totals: Floats  # one a row
    flipped: Matrix  # a strip of a layer's inputs, transposed
    flipped_gradient: Floats
    positions: Ints
    centred_bias: Floats  # b - centre @ W
    drift: Floats  # lazy: the step that a bias has taken during this job
    position: int
    rows: int
    step: int
    part: int
    opens_part: int
    turn: int
    pace: Pace
    loss_total: float
    peak_bits: int  # of the largest staged input, when not learning
