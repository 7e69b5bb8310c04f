"""An *operand* is one form of a layer's inputs X, together with all the code for that form.

W is a layer's weights and D its deltas. `kernels.plan` defines block, slice, panel and sink.
"""

from collections.abc import Callable, Mapping, Sized
from typing import NamedTuple

from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.plan import Slice, Worker
from fastnet.kernels.reading import SourceKernels

Fields = dict[str, object]  # values for some fields of a struct in `plan`, by name


class Sizes(NamedTuple):
    """What an operand needs to know to allocate its buffers."""

    rows: int  # the rows in a block
    columns: int  # the columns of the caller's rows
    entries: int  # the most non-zeros in a block
    widths: tuple[int, ...]  # the net's widths, from the inputs to the outputs
    has_backward: bool  # whether there is a backward pass
    bins: Mapping[str, Sized]  # `engine.bins.Bins.shared_fields`; empty if there are no bins


class Operand(NamedTuple):
    """The kernels that read and multiply one form of X, and the buffers that they need.

    Every kernel takes the worker, and then the arguments in its comment. `x_slice` is a slice of X.
    To add an operand, define one of these and choose it in `engine.layout`.
    """

    prepare: Kernel  # (x_slice): build any index of it, such as marks, after its values are written
    multiply: Kernel  # (layer, x_slice, panel, out, addend): out = addend + X W
    dot: Kernel  # (x_slice, vector, out): each row's product with the vector
    gradient: Kernel  # (layer, x_slice): X^T D, piece by piece, into the layer's sink
    send_back: Kernel  # (layer, below): D W^T, the errors of the slice below
    # (source, order, readable): read the block's rows from a Source, and scale them. `order` starts
    # with their row numbers. It has `readable` entries in all, so later rows can be prefetched.
    readers: SourceKernels
    # This allocates the fields of a Block that the readers fill, so it serves only a first layer.
    # It may also give "values", the matrix of the block's `inputs`.
    block_buffers: Callable[[Sizes], Fields]
    # This allocates fields of a Worker. All the layers that have this operand share them.
    worker_buffers: Callable[[Sizes], Fields]
    # This allocates fields of each Slice of X, given its rows, its units and its `skip_width`.
    slice_buffers: Callable[[int, int, int], Fields] = lambda *_: {}
    is_listed: bool = False  # whether a block holds only its non-zeros, up to `Sizes.entries`
    sweeps_weights: bool = True  # False if a step visits only a few of the weights


@kernel
def prepare_nothing(worker: Worker, x_slice: Slice) -> None:
    pass
