"""Tables whose rows depend on each other, and a way to see which rows each net trains on."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd

from fastnet.parsed.splits import Splitter


def visits(rng, patients=100, each=10):
    """Return patients' visits, whose target can be learnt by heart but not predicted."""
    who = np.repeat(np.arange(patients), each)
    traits = rng.normal(size=(patients, 5))[who] + rng.normal(0, 0.02, (len(who), 5))
    x = pd.DataFrame(traits, columns=list("abcde")).assign(patient=[f"P{n}" for n in who])
    return x, rng.normal(size=patients)[who] + rng.normal(0, 0.1, len(who))


def random_walk(rng, days=1000):
    """Return days, and a target that is a column plus a random walk."""
    x = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=days)})
    x["v"] = rng.normal(size=days)
    return x, 3 * x["v"].to_numpy() + np.cumsum(rng.normal(size=days))


def coverage(model, x, y, **more):
    lower, upper = model.predict_interval(x, 0.9, **more)
    return np.mean((lower <= y) & (y <= upper))


@contextmanager
def recorded_splits():
    """Yield a list that gains each `Split` that is made."""
    splits, original = [], Splitter.split

    def split(*arguments):
        splits.append(original(*arguments))
        return splits[-1]

    with mock.patch.object(Splitter, "split", split):
        yield splits


def keeps_whole(folds, labels):
    """Tell whether rows were held out, and no label is on both sides of any fold."""
    labels = np.asarray(labels)
    return all(len(held) and not set(labels[kept]) & set(labels[held]) for kept, held in folds)
