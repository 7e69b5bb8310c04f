"""A wrong option is refused by name."""

import numpy as np
import pytest

import fastnet


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("random_state", "seed"),
        ("learning_rate", "lr"),
        ("epoch", "epochs"),
        ("verbose", "progress"),
        ("sample_weights", "sample_weight"),
    ],
)
def test_an_unknown_option_suggests_the_right_one(blobs, wrong, right):
    with pytest.raises(TypeError, match=f"did you mean '{right}'"):
        fastnet.train(*blobs, **{wrong: 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch": 3}, "did you mean 'epochs'"),
        ({"activation": "sigmod"}, "did you mean 'sigmoid'"),
        ({"activation": ("tanh",) * 3}, "one for each"),
        ({"hidden": (0,)}, "at least 1"),
        ({"hidden": (10**6,)}, "limit"),
        ({"hidden": (90_000, 90_000)}, "parameters.*limit"),
        ({"hidden": (2,) * 101}, "hidden layers.*limit"),
        ({"lr": float("nan")}, "above 0"),
        ({"epochs": 2.5}, "whole number"),
        ({"dropout": 1}, "below 1"),
        ({"momentum": 0.9}, "sgd"),
        ({"backprop": "split"}, "only for squared and naive"),
        ({"loss": "naive", "backprop": "split", "output": "softmax"}, "not on softmax"),
        ({"loss": "gamma", "task": "classification"}, "for regression"),
        ({"targets": (0.1, 0.9)}, "not on softmax"),
        ({"quantiles": 0.9}, "no effect"),
        ({"patience": 2, "validation": 0}, "needs validation"),
        ({"class_weight": {"fir": 2}}, "unknown class 'fir'"),
        ({"classes": ["ash", "elm"]}, "unknown class 'oak'"),
        ({"sample_weight": -np.ones(180)}, "not negative"),
        ({"sample_weight": np.ones(3)}, "shape"),
        ({"weights": [np.zeros((5, 3))]}, "shapes"),
        ({"weights": [np.full((4, 3), 1e300)]}, "finite"),
        ({"hidden": (), "biases": [np.zeros(4)]}, "shapes"),
        ({"validation": (np.zeros((2, 5)), ["ash"] * 2)}, "5 columns"),
        ({"validation": (np.full((1, 4), np.inf), ["ash"])}, "validation x holds an infinite"),
    ],
)
def test_bad_options_are_refused_by_name(blobs, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastnet.train(*blobs, **options)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda x, y: fastnet.train(x, y, components=3), "no effect with loss='squared'"),
        (lambda x, y: fastnet.train(x, y, loss="mixture", components=0), "at least 1"),
        (lambda x, y: fastnet.train(x, y, loss="tweedie", tweedie_power=2), "below 2"),
        (lambda x, y: fastnet.train(x, -y, loss="negative_binomial"), "0 or more"),
        (lambda x, y: fastnet.train(x, y, epochs=1).predict_quantiles(x, [0.5, 1]), "between 0"),
        (lambda x, y: fastnet.train(x, y, epochs=1).predict_quantiles(x, []), "at least 1"),
        (lambda x, y: fastnet.train(x, y > 20).predict_quantiles(x, 0.5), "for regression"),
    ],
)
def test_mistakes_are_named(ask, message, line):
    with pytest.raises((ValueError, TypeError), match=message):
        ask(*line)
