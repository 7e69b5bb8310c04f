"""Tables with every kind of column, and targets for every kind of model."""

import numpy as np
import pandas as pd

import fastnet
from fastnet.inputs.drift import Drift
from fastnet.losses.family import FAMILY
from tests.support import reference

NUMBERS = ["size", "gappy", "coded"]


def mixed_table(rows=600, seed=0):
    """Return a frame, and a noisy signal of about unit size that depends on its columns."""
    rng = np.random.default_rng(seed)
    size, gappy, coded = rng.normal(size=(3, rows))
    town, colour = rng.integers(150, size=rows), rng.choice(["Red", "green", "blue", None], rows)
    days = rng.uniform(-400, 20_000, rows)
    signal = np.sin(size) + gappy / 2 + coded / 3 + (colour == "Red") + np.sin(town)
    frame = pd.DataFrame(
        {
            "size": 1e6 + 1000 * size,
            "gappy": np.where(rng.random(rows) < 0.1, np.nan, gappy),
            "coded": np.where(rng.random(rows) < 0.02, -9999, coded),
            "colour": colour,
            "town": [f"t{each}" for each in town],
            "open": rng.random(rows) < 0.5,
            "when": pd.to_datetime(np.round(days * 1440), unit="m").where(rng.random(rows) > 0.05),
        }
    )
    return frame, signal + rng.normal(0, 0.2, rows)


def target_for(loss, signal):
    """Turn a signal into targets that are valid for this loss."""
    if FAMILY[loss].value_link is None:
        return np.array(["low", "mid", "high"])[np.digitize(signal, [-0.5, 0.8])]
    if loss in ("poisson", "negative_binomial", "tweedie"):
        return np.random.default_rng(0).poisson(np.exp(signal / 2)) * 1.0
    return np.exp(signal / 2) if loss == "gamma" else 50 + 10 * signal


def binnable_table(rng, rows, numbers):
    """Return a frame of smooth, tied, two-valued, constant and text columns, and its targets."""
    x = pd.DataFrame(rng.normal(size=(rows, numbers)) ** 3).add_prefix("n")
    x = x.assign(tied=rng.poisson(2, rows), flag=rng.integers(0, 2, rows), constant=3.0)
    x = x.assign(few=rng.choice(list("abc"), rows), many=rng.choice(60, rows).astype(str))
    x["many"] = "kind " + x["many"]
    return x, np.tanh(x["n0"]) + (x["few"] == "a") + 0.3 * rng.normal(size=rows)


def expanded_inputs(model, x):
    """Return the inputs that the model's bins stand for, and the column that each came from."""
    scaling, rows = model.state.scaling, model.state.encode(model.state.read(x), Drift())
    scaled = (rows.dense(np.arange(rows.count)) - scaling.shift) * scaling.scale
    return reference.expand(scaled, scaling.bins)


AWKWARD_IDS = [
    "007",
    "1.50",
    "NA",
    "",
    "12345678901234567890",
    "=1+1",
    'a,"b"',
    "-3",
    "1e5",
    "TRUE",
]


def held_out_r2(x, y, **options):
    """Train on the first three quarters of the rows, and return R2 on the rest."""
    cut = len(y) * 3 // 4
    return fastnet.train(x[:cut], y[:cut], **options).evaluate(x[cut:], y[cut:])["r2"]


def reviews(rng, rows, letters="abcdefghijklmnopqrstuvwxyz", space=" ", kinds=2):
    """Return a frame of made-up reviews, and which of a few telling words each one holds."""
    words = np.array(["".join(rng.choice(list(letters), 4)) for _ in range(300 + kinds)])
    telling = rng.integers(kinds, size=rows)
    chosen = np.c_[300 + telling, rng.integers(300, size=(rows, 9))]
    texts = [space.join(words[row]) for row in rng.permuted(chosen, axis=1)]
    return pd.DataFrame({"review": texts}), telling
