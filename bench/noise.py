"""fastnet's mixture against NGBoost, each with its defaults, on likelihood and speed.

    python bench/noise.py [FOLDER]

FOLDER has an .npz file for each set, with `x`, `y`, and `test`: a row of booleans for each split.
Without it, the bundled diamonds run.
"""

import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import click
import ngboost
import numpy as np
import pandas as pd
from conftest import timed

import fastnet


def bundled():
    data = fastnet.load_dataset("diamonds")
    x = pd.get_dummies(pd.concat([data.x_train, data.x_test])).to_numpy(float)
    y = np.concatenate([data.y_train, data.y_test]).astype(float)
    return {"x": x, "y": y, "test": [np.arange(len(y)) >= len(data.y_train)]}


def run_fastnet(x, y, test, loss):
    seconds, model = timed(partial(fastnet.train, x[~test], y[~test], loss=loss))
    scores, (lower, upper) = model.evaluate(x[test], y[test]), model.predict_interval(x[test])
    covered = np.mean((lower <= y[test]) & (y[test] <= upper))
    return {"nll": scores["nll"], "crps": scores["crps"], "90% covers": covered, "seconds": seconds}


def run_ngboost(x, y, test):
    seconds, model = timed(partial(ngboost.NGBRegressor(verbose=False).fit, x[~test], y[~test]))
    return {"nll": -model.pred_dist(x[test]).logpdf(y[test]).mean(), "seconds": seconds}


def measure(data, loss, rival_splits):
    """The two take turns. Only the splits that both ran are compared."""
    x, y, ours, theirs = data["x"], data["y"].ravel(), [], []
    for split, test in enumerate(data["test"]):
        ours.append(run_fastnet(x, y, test, loss))
        if split < rival_splits:
            theirs.append(run_ngboost(x, y, test))
    ours, theirs = pd.DataFrame(ours), pd.DataFrame(theirs, columns=["nll", "seconds"], dtype=float)
    return {
        "splits": len(ours),
        **ours.mean(),
        "nll's error": ours["nll"].sem(),
        "nll, shared splits": ours["nll"][: len(theirs)].mean(),
        "NGBoost's": theirs["nll"].mean(),
        "x NGBoost": (theirs["seconds"] / ours["seconds"]).median(),
    }


@click.command(help=__doc__)
@click.argument("folder", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--loss", default="mixture", show_default=True, help="fastnet's error function.")
@click.option("--rival-splits", default=3, show_default=True, help="Splits that NGBoost runs.")
def main(folder, loss, rival_splits):
    warnings.simplefilter("ignore")
    files = sorted(folder.glob("*.npz")) if folder else []
    sets = {file.stem: np.load(file) for file in files} if folder else {"diamonds": bundled()}
    fastnet.train(np.eye(12), np.arange(12) / 7, loss=loss)  # loads the kernels
    found = {}
    for name, data in sets.items():
        click.echo(f"fitting {name}", err=True)
        found[name] = measure(data, loss, rival_splits)
    results = pd.DataFrame(found).T
    click.echo(results.to_string(float_format="{:.3f}".format))
    if rival_splits:
        click.echo(f"Geometric mean speed: {geometric_mean(results['x NGBoost']):.1f}x NGBoost's")


if __name__ == "__main__":
    main()
