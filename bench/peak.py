"""The processor's FMA peak, as the register tile reaches it on operands that stay in cache."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from fastnet.base.processor import usable_cores
from fastnet.kernels.compiled import Kernel
from fastnet.kernels.language import Floats, Matrix, Strided
from fastnet.kernels.machine import LANES, TILE_SUMS, TILE_VECTORS
from fastnet.kernels.memory import address_of, allocate
from fastnet.kernels.products import multiply

ROWS, WIDTH, DEPTH = TILE_SUMS // TILE_VECTORS, TILE_VECTORS * LANES, 10_000_000


def spin(data: Floats) -> None:
    same = Matrix(data, 0)
    multiply(Matrix(data + 1024, 0), same, Strided(data, 1, 0), same, (ROWS, DEPTH, WIDTH))


@cache
def fma_peak():
    """FLOP/s with every core at work: the best of ten bursts."""
    run, cores, times = Kernel(spin, "spin", built_in=False).run, usable_cores(), []
    buffers = [allocate(2048) for _ in range(cores)]
    with ThreadPoolExecutor(cores) as pool:
        for _ in range(10):
            began = time.perf_counter()
            list(pool.map(lambda buffer: run(address_of(buffer)), buffers))
            times.append(time.perf_counter() - began)
    return 2 * ROWS * WIDTH * DEPTH * cores / min(times)
