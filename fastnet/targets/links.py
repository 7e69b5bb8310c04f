"""The *links* (output activations) and their inverses, on NumPy arrays.

A link turns z, the last layer's pre-activations, into outputs.
"""

import numpy as np

from fastnet.base.types import Values
from fastnet.kernels.maths import EXP_LIMIT

SMALLEST = 1e-12  # the floor on an output before its log is taken


def apply_link(link: str, z: Values) -> Values:
    """Apply a link as the compiled code does, but in float64."""
    if link == "linear":
        return z
    if link == "softmax":
        z = z - z.max(axis=-1, keepdims=True)
    powers = np.exp(z.clip(-EXP_LIMIT, EXP_LIMIT))
    if link == "exp":
        return powers
    return powers / (powers.sum(axis=-1, keepdims=True) if link == "softmax" else 1 + powers)


def unlink(link: str, outputs: Values) -> Values:
    """Return pre-activations that give these outputs."""
    if link == "linear":
        return outputs
    logs: Values = np.log(np.maximum(outputs, SMALLEST))
    return logs - np.log(np.maximum(1 - outputs, SMALLEST)) if link == "sigmoid" else logs
