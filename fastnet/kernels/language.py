"""The vocabulary of the kernels: vectors, raw pointers and a few primitives.

These are declarations. `codegen` gives each its LLVM IR, so this module imports no Numba.

A product computes `out = addend + left @ right`. The *addend* is the matrix that it is added to,
such as zeros, the biases, or `out` itself. Its *depth* is the length of the summed axis, k.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

WORD_BITS = 64
# A product can prefetch this many separate stretches of memory, or *runs*, as it goes. Three are
# enough for some weights and their two moments.
FETCHED_RUNS = 3
INLINE_FUNCTIONS: list[Callable[..., object]] = []


def inline[Function: Callable[..., object]](function: Function) -> Function:
    """Let kernels call `function`. It is compiled into each of them."""
    INLINE_FUNCTIONS.append(function)
    return function


class Vec:
    """One register of float32 lanes. A number that meets a Vec fills every lane."""

    if TYPE_CHECKING:

        def __init__(self, value: float) -> None: ...
        def __add__(self, other: Vec | float) -> Vec: ...
        def __radd__(self, other: float) -> Vec: ...
        def __sub__(self, other: Vec | float) -> Vec: ...
        def __rsub__(self, other: float) -> Vec: ...
        def __mul__(self, other: Vec | float) -> Vec: ...
        def __rmul__(self, other: float) -> Vec: ...
        def __truediv__(self, other: Vec | float) -> Vec: ...
        def __rtruediv__(self, other: float) -> Vec: ...
        def __lt__(self, other: Vec | float) -> Mask: ...
        def __gt__(self, other: Vec | float) -> Mask: ...
        def __neg__(self) -> Vec: ...
        def __abs__(self) -> Vec: ...


class Mask:
    """The lane-by-lane result of comparing Vecs."""


class Pointer[Element]:
    """A raw address with no bounds. `Floats(pointer)` reads the same bytes as another type."""

    dtype: ClassVar[str]

    if TYPE_CHECKING:

        def __init__(self, pointer: Pointer[Any]) -> None: ...
        def __add__(self, elements: int) -> Self: ...
        def __getitem__(self, index: int) -> Element: ...
        def __setitem__(self, index: int, value: Element) -> None: ...


class Floats(Pointer[float]):
    dtype = "float32"


class Doubles(Pointer[float]):
    dtype = "float64"


class Bytes(Pointer[int]):
    dtype = "uint8"


class Ints(Pointer[int]):
    dtype = "int32"


class Longs(Pointer[int]):
    dtype = "int64"


class Entry(int):
    """The address of a kernel that is chosen at run time, for `call`."""


class Matrix(NamedTuple):
    """Rows of float32 that lie `stride` elements apart. A stride of 0 repeats one row."""

    data: Floats
    stride: int


class Strided(NamedTuple):
    """The left side of a product. Element (r, k) is at `r * stride + k * step`."""

    data: Floats
    stride: int
    step: int


# A product's rows, depth and width. It is a plain alias because Numba has no type for a `type` one.
Size = tuple[int, int, int]


class Marks(NamedTuple):
    """A bit for each non-zero of a matrix. Word w of row r is at `w * stride + r`."""

    words: Longs
    stride: int


# Each function from here on is a primitive: `codegen` writes its body in LLVM IR, and its
# annotations are its signature.


def at(matrix: Matrix, row: int, column: int) -> Matrix:
    """Return the part of `matrix` that starts at this element."""


def load(pointer: Floats) -> Vec:
    """Read one Vec from memory."""


def store(pointer: Floats, value: Vec) -> None:
    """Write one Vec to memory."""


def store_totals(pointer: Floats, a: Vec, b: Vec, c: Vec, d: Vec) -> None:
    """Write four numbers to memory: the sum of each Vec's lanes."""


def where(mask: Mask, chosen: Vec | float, otherwise: Vec | float) -> Vec:
    """Choose lane by lane."""


def sqrt(value: Vec) -> Vec:
    """Return the correctly rounded square root."""


def rough_sqrt(value: Vec) -> Vec:
    """Return the square root of a `value` above 0, to 14 bits. Some CPUs do this much faster."""


def rough_divide(above: Vec, below: Vec) -> Vec:
    """Return the quotient, to 14 bits. Some CPUs do this much faster."""


def shift_to_exponent(value: Vec) -> Vec:
    """Return the float whose exponent field is the lowest bits of `value`."""


def mantissa_and_exponent(value: Vec) -> tuple[Vec, Vec]:
    """Split a positive `value` into a mantissa in [1, 2) and an exponent."""


