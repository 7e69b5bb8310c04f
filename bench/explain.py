"""`Model.explain` against shap's permutation explainer, on the same model and background.

    python bench/explain.py

The error is the total distance from shap's exact values, as a share of their total size. shap's
budget doubles until its error is no larger than fastnet's. It needs `pip install shap`.
"""

import warnings
from functools import partial

import numpy as np
import shap
from conftest import timed

import fastnet

ROWS, BACKGROUND_ROWS = 40, 100


def tables():
    """Yield tables of ten columns, as arrays, which shap handles fastest."""
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(5000, 10))
    a, b, c, d, e = x.T[:5]
    yield (
        "Friedman's function",
        x,
        10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e,
    )
    yield "a product of four", x, 16 * a * b * c * d + rng.normal(0, 0.1, len(x))
    data = fastnet.load_dataset("diamonds")
    x = data.x_train.assign(noise=rng.normal(size=len(data.x_train)))
    x = x.apply(lambda column: column if column.dtype.kind in "if" else column.factorize()[0])
    yield "diamonds", x.to_numpy(float), data.y_train


def race(model, rows, background):
    masker = shap.maskers.Independent(background, max_samples=len(background))
    exact = shap.ExactExplainer(model.predict, masker)(rows, silent=True).values

    def error(found):
        return np.abs(found.values - exact).sum() / np.abs(exact).sum()

    peer = shap.PermutationExplainer(model.predict, masker, seed=0)
    peer(rows[:1], silent=True)  # shap compiles its helpers on first use.
    seconds, found = timed(partial(model.explain, rows, background))
    budget = 2 * rows.shape[1] + 1
    while True:
        peer_seconds, theirs = timed(partial(peer, rows, max_evals=budget, silent=True))
        if error(theirs) <= error(found):
            break
        budget *= 2
    # shap's error falls with the square root of its time, which places the tie between two budgets.
    tie = peer_seconds * (error(theirs) / error(found)) ** 2
    print(f"  fastnet: error {error(found):.2%}, {1000 * seconds / len(rows):.1f} ms a row")
    print(f"  shap: error {error(theirs):.2%}, {peer_seconds / seconds:.1f}x the time")
    print(f"  shap at equal error: {tie / seconds:.1f}x the time")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, x, y in tables():
        print(name)
        sample = x[np.random.default_rng(0).permutation(len(x))]
        race(fastnet.train(x, y), sample[:ROWS], sample[-BACKGROUND_ROWS:])
