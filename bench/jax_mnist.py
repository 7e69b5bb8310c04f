"""fastnet's default MNIST recipe as a JAX script. Prints the test accuracy."""

import gzip
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

WIDTH, BATCH, EPOCHS, RATE, HELD_OUT = 512, 128, 10, 0.01, 5000


def read(name, header):
    return np.frombuffer(gzip.decompress((Path(sys.argv[1]) / name).read_bytes()), np.uint8)[
        header:
    ]


def scores(layers, x):
    return jax.nn.sigmoid(x @ layers[0] + layers[1]) @ layers[2] + layers[3]


def loss(layers, x, y):
    return -jnp.take_along_axis(jax.nn.log_softmax(scores(layers, x)), y[:, None], 1).mean()


def adam_step(state, gradients, peak, total, decay=0.0):
    """With a warm-up and a cosine over `total` steps. Decay spares the biases."""
    layers, mean, square, count = *state[:3], state[3] + 1
    cosine = 0.5 + 0.5 * jnp.cos(jnp.pi * (count - total / 10) / (0.9 * total))
    rate = peak * jnp.where(count < total / 10, 10 * count / total, cosine)
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradients)
    square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, gradients)
    size, root = rate / (1 - 0.9**count), jax.lax.rsqrt(1 - 0.999**count)

    def stepped(w, m, v):
        kept = w * (1 - rate * decay) if decay and w.ndim == 2 else w
        return kept - size * m / (jnp.sqrt(v) * root + 1e-8)

    return jax.tree.map(stepped, layers, mean, square), mean, square, count


@partial(jax.jit, donate_argnums=0)
def epoch(state, x, y, batches):
    def step(state, rows):
        gradients = jax.grad(loss)(state[0], x[rows], y[rows])
        return adam_step(state, gradients, RATE, EPOCHS * len(batches)), None

    state = jax.lax.scan(step, state, batches)[0]
    return state, loss(state[0], x[:HELD_OUT], y[:HELD_OUT])


def main():
    rng = np.random.default_rng(0)
    pixels = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    centre = pixels.mean(axis=0, dtype=np.float32)
    x, y = (
        jnp.asarray((pixels - centre) / 255),
        jnp.asarray(read("train-labels-idx1-ubyte.gz", 8), jnp.int32),
    )
    first = rng.uniform(-4, 4, (784, WIDTH)) * (6 / (784 + WIDTH)) ** 0.5
    second = rng.uniform(-1, 1, (WIDTH, 10)) * (6 / (WIDTH + 10)) ** 0.5
    layers = [
        np.float32(each) for each in (first, np.full(WIDTH, -4), second, -0.018 * second.sum(0))
    ]
    zeros = [np.zeros_like(layer) for layer in layers]
    state, best = jax.tree.map(jnp.array, (layers, zeros, zeros, np.float32(0))), (np.inf, layers)
    for _ in range(EPOCHS):
        order = HELD_OUT + rng.permutation(len(x) - HELD_OUT)
        state, held_out = epoch(
            state, x, y, order[: len(order) // BATCH * BATCH].reshape(-1, BATCH)
        )
        if float(held_out) < best[0]:
            best = float(held_out), [np.array(layer) for layer in state[0]]
    test = (read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 784) - centre) / 255
    guesses = np.asarray(jax.jit(scores)(best[1], test)).argmax(axis=1)
    print((guesses == read("t10k-labels-idx1-ubyte.gz", 8)).mean())


if __name__ == "__main__":
    main()
