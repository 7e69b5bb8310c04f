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
    worker: Worker, layer: Layer, source: Slice, panel: Panel, out: Matrix, start: Matrix
) -> None:
    weights = weights_of(worker.plan, panel, source.first)
    size = worker.rows, source.units, panel.width
    coming = following(weights, source.units)
    multiply_fetching(out, start, as_is(source.values), weights, size, coming)


_gradient_pieces = gradient_in_pieces(multiply_fetching)


@kernel
def gradient_streamed(worker: Worker, layer: Layer, source: Slice) -> None:
    _gradient_pieces(worker, layer, source, source.values, layer.own.steps, worker.rows)


STREAMED = DENSE._replace(multiply=multiply_streamed, gradient=gradient_streamed)
