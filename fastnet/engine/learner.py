"""Passes of training over a set of rows."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from fastnet.base.processor import thread_limit
from fastnet.base.types import Array
from fastnet.engine.arena import Arena
from fastnet.engine.costs import COSTS
from fastnet.engine.distortion import Bank, Distortion
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.gradient import Gradient
from fastnet.engine.layout import Layout, Steps, training_layout
from fastnet.engine.net import Net
from fastnet.engine.partition import count_weights
from fastnet.engine.rows import Rows
from fastnet.engine.runner import Backward, Examples, InputMap, Runner
from fastnet.engine.tuner import ThreadTuner
from fastnet.kernels import jobs
from fastnet.kernels.compiled import working_clock
from fastnet.kernels.elementwise import OPTIMIZER_KERNELS
from fastnet.kernels.memory import address_of
from fastnet.kernels.optimizers import OPTIMIZERS
from fastnet.kernels.plan import TRAIN, Schedule
from fastnet.kernels.structs import UNUSED

WARMUP_SHARE = 0.1
TEAM_WORK = 2**27  # forward multiply-adds in a whole run that repay starting and trying a team
TRIAL_BATCHES = 24


class Descent(NamedTuple):
    """How a net is stepped."""

    optimizer: str
    constants: tuple[float, ...]  # the optimiser's
    rate: float
    cosine: bool  # else the rate is constant
    epochs: int
    batch_rows: int
    shuffle: bool
    seed: int
    sends_raw: bool  # the split backward pass
    threads: int | None
    distortion: Distortion | None = None
    bfloat16: bool = False

    @property
    def moments(self) -> int:
        return OPTIMIZERS[self.optimizer].count_moments(self.constants)


def _schedule(descent: Descent, steps: int) -> Schedule:
    total, (begin_step, update) = steps * descent.cosine, OPTIMIZER_KERNELS[descent.optimizer]
    return Schedule(
        begin_step=begin_step.entry,
        update=update.entry,
        constants=np.array(descent.constants, np.float64),
        rate=descent.rate,
        warmup_steps=int(total * WARMUP_SHARE),
        total_steps=total,
    )


def _design(net: Net) -> list[Any]:
    """All of a net but its values."""
    return [
        (activation, dropout, [(each.values.shape, *each[1:]) for each in groups.values()])
        for groups, activation, dropout in net.layers
    ]


class Learner:
    """Trains an arena that is laid out for `net`. The caller writes the values into it.

    `density` is as in `training_layout`. `others` are rows that it will be asked to predict.
    """

    def __init__(
        self,
        net: Net,
        descent: Descent,
        error: ErrorKernel,
        inputs: InputMap,
        density: float | None,
        examples: Examples,
        others: Rows | None = None,
    ) -> None:
        self.descent, self.examples, self._error = descent, examples, error
        self._net, self._inputs, rows, count = net, inputs, examples.rows, len(examples.order)
        self._density = density
        self.steps_per_epoch = -(-count // descent.batch_rows)
        self.schedule = _schedule(descent, self.steps_per_epoch * descent.epochs)
        moments = descent.moments
        sweeps = count + COSTS.update_rows * (1 + moments) * self.steps_per_epoch
        is_long = descent.epochs * sweeps * count_weights(net.widths) > TEAM_WORK
        threads = thread_limit(descent.threads) if is_long else 1
        optimizer = OPTIMIZERS[descent.optimizer]
        steps = Steps(
            moments,
            not (moments or optimizer.adaptive),
            optimizer.lazy,
            descent.sends_raw,
            descent.bfloat16,
        )
        layout = training_layout(net, density, descent.batch_rows, threads, steps)
        self.arena, block_rows = Arena(net.widths, layout, moments), layout.partition.block_rows
        self._entries = max(each.most_entries(block_rows) for each in (rows, others or rows))
        self._bank = descent.distortion and Bank(descent.distortion, count, descent.seed)
        if self._bank:  # a distorted row may have more non-zeros than any that is stored
            self._entries = block_rows * rows.width
        self.runner = self._active = self._make_runner(layout)
        self._runners, self._threads = {layout.partition.threads: self.runner}, ExitStack()
        self._tuner = ThreadTuner(layout.partition.threads, descent.batch_rows)

    def take_over(
        self, net: Net, descent: Descent, error: ErrorKernel, inputs: InputMap, examples: Examples
    ) -> bool:
        """Turn to new rows of the same form, if this learner fits them. Building one is slow."""
        partition = self.runner.partition
        fits = (
            (descent, _design(net)) == (self.descent, _design(self._net))
            and error.function is self._error.function
            and inputs.scale is self._inputs.scale
            and partition.threads == 1
            and len(examples.order) == len(self.examples.order)
            and (
                not self.runner.layout.listed
                or examples.rows.most_entries(partition.block_rows) <= self._entries
            )
        )
        if fits:
            self.examples, self.schedule.rate = examples, descent.rate
        return fits

    def whole_gradient(self, threads: int) -> Gradient:
        """Of the same net and rows, for a solver that takes the steps itself."""
        return Gradient(self._net, self._error, self._inputs, self._density, self.examples, threads)

    def _make_runner(self, layout: Layout) -> Runner:
        descent = self.descent
        warps = self._bank.warps if self._bank else UNUSED
        backward = Backward(self._error, self.schedule, descent.sends_raw, descent.seed, warps)
        return Runner(
            self._net, layout, self.arena, self._inputs, self._entries, descent.batch_rows, backward
        )

    @contextmanager
    def team(self) -> Iterator[None]:
        """The other threads. Jobs must run within it, unless there is only one."""
        with self._threads:
            self._threads.enter_context(self._active.team())
            yield

    def _next_runner(self) -> Runner:
        """Threads that the tuner does not want are dismissed, which leaves their cores free."""
        if (threads := self._tuner.threads) != self._active.partition.threads:
            if threads not in self._runners:
                partition = self.runner.partition._replace(threads=threads)
                layout = self.runner.layout._replace(partition=partition)
                self._runners[threads] = self._make_runner(layout)
            self._threads.close()
            self._active = self._runners[threads]
            self._threads.enter_context(self._active.team())
        return self._active

    def _shuffled(self, epoch: int) -> Examples:
        if not self.descent.shuffle or self.steps_per_epoch == 1:
            return self.examples
        rows, order, targets, sample_weight = self.examples
        order = order.copy()
        jobs.shuffle.run(address_of(order), len(order), self.descent.seed, epoch)
        return Examples(rows, order, targets, sample_weight)

    def run_epoch(
        self, epoch: int, first_step: int, batch: int = 0, loss: float = 0.0, strength: float = 1.0
    ) -> Iterator[tuple[int, float]]:
        """Train from `batch` on. After each job, yields the batches done and their summed loss.

        `strength` multiplies the dropout, the decay and the sparsity.
        """
        rows, order, _, _ = examples = self._shuffled(epoch)
        if self._bank:
            self._bank.begin_epoch(epoch, self.descent.epochs)
        blocks, step = self.runner.count_blocks(len(order)), self.runner.job_blocks(rows)
        batch_blocks = self.runner.partition.batch_blocks
        # Deferred centring is applied at the end of each job, so there its length affects the bits.
        short = TRIAL_BATCHES * batch_blocks * self.runner.partition.block_batches
        trial = step if self.runner.defers else min(step, short)
        first = batch * batch_blocks
        while first < blocks:
            runner, length = self._next_runner(), trial if self._tuner.trying else step
            stop = min(first + length, blocks)
            runner.begin_pass(TRAIN, examples, first_step, strength)
            runner.leader.loss_total, began = loss, working_clock()
            done = runner.run_blocks(rows, order, first, stop)
            if 2 * (stop - first) >= min(length, blocks):
                self._tuner.record(working_clock() - began, done)
            first, loss = stop, runner.leader.loss_total
            yield stop // batch_blocks if stop < blocks else self.steps_per_epoch, loss

    def forward(self, examples: Examples) -> Array:
        """The outputs' z for any rows, with the present weights."""
        z = np.empty((len(examples.order), self.arena.widths[-1]), np.float32)
        self._next_runner().forward(examples.rows, examples.order, z)
        return z
