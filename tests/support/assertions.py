"""Assertions about trained models."""

import numpy as np


def assert_same_bits(first, second):
    """Assert that two models have exactly the same parameters and history."""
    for a, b in zip(first.weights + first.biases, second.weights + second.biases, strict=True):
        np.testing.assert_array_equal(a, b)
    assert first.history == second.history
