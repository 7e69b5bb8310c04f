"""The links and their inverses, on arrays."""

import numpy as np

from fastnet.base.types import Values
from fastnet.kernels.maths import EXP_LIMIT

SMALLEST = 1e-12


def apply_link(link: str, z: Values) -> Values:
    """As the kernels do, but in float64."""
    if link == "linear":
        return z
    if link == "softmax":
        z = z - z.max(axis=-1, keepdims=True)
    powers = np.exp(z.clip(-EXP_LIMIT, EXP_LIMIT))
    total = powers.sum(axis=-1, keepdims=True) if link == "softmax" else 1 + powers
    outputs: Values = powers if link == "exp" else powers / total
    return outputs


def unlink(link: str, outputs: Values) -> Values:
    """Pre-activations that give these outputs."""
    if link == "linear":
        return outputs
    logs: Values = np.log(np.maximum(outputs, SMALLEST))
    return logs - np.log(np.maximum(1 - outputs, SMALLEST)) if link == "sigmoid" else logs
