"""The vocabulary of the kernels: vectors, raw pointers and a few primitives.

These are declarations. `codegen` gives each its LLVM IR, so this module imports no Numba.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

WORD_BITS = 64
FETCHED_RUNS = 3  # as a piece of weights and its two moments are
INLINE_FUNCTIONS: list[Callable[..., Any]] = []


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call `function`. It is compiled into each of them."""
    INLINE_FUNCTIONS.append(function)
    return function


def primitive[Function: Callable[..., Any]](declaration: Function) -> Function:
    """Mark a function whose body is LLVM IR in `codegen`. Its annotations are its signature."""
    return declaration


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
    """A bit for each non-zero of a matrix. Row r's word w is at `w * stride + r`."""

    words: Longs
    stride: int


@primitive
def at(matrix: Matrix, row: int, column: int) -> Matrix:
    """The part of `matrix` that starts at this element."""


@primitive
def load(pointer: Floats) -> Vec:
    """One Vec from memory."""


@primitive
def store(pointer: Floats, value: Vec) -> None:
    """One Vec to memory."""


@primitive
def store_totals(pointer: Floats, a: Vec, b: Vec, c: Vec, d: Vec) -> None:
    """Four numbers to memory: the sum of each Vec's lanes."""


@primitive
def where(mask: Mask, chosen: Vec | float, otherwise: Vec | float) -> Vec:
    """Choose lane by lane."""


@primitive
def sqrt(value: Vec) -> Vec:
    """The correctly rounded square root."""


@primitive
def rough_sqrt(value: Vec) -> Vec:
    """Good to 14 bits, for a `value` above 0. It spares the divider where the CPU can."""


@primitive
def rough_divide(above: Vec, below: Vec) -> Vec:
    """As `rough_sqrt`."""


@primitive
def shift_to_exponent(value: Vec) -> Vec:
    """The float whose exponent field is the lowest bits of `value`."""


@primitive
def mantissa_and_exponent(value: Vec) -> tuple[Vec, Vec]:
    """A mantissa in [1, 2) and an exponent, for a positive `value`."""


@primitive
def pair(first: Vec, second: Vec) -> Vec:
    """Both rounded to bfloat16, and side by side in each lane."""


@primitive
def store_pairs(pointer: Floats, value: Vec) -> None:
    """Half a Vec to memory: each two neighbouring lanes as a `pair`."""


@primitive
def hash_lanes(first: int) -> Vec:
    """Numbers in [0, 1) that look random: one for each whole number from `first` on."""


@primitive
def hash_integers(first: int, second: int) -> int:
    """A well-mixed, non-negative hash of two numbers."""


@primitive
def rescale(values: Pointer[Any], shift: Pointer[Any], scale: Pointer[Any]) -> Vec:
    """`(values - shift) * scale` for a Vec of elements, worked in float64 if any of them is."""


@primitive
def list_nonzeros(values: Pointer[Any], first: int, positions: Ints) -> int:
    """Write the indices of the non-zeros among `values[first:first + 8]`, and count them.

    Always writes eight positions, so that it needs no branch.
    """


@primitive
def nonzero_bits(value: Vec) -> int:
    """A bit for each lane that is not zero."""


@primitive
def prefetch(pointer: Pointer[Any]) -> None:
    """Ask for the cache line at `pointer`. Any address is safe."""


@primitive
def prefetch_to_write(pointer: Pointer[Any]) -> None:
    """`prefetch`, and take the line away from any other core that has read it."""


@primitive
def publish(pointer: Longs, value: int) -> None:
    """An atomic store with release order."""


@primitive
def observe(pointer: Longs) -> int:
    """An atomic load with acquire order."""


@primitive
def pause() -> None:
    """Tell the core that this is a spin, so that it spares power and its sibling thread."""


@primitive
def call(entry: Entry, *arguments: Any) -> None:
    """Call a kernel that is chosen at run time. The arguments must have its exact types."""


@primitive
def call_system(address: int, argument: int) -> None:
    """Call a C function of the operating system."""


@primitive
def multiply_tiles(out: Matrix, start: Matrix, left: Strided, right: Matrix, size: Size) -> None:
    """`out = start + left @ right` for a strip of a few vectors, summed in registers.

    Each output is one chain of fused multiply-adds in the order of k, so its bits do not depend on
    the tile that holds it.
    """


@primitive
def fetching_tiles(
    out: Matrix, start: Matrix, left: Strided, right: Matrix, size: Size, coming: Strided
) -> None:
    """`multiply_tiles`, which meanwhile fetches the first FETCHED_RUNS rows of `coming`.

    Tiles take those rows in turn, and go one step along for each k.
    """


@primitive
def pair_tiles(
    out: Matrix, start: Matrix, left: Strided, right: Matrix, size: Size, coming: Strided
) -> None:
    """`fetching_tiles`, where each element of both sides is a `pair` along the summed axis."""


@primitive
def multiply_row(out: Matrix, start: Matrix, left: Strided, right: Matrix, size: Size) -> None:
    """`multiply_tiles` with tiles that are one row high, and up to ROW_VECTORS wide."""


@primitive
def outer_tiles(out: Matrix, start: Matrix, left: Strided, right: Matrix, size: Size) -> None:
    """`multiply_row` for a depth of 1, where it is the right side that stays in registers."""


@primitive
def skip_tiles(
    out: Matrix,
    start: Matrix,
    left: Strided,
    right: Matrix,
    size: Size,
    marks: Longs,
    in_place: int,
) -> None:
    """`multiply_tiles`, over only those k whose bit is set in the row's mark.

    Set `in_place` where `start` is `out` and the products are small. They are then summed before
    they are added to it, which rounds less, and a row with no bit is not touched.
    """


@primitive
def gather_tiles(
    out: Matrix, start: Matrix, starts: Ints, entries: Ints, right: Matrix, rows: int, vectors: int
) -> None:
    """`out = start + left @ right`, with a sparse left side.

    Row r is the (int32 index, float32 value) pairs from `starts[r]` to `starts[r + 1]`.
    """


@primitive
def scatter_tiles(
    out: Matrix, starts: Ints, entries: Ints, right: Matrix, rows: int, vectors: int
) -> None:
    """`out += left.T @ right`, with a sparse left side as in `gather_tiles`."""


@primitive
def transpose_square(out: Matrix, source: Matrix) -> None:
    """Transpose LANES rows of one Vec."""


@primitive
def transpose_tall(out: Matrix, source: Matrix) -> None:
    """Transpose 8 rows of 4 elements."""


@primitive
def transpose_flat(out: Matrix, source: Matrix) -> None:
    """Transpose 4 rows of 8 elements."""
