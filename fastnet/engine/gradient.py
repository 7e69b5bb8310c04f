"""The gradient alone, with no step taken."""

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

ENDLESS_BATCH = 2**40  # blocks


class Gradient:
    """Of the mean loss over `examples`, without any penalty. Call it within `runner.team()`.

    `density` is as in `training_layout`.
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
        self.examples, count = examples, len(examples.order)
        layout = training_layout(net, density, count, threads)
        partition = layout.partition._replace(repeated_layers=0)  # those would be gathered twice
        layout = layout._replace(partition=partition, sinks=(GATHER,) * len(net.layers))
        entries = examples.rows.most_entries(layout.partition.block_rows)
        arena = Arena(net.widths, layout)
        self.runner = Runner(net, layout, arena, inputs, entries, count, Backward(error))

    def by_weights(self, parameters: Parameters) -> tuple[float, Parameters]:
        """The loss at these values, and its gradient."""
        runner, (rows, order, _, _) = self.runner, self.examples
        runner.arena.write(runner.arena.buffer[0], parameters)
        runner.begin_pass(WEIGHT_GRADIENT, self.examples)
        runner.leader.loss_total = 0.0
        runner.run_pass(rows, order)
        return runner.leader.loss_total / len(order), runner.arena.read(
            runner.gradients.sum(axis=0)
        )


class InputGradient:
    """Sends slopes by the outputs' z back to a finished net's inputs. Safe from any thread."""

    def __init__(self, net: Net, inputs: InputMap, density: float | None) -> None:
        layout = prediction_layout(net, density, False)
        partition = layout.partition._replace(batch_blocks=ENDLESS_BATCH)
        self._layout = layout._replace(partition=partition, sinks=(GATHER,) * len(net.layers))
        self._net, self._inputs, self._arena = net, inputs, Arena(net.widths, self._layout)
        self._arena.write(self._arena.buffer[0], net.parameters)
        self._idle: list[Runner] = []

    def _make_runner(self) -> Runner:
        net, rows = self._net, self._layout.partition.block_rows
        width, backward = (
            net.widths[0],
            Backward(ErrorKernel(GIVEN_TERMS, "linear", net.widths[-1])),
        )
        runner = Runner(
            net,
            self._layout,
            self._arena,
            self._inputs,
            rows * width,
            rows * ENDLESS_BATCH,
            backward,
        )
        errors = make_slice(0, width, UNUSED, errors=allocate_matrix(rows, width))
        runner.leader.block.input_errors = errors
        return runner

    def send_back(self, rows: Rows, terms: Array) -> Array:
        """From rows x outputs to rows x the first layer's inputs, which are scaled or binned."""
        try:
            runner = self._idle.pop()
        except IndexError:
            runner = self._make_runner()
        order = np.arange(rows.count)
        sums = np.ascontiguousarray(terms * rows.count, np.float32)  # the kernels take a mean
        runner.begin_pass(INPUT_GRADIENT, Examples(rows, order, sums, None), strength=0.0)
        runner.job.out = out = np.empty((rows.count, self._net.widths[0]), np.float32)
        runner.run_pass(rows, order)
        runner.job.out = runner.job.source.data = UNUSED
        self._idle.append(runner)
        return out
