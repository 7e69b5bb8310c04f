"""What the processor offers: the shape of its registers, its instructions and its caches."""

import os
from pathlib import Path
from typing import NamedTuple

from llvmlite import binding

from fastnet.base.processor import cache_bytes
from fastnet.errors import InputError


class Shape(NamedTuple):
    """The sizes of a product's *tile*, the patch of its result that is summed in registers."""

    lanes: int  # the float32 values in a register
    tile_vectors: int  # the tile's width, in registers
    tile_sums: int  # the registers that the tile may fill with sums
    row_vectors: int  # the width of a tile that is one row high


# These leave a few registers free for the two sides of the product.
SHAPES = {
    "avx512": Shape(lanes=16, tile_vectors=4, tile_sums=24, row_vectors=16),
    "avx2": Shape(lanes=8, tile_vectors=2, tile_sums=12, row_vectors=14),
    "neon": Shape(lanes=4, tile_vectors=4, tile_sums=20, row_vectors=24),
}


NUMBA_CPU_SETTINGS = {"NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX"}


def _compiled_features() -> str:
    """Return the instruction sets that Numba compiles for. LLVM aborts if a kernel uses another.

    Numba is slow to import, so it is asked only if the user may have configured it.
    """
    if not (NUMBA_CPU_SETTINGS & os.environ.keys() or Path(".numba_config.yaml").exists()):
        return str(binding.get_host_cpu_features().flatten())
    from numba.core import codegen, config

    chosen = config.CPU_FEATURES
    return str(codegen.get_host_cpu_features() if chosen is None else chosen)


FEATURES = _compiled_features().split(",")


def _shape_name() -> str:
    # The narrowest shape needs only 128-bit registers, so it also serves x86 without AVX.
    fitting = "avx2" if "+avx" in FEATURES else "neon"
    if "+avx512f" in FEATURES:
        fitting = "avx512"
    name = os.environ.get("FASTNET_TILE", fitting)
    if name not in SHAPES:
        raise InputError(f"FASTNET_TILE is {name!r}; choose from {', '.join(SHAPES)}")
    return name


SHAPE_NAME = _shape_name()
LANES, TILE_VECTORS, TILE_SUMS, ROW_VECTORS = SHAPES[SHAPE_NAME]
HAS_AVX512 = SHAPE_NAME == "avx512" and "+avx512f" in FEATURES
HAS_BFLOAT16 = HAS_AVX512 and "+avx512bf16" in FEATURES
LINE_BYTES = 64  # the size of a cache line
L1_FLOATS, L2_FLOATS = cache_bytes(1) // 4, cache_bytes(2) // 4  # the caches' sizes, in float32
