"""A run that diverged or learnt nothing says so."""

import pytest

import fastnet
from tests.support.data_warnings import catch_data_warning


@pytest.mark.parametrize(
    "options",
    [
        {"lr": 100},
        {"lr": 10, "validation": 0},
        {"lr": 3, "activation": "relu"},
        {"lr": 1e4, "loss": "naive"},
        {"lr": 100, "loss": "gaussian"},
    ],
)
@pytest.mark.parametrize(("recipe", "advice"), [("plain", "try lr=0.0"), ("table", "try lr=0.")])
@pytest.mark.sweep
def test_a_saturated_net_is_not_a_success(diamonds, options, recipe, advice):
    with pytest.raises(fastnet.DivergenceError, match=advice):
        fastnet.train(diamonds.x_train, diamonds.y_train, epochs=5, recipe=recipe, **options)


def test_a_saturated_classifier_is_not_a_success(mnist):
    with pytest.raises(fastnet.DivergenceError, match="a lower rate does better"):
        fastnet.train(mnist.x_train[:3000], mnist.y_train[:3000], hidden=(64,), lr=30)


def test_a_high_rate_that_works_and_a_low_one_are_no_divergence(blobs, line):
    assert fastnet.train(*blobs, lr=0.5).evaluate(*blobs)["accuracy"] > 0.95
    assert fastnet.train(*line, lr=1e-9, epochs=3).evaluate(*line)["r2"] < 0.5


@pytest.mark.parametrize("rows", [400, 5000])
@pytest.mark.parametrize(
    "options", [{}, {"loss": "naive"}, {"hidden": ()}, {"task": "classification"}]
)
@pytest.mark.sweep
def test_noise_is_said_to_hold_no_signal(rows, options, rng):
    x, y = rng.normal(size=(rows, 5)), rng.normal(size=rows)
    model, said = catch_data_warning(
        lambda: fastnet.train(x, y > 0 if "task" in options else y, **options)
    )
    assert "No signal" in said
    assert said in model.summary()


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "sgd", "lr": 50, "activation": "relu"},
        {
            "optimizer": "sgd",
            "lr": 1.3,
            "hidden": (),
            "batch_size": "full",
            "epochs": 9,
            "schedule": "constant",
            "momentum": 0,
            "validation": 0,
            "scale": None,
        },
        {"lr": 1e30, "activation": "identity"},
        {"loss": "poisson", "optimizer": "sgd", "lr": 1e3, "batch_size": 1},
    ],
)
def test_divergence_names_the_epoch_and_a_rate(line, options):
    with pytest.raises(fastnet.DivergenceError, match=r"epoch \d+.*try lr="):
        fastnet.train(line[0] * 2, line[1], **options)
