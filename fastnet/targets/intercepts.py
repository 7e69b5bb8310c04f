"""Correct the output biases, so that the mean output equals the mean target.

The two are equal at an optimum, but the last few updates of an epoch push them apart. Choosing the
best epoch on a few validation rows then favours one that is biased towards those rows.

`z` is the last layer's pre-activations, and the *link* turns it into outputs. `kernel` is the
compiled loss with its link.
"""

import numpy as np

from fastnet.base.types import Array, Values
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.targets.links import SMALLEST, unlink

MOST_ROUNDS = 40  # the most Newton steps
TOLERANCE = 1e-3  # the error left in a bias, which is about the relative error of a mean
DAMPING = 0.7  # Softmax's outputs all move at once, so full steps would overshoot.
MOST_BOOST = 30  # the most by which Newton's method may lengthen a step


def mean_target(kernel: ErrorKernel, targets: Array, shares: Values) -> Values:
    """Return each output's mean target.

    `targets` are encoded for training, and `shares` are row weights that sum to 1.
    """
    if kernel.label_targets is None:
        return np.asarray(np.einsum("i,ij->j", shares, targets[:, : kernel.targets]))
    # The targets are class numbers. An output aims at `on` for its own class, and `off` otherwise.
    off, on = kernel.label_targets
    return off + (on - off) * np.bincount(targets[:, 0].astype(np.intp), shares, kernel.outputs)


def bias_shifts(kernel: ErrorKernel, z: Array, targets: Array, shares: Values) -> Array:
    """Return what to add to each output's bias, so that its mean equals the mean target.

    One step is exact on the linear and exp links, and the others take a few Newton steps. `z` may
    have a first axis of ensemble members, whose outputs are averaged.
    """
    link = kernel.link
    wanted = unlink(link, mean_target(kernel, targets, shares))
    z = z.reshape(-1, len(shares), kernel.outputs)
    reachable = (wanted > np.log(2 * SMALLEST)) | (link == "linear")  # A class may be absent.
    shifts = np.zeros(kernel.outputs, np.float32)
    for _ in range(MOST_ROUNDS):
        outputs = kernel.apply_link(z + shifts)
        found = np.einsum("i,mij->j", shares, outputs) / len(z)
        gaps = (wanted - unlink(link, found)) * reachable
        if link in ("linear", "exp") or np.abs(gaps).max() < TOLERANCE:
            return np.asarray(shifts + gaps, np.float32)
        # The more confident the net is, the less a bias moves its mean, so the step is lengthened.
        slopes = np.einsum("i,mij->j", shares, outputs - outputs * outputs) / len(z) + SMALLEST
        boost = np.clip(found * (1 - found) / slopes * DAMPING, 1, MOST_BOOST)
        shifts += gaps + np.clip(gaps * (boost - 1), -1, 1)
    return shifts
