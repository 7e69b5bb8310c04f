"""Passes of training over a set of rows."""

import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastnet.engine.arena import Arena, Array
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.network import InputMap, Network
from fastnet.engine.pacer import Pacer
from fastnet.engine.rows import Indices, Rows
from fastnet.engine.split import UPDATE_ROWS, Split, choose_split, count_weights
from fastnet.engine.workspace import Needs
from fastnet.engine.zeros import Zeros, choose_zeros
from fastnet.kernels import staging
from fastnet.kernels.elementwise import OPTIMIZER_KERNELS
from fastnet.kernels.machine import thread_limit
from fastnet.kernels.memory import address_of, allocate, padded
from fastnet.kernels.optimizers import OPTIMIZERS
from fastnet.kernels.plan import SPACING, Schedule
from fastnet.options.declaration import Settings, rows_in_batch

WARMUP_SHARE = 0.1
TEAM_WORK = 2**27  # forward multiply-adds in a whole run that repay starting and trying a team
DIRECT_ROWS = 4  # with more, adding each row's step to a weight in turn would round too often
SWEPT_WEIGHTS = 2**26  # in one compiled call, so that Ctrl-C is soon heard
TRIAL_BATCHES = 24
SHARED_SCORES = 512  # outputs in a block that repay one more barrier


class Examples(NamedTuple):
    """`targets` and `weights` have a row for each of `rows`. Only those in `order` are used."""

    rows: Rows
    order: Indices
    targets: Array
    weights: Array | None


def _is_plain_sgd(settings: Settings) -> bool:
    return settings.optimizer == "sgd" and not settings.momentum


def _only_adds(settings: Settings) -> bool:
    """Whether a step is just -rate times the gradient, so that products may take it themselves."""
    return _is_plain_sgd(settings) and not (settings.weight_decay or settings.l2)


def count_moments(settings: Settings) -> int:
    return 0 if _is_plain_sgd(settings) else OPTIMIZERS[settings.optimizer].moments


def _schedule(settings: Settings, steps: int) -> Schedule:
    total = steps * settings.epochs if settings.schedule == "cosine" else 0
    adaptive = OPTIMIZERS[settings.optimizer].adaptive
    return Schedule(
        update=OPTIMIZER_KERNELS[settings.optimizer].address,
        moments=count_moments(settings),
        rate=settings.lr,
        warmup_steps=int(total * WARMUP_SHARE),
        total_steps=total,
        weight_decay=settings.weight_decay,
        l2=settings.l2,
        epsilon=settings.epsilon,
        first_decay=settings.betas[0] if adaptive else settings.momentum,
        second_decay=settings.betas[1],
        nesterov=settings.nesterov,
    )


def _centring(inputs: InputMap, zeros: Zeros) -> tuple[InputMap, dict[str, Any]]:
    """What staging does to a row, and the plan's fields for a shift that is left until later."""
    width = len(inputs.shift)
    negative_centre = allocate(padded(width))
    if zeros.sparse_inputs:
        negative_centre[:width] = -inputs.shift * inputs.scale
        mantissa, exponent = np.frexp(inputs.scale)  # a scale that float32 holds is faster
        inputs = InputMap(np.zeros(width), np.ldexp(np.float32(mantissa).astype(float), exponent))
    return inputs, {
        "negative_centre": negative_centre,
        "centred_columns": width * bool(negative_centre.any()),
        "centre_norm": float(np.square(negative_centre, dtype=np.float64).sum()),
    }


def _stepping(settings: Settings, split: Split, arena: Arena, nonzeros: float) -> dict[str, Any]:
    """The plan's fields for the way from deltas to new weights."""
    fused = split.batch_blocks == 1
    plain = fused and _only_adds(settings)
    few_entries = nonzeros * split.block_rows < 2 * arena.widths[0]
    return {
        "fused": fused,
        "gradients": allocate(0 if fused else split.row_parts * arena.gap),
        "part_losses": allocate(split.row_parts * SPACING, np.float64),
        "direct": plain and split.block_rows <= DIRECT_ROWS,
        "lazy": plain and arena.zeros.sparse_inputs,
        "scatters": plain and arena.zeros.listed and few_entries,
        "learns_biases": settings.bias,
        "sends_raw": settings.backprop == "split",
    }


