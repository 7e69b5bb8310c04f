"""Passes of training over a set of rows."""

import math
import time
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastnet.engine.arena import Arena, Array
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.network import InputMap, Network
from fastnet.engine.pacer import Pacer
from fastnet.engine.rows import Indices, Rows
from fastnet.engine.split import Split, choose_split
from fastnet.engine.workspace import Needs
from fastnet.kernels import staging
from fastnet.kernels.elementwise import OPTIMIZER_KERNELS
from fastnet.kernels.machine import thread_limit
from fastnet.kernels.memory import address_of, allocate
from fastnet.kernels.optimizers import OPTIMIZERS
from fastnet.kernels.plan import SPACING, Schedule
from fastnet.options import Settings, rows_in_batch

WARMUP_SHARE = 0.1
TEAM_WORK = 2**23  # multiply-adds in a whole run that repay starting threads
DIRECT_ROWS = 4  # with more, adding each row's step to a weight in turn would round too often
SHARED_SCORES = 512  # outputs in a block that repay one more barrier


class Examples(NamedTuple):
    """`targets` and `weights` have a row for each of `rows`. Only those in `order` are used."""

    rows: Rows
    order: Indices
    targets: Array
    weights: Array | None


def count_moments(settings: Settings) -> int:
    plain = settings.optimizer == "sgd" and not settings.momentum
    return 0 if plain else OPTIMIZERS[settings.optimizer].moments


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


class Learner:
    """Trains an arena on `examples`. `nonzeros` is a row's mean count, or None for dense blocks."""

    def __init__(
        self,
        settings: Settings,
        error: ErrorKernel,
        inputs: InputMap,
        nonzeros: float | None,
        examples: Examples,
        others: Rows | None = None,
    ) -> None:
        rows, order, targets, weights = self.examples = examples
        if targets.shape != (rows.count, error.target_width):
            raise ValueError(f"the targets' shape {targets.shape} does not fit the net")
        self.settings = settings
        self.batch_rows = rows_in_batch(settings.batch_size, len(order))
        self.steps_per_epoch = -(-len(order) // self.batch_rows)
        self.schedule = _schedule(settings, self.steps_per_epoch)
        widths, sparse = (rows.width, *settings.hidden, error.outputs), nonzeros is not None
        multiplied = rows.width if nonzeros is None else nonzeros
        work = settings.epochs * len(order) * sum(a * b for a, b in pairwise(widths))
        limit = thread_limit(settings.threads) if work > TEAM_WORK else 1
        split = choose_split(widths, multiplied, self.batch_rows, self.schedule.moments, limit)
        self.arena = Arena(widths, split, sparse, self.schedule.moments)

        fused = split.batch_blocks == 1
        decays = bool(settings.weight_decay or settings.l2)
        centre = (inputs.shift * inputs.scale * sparse).astype(np.float32)
        entries = max(each.most_entries(split.block_rows) for each in (rows, others or rows))
        plain = fused and not self.schedule.moments and not decays
        lazy = plain and sparse
        self._plan_fields = {
            "schedule": self.schedule,
            "fused": fused,
            "gradients": allocate(0 if fused else split.row_parts * self.arena.gap),
            "part_losses": allocate(split.row_parts * SPACING, np.float64),
            "negative_centre": -centre,
            "centred_columns": rows.width * bool(centre.any()),
            "centre_norm": float(np.square(centre, dtype=np.float64).sum()),
            "direct": plain and self.batch_rows <= DIRECT_ROWS,
            "lazy": lazy,
            "scatters": lazy and multiplied * split.block_rows < 2 * rows.width,
            "targets": targets,
            "target_width": error.target_width,
            "weighted": weights is not None,
            "row_weights": allocate(0) if weights is None else weights,
            "learns_biases": settings.bias,
            "sends_raw": settings.backprop == "split",
            "signed": settings.backprop == "split" and error.function.signed,
            "keep": 1 - settings.dropout,
            "seed": settings.seed,
        }
        self._error, self._inputs = error, inputs
        self._needs = Needs(settings.activation, max(entries, 1) if sparse else None, learning=True)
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
            and inputs.scale is self._inputs.scale
            and network.split.threads == 1
            and (examples.rows.width, len(examples.order)) == (old.rows.width, len(old.order))
            and examples.targets.shape == (examples.rows.count, self._error.target_width)
            and (examples.weights is None) == (old.weights is None)
            and (self._needs.entries or math.inf)
            >= examples.rows.most_entries(network.split.block_rows)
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
        self, epoch: int, first_step: int, block: int = 0, loss: float = 0.0
    ) -> Iterator[tuple[int, float]]:
        """Train from `block` on, in short calls.

        After each, yields the block at which the pass could be taken up again, and the loss summed
        up to there. Inside a batch that is the batch's start, since the weights have not yet moved.
        """
        rows, order = self.examples.rows, self._order(epoch)
        blocks, step = self.network.count_blocks(len(order)), self.network.job_blocks(rows)
        for first in range(block, blocks, step):
            network, stop = self._next_network(), min(first + step, blocks)
            network.job.set(learning=1, rows=len(order), order=order, first_step=first_step)
            leader = network.workers[0]
            leader.loss_total, began = loss, time.perf_counter()
            done = network.run_blocks(rows, order, first, stop)
            if 2 * (stop - first) >= min(step, blocks):
                self._pacer.record(time.perf_counter() - began, done)
            loss, unfinished = leader.loss_total, stop % network.job.batch_blocks * (stop < blocks)
            yield stop - unfinished, loss

    def locate(self, block: int) -> int:
        """How many of an epoch's rows come before this block."""
        return self.network.locate(block, len(self.examples.order))

    def score(self, examples: Examples) -> Array:
        """The output layer's pre-activations for other rows, with the present weights."""
        scores = np.empty((len(examples.order), self.arena.widths[-1]), np.float32)
        self._next_network().score(examples.rows, examples.order, scores)
        return scores
