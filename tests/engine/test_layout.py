"""Real jobs reach each of the engine's special cases, and use as many threads as pays."""

from unittest import mock

import pytest

from fastnet.engine.partition import choose_partition
from fastnet.engine.runner import Runner
from fastnet.kernels.operands.binned import BINNED
from fastnet.kernels.operands.dense import multiply_by_dots
from fastnet.kernels.operands.listed import LISTED, SCATTERED
from fastnet.kernels.operands.marked import MARKED, MARKED_INPUTS
from fastnet.kernels.operands.streamed import STREAMED
from fastnet.kernels.operands.touched import TOUCHED
from fastnet.kernels.plan import ADD, GATHER, STEP
from tests.support.problems import Problem


def runner_of(widths, batch_size, density=1.0, **options):
    """Return the `Runner` that `train` makes for this job on two cores, with nothing forced."""
    problem, made, start = (
        Problem.make(widths, 600, density=density, **options),
        [],
        Runner.__init__,
    )

    def note(runner, *arguments):
        start(runner, *arguments)
        made.append(runner)

    with (
        mock.patch("fastnet.base.processor.usable_cores", return_value=2),
        mock.patch.object(Runner, "__init__", note),
    ):
        run = {"epochs": 10_000, "threads": 2, "callback": lambda _: True}
        problem.train(batch_size=batch_size, scale="auto", lr=1e-4, **run)
    return made[0]


SGD, LAZY = {"optimizer": "sgd"}, {"optimizer": "lazy_adam"}
MODES = {
    "marked inputs": (
        (400, 200, 10),
        128,
        0.2,
        {},
        lambda r: r.layout.operands[0] is MARKED_INPUTS,
    ),
    "marked units": (
        (70, 448, 448, 9),
        90,
        1,
        {"activation": "relu"},
        lambda r: r.layout.operands[1] is MARKED,
    ),
    "listed": ((2000, 64, 9), 100, 0.005, {}, lambda r: r.layout.operands[0] is LISTED),
    "touched": ((2000, 64, 9), 100, 0.005, LAZY, lambda r: r.layout.operands[0] is TOUCHED),
    "streamed": ((1500, 1500, 2), 64, 1, {}, lambda r: r.layout.operands[0] is STREAMED),
    "per sample": ((400, 200, 10), 1, 0.2, SGD, lambda r: r.partition.per_sample),
    "scattered": ((2000, 200, 10), 1, 0.005, SGD, lambda r: r.layout.operands[0] is SCATTERED),
    "dots": ((9, 100, 1), 200, 1, {}, lambda r: r.layout.operands[1].multiply is multiply_by_dots),
    "binned": ((9, 8, 2), 32, 1, {"gates": True}, lambda r: r.layout.operands[0] is BINNED),
    "gather": ((9, 8, 2), 600, 1, {}, lambda r: r.layout.sinks == (GATHER, GATHER)),
    "step": ((9, 8, 2), 32, 1, SGD, lambda r: r.layout.sinks == (STEP, STEP)),
    "add": ((400, 200, 10), 32, 0.2, SGD, lambda r: r.layout.sinks == (ADD, STEP)),
    "deferred centring": ((400, 200, 10), 32, 0.2, SGD, lambda r: r.defers),
    "by rows": ((9, 32, 32, 2), 600, 1, {}, lambda r: r.partition.threads > r.partition.sharers),
    "by units": ((400, 200, 10), 32, 1, {}, lambda r: r.partition.sharers == 2),
    "copied outputs": ((400, 200, 10), 1, 1, {}, lambda r: r.workers[1].share.copy > 0),
    "repeated layers": ((16, 64, 64, 1), 32, 1, {}, lambda r: r.partition.repeated_layers == 1),
    "divided rows": ((64, 128, 300), 32, 1, {}, lambda r: r.workers[1].share.divides_rows),
}


@pytest.mark.parametrize(
    ("widths", "batch_size", "density", "options", "holds"), MODES.values(), ids=MODES
)
def test_each_mode_is_reached(widths, batch_size, density, options, holds):
    assert holds(runner_of(widths, batch_size, density, **options))


@pytest.mark.parametrize(
    ("widths", "inputs", "batch", "threads"),
    [
        ((784, 256, 10), 150, 128, 8),
        ((784, 2048, 2048, 10), 784, 256, 16),
        ((4, 32, 16, 4), 4, 10_000, 16),
        ((4, 8, 1), 4, 8, 1),
    ],
)
def test_sixteen_cores_are_used_as_far_as_the_work_allows(widths, inputs, batch, threads):
    assert choose_partition(widths, inputs, batch, 2, 16).threads == threads
