"""A table with every kind of column, and targets for every kind of model."""

import numpy as np
import pandas as pd

from fastnet.losses.family import FAMILY

NUMBERS = ["size", "gappy", "coded"]


def mixed_table(rows=600, seed=0):
    """The frame, and a signal of about unit size."""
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
    if FAMILY[loss].value_link is None:
        return np.array(["low", "mid", "high"])[np.digitize(signal, [-0.5, 0.8])]
    if loss in ("poisson", "negative_binomial", "tweedie"):
        return np.random.default_rng(0).poisson(np.exp(signal / 2)) * 1.0
    return np.exp(signal / 2) if loss == "gamma" else 50 + 10 * signal
