"""Column statistics in one pass over the caller's array.

A kernel adds the rows in `order` to `totals`, which has a row for each of TOTALS. Sums are taken
about the pivot.
"""

from typing import Any

from fastnet.kernels.compiled import Kernel, kernel
from fastnet.kernels.language import Doubles, Longs, Pointer
from fastnet.kernels.plan import SOURCE_TYPES, Source

GROUP = 4  # rows that share one load and store of the totals
TOTALS = ("pivot", "sum", "squares", "nonzeros", "low", "high")


def _dense_totals(kind: type[Pointer[Any]]) -> Kernel[..., Any]:
    def total_dense(source: Source, order: Longs, count: int, totals: Doubles) -> None:
        """`count` is a multiple of GROUP."""
        data, width = kind(source.data), source.width
        for top in range(0, count, GROUP):
            a, b = data + order[top] * width, data + order[top + 1] * width
            c, d = data + order[top + 2] * width, data + order[top + 3] * width
            for column in range(width):
                here = totals + column
                p, q, r, s = a[column], b[column], c[column], d[column]
                pivot = here[0]
                e, f, g, h = p - pivot, q - pivot, r - pivot, s - pivot
                here[width] += (e + f) + (g + h)
                here[2 * width] += (e * e + f * f) + (g * g + h * h)
                here[3 * width] += (p != 0) + (q != 0) + (r != 0) + (s != 0)
                low, high = min(min(p, q), min(r, s)), max(max(p, q), max(r, s))
                here[4 * width] = min(here[4 * width], low)
                here[5 * width] = max(here[5 * width], high)

    return kernel(total_dense, kind.dtype)


def _compressed_totals(kind: type[Pointer[Any]]) -> Kernel[..., Any]:
    def total_compressed(source: Source, order: Longs, count: int, totals: Doubles) -> None:
        """The zeros are left to the caller."""
        data, width = kind(source.data), source.width
        for row in range(count):
            for index in range(source.starts[order[row]], source.starts[order[row] + 1]):
                value, here = data[index], totals + source.indices[index]
                if value != 0:
                    offset = value - here[0]
                    here[width] += offset
                    here[2 * width] += offset * offset
                    here[3 * width] += 1
                    here[4 * width] = min(here[4 * width], value)
                    here[5 * width] = max(here[5 * width], value)

    return kernel(total_compressed, kind.dtype)


# By the size of an element: for an array, then for compressed rows.
TOTAL_KERNELS = {
    size: (_dense_totals(kind), _compressed_totals(kind)) for size, kind in SOURCE_TYPES.items()
}