class Learner:
    """Trains an arena on `examples`. `density` is as in `choose_zeros`."""

    def __init__(
        self,
        settings: Settings,
        error: ErrorKernel,
        inputs: InputMap,
        density: float | None,
        examples: Examples,
        others: Rows | None = None,
    ) -> None:
        rows, order, targets, weights = self.examples = examples
        if targets.shape != (rows.count, error.target_width):
            raise ValueError(f"the targets' shape {targets.shape} does not fit the net")
        self.settings, self._error, self._given_scale = settings, error, inputs.scale
        self.batch_rows = rows_in_batch(settings.batch_size, len(order))
        self.steps_per_epoch = -(-len(order) // self.batch_rows)
        self.schedule = _schedule(settings, self.steps_per_epoch)

        widths = (rows.width, *settings.hidden, error.outputs)
        zeros = choose_zeros(widths, density, settings, self.batch_rows)
        multiplied = rows.width * (density or 0) if zeros.sparse_inputs else rows.width
        sweeps = len(order) + UPDATE_ROWS * (1 + self.schedule.moments) * self.steps_per_epoch
        work = settings.epochs * sweeps * count_weights(widths)
        limit = thread_limit(settings.threads) if work > TEAM_WORK else 1
        split = choose_split(widths, multiplied, self.batch_rows, self.schedule.moments, limit)
        if not _only_adds(settings):  # each step sweeps every weight, however sparse the rows
            steps = max(SWEPT_WEIGHTS // count_weights(widths), 1)
            split = split._replace(job_rows=min(split.job_rows, steps * self.batch_rows))
        self.arena = Arena(widths, split, zeros, self.schedule.moments)

        self._inputs, centring = _centring(inputs, zeros)
        self._plan_fields = {
            **centring,
            **_stepping(settings, split, self.arena, multiplied),
            "schedule": self.schedule,
            "targets": targets,
            "target_width": error.target_width,
            "weighted": weights is not None,
            "row_weights": allocate(0) if weights is None else weights,
            "signed": settings.backprop == "split" and error.function.signed,
            "keep": 1 - settings.dropout,
            "seed": settings.seed,
        }
        entries = max(each.most_entries(split.block_rows) for each in (rows, others or rows))
        self._needs = Needs(settings.activation, max(entries, 1), learning=True)
        self.network = self._make_network(split)
        self._pacer = Pacer(split.threads > 1, self.batch_rows)

    def take_over(
        self, settings: Settings, error: ErrorKernel, inputs: InputMap, examples: Examples
    ) -> bool:
        """Turn to new rows of the same form, if this learner fits them. Building one is slow."""
        old, network = self.examples, self.network
        fits = (
            settings == self.settings
            and error.function is self._error.function
            and inputs.scale is self._given_scale
            and network.split.threads == 1
            and (examples.rows.width, len(examples.order)) == (old.rows.width, len(old.order))
            and examples.targets.shape == (examples.rows.count, self._error.target_width)
            and (examples.weights is None) == (old.weights is None)
            and (
                not self.arena.zeros.listed
                or examples.rows.most_entries(network.split.block_rows) <= self._needs.entries
            )
        )
        if fits:
            self.examples = examples
            network.plan.set(targets=examples.targets)
            if examples.weights is not None:
                network.plan.set(row_weights=examples.weights)
        return fits

    def _make_network(self, split: Split) -> Network:
        network = Network(
            self.arena,
            split,
            self._inputs,
            self._needs,
            [self._error.make_scorer() for _ in range(split.threads)],
            shares_scoring=split.crew > 1
            and not split.head_layers
            and split.block_rows * self._error.outputs >= SHARED_SCORES,
            **self._plan_fields,
        )
        network.job.batch_rows = self.batch_rows
        return network

    @cached_property
    def _alone(self) -> Network:
        return self._make_network(self.network.split._replace(threads=1))

    def _next_network(self) -> Network:
        return self._alone if self._pacer.alone else self.network

    def _order(self, epoch: int) -> Indices:
        order = self.examples.order
        if self.settings.shuffle and self.steps_per_epoch > 1:
            order = order.copy()
            staging.shuffle.run(address_of(order), len(order), self.settings.seed, epoch)
        return order

    def run_epoch(
        self, epoch: int, first_step: int, batch: int = 0, loss: float = 0.0
    ) -> Iterator[tuple[int, float]]:
        """Train from `batch` on. After each short call, yields the batches done and their loss."""
        rows, order = self.examples.rows, self._order(epoch)
        blocks, step = self.network.count_blocks(len(order)), self.network.job_blocks(rows)
        batch_blocks = self.network.split.batch_blocks
        # Lazy steps are settled at the end of each job, so there a job's length affects the bits.
        trial = step if self.network.plan.lazy else min(step, TRIAL_BATCHES * batch_blocks)
        first = batch * batch_blocks
        while first < blocks:
            network, length = self._next_network(), trial if self._pacer.trying else step
            stop, leader = min(first + length, blocks), network.workers[0]
            network.job.set(learning=1, rows=len(order), order=order, first_step=first_step)
            leader.loss_total, began = loss, time.perf_counter()
            done = network.run_blocks(rows, order, first, stop)
            if 2 * (stop - first) >= min(length, blocks):
                self._pacer.record(time.perf_counter() - began, done)
            first, loss = stop, leader.loss_total
            yield stop // batch_blocks if stop < blocks else self.steps_per_epoch, loss

    def score(self, examples: Examples) -> Array:
        """The output layer's pre-activations for other rows, with the present weights."""
        scores = np.empty((len(examples.order), self.arena.widths[-1]), np.float32)
        self._next_network().score(examples.rows, examples.order, scores)
        return scores
