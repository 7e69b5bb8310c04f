"""Train one net, epoch by epoch. `kernels.plan` defines arena, block, job and team."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import InitVar, dataclass
from typing import NamedTuple

import numpy as np

from fastnet.base.processor import thread_limit
from fastnet.base.types import Array
from fastnet.engine.arena import Arena
from fastnet.engine.costs import COSTS
from fastnet.engine.distortion import Bank, Distortion
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.gradient import Gradient
from fastnet.engine.layout import Layout, StepRule, training_layout
from fastnet.engine.net import Net, Parameters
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

WARMUP_SHARE = 0.1  # the fraction of the steps over which a cosine schedule's rate warms up
TEAM_WORK = 2**27  # A run with fewer forward multiply-adds than this uses one thread.
TRIAL_BATCHES = 24  # the batches in a job while the tuner is trying a number of threads


class Descent(NamedTuple):
    """The settings of gradient descent."""

    optimizer: str
    constants: tuple[float, ...]  # the values of the optimiser's options
    rate: float
    cosine: bool  # whether the rate warms up and then decays; if not, it is constant
    epochs: int
    batch_rows: int
    shuffle: bool
    seed: int
    sends_raw: bool  # whether `backprop` is "split": see `kernels.plan.Plan.sends_raw`
    threads: int | None
    distortion: Distortion | None = None
    bfloat16: bool = False

    @property
    def moments(self) -> int:
        return OPTIMIZERS[self.optimizer].count_moments(self.constants)


def _schedule(descent: Descent, steps: int, signs: Array | None) -> Schedule:
    total = steps if descent.cosine else 0
    begin_step, update = OPTIMIZER_KERNELS[descent.optimizer]
    return Schedule(
        begin_step=begin_step.entry,
        update=update.entry,
        constants=np.array(descent.constants, np.float64),
        rate=descent.rate,
        warmup_steps=int(total * WARMUP_SHARE),
        total_steps=total,
        has_signs=signs is not None,
        signs=UNUSED if signs is None else signs,
    )


def _design(net: Net) -> list[object]:
    """Return everything about a net except its parameters' values, for comparing two nets."""
    return [
        (activation, dropout, [(each.values.shape, each.settings) for each in groups.values()])
        for groups, activation, dropout in net.layers
    ]


