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
        *([np.float64(layer) for layer in each] for each in (start.weights, start.biases)),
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
