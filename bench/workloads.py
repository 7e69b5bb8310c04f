"""The training jobs on which fastnet races its peers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise

import numpy as np

import fastnet


@cache
def mnist():
    data = fastnet.load_dataset("mnist")
    return data.x_train.astype(np.float32) / 255, data.y_train.astype(np.int32)


@cache
def half_dense_images():
    """Digits on a speckled ground, so that half the pixels are lit."""
    x, y = mnist()
    speckle = np.random.default_rng(0).random(x.shape, np.float32)
    return np.maximum(x, speckle * (speckle < 0.38)), y


def synthetic(rows, inputs, outputs, classes=False, density=1.0):
    """A function that makes rows whose targets follow from a small random net."""

    @cache
    def make():
        rng = np.random.default_rng(0)
        x = rng.standard_normal((rows, inputs), np.float32)
        if density < 1:
            x *= rng.random((rows, inputs), np.float32) < density
        hidden = np.tanh(
            x @ rng.standard_normal((inputs, 8), np.float32) / (inputs * density) ** 0.5
        )
        y = hidden @ rng.standard_normal((8, outputs), np.float32) / 2
        return x, y.argmax(axis=1).astype(np.int32) if classes else y

    return make


@dataclass(frozen=True)
class Workload:
    data: Callable
    widths: tuple
    activation: str
    loss: str
    optimizer: str
    batch_size: int
    lr: float
    epochs: int = 5
    target: float | None = None  # the speed-up to reach
    peak_target: float | None = None  # the share of the FMA peak to reach
    precision: str = "float32"
    sparse_matrix: bool = False
    extras: dict = field(default_factory=dict)

    @property
    def classifies(self):
        return self.data()[1].ndim == 1

    @property
    def link(self):
        if not self.classifies:
            return "linear"
        return "softmax" if self.loss == "cross_entropy" else "sigmoid"

    @property
    def flops(self):
        """Of a whole run as dense products, skipped zeros included. The inputs need no error."""
        sizes = [a * b for a, b in pairwise(self.widths)]
        return 2 * (3 * sum(sizes) - sizes[0]) * len(self.data()[0]) * self.epochs

    def initial_weights(self):
        rng = np.random.default_rng(1)
        return [np.float32(rng.normal(size=(a, b)) / a**0.5) for a, b in pairwise(self.widths)]


MNIST_NET = (784, 200, 10)
WORKLOADS = {
    "online": Workload(mnist, MNIST_NET, "sigmoid", "squared", "sgd", 1, 0.3, 3, 9),
    "sgd32": Workload(mnist, MNIST_NET, "sigmoid", "cross_entropy", "sgd", 32, 0.5, 5, 4),
    "adam128": Workload(mnist, MNIST_NET, "sigmoid", "cross_entropy", "adam", 128, 0.003, 5, 3.5),
    "table": Workload(
        synthetic(60_000, 16, 1), (16, 64, 64, 1), "tanh", "squared", "adam", 32, 0.001, 5, 3
    ),
    "tiny": Workload(
        synthetic(10_000, 4, 4), (4, 32, 16, 4), "tanh", "squared", "adam", 10_000, 0.01, 100, 3
    ),
    "wide": Workload(
        synthetic(60_000, 784, 10, True),
        (784, 512, 256, 10),
        "relu",
        "cross_entropy",
        "adam",
        256,
        0.001,
        3,
        peak_target=0.85,
    ),
    "half-dense": Workload(
        half_dense_images,
        (784, 150, 75, 37, 10),
        "sigmoid",
        "cross_entropy",
        "adam",
        75,
        0.003,
        4,
        2.5,
    ),
}


def _case(widths, batch_size=64, rows=20_000, density=1.0, optimizer="adam", epochs=3, **more):
    classes = widths[-1] > 1
    data = synthetic(rows, widths[0], widths[-1], classes, density)
    loss, lr = "cross_entropy" if classes else "squared", 0.001 if optimizer == "adam" else 0.02
    return Workload(data, widths, "sigmoid", loss, optimizer, batch_size, lr, epochs, **more)


# Shapes beyond the main workloads, in which to look for cliffs.
SWEEP = {
    "width 3": _case((20, 3, 2), target=2),
    "width 333": _case((90, 333, 5), 100),
    "width 2048": _case((300, 2048, 2048, 10), 128, rows=2560, epochs=2, peak_target=0.85),
    "depth 0": _case((200, 10), target=2),
    "depth 5": _case((50, 100, 100, 100, 100, 100, 3), 50),
    "batch 1, dense": _case((30, 64, 64, 1), 1, rows=5000, optimizer="sgd", target=2),
    "batch 1, Adam": _case((100, 128, 4), 1, rows=3000),
    "batch 7": _case((100, 128, 4), 7, rows=7000),
    "batch 1000": _case((100, 256, 128, 4), 1000),
    "full batch": _case((300, 200, 10), 20_000, epochs=10, peak_target=0.85),
    "density 0.1%": _case((20_000, 64, 5), 100, rows=5000, density=0.001, sparse_matrix=True),
    "density 3%": _case((2000, 128, 5), 100, rows=10_000, density=0.03),
    "density 35%": _case((600, 300, 5), 100, density=0.35),
    "1000 classes": _case((64, 128, 1000), 128, rows=12_800, peak_target=0.85),
    "100 rows": _case((8, 32, 3), 20, rows=100, epochs=200),
    "a million rows": _case((10, 32, 32, 1), 200, rows=1_000_000, epochs=2, target=2),
    "density 60%": _case((400, 260, 5), 48, density=0.6),
    "ReLU": replace(_case((70, 300, 180, 6), 90), activation="relu"),
    "dropout": _case((100, 256, 256, 4), 100, extras={"dropout": 0.2}),
}
