"""fastnet against CatBoost on tables with free text, each on all cores.

    python bench/text.py [FOLDER]

FOLDER has a NAME.csv (or .csv.gz) for each table, and a tables.json such as
{"wines": {"target": "points", "task": "regression", "text": ["description"]}}. Only CatBoost is
told which columns are text. The first three quarters of the rows train, and the rest are the test.
Without FOLDER, fastnet alone trains on 100,000 made-up reviews of 100 words.
"""

import json
import resource
import sys
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from string import ascii_lowercase

import click
import numpy as np
import pandas as pd
from conftest import timed

import fastnet


def fit_catboost(x, y, task, text):
    import catboost

    words = [name for name in x if x[name].dtype.kind not in "iuf"]
    categories = [name for name in words if name not in text]

    def encode(rows):
        return rows.assign(**{name: rows[name].fillna("").astype(str) for name in words})

    kind = catboost.CatBoostRegressor if task == "regression" else catboost.CatBoostClassifier
    model = kind(400, 0.08, verbose=False, allow_writing_files=False)
    model.fit(encode(x), y, cat_features=categories, text_features=text)
    return model, model.classes_, encode


def measure(rows, table):
    from tables import fit_fastnet, loss_on

    y, task, cut = rows.pop(table["target"]), table["task"], len(rows) * 3 // 4
    found = {}
    fits = {"CatBoost": partial(fit_catboost, text=table["text"]), "fastnet": fit_fastnet}
    for name, fit in fits.items():
        seconds, (model, classes, encode) = timed(partial(fit, rows[:cut], y[:cut], task))
        found[f"{name} loss"] = loss_on(model, classes, encode(rows[cut:]), y[cut:], task)
        found[f"{name} seconds"] = seconds
    found["loss ratio"] = found["fastnet loss"] / found["CatBoost loss"]
    found["x CatBoost"] = found["CatBoost seconds"] / found["fastnet seconds"]
    return found


def train_on_reviews(rows=100_000, length=100, vocabulary=50_000):
    """Draw words by Zipf's law, and give each word its own effect on the target."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(3, 10, vocabulary)
    words = np.array(["".join(rng.choice(list(ascii_lowercase), size)) for size in sizes], object)
    shares, effects = 1 / np.arange(1, vocabulary + 1), rng.normal(size=vocabulary)
    chosen = rng.choice(vocabulary, (rows, length), p=shares / shares.sum())
    x = pd.DataFrame({"review": [" ".join(words[row]) for row in chosen]})
    seconds, model = timed(partial(fastnet.train, x, effects[chosen].sum(axis=1)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e6)
    click.echo(f"{seconds:.1f} s, {gigabytes:.2f} GB in all; R2 {model.cv_scores['r2']:.2f}")


@click.command(help=__doc__)
@click.argument("folder", required=False, type=click.Path(exists=True, path_type=Path))
def main(folder):
    warnings.simplefilter("ignore")
    few = pd.DataFrame({"text": ["a b", "b c"] * 20})
    for y in (np.arange(40) % 2, np.arange(40) / 7):  # This loads the kernels.
        fastnet.train(few, y, text="text")
    if folder is None:
        train_on_reviews()
        return
    tables = json.loads((folder / "tables.json").read_text("utf-8"))
    results = pd.DataFrame(
        {
            name: measure(pd.read_csv(next(folder.glob(f"{name}.csv*"))), table)
            for name, table in tables.items()
        }
    )
    results["geometric mean"] = results.agg(geometric_mean, axis=1)
    click.echo(results.T.to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
