"""Bins and gates: the kernels against inputs that are expanded in full, and where the edges go."""

import numpy as np
import pandas as pd
import pytest
import reference
from problems import forced_engine

import fastnet


def mixed_table(rng, rows, numbers):
    """Smooth, tied, two-valued and constant columns, and categories."""
    x = pd.DataFrame(rng.normal(size=(rows, numbers)) ** 3).add_prefix("n")
    x = x.assign(tied=rng.poisson(2, rows), flag=rng.integers(0, 2, rows), constant=3.0)
    x = x.assign(few=rng.choice(list("abc"), rows), many=rng.choice(60, rows).astype(str))
    x["many"] = "kind " + x["many"]
    return x, np.tanh(x["n0"]) + (x["few"] == "a") + 0.3 * rng.normal(size=rows)


def slow_inputs(model, x):
    scaling, rows = model.state.scaling, model.rows_of(x)
    scaled = (rows.dense(np.arange(rows.count)) - scaling.shift) * scaling.scale
    return reference.expand(scaled, scaling.bins)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize(
    ("numbers", "hidden", "batch_size", "bins"),
    [
        (1, (), 1, 3),
        (2, (9,), 7, 0),
        (19, (64, 20), 128, 24),
        (3, (300,), 33, 70),
        (4, (40,), 600, 5),
    ],
)
def test_training_follows_the_reference(numbers, hidden, batch_size, bins, optimizer, rng):
    x, y = mixed_table(rng, 4 * batch_size + 61, numbers)
    net = {"activation": ("tanh",) * len(hidden), "optimizer": optimizer, "weight_decay": 0.1}
    run = {"lr": 0.001, "epochs": 2, "batch_size": batch_size, "schedule": "cosine"}
    options = {"hidden": hidden, "bins": bins, "gates": True, "sparsity": 0.3, **net, **run}
    options |= {"validation": 0, "shuffle": False, "epsilon": 1e-4, "drop": "many"}
    start = fastnet.train(x, y, **options | {"lr": 1e-30})
    with forced_engine():
        model = fastnet.train(x, y, threads=2, **options)
    inputs, columns = slow_inputs(model, x)
    slow = reference.GatedNet(
        *([layer.astype(float) for layer in each] for each in (start.weights, start.biases)),
        loss="squared",
        output="linear",
        epsilon=1e-4,
        columns=columns,
        sparsity=0.3,
        **net,
    )
    history = slow.train(inputs, model.state.objective.encode(y.to_numpy()), np.ones(len(y)), **run)
    np.testing.assert_allclose([epoch["loss"] for epoch in model.history], history, rtol=1e-4)
    for ours, theirs in zip(model.weights + model.biases, slow.folded + slow.biases, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)
    np.testing.assert_allclose(model.state.net.parameters[0]["gates"], slow.gates, atol=2e-5)
    assert np.abs(slow.gates - 1).max() > 1e-3


@pytest.mark.filterwarnings("ignore::fastnet.DataWarning")
@pytest.mark.parametrize("hidden", [(), (7,), (64, 30, 9)])
def test_the_weights_are_the_members_side_by_side(hidden, rng):
    x, y = mixed_table(rng, 400, 3)
    model = fastnet.train(x, y, recipe="table", hidden=hidden, members=3, epochs=5)
    new = mixed_table(rng, 200, 3)[0].assign(n1=np.linspace(-300, 300, 200))
    new.loc[:20, ["few", "many"]] = "unseen"
    slow = reference.Net(model.weights, model.biases, ("relu",) * len(hidden), "squared", "linear")
    expected = slow.forward(slow_inputs(model, new)[0])[1][-1]
    np.testing.assert_allclose(model.outputs(new), expected, rtol=1e-4, atol=1e-4)
    alone = np.array([member.outputs(new) for member in model.members])
    np.testing.assert_allclose(alone.mean(axis=0), expected, rtol=1e-4, atol=1e-4)
    assert alone.std(axis=0).min() > 0


def edges_of(model, column=0):
    scaling = model.state.scaling
    return np.unique(scaling.bins.edges[:, column]) / scaling.scale[column] + scaling.shift[column]


def test_inputs_are_centred_on_the_training_rows(rng):
    x, y = mixed_table(rng, 900, 3)
    inputs, _ = slow_inputs(fastnet.train(x, y, epochs=1), x)
    np.testing.assert_allclose(inputs.mean(axis=0), 0, atol=1e-5)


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


def test_gates_fade_on_useless_columns_unless_they_are_off(rng):
    x = rng.normal(size=(2000, 10))
    y = np.abs(x[:, 0]) + 0.7 * rng.normal(size=2000)

    def gates(**options):
        nets = fastnet.train(x, y, **options).state.nets
        return np.mean([np.abs(net.parameters[0]["gates"]) for net in nets], axis=0)

    found = gates()
    assert found[0] > 1.5 * found[1:].max()
    assert (gates(gates=False, epochs=2) == 1).all()


def test_a_column_that_was_constant_joins_in(rng):
    x = rng.normal(size=(1500, 3)) * [1, 0, 1]
    model = fastnet.train(x, x.sum(axis=1))
    x = rng.normal(size=(1500, 3))
    for _ in range(15):
        model.partial_fit(x, x.sum(axis=1))
    assert model.evaluate(x, x.sum(axis=1))["r2"] > 0.95
