"""When skipping zeros pays. Costs are in cycles for an input's two products, as measured."""

from typing import NamedTuple

from fastnet.engine.split import PART_UNITS
from fastnet.kernels.activations import ACTIVATIONS
from fastnet.kernels.language import WORD_BITS
from fastnet.kernels.machine import LANES
from fastnet.kernels.memory import padded
from fastnet.kernels.products import SKIP_WIDTH
from fastnet.options.declaration import Settings

FEWEST_MARKED_ROWS = 8
MOST_MARKED_INPUTS = 2**16  # marked rows are held dense


class Zeros(NamedTuple):
    """How each layer reads the one below: whole, as lists of non-zeros, or through marks."""

    listed: bool = False  # the first layer alone can be
    skip_widths: tuple[int, ...] = ()  # each layer's narrowest product that uses marks; 0 for none

    def skip_width(self, depth: int) -> int:
        return self.skip_widths[depth] if self.skip_widths else 0

    @property
    def sparse_inputs(self) -> bool:
        """Whether the inputs' zeros must stay zeros, so that centring is a term of its own."""
        return self.listed or self.skip_width(0) > 0


def _dense_cost(vectors: int, rows: int) -> float:
    return vectors * (1.1 + 2.4 / rows) + 0.9


def _listed_cost(density: float, vectors: int, rows: int) -> float:
    return density * (vectors * (2.6 if rows > 4 else 3.4) + 12) + 0.6


def _marked_cost(density: float, vectors: int, rows: int, strips: int = 1) -> float:
    """A narrow strip waits on its few chains of sums, and each word ends in a missed branch."""
    each_word = (20 * strips + vectors) * (1 / WORD_BITS + 1 / min(rows, WORD_BITS))
    return density * max(1.3 * vectors, 9 * strips) + each_word + 0.8


def lists_pay(density: float, fan_out: int, rows: int) -> bool:
    vectors = padded(fan_out) // LANES
    return _listed_cost(density, vectors, rows) < _dense_cost(vectors, rows)


def _first_layer(density: float, inputs: int, fan_out: int, rows: int) -> str:
    """The form fixes the bits, so it must not depend on the threads. It is chosen for two."""
    vectors = padded(fan_out) // LANES
    costs = {"dense": _dense_cost(vectors, rows), "listed": _listed_cost(density, vectors, rows)}
    if rows >= FEWEST_MARKED_ROWS and inputs <= MOST_MARKED_INPUTS:
        strips = max(-(-fan_out // SKIP_WIDTH), min(fan_out // PART_UNITS, 2))
        costs["marked"] = _marked_cost(density, vectors, rows, strips)
    return min(costs, key=costs.__getitem__)


def _skip_width(density: float, rows: int) -> int:
    paying = (
        vectors * LANES
        for vectors in range(1, SKIP_WIDTH // LANES + 1)
        if _marked_cost(density, vectors, rows) < _dense_cost(vectors, rows)
    )
    return next(paying, 0) if rows >= FEWEST_MARKED_ROWS else 0


def choose_zeros(
    widths: tuple[int, ...], density: float | None, settings: Settings, rows: int
) -> Zeros:
    """`density` is the inputs' share of non-zeros, or None if they must be centred in full."""
    first = "dense" if density is None else _first_layer(density, widths[0], widths[1], rows)
    skip_widths = [LANES * (first == "marked")]
    for depth, name in enumerate(settings.activation, start=1):
        resting, width = ACTIVATIONS[name].resting, 0
        if resting and settings.backprop == "exact":  # the split pass sends errors past a 0
            width = _skip_width((1 - resting) * (1 - settings.dropout), min(rows, widths[depth]))
        skip_widths.append(width if max(widths[depth - 1], widths[depth + 1]) >= width else 0)
    return Zeros(first == "listed", tuple(skip_widths))
