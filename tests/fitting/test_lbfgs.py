"""Training with `optimizer="lbfgs"`."""

import signal

import numpy as np
import pytest
from scipy import optimize

import fastnet
from fastnet.losses.family import FAMILY
from tests.support.assertions import assert_same_bits
from tests.support.forcing import forced_engine
from tests.support.marks import needs
from tests.support.problems import Problem
from tests.support.tables import mixed_table, target_for


def test_it_takes_scipys_steps_on_the_reference_net():
    problem = Problem.make((4, 6, 2), 80, activation="tanh")
    net, weights = problem.net(), problem.row_weights / problem.row_weights.mean()
    arrays = net.weights + net.biases

    def evaluate(point):
        parts = np.split(point, np.cumsum([each.size for each in arrays])[:-1])
        for array, part in zip(arrays, parts, strict=True):
            array.flat = part
        by_weight, by_bias = net.gradients(problem.x, problem.t, weights)
        by_weight = [g + 3 * w / 80 for g, w in zip(by_weight, net.weights, strict=True)]
        loss = net.losses(problem.x, problem.t) @ weights + 1.5 * sum(
            (w**2).sum() for w in net.weights
        )
        return loss / 80, np.concatenate([each.ravel() for each in by_weight + by_bias])

    start = np.concatenate([each.ravel() for each in arrays])
    evaluate(
        optimize.minimize(evaluate, start, jac=True, method="L-BFGS-B", options={"maxiter": 8}).x
    )
    model = problem.train(optimizer="lbfgs", epochs=8, l2=3)
    for ours, theirs in zip(model.weights + model.biases, arrays, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
    assert len(model.history) == 8


@pytest.mark.parametrize("bias", [True, False])
def test_it_stops_at_the_least_squares_solution(line, bias):
    x, y = line[0], line[1] - 19
    model = fastnet.train(x, y, hidden=(), optimizer="lbfgs", validation=0, scale=None, bias=bias)
    solution = np.linalg.lstsq(np.c_[x, np.full(len(x), bias)], y)[0]
    np.testing.assert_allclose(np.r_[model.weights[0][:, 0], model.biases[0]], solution, atol=1e-3)
    assert len(model.history) < 20


@pytest.mark.parametrize("loss", FAMILY)
def test_every_loss_learns_and_is_saved(loss, tmp_path):
    x, trend = mixed_table(2000)
    x, y = x[["size", "gappy", "colour"]], target_for(loss, trend)
    model = fastnet.train(
        x, y, loss=loss, optimizer="lbfgs", hidden=8, bins=4, gates=True, patience=9
    )
    scores, name = model.evaluate(x, y), "log_loss" if loss == "cross_entropy" else "mae"
    assert scores[name] < 0.95 * scores["baseline"][name]
    model.save(tmp_path / "m")
    assert (fastnet.load(tmp_path / "m").predict(x) == model.predict(x)).all()


def test_threads_change_no_bit(mnist):
    rows = mnist.x_train[:700], mnist.y_train[:700]
    with forced_engine():
        assert_same_bits(
            *(
                fastnet.train(*rows, optimizer="lbfgs", hidden=64, epochs=6, threads=n)
                for n in (1, 3)
            )
        )


def test_it_begins_at_a_minimum():
    zeros = {"weights": [np.zeros((1, 1))], "scale": None, "task": "regression", "validation": 0}
    model = fastnet.train([[1], [2]], [0, 0], optimizer="lbfgs", **zeros)
    assert model.history == [{"epoch": 1, "loss": 0}]


def test_an_interrupted_run_goes_on(line, tmp_path):
    def interrupt(epoch):
        if epoch["epoch"] == 3:
            signal.raise_signal(signal.SIGINT)

    options = {"optimizer": "lbfgs", "epochs": 12, "checkpoint": tmp_path / "m"}
    with pytest.raises(KeyboardInterrupt):
        fastnet.train(*line, callback=interrupt, **options)
    losses = [each["loss"] for each in fastnet.train(*line, resume=tmp_path / "m").history]
    assert len(losses) == 12
    assert losses == sorted(losses, reverse=True)


@pytest.mark.parametrize(
    "option", [{"lr": 0.1}, {"batch_size": 8}, {"dropout": 0.1}, {"members": 2}]
)
def test_options_for_steps_are_refused(line, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))}=.* does not go with"):
        fastnet.train(*line, optimizer="lbfgs", **option)


def test_the_other_interfaces(cli):
    assert "lbfgs; recipe" in cli("train", "penguins", "--optimizer", "lbfgs", "--out", "m").err
    data = fastnet.load_dataset("penguins")
    with pytest.raises(ValueError, match="partial_fit"):
        fastnet.load("m").partial_fit(data.x_train, data.y_train)
    found = cli("compare", "penguins", "--optimizer", "lbfgs", "--seeds", 2, "--json").json
    assert found["results"][0]["test"]["accuracy"] > 0.9


@needs("sklearn")
def test_the_adapters_reach_scikit_learns_optimum(blobs):
    from sklearn import neural_network
    from sklearn.exceptions import ConvergenceWarning

    from fastnet.sklearn import MLPClassifier

    options = {"hidden_layer_sizes": (), "solver": "lbfgs", "alpha": 5, "tol": 1e-6}
    ours = MLPClassifier(scale=None, early_stopping=True, **options).fit(*blobs)
    theirs = neural_network.MLPClassifier(**options).fit(*blobs)
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=1e-4)
    np.testing.assert_allclose(ours.coefs_[0], theirs.coefs_[0], atol=5e-3)
    assert not hasattr(ours, "partial_fit")
    for limit in ("max_iter", "max_fun"):
        with pytest.warns(ConvergenceWarning, match=limit):
            assert MLPClassifier(**options, **{limit: 3}).fit(*blobs).n_iter_ <= 3
