"""Compute a gradient by the weights or by the inputs, and take no step."""

from functools import partial

import numpy as np

from fastnet.base.types import Array
from fastnet.engine.arena import Arena
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.layout import prediction_layout, training_layout
from fastnet.engine.net import Net, Parameters
from fastnet.engine.rows import Rows
from fastnet.engine.runner import Backward, Examples, InputMap, Runner
from fastnet.engine.workspace import make_slice
from fastnet.kernels.memory import allocate_matrix
from fastnet.kernels.plan import GATHER, INPUT_GRADIENT, WEIGHT_GRADIENT
from fastnet.kernels.structs import UNUSED
from fastnet.losses.loops import GIVEN_TERMS

# A batch of this many blocks never ends, so the kernels never do the work that ends one.
ENDLESS_BATCH = 2**40


class Gradient:
    """The gradient of the mean loss over `examples`, without any penalty.

    Call `by_weights` within `runner.team()`. `density` is as in `training_layout`.
    """

    def __init__(
        self,
        net: Net,
        error: ErrorKernel,
        inputs: InputMap,
        density: float | None,
        examples: Examples,
        threads: int = 1,
    ) -> None:
        self.examples = examples
        count = len(examples.order)
        layout = training_layout(net, density, count, threads)
        # No layer may be computed by every thread, because its gradient would be added once for
        # each.
        partition = layout.partition._replace(repeated_layers=0)
        layout = layout._replace(partition=partition, sinks=(GATHER,) * len(net.layers))
        entries = examples.rows.most_entries(layout.partition.block_rows)
        arena = Arena(net.widths, layout)
        self.runner = Runner(net, layout, arena, inputs, entries, count, Backward(error))

    def by_weights(self, parameters: Parameters) -> tuple[float, Parameters]:
        """Return the loss at these parameters, and its gradient."""
        runner, order = self.runner, self.examples.order
        runner.arena.write(runner.arena.buffer[0], parameters)
        runner.begin_pass(WEIGHT_GRADIENT, self.examples)
        runner.leader.loss_total = 0.0
        runner.run_pass(self.examples.rows, order)
        gradient = runner.arena.read(runner.gradients.sum(axis=0))
        return runner.leader.loss_total / len(order), gradient


class InputGradient:
    """Backpropagates derivatives by the outputs' z to a trained net's inputs. It is thread-safe."""

    def __init__(self, net: Net, inputs: InputMap, density: float | None) -> None:
        layout = prediction_layout(net, density, False)  # This does not force `keeps_zeros`.
        partition = layout.partition._replace(batch_blocks=ENDLESS_BATCH)
        layout = layout._replace(partition=partition, sinks=(GATHER,) * len(net.layers))
        arena = Arena(net.widths, layout)
        arena.write(arena.buffer[0], net.parameters)
        self._width = net.widths[0]
        entries = partition.block_rows * self._width
        batch_rows = partition.block_rows * ENDLESS_BATCH
        backward = Backward(ErrorKernel(GIVEN_TERMS, "linear", net.widths[-1]))
        self._maker = partial(Runner, net, layout, arena, inputs, entries, batch_rows, backward)
        self._idle: list[Runner] = []

    def send_back(self, rows: Rows, terms: Array) -> Array:
        """Turn derivatives by z, rows x outputs, into those by the scaled or binned inputs."""
        try:
            runner = self._idle.pop()
        except IndexError:
            runner = self._maker()
            errors = allocate_matrix(runner.partition.block_rows, self._width)
            runner.leader.block.input_errors = make_slice(0, self._width, UNUSED, errors=errors)
        order = np.arange(rows.count)
        sums = np.ascontiguousarray(terms * rows.count, np.float32)  # The kernels take a mean.
        runner.begin_pass(INPUT_GRADIENT, Examples(rows, order, sums, None), strength=0.0)
        runner.job.out = out = np.empty((rows.count, self._width), np.float32)
        runner.run_pass(rows, order)
        runner.job.out = runner.job.source.data = UNUSED
        self._idle.append(runner)
        return out
