"""Passes of training over a set of rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastnet.engine.arena import Arena, Array
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.engine.network import InputMap, Network
from fastnet.engine.rows import Indices, Rows
from fastnet.engine.split import choose_split
from fastnet.engine.workspace import Needs
from fastnet.kernels import staging
from fastnet.kernels.elementwise import OPTIMIZER_KERNELS
from fastnet.kernels.machine import thread_limit
from fastnet.kernels.memory import address_of, allocate
from fastnet.kernels.optimizers import OPTIMIZERS
from fastnet.kernels.plan import SPACING, Schedule
from fastnet.options import Settings

WARMUP_SHARE = 0.1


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
        update=OPTIMIZER_KERNELS[settings.optimizer].address, moments=count_moments(settings),
        rate=settings.lr, warmup_steps=int(total * WARMUP_SHARE), total_steps=total,
        weight_decay=settings.weight_decay, l2=settings.l2, epsilon=settings.epsilon,
        first_decay=settings.betas[0] if adaptive else settings.momentum,
        second_decay=settings.betas[1], nesterov=settings.nesterov,
    )  # fmt: skip


class Learner:
    """Trains an arena on `examples`. `nonzeros` is a row's mean count, or None for dense blocks."""

    def __init__(
        self, settings: Settings, error: ErrorKernel, inputs: InputMap, nonzeros: float | None,
        examples: Examples, others: Rows | None = None,
    ) -> None:  # fmt: skip
        rows, order, targets, weights = self.examples = examples
        if targets.shape != (rows.count, error.target_width):
            raise ValueError(f"the targets' shape {targets.shape} does not fit the net")
        self.settings = settings
        self.batch_rows = min(settings.batch_size, len(order))
        self.steps_per_epoch = -(-len(order) // self.batch_rows)
        self.schedule = _schedule(settings, self.steps_per_epoch)
        widths, sparse = (rows.width, *settings.hidden, error.outputs), nonzeros is not None
        multiplied = rows.width if nonzeros is None else nonzeros
        split = choose_split(widths, multiplied, self.batch_rows, thread_limit(settings.threads))
        self.arena = Arena(widths, split, sparse, self.schedule.moments)

        fused = split.batch_blocks == 1
        decays = bool(settings.weight_decay or settings.l2)
        lazy = sparse and fused and not self.schedule.moments and not decays
        centre = (inputs.shift * inputs.scale * sparse).astype(np.float32)
        entries = max(each.most_entries(split.block_rows) for each in (rows, others or rows))
        self.network = Network(
            self.arena, split, inputs, Needs(settings.activation, entries if sparse else None, True),
            [error.make_scorer() for _ in range(split.threads)],
            schedule=self.schedule, fused=fused,
            gradients=allocate(0 if fused else split.row_parts * self.arena.gap),
            part_losses=allocate(split.row_parts * SPACING, np.float64),
            shares_scoring=split.crew > 1 and split.block_rows * error.outputs >= 512,
            negative_centre=-centre, centred_columns=rows.width * bool(centre.any()),
            centre_norm=float(np.square(centre, dtype=np.float64).sum()),
            lazy=lazy, scatters=lazy and multiplied * split.block_rows < 2 * rows.width,
            targets=targets, target_width=error.target_width, weighted=weights is not None,
            row_weights=allocate(0) if weights is None else weights,
            learns_biases=settings.bias, sends_raw=settings.backprop == "split",
            signed=settings.backprop == "split" and error.function.signed,
            keep=1 - settings.dropout, seed=settings.seed,
        )  # fmt: skip
        self.network.job.batch_rows = self.batch_rows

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
        network, rows, order = self.network, self.examples.rows, self._order(epoch)
        network.job.set(learning=1, rows=len(order), order=order, first_step=first_step)
        leader = network.workers[0]
        leader.loss_total = loss
        blocks, step = network.count_blocks(), network.job_blocks(rows)
        for first in range(block, blocks, step):
            stop = min(first + step, blocks)
            network.run_blocks(rows, order, first, stop)
            unfinished = 0 if stop == blocks else stop % network.job.batch_blocks
            yield stop - unfinished, leader.loss_total

    def score(self, examples: Examples) -> Array:
        """The output layer's pre-activations for other rows, with the present weights."""
        scores = np.empty((len(examples.order), self.arena.widths[-1]), np.float32)
        self.network.score(examples.rows, examples.order, scores)
        return scores
