"""The recipes reach the accuracy on MNIST that the README promises."""

import numpy as np
import pytest

import fastnet


@pytest.mark.slow
def test_the_default_run(cli):
    result = cli("train", "--json").json
    assert result["test"]["accuracy"] >= 0.98
    assert cli("evaluate", result["model"], "mnist", "--json").json == result["test"]


@pytest.mark.parametrize("loss", ["squared", "naive"])
@pytest.mark.slow
def test_other_losses_leave_no_class_dead(mnist, loss):
    scores = fastnet.train(mnist.x_train, mnist.y_train, loss=loss).evaluate(
        mnist.x_test, mnist.y_test
    )
    assert scores["accuracy"] >= 0.97
    assert min(scores["recall"].values()) > 0.94


def test_the_classic_recipe(mnist):
    undecided = {}
    for loss, least in (("squared", 0.973), ("naive", 0.963)):
        model = fastnet.train(mnist.x_train, mnist.y_train, recipe="classic", loss=loss)
        assert model.evaluate(mnist.x_test, mnist.y_test)["accuracy"] >= least
        undecided[loss] = np.mean(abs(model.outputs(mnist.x_test) - 0.5) < 0.4)
    assert undecided["naive"] < undecided["squared"] / 2
    assert [layer.shape for layer in model.weights] == [(784, 200), (200, 10)]
    assert not model.state.scaling.shift.any()


@pytest.mark.slow
def test_naive_survives_dense_images(mnist):
    ground = np.random.default_rng(0).integers(0, 200, (25_000, 784), np.uint8)
    x, y = np.maximum(mnist.x_train[:25_000], ground), mnist.y_train[:25_000]
    scores = fastnet.train(x[:20_000], y[:20_000], loss="naive").evaluate(x[20_000:], y[20_000:])
    assert min(scores["recall"].values()) > 0.7


@pytest.mark.slow
def test_the_recipe_reaches_its_accuracy(digit_model, mnist):
    assert digit_model.evaluate(mnist.x_test, mnist.y_test)["accuracy"] >= 0.991
    assert digit_model.config["activation"] == ("sigmoid",) * len(digit_model.config["hidden"])
