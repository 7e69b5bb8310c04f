"""Backpropagation for one block of rows. Every thread runs it on its own share of the work.

`layers` does the arithmetic, and `partition` makes the threads wait for each other. `plan` defines
the terms, such as block, stage, errors and deltas.
"""

from fastnet.kernels import partition
from fastnet.kernels.blocks import emit_input_errors, emit_outputs, output_errors, stage
from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import inline
from fastnet.kernels.layers import activate, differentiate, send_back, take_gradient
from fastnet.kernels.plan import INPUT_GRADIENT, PREDICT, Worker


@kernel
def forward(worker: Worker) -> None:
    partition.reclaim_values(worker)
    for depth in range(worker.plan.last + 1):
        partition.compute_z(worker, depth)
        if depth < worker.plan.last:
            activate(worker, depth)
            partition.share_values(worker, depth)


@kernel
def backward(worker: Worker) -> None:
    """Send each layer's errors back before taking its gradient, which may change its weights."""
    layers = worker.layers
    by_weights = worker.plan.job.kind != INPUT_GRADIENT
    for depth in range(worker.plan.last, 0, -1):
        send_back(worker, layers[depth], layers[depth - 1].own)
        differentiate(worker, depth - 1)
        partition.share_deltas(worker, depth - 1)
        if by_weights:
            take_gradient(worker, layers[depth])
    partition.release_values(worker)
    if by_weights:
        take_gradient(worker, layers[0])
    else:
        emit_input_errors(worker)


@inline
def run_block(worker: Worker) -> None:
    stage(worker)
    forward(worker)
    if worker.plan.job.kind == PREDICT:
        emit_outputs(worker)
    else:
        output_errors(worker)
        backward(worker)
