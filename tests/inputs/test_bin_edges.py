"""Where the edges of a numeric column's bins are put."""

import numpy as np
import pytest

import fastnet


def edges_of(model, column=0):
    scaling = model.state.scaling
    return np.unique(scaling.bins.edges[:, column]) / scaling.scale[column] + scaling.shift[column]


def test_a_spike_does_not_eat_the_edges(rng):
    x = np.where(rng.random(4000) < 0.9, 0, rng.uniform(1, 2, 4000))[:, None]
    edges = edges_of(fastnet.train(x, rng.normal(size=4000), bins=24, epochs=1))
    assert 15 <= len(edges) <= 25


def test_a_threshold_gets_an_edge_on_each_side(rng):
    x = rng.normal(size=(3000, 1))
    edges = edges_of(fastnet.train(x, x[:, 0] > 1.234, epochs=1))
    for neighbour in (x[x <= 1.234].max(), x[x > 1.234].min()):
        assert np.abs(edges - neighbour).min() < 1e-6


@pytest.mark.parametrize("bins", [0, 1, 2, 7, 100])
def test_no_column_gets_more_pieces_than_asked(bins, rng):
    x = rng.normal(size=(2000, 2))
    model = fastnet.train(x, np.floor(2 * x[:, 0]) + 0.5, bins=bins, epochs=1)
    assert 0.8 * bins <= model.state.scaling.bins.pieces.max() <= bins


@pytest.mark.parametrize("rows", [1000, 3000])
def test_noise_puts_no_step_in_a_straight_line(rows, rng):
    x = rng.normal(size=(2 * rows, 2))
    model = fastnet.train(x[:rows], 2 * x[:rows, 0] + rng.normal(0, 2, rows), members=4)
    assert np.abs(model.input_gradients(x[rows:])[:, 0]).max() < 20
