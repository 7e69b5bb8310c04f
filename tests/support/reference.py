"""A slow, obvious multilayer perceptron in float64, against which the kernels are checked."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy import special, stats

GATE_RATE = 5


def sigmoid(z):
    return np.exp(-np.logaddexp(0, -z))


def log_softmax(z):
    return z - np.logaddexp.reduce(z, axis=1, keepdims=True)


# Each is a value, and its slope in terms of z.
ACTIVATIONS = {
    "sigmoid": (sigmoid, lambda z: sigmoid(z) * sigmoid(-z)),
    "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "relu": (lambda z: np.maximum(z, 0), lambda z: (z > 0) * 1.0),
    "silu": (lambda z: z * sigmoid(z), lambda z: sigmoid(z) + z * sigmoid(z) * sigmoid(-z)),
    "identity": (lambda z: z, np.ones_like),
}
LINKS = {
    "sigmoid": sigmoid,
    "softmax": lambda z: np.exp(log_softmax(z)),
    "linear": lambda z: z,
    "exp": np.exp,
}


def bounded(raw, low, start, high, floor=0):
    """`start` is what a raw 0 gives, until a floor raises the lower bound."""
    offset = math.log(math.log(start / low) / math.log(high / start))
    low = np.log(np.maximum(low, floor))
    return np.exp(low + (math.log(high) - low) * sigmoid(raw / 2 + offset))


def gaussian_spread(raw):
    return bounded(raw, 0.005, 1, 10)


def learned_spread(raw, resolution=0):
    return bounded(raw, 0.0005, 0.5, 10, np.divide(resolution, math.sqrt(2 * math.pi)))


def mixture_losses(z, t, resolution):
    mean, raw, logits = z.reshape(len(z), 3, -1, t.shape[1]).swapaxes(0, 1)
    spread = learned_spread(raw, resolution)
    penalty = special.huber(6, (t[:, None] - mean) / spread) + np.log(spread)
    return -special.logsumexp(log_softmax(logits) - penalty, axis=1)


def student_losses(z, t, resolution):
    centre, raw_spread, raw_freedom = np.hsplit(z, 3)
    freedom, spread = bounded(raw_freedom, 0.7, 8, 300), learned_spread(raw_spread, resolution)
    return -stats.t.logpdf(t, freedom, centre, spread) - math.log(2 * math.pi) / 2


def negative_binomial_losses(z, t, resolution):
    log_mean, raw = np.hsplit(z, 2)
    step = np.where(resolution, resolution, 1)
    mean, count, size = np.exp(log_mean) / step, t / step, bounded(raw, 0.005, 2, 10_000)
    ways = special.gammaln(size + count) - special.gammaln(size)
    left_out = special.xlogy(count, count) - count
    return size * np.log1p(mean / size) + count * np.log1p(size / mean) - ways + left_out


LEARNED = {
    "mixture": mixture_losses,
    "student": student_losses,
    "negative_binomial": negative_binomial_losses,
}


def row_losses(loss, link, z, t, quantiles=(0.5,), tweedie_power=1.5, resolution=0):
    if loss in LEARNED:
        return LEARNED[loss](z, t, resolution).sum(axis=1)
    if loss == "cross_entropy" and link == "softmax":
        return -(t * log_softmax(z)).sum(axis=1)
    if loss == "cross_entropy":
        return (np.logaddexp(0, z) - t * z).sum(axis=1)
    if loss == "gaussian":
        mean, raw = np.hsplit(z, 2)
        spread = gaussian_spread(raw)
        return (((t - mean) / spread) ** 2 / 2 + np.log(spread)).sum(axis=1)
    o = LINKS[link](z)
    r, level, p = t - o, np.resize(quantiles, z.shape[1]), tweedie_power
    return {
        "squared": lambda: r**2 / 2,
        "naive": lambda: abs(r),
        "poisson": lambda: o - t * z,
        "gamma": lambda: t / o + z,
        "tweedie": lambda: o ** (2 - p) / (2 - p) - t * o ** (1 - p) / (1 - p),
        "huber": lambda: np.where(abs(r) <= 1, r**2 / 2, abs(r) - 0.5),
        "quantile": lambda: np.maximum(level * r, (level - 1) * r),
        "cauchy": lambda: np.log1p(r**2) / 2,
    }[loss]().sum(axis=1)


def error_terms(loss, link, z, t, **options):
    """dE/dz by central differences, so that no derivation is shared with the kernels."""
    terms, step = np.zeros_like(z), 1e-4 if loss == "negative_binomial" else 1e-6
    for column, shift in enumerate(step * np.eye(z.shape[1])):
        above, below = (row_losses(loss, link, z + s * shift, t, **options) for s in (1, -1))
        terms[:, column] = (above - below) / (2 * step)
    return terms


@dataclass
class Net:
    weights: list
    biases: list
    activation: tuple
    loss: str
    output: str
    backprop: str = "exact"
    bias: bool = True
    optimizer: str = "adam"
    momentum: float = 0.0
    nesterov: bool = False
    epsilon: float = 1e-8
    weight_decay: float = 0.0
    l2: float = 0.0
    steps: int = 0
    moments: dict = field(default_factory=dict)

    def forward(self, x, masks=None):
        """Each layer's input and pre-activation."""
        inputs, z = [x], [x @ self.weights[0] + self.biases[0]]
        for depth, name in enumerate(self.activation):
            inputs.append(ACTIVATIONS[name][0](z[-1]) * (masks[depth] if masks else 1))
            z.append(inputs[-1] @ self.weights[depth + 1] + self.biases[depth + 1])
        return inputs, z

    def losses(self, x, t):
        return row_losses(self.loss, self.output, self.forward(x)[1][-1], t)

    def gradients(self, x, t, row_weights, masks=None):
        inputs, z = self.forward(x, masks)
        share = row_weights[:, None] / len(x)
        deltas = [error_terms(self.loss, self.output, z[-1], t)]
        raw = LINKS[self.output](z[-1]) - t if self.backprop == "split" else None
        for depth in reversed(range(len(self.activation))):
            mask = masks[depth] if masks else 1
            if raw is None:
                error = deltas[0] @ self.weights[depth + 1].T * mask
            else:
                raw = raw @ self.weights[depth + 1].T * mask
                error = np.sign(raw) if self.loss == "naive" else raw
            deltas.insert(0, error * ACTIVATIONS[self.activation[depth]][1](z[depth]))
        by_weight = [a.T @ (d * share) for a, d in zip(inputs, deltas, strict=True)]
        return by_weight, [(d * share).sum(axis=0) for d in deltas]

    def direction(self, key, gradient):
        first, second = self.moments.get(key, (0, 0))
        if self.optimizer == "sgd":
            first = self.momentum * first + gradient
            self.moments[key] = first, 0
            return gradient + self.momentum * first if self.nesterov else first
        moves = gradient != 0 if self.optimizer == "lazy_adam" else True
        first = np.where(moves, 0.9 * first + 0.1 * gradient, first)
        second = np.where(moves, 0.999 * second + 0.001 * gradient**2, second)
        self.moments[key] = first, second
        root = np.sqrt(second / (1 - 0.999**self.steps))
        return moves * first / (1 - 0.9**self.steps) / (root + self.epsilon)

    def step(self, x, t, row_weights, rate):
        by_weight, by_bias = self.gradients(x, t, row_weights)
        self.steps += 1
        for depth, weights in enumerate(self.weights):
            direction = self.direction(("w", depth), by_weight[depth] + self.l2 * weights / len(x))
            self.weights[depth] = weights * (1 - rate * self.weight_decay) - rate * direction
            if self.bias:
                self.biases[depth] -= rate * self.direction(("b", depth), by_bias[depth])

    def train(self, x, t, row_weights, *, lr, epochs, batch_size, schedule):
        """Rows in order. Returns each epoch's mean loss."""
        total = epochs * math.ceil(len(x) / batch_size)
        warmup, history = total // 10, []
        row_weights = row_weights / row_weights.mean()
        for _ in range(epochs):
            summed = 0
            for top in range(0, len(x), batch_size):
                rows, rate = slice(top, top + batch_size), lr
                if schedule == "cosine" and self.steps < warmup:
                    rate *= (self.steps + 1) / warmup
                elif schedule == "cosine":
                    rate *= (1 + math.cos(math.pi * (self.steps - warmup) / (total - warmup))) / 2
                summed += self.losses(x[rows], t[rows]) @ row_weights[rows]
                self.step(x[rows], t[rows], row_weights[rows], rate)
            history.append(summed / len(x))
        return history


