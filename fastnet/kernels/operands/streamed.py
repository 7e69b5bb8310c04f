"""The operand for a plain matrix X whose layer's weights are too large for the cache.

Each product prefetches the weights that the next will need. `definition` says what an operand is.
"""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Matrix
from fastnet.kernels.operands.dense import DENSE, gradient_in_pieces
from fastnet.kernels.plan import Layer, Panel, Slice, Worker, weights_of
from fastnet.kernels.products import as_is, following, multiply_fetching


@kernel
def multiply_streamed(
    worker: Worker, layer: Layer, x_slice: Slice, panel: Panel, out: Matrix, addend: Matrix
) -> None:
    weights = weights_of(worker.plan, panel, x_slice.first)
    size = worker.rows, x_slice.units, panel.width
    coming = following(weights, x_slice.units)
    multiply_fetching(out, addend, as_is(x_slice.values), weights, size, coming)


_gradient_pieces = gradient_in_pieces(multiply_fetching)


@kernel
def gradient_streamed(worker: Worker, layer: Layer, x_slice: Slice) -> None:
    _gradient_pieces(worker, layer, x_slice, x_slice.values, layer.own.scaled_deltas, worker.rows)


STREAMED = DENSE._replace(multiply=multiply_streamed, gradient=gradient_streamed)
