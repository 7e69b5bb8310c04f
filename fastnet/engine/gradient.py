"""The gradient alone, with no step taken."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

from fastnet.engine.arena import Arena
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.layout import training_layout
from fastnet.engine.net import Net, Parameters
from fastnet.engine.runner import Backward, Examples, InputMap, Runner
from fastnet.kernels.language import Matrix
from fastnet.kernels.memory import allocate_matrix
from fastnet.kernels.plan import GATHER, INPUT_GRADIENT, WEIGHT_GRADIENT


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
        self.examples, self._scale, count = examples, inputs.scale, len(examples.order)
        layout = training_layout(net, density, count, threads)
        partition = layout.partition._replace(repeated_layers=0)  # those would be gathered twice
        layout = layout._replace(partition=partition, sinks=(GATHER,) * len(net.layers))
        entries = examples.rows.most_entries(layout.partition.block_rows)
        arena = Arena(net.widths, layout)
        self.runner = Runner(net, layout, arena, inputs, entries, count, Backward(error))

    def _run(self, kind: int, parameters: Parameters) -> float:
        runner, (rows, order, _, _) = self.runner, self.examples
        runner.arena.write(runner.arena.buffer[0], parameters)
        runner.begin_pass(kind, self.examples)
        runner.leader.loss_total = 0.0
        runner.run_pass(rows, order)
        return runner.leader.loss_total / len(order)

    def by_weights(self, parameters: Parameters) -> tuple[float, Parameters]:
        """The loss at these values, and its gradient."""
        loss = self._run(WEIGHT_GRADIENT, parameters)
        return loss, self.runner.arena.read(self.runner.gradients.sum(axis=0))

    def by_inputs(self, parameters: Parameters) -> NDArray[np.float64]:
        """Rows x inputs, before their scaling. The net must have no bins."""
        if self.runner.layout.gates:
            raise ValueError("errors cannot be sent back through bins")
        width, rows = len(self._scale), self.runner.partition.block_rows
        for worker in self.runner.workers:  # as large as a dense block, so made on demand
            worker.block.inputs.errors = cast(Matrix, allocate_matrix(rows, width))
        out = np.empty((len(self.examples.order), width), np.float32)
        self.runner.job.out = out
        self._run(INPUT_GRADIENT, parameters)
        return out * self._scale