def expand(x, bins):
    """Every input that the columns of `x` stand for, and the column that each came from."""
    inputs, columns = [], []
    for column, (values, edges, levels) in enumerate(
        zip(x.T, bins.edges.T, bins.levels, strict=True)
    ):
        ramps = [np.clip((values - a) / (b - a), 0, 1) for a, b in pairwise(np.unique(edges))]
        lit = [np.where(values < 0, np.nan, values == level) for level in range(levels)]
        inputs += lit or [values, *ramps]
        columns += [column] * (len(inputs) - len(columns))
    return np.nan_to_num(np.transpose(inputs) - bins.centres), np.array(columns)


def towards_zero(values, distance):
    return np.sign(values) * np.maximum(np.abs(values) - distance, 0)


@dataclass
class GatedNet(Net):
    columns: np.ndarray = None
    sparsity: float = 0.0

    def __post_init__(self):
        self.gates = np.ones(self.columns.max() + 1)

    @property
    def folded(self):
        return [self.weights[0] * self.gates[self.columns, None], *self.weights[1:]]

    def losses(self, x, t):
        return super().losses(x * self.gates[self.columns], t)

    def step(self, x, t, row_weights, rate):
        gated, gradient = x * self.gates[self.columns], np.zeros(len(self.gates))
        for gate in range(len(self.gates)):
            nudge = 1e-6 * x * (self.columns == gate)
            rise = Net.losses(self, gated + nudge, t) - Net.losses(self, gated - nudge, t)
            gradient[gate] = rise @ row_weights / len(x) / 2e-6
        super().step(gated, t, row_weights, rate)
        self.weights[0] = towards_zero(self.weights[0], rate * self.sparsity)
        stepped = self.gates - GATE_RATE * rate * self.direction("gates", gradient)
        self.gates = towards_zero(stepped, GATE_RATE * rate * self.sparsity / 2)
