"""Fit the constants of `fastnet.engine.costs` on this processor: `python bench/fit_costs.py`.

It times one layer with each operand forced, over a grid of widths, batches and densities. Then it
prints the constants that fit best, and how much time each set's choices lose against the fastest.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import addressof
from itertools import product
from unittest import mock

import numpy as np
from peak import fma_peak
from scipy.optimize import least_squares

import fastnet
from fastnet.base.processor import usable_cores
from fastnet.engine.arena import Arena
from fastnet.engine.costs import COSTS, Costs
from fastnet.engine.layout import FEWEST_MARKED_ROWS, prediction_layout
from fastnet.engine.net import Group, Layer, Net
from fastnet.engine.partition import Partition
from fastnet.engine.runner import InputMap, Runner
from fastnet.kernels.barrier import barrier
from fastnet.kernels.compiled import Kernel
from fastnet.kernels.machine import LANES
from fastnet.kernels.operands.dense import DENSE
from fastnet.kernels.operands.listed import LISTED
from fastnet.kernels.operands.marked import MARKED_INPUTS
from fastnet.kernels.plan import Worker
from fastnet.kernels.products import SKIP_WIDTH

INPUTS, ROWS = 768, 4096
OPERANDS = {"dense": DENSE, "listed": LISTED, "marked": MARKED_INPUTS}
GRID = list(product((1, 2, 4, 8, SKIP_WIDTH // LANES), (1, 8, 32, 128), (0.01, 0.05, 0.2, 0.5)))
SPINS = 200_000


def row_seconds(inputs, units, batch_rows, density, operand=DENSE, **options):
    """For one row of a linear model, on one thread: the quickest of a few epochs."""
    rng, ends = np.random.default_rng(0), []
    x = rng.random((ROWS, inputs), np.float32) * (rng.random((ROWS, inputs)) < density)
    run = {
        "optimizer": "sgd",
        "lr": 1e-6,
        "epochs": 6,
        "validation": 0,
        "scale": None,
        "threads": 1,
    }
    with mock.patch("fastnet.engine.layout._first_operand", return_value=operand):
        fastnet.train(
            x,
            rng.random((ROWS, units)),
            hidden=(),
            batch_size=batch_rows,
            callback=lambda _: ends.append(time.perf_counter()),
            **run | options,
        )
    return np.diff(ends).min() / ROWS


def measure_operands(cycle):
    """Cycles for one input. Halving the inputs takes out what does not depend on them."""
    measured = {}
    for (vectors, rows, density), (name, operand) in product(GRID, OPERANDS.items()):
        if name != "marked" or rows >= FEWEST_MARKED_ROWS:
            whole, half = (
                row_seconds(n, vectors * LANES, rows, density, operand)
                for n in (INPUTS, INPUTS // 2)
            )
            measured[name, vectors, rows, density] = max((whole - half) / (INPUTS / 2) / cycle, 0.1)
    return measured


def predicted(costs, name, vectors, rows, density):
    return (
        costs.dense(vectors, rows)
        if name == "dense"
        else getattr(costs, name)(vectors, rows, density)
    )


def fit_operands(measured):
    names = [name for name in Costs._fields if name.partition("_")[0] in OPERANDS]

    def with_values(values):
        return COSTS._replace(**dict(zip(names, values, strict=True)))

    def misfits(values):
        return [
            np.log(predicted(with_values(values), *case) / cycles)
            for case, cycles in measured.items()
        ]

    start = [getattr(COSTS, name) for name in names]
    return with_values(
        least_squares(misfits, start, bounds=(0, np.inf), loss="soft_l1", f_scale=0.2).x
    )


def time_lost(costs, measured):
    """For each shape, the time of the operand that these costs choose, over the fastest's."""
    ratios = []
    for shape in GRID:
        cases = [(name, *shape) for name in OPERANDS if (name, *shape) in measured]
        chosen = min(cases, key=lambda case: predicted(costs, *case))
        ratios.append(measured[chosen] / min(map(measured.get, cases)))
    return np.array(ratios) - 1


def fit_update_rows():
    """What each of Adam's two moments adds to a step, in rows."""
    sgd, adam = (row_seconds(INPUTS, 64, 8, 1, optimizer=name) for name in ("sgd", "adam"))
    return 8 * (adam - sgd) / 2 / row_seconds(INPUTS, 64, 256, 1)


def spin(worker: Worker) -> None:
    for _ in range(SPINS):
        barrier(worker)


def fit_barrier_work():
    """The multiply-adds that one thread trains in the time of two barriers."""
    values = {"weights": np.zeros((256, 256), np.float32), "biases": np.zeros(256, np.float32)}
    net = Net([Layer({name: Group(each) for name, each in values.items()})])
    layout = prediction_layout(net, None, False)._replace(
        partition=Partition(1, 1, row_parts=2, threads=2)
    )
    runner = Runner(
        net, layout, Arena(net.widths, layout), InputMap(np.zeros(256), np.ones(256)), 0, 1
    )
    run = Kernel(spin, "spin", built_in=False).run
    with ThreadPoolExecutor(2) as pool:
        began = time.perf_counter()
        list(pool.map(run, map(addressof, runner.workers)))
    seconds = (time.perf_counter() - began) / SPINS
    return 2 * seconds / (row_seconds(INPUTS, 64, 256, 1) / (INPUTS * 64))


def main():
    # A core is taken to do two vector multiply-adds, or four operations a lane, in a cycle.
    measured = measure_operands(cycle=4 * LANES * usable_cores() / fma_peak())
    fitted = fit_operands(measured)._replace(update_rows=fit_update_rows())
    if usable_cores() > 1:
        fitted = fitted._replace(barrier_work=fit_barrier_work())
    print(f"{'':<24}{'in use':>10}{'fitted':>10}")
    for name, now, new in zip(Costs._fields, COSTS, fitted, strict=True):
        print(f"{name:<24}{now:>10,.1f}{new:>10,.1f}")
    for title, summary in (("mean time lost", np.mean), ("most time lost", np.max)):
        now, new = (summary(time_lost(costs, measured)) for costs in (COSTS, fitted))
        print(f"{title:<24}{now:>10.1%}{new:>10.1%}")


if __name__ == "__main__":
    main()