def pair(first: Vec, second: Vec) -> Vec:
    """Round both to bfloat16, and put them side by side in each lane."""


def store_pairs(pointer: Floats, value: Vec) -> None:
    """Make a `pair` of each two neighbouring lanes, and write that half Vec to memory."""


def hash_lanes(first: int) -> Vec:
    """Hash each whole number from `first` on into a number in [0, 1) that looks random."""


def hash_integers(first: int, second: int) -> int:
    """Return a well-mixed, non-negative hash of two numbers."""


def rescale(values: Pointer[Any], shift: Pointer[Any], scale: Pointer[Any]) -> Vec:
    """Return a Vec of `(values - shift) * scale`, computed in float64 if any of them is float64."""


def list_nonzeros(values: Pointer[Any], first: int, positions: Ints) -> int:
    """Write the indices of the non-zeros among `values[first:first + 8]`, and count them.

    It always writes eight positions, so that it needs no branch.
    """


def nonzero_bits(value: Vec) -> int:
    """Return a bit for each lane that is not zero."""


def prefetch(pointer: Pointer[Any]) -> None:
    """Ask for the cache line at `pointer`. Any address is safe."""


def prefetch_to_write(pointer: Floats) -> None:
    """Prefetch a cache line, and take it away from any other core that has read it."""


def publish(pointer: Longs, value: int) -> None:
    """Store a number atomically, with release order."""


def observe(pointer: Longs) -> int:
    """Load a number atomically, with acquire order. It pairs with `publish`."""


def pause() -> None:
    """Tell the core that this is a spin loop, so that it saves power and favours its sibling."""


def call(entry: Entry, *arguments: object) -> None:
    """Call a kernel that is chosen at run time. The arguments must have its exact types."""


def call_system(address: int, argument: int) -> None:
    """Call a C function of the operating system."""


def multiply_tiles(out: Matrix, addend: Matrix, left: Strided, right: Matrix, size: Size) -> None:
    """Compute `out = addend + left @ right` for a band of columns that is a few vectors wide.

    Here the width in `size` is counted in vectors. A *tile* is a patch of `out` that is summed in
    registers. Each output is one chain of fused multiply-adds in the order of k, so its bits do not
    depend on the tile that holds it.
    """


def fetching_tiles(
    out: Matrix, addend: Matrix, left: Strided, right: Matrix, size: Size, coming: Strided
) -> None:
    """Do `multiply_tiles`, and meanwhile prefetch the first FETCHED_RUNS rows of `coming`.

    The tiles take those rows in turn. A tile moves `coming.step` floats along its row for each k.
    """


def pair_tiles(
    out: Matrix, addend: Matrix, left: Strided, right: Matrix, size: Size, coming: Strided
) -> None:
    """Do `fetching_tiles`, where each element of both sides is a `pair` along the summed axis."""


def multiply_row(out: Matrix, addend: Matrix, left: Strided, right: Matrix, size: Size) -> None:
    """Do `multiply_tiles` with tiles that are one row high, and up to ROW_VECTORS wide."""


def outer_tiles(out: Matrix, addend: Matrix, left: Strided, right: Matrix, size: Size) -> None:
    """Do `multiply_row` for a depth of 1. Here the right side stays in registers."""


def skip_tiles(
    out: Matrix, addend: Matrix, left: Strided, right: Matrix, size: Size, marks: Longs, adds: int
) -> None:
    """Do `multiply_tiles` over only those k whose bit is set in the row's word of `marks`.

    Set `adds` where `addend` is `out` and the products are small. They are then summed before
    they are added to it, which rounds less, and a row with no bit is not touched.
    """


def gather_tiles(
    out: Matrix, addend: Matrix, starts: Ints, entries: Ints, right: Matrix, rows: int, vectors: int
) -> None:
    """Compute `out = addend + left @ right`, where the left side is sparse.

    Row r is the (int32 index, float32 value) pairs from `starts[r]` to `starts[r + 1]`.
    """


def scatter_tiles(
    out: Matrix, starts: Ints, entries: Ints, right: Matrix, rows: int, vectors: int
) -> None:
    """Compute `out += left.T @ right`, where the left side is sparse as in `gather_tiles`."""


def transpose_square(out: Matrix, source: Matrix) -> None:
    """Transpose LANES rows of one Vec."""


def transpose_tall(out: Matrix, source: Matrix) -> None:
    """Transpose 8 rows of 4 elements."""


def transpose_flat(out: Matrix, source: Matrix) -> None:
    """Transpose 4 rows of 8 elements."""
