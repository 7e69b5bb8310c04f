"""What the processor offers: the shape of its registers, and the cores we may use."""

import os
from typing import NamedTuple

from llvmlite import binding

from fastnet.errors import InputError


class Shape(NamedTuple):
    lanes: int  # float32 values in a register
    tile_vectors: int  # width of the matrix product's register tile
    tile_sums: int  # registers that the tile may fill with sums
    row_vectors: int  # width of a tile that is one row high


SHAPES = {
    "avx512": Shape(lanes=16, tile_vectors=4, tile_sums=24, row_vectors=16),
    "avx2": Shape(lanes=8, tile_vectors=2, tile_sums=12, row_vectors=14),
    "neon": Shape(lanes=4, tile_vectors=4, tile_sums=20, row_vectors=24),
}


def _shape_name() -> str:
    host = binding.get_host_cpu_features().flatten()
    features = os.environ.get("NUMBA_CPU_FEATURES", host).split(",")
    fitting = "avx512" if "+avx512f" in features else "avx2" if "+avx" in features else "neon"
    name = os.environ.get("FASTNET_TILE", fitting)
    if name not in SHAPES:
        raise InputError(f"FASTNET_TILE is {name!r}; choose from {', '.join(SHAPES)}")
    return name


SHAPE_NAME = _shape_name()
LANES, TILE_VECTORS, TILE_SUMS, ROW_VECTORS = SHAPES[SHAPE_NAME]
LINE_BYTES = 64


def usable_cores() -> int:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_limit(requested: int | None) -> int:
    """The most threads to start. joblib and Dask cap their workers through OMP_NUM_THREADS."""
    if requested is None:
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
        requested = int(limit) if limit.isdecimal() else 0
    return min(requested or usable_cores(), usable_cores())