@dataclass(eq=False)
class Learner:
    """Trains one net. The caller first writes the starting parameters into `arena`."""

    net: Net
    descent: Descent
    error: ErrorKernel
    inputs: InputMap
    density: float | None  # as in `training_layout`
    examples: Examples
    others: InitVar[Rows | None] = None  # rows that `forward` will be given
    # A parameter is set to 0 if a step gives it the opposite sign to the one here. 0 allows either.
    signs: InitVar[Parameters | None] = None

    def __post_init__(self, others: Rows | None, signs: Parameters | None) -> None:
        net, descent = self.net, self.descent
        rows, count = self.examples.rows, len(self.examples.order)
        self.steps_per_epoch = -(-count // descent.batch_rows)
        moments = descent.moments
        # This is an epoch's cost in rows. Each step's update counts as a few more rows.
        sweeps = count + COSTS.update_rows * (1 + moments) * self.steps_per_epoch
        is_long = descent.epochs * sweeps * count_weights(net.widths) > TEAM_WORK
        threads = thread_limit(descent.threads) if is_long else 1
        optimizer = OPTIMIZERS[descent.optimizer]
        is_plain = not (moments or optimizer.adaptive or signs)
        rule = StepRule(moments, is_plain, optimizer.lazy, descent.sends_raw, descent.bfloat16)
        layout = training_layout(net, self.density, descent.batch_rows, threads, rule)
        self.arena = Arena(net.widths, layout, moments)
        steps = self.steps_per_epoch * descent.epochs
        self.schedule = _schedule(descent, steps, self.arena.laid_out(signs) if signs else None)
        block_rows = layout.partition.block_rows
        self._entries = max(each.most_entries(block_rows) for each in (rows, others or rows))
        self._bank = descent.distortion and Bank(descent.distortion, count, descent.seed)
        if self._bank:  # A distorted row may have more non-zeros than any that is stored.
            self._entries = block_rows * rows.width
        self.runner = self._active = self._make_runner(layout)
        self._runners = {layout.partition.threads: self.runner}
        self._threads = ExitStack()
        self._tuner = ThreadTuner(layout.partition.threads, descent.batch_rows)

    @property
    def sweeps_weights(self) -> bool:
        """Whether each step visits every weight. If False, a step visits only a few of them."""
        return self.runner.layout.operands[0].sweeps_weights

    def take_over(
        self, net: Net, descent: Descent, error: ErrorKernel, inputs: InputMap, examples: Examples
    ) -> bool:
        """Switch to new rows if this learner fits them, and say whether it did.

        This saves building another learner, which is slow.
        """
        partition = self.runner.partition
        fits = (
            (descent, _design(net)) == (self.descent, _design(self.net))
            and error.function is self.error.function
            and inputs.scale is self.inputs.scale
            and partition.threads == 1
            and len(examples.order) == len(self.examples.order)
            and (
                not self.runner.layout.operands[0].is_listed
                or examples.rows.most_entries(partition.block_rows) <= self._entries
            )
        )
        if fits:
            self.examples = examples
            self.schedule.rate = descent.rate
        return fits

    def whole_gradient(self, threads: int) -> Gradient:
        """Return a `Gradient` of the same net and rows, for a solver that takes its own steps."""
        return Gradient(self.net, self.error, self.inputs, self.density, self.examples, threads)

    def _make_runner(self, layout: Layout) -> Runner:
        descent = self.descent
        warps = self._bank.warps if self._bank else UNUSED
        backward = Backward(self.error, self.schedule, descent.sends_raw, descent.seed, warps)
        return Runner(
            self.net, layout, self.arena, self.inputs, self._entries, descent.batch_rows, backward
        )

    @contextmanager
    def team(self) -> Iterator[None]:
        """Keep the other threads running. Jobs must run within this, unless there is one thread."""
        with self._threads:
            self._threads.enter_context(self._active.team())
            yield

    def _next_runner(self) -> Runner:
        """Return the runner for the team size that the tuner wants. Other threads are dismissed."""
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
        order = self.examples.order.copy()
        jobs.shuffle.run(address_of(order), len(order), self.descent.seed, epoch)
        return self.examples._replace(order=order)

    def run_epoch(
        self, epoch: int, first_step: int, batch: int = 0, loss: float = 0.0, strength: float = 1.0
    ) -> Iterator[tuple[int, float]]:
        """Train from `batch` on. After each job, yield the batches done and their summed loss.

        `strength` multiplies the dropout, the weight decay and the L1 penalty.
        """
        rows, order, _, _ = examples = self._shuffled(epoch)
        if self._bank:
            self._bank.begin_epoch(epoch, self.descent.epochs)
        blocks, step = self.runner.count_blocks(len(order)), self.runner.job_blocks(rows)
        batch_blocks = self.runner.partition.batch_blocks
        # Trials use short jobs, unless centring is deferred (see `kernels.centring`). That is
        # applied at the end of each job, so a job's length would then affect the result's bits.
        short = TRIAL_BATCHES * batch_blocks * self.runner.partition.block_batches
        trial = step if self.runner.defers else min(step, short)
        first = batch * batch_blocks
        while first < blocks:
            runner = self._next_runner()
            length = trial if self._tuner.trying else step
            stop = min(first + length, blocks)
            runner.begin_pass(TRAIN, examples, first_step, strength)
            runner.leader.loss_total = loss
            began = working_clock()
            done = runner.run_blocks(rows, order, first, stop)
            # A job of under half the usual length is too short to time fairly.
            if 2 * (stop - first) >= min(length, blocks):
                self._tuner.record(working_clock() - began, done)
            first = stop
            loss = runner.leader.loss_total
            yield stop // batch_blocks if stop < blocks else self.steps_per_epoch, loss

    def forward(self, examples: Examples) -> Array:
        """Return the outputs' z for any rows, with the present weights."""
        z = np.empty((len(examples.order), self.arena.widths[-1]), np.float32)
        self._next_runner().forward(examples.rows, examples.order, z)
        return z
