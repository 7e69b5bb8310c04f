"""The links, which turn pre-activations z into outputs, and their inverses, on NumPy arrays."""

import numpy as np

from fastnet.base.types import Values
from fastnet.kernels.maths import EXP_LIMIT

SMALLEST = 1e-12  # Outputs are raised to this, so that their logs are finite.


def apply_link(link: str, z: Values) -> Values:
    """Apply a link as the kernels do, but in float64."""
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
