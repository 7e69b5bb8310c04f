"""X as a plain matrix, under weights too large for the cache. Products fetch what comes next."""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import Matrix
from fastnet.kernels.operands.dense import DENSE, gradient_in_pieces
from fastnet.kernels.plan import Layer, Panel, Slice, Worker, weights_of
from fastnet.kernels.products import as_is, following, multiply_fetching


@kernel
def multiply_streamed(
    worker: Worker, layer: Layer, source: Slice, panel: Panel, out: Matrix, start: Matrix
) -> None:
    weights, size = (
        weights_of(worker.plan, panel, source.first),
        (worker.rows, source.units, panel.width),
    )
    multiply_fetching(
        out, start, as_is(source.values), weights, size, following(weights, source.units)
    )


_gradient_pieces = gradient_in_pieces(multiply_fetching)


@kernel
def gradient_streamed(worker: Worker, layer: Layer, source: Slice) -> None:
    _gradient_pieces(worker, layer, source, source.values, layer.own.steps, worker.rows)


STREAMED = DENSE._replace(multiply=multiply_streamed, gradient=gradient_streamed)
