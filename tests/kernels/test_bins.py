"""Binned and gated inputs train as the same inputs do when they are expanded in full."""

import numpy as np
import pytest

import fastnet
from tests.support import reference
from tests.support.forcing import forced_engine
from tests.support.tables import binnable_table, expanded_inputs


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
    x, y = binnable_table(rng, 4 * batch_size + 61, numbers)
    net = {"activation": ("tanh",) * len(hidden), "optimizer": optimizer, "weight_decay": 0.1}
    run = {"lr": 0.001, "epochs": 2, "batch_size": batch_size, "schedule": "cosine"}
    options = {"hidden": hidden, "bins": bins, "gates": True, "sparsity": 0.3, **net, **run}
    options |= {"validation": 0, "shuffle": False, "epsilon": 1e-4, "drop": "many"}
    options |= {"recipe": "plain"}
    start = fastnet.train(x, y, **options | {"lr": 1e-30})
    with forced_engine():
        model = fastnet.train(x, y, threads=2, **options)
    inputs, columns = expanded_inputs(model, x)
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


def test_inputs_are_centred_on_the_training_rows(rng):
    x, y = binnable_table(rng, 900, 3)
    inputs, _ = expanded_inputs(fastnet.train(x, y, epochs=1), x)
    np.testing.assert_allclose(inputs.mean(axis=0), 0, atol=1e-5)


def test_gates_fade_on_useless_columns_unless_they_are_off(rng):
    x = rng.normal(size=(2000, 10))
    y = np.abs(x[:, 0]) + 0.7 * rng.normal(size=2000)

    def gates(**options):
        nets = fastnet.train(x, y, **options).state.nets
        return np.mean([np.abs(net.parameters[0]["gates"]) for net in nets], axis=0)

    found = gates()
    assert found[0] > 1.5 * found[1:].max()
    assert (gates(gates=False, epochs=2) == 1).all()
