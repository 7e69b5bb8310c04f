"""fastnet's handwriting recipe as a JAX script, with its bank of tables. Prints the test accuracy.

python bench/jax_handwriting.py FOLDER EPOCHS
"""

import sys
from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jax_mnist import adam_step, read

WIDTHS, BATCH, RATE, DECAY, TABLES = (784, 256, 128, 10), 128, 0.011, 0.025, 2048
EPOCHS = int(sys.argv[2])
KNOT_WEIGHTS = np.maximum(1 - abs(np.linspace(0, 4, 28)[:, None] - np.arange(5)), 0, dtype="f4")


def draw_grids(rng, strength):
    angle, tall, wide, shear, down, along = rng.uniform(-strength, strength, (6, TABLES, 1, 1))
    line = np.linspace(-13.5, 13.5, 5)
    y = line[:, None] * np.exp(0.1 * tall)
    x = line * np.exp(0.1 * wide) + 0.18 * shear * y
    cos, sin = np.cos(np.radians(12) * angle), np.sin(np.radians(12) * angle)
    moves = 1.26 * np.array([down, along]) + 1.4 * strength * rng.standard_normal((2, TABLES, 5, 5))
    return np.float32(np.array([cos * y + sin * x, cos * x - sin * y]) + 13.5 + moves)


def scores(layers, x):
    for weights, biases in layers[:-1]:
        x = jax.nn.sigmoid(x @ weights + biases)
    return x @ layers[-1][0] + layers[-1][1]


def loss(layers, x, y):
    return -jnp.take_along_axis(jax.nn.log_softmax(scores(layers, x)), y[:, None], 1).mean()


@partial(jax.jit, donate_argnums=0)
def epoch(state, pixels, centre, y, batches, grids):
    down, across = (KNOT_WEIGHTS @ grids @ KNOT_WEIGHTS.T).clip(0, 27).round()
    tables = (down * 28 + across).astype(jnp.int32).reshape(TABLES // BATCH, BATCH, 784)

    def step(state, rows):
        table = tables[state[3].astype(jnp.int32) % len(tables)]
        x = jnp.take_along_axis(pixels[rows], table, 1, mode="promise_in_bounds")
        gradients = jax.grad(loss)(state[0], (x - centre) / 255, y[rows])
        return adam_step(state, gradients, RATE, EPOCHS * len(batches), DECAY), None

    return jax.lax.scan(step, state, batches)[0]


def main():
    rng = np.random.default_rng(0)
    pixels = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    centre, y = (
        pixels.mean(axis=0, dtype=np.float32),
        np.int32(read("train-labels-idx1-ubyte.gz", 8)),
    )
    first, second, third = (
        np.float32(rng.uniform(-gain, gain, shape) * (6 / sum(shape)) ** 0.5)
        for gain, shape in zip((0.16, 4, 1), pairwise(WIDTHS), strict=True)
    )
    layers = [
        (first, np.full(WIDTHS[1], -4, np.float32)),
        (second, -0.018 * second.sum(0)),
        (third, -0.5 * third.sum(0)),
    ]
    zeros = jax.tree.map(np.zeros_like, layers)
    state, pixels = jax.tree.map(jnp.array, ((layers, zeros, zeros, np.float32(0)), pixels))
    for number in range(EPOCHS):
        batches = rng.permutation(len(y))[: len(y) // BATCH * BATCH].reshape(-1, BATCH)
        grids = draw_grids(rng, np.interp((number + 0.5) / EPOCHS, (0.5, 1), (1, 0.25)))
        state = epoch(state, pixels, centre, y, batches, grids)
    test = (read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 784) - centre) / 255
    guesses = np.asarray(jax.jit(scores)(state[0], test)).argmax(axis=1)
    print((guesses == read("t10k-labels-idx1-ubyte.gz", 8)).mean())


if __name__ == "__main__":
    main()
