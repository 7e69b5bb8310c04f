"""Each thread of a crew but the first works on its own copy of the last layers, for one job.

It repeats the layers above the joint. It needs only its own rows of the joint, but beside a
teammate's rows they would be snatched back and forth by the cores' prefetchers.
"""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import inline, load, store
from fastnet.kernels.machine import LANES
from fastnet.kernels.plan import Layer, Plan, Worker


@inline
def _move_span(plan: Plan, source: int, target: int, count: int) -> None:
    for moment in range(1 + plan.schedule.moments):
        values = plan.arena + moment * plan.gap
        for index in range(0, count, LANES):
            store(values + (target + index), load(values + (source + index)))


@kernel
def move_rows(plan: Plan, layer: Layer, source: int, target: int) -> None:
    """Copy the thread's weights and moments. The two places are relative to its own copy."""
    below = layer.sources[0]
    for index in range(layer.own.panel_count if layer.copy else 0):
        panel = layer.own.panels[index]
        rows, biases = (
            panel.offset + below.first * panel.width,
            panel.offset + layer.bias_row * panel.width,
        )
        _move_span(plan, rows + source, rows + target, below.width * panel.width)
        _move_span(plan, biases + source, biases + target, layer.owns_bias * panel.width)


@inline
def borrow_copy(worker: Worker) -> None:
    for depth in range(worker.plan.joint, worker.plan.last + 1):
        move_rows(worker.plan, worker.layers[depth], -worker.layers[depth].copy, 0)


@inline
def return_copy(worker: Worker) -> None:
    joint = worker.layers[worker.plan.joint]
    move_rows(worker.plan, joint, 0, -joint.copy)
