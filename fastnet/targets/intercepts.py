"""Output biases with which the mean output is the mean target.

An optimum has them. An early epoch is off by its last few steps, and one that is off in the
direction of the few validation rows is just the one that gets kept.
"""

import numpy as np

from fastnet.base.types import Array, Values
from fastnet.engine.error_kernel import ErrorKernel
from fastnet.targets.links import SMALLEST, unlink

MOST_ROUNDS = 40
TOLERANCE = 1e-3  # in a bias: about that share of a mean on the other links
DAMPING = 0.7  # softmax's outputs all move at once, so full steps would overshoot
MOST_BOOST = 30


def mean_target(kernel: ErrorKernel, targets: Array, shares: Values) -> Values:
    """For each output, from targets as the kernels read them. `shares` sum to 1."""
    if kernel.label_targets is None:
        return np.asarray(np.einsum("i,ij->j", shares, targets[:, : kernel.targets]))
    off, on = kernel.label_targets
    return off + (on - off) * np.bincount(targets[:, 0].astype(np.intp), shares, kernel.outputs)


def bias_shifts(kernel: ErrorKernel, z: Array, targets: Array, shares: Values) -> Array:
    """On the linear and exp links one step is exact. On the others it takes a few of Newton's.

    `z` may have a first axis of members, whose outputs are averaged.
    """
    link, wanted = kernel.link, unlink(kernel.link, mean_target(kernel, targets, shares))
    z = z.reshape(-1, len(shares), kernel.outputs)
    reachable = (wanted > np.log(2 * SMALLEST)) | (link == "linear")  # a class may be absent
    shifts = np.zeros(kernel.outputs, np.float32)
    for _ in range(MOST_ROUNDS):
        outputs = kernel.apply_link(z + shifts)
        found = np.einsum("i,mij->j", shares, outputs) / len(z)
        gaps = (wanted - unlink(link, found)) * reachable
        if link in ("linear", "exp") or np.abs(gaps).max() < TOLERANCE:
            return np.asarray(shifts + gaps, np.float32)
        # The surer the net, the less a bias moves its mean.
        slopes = np.einsum("i,mij->j", shares, outputs - outputs * outputs) / len(z) + SMALLEST
        boost = np.clip(found * (1 - found) / slopes * DAMPING, 1, MOST_BOOST)
        shifts += gaps + np.clip(gaps * (boost - 1), -1, 1)
    return shifts
