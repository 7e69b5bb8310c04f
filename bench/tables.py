"""fastnet against gradient boosting on raw tables, each with its defaults and on all cores.

    python bench/tables.py [FOLDER]

FOLDER has a subfolder for each table, with train.csv and test.csv (or .csv.gz), and a tables.json
such as {"houses": {"target": "price", "task": "regression"}}. Without it, the bundled tables run.

A table may also give its "categorical" columns, a "metric" (rmse, log_loss or roc_auc), and the
"error" that was published for each peer on the same split, as in {"catboost": 0.17}. If all the
tables have published errors, only fastnet is fitted. For roc_auc, the error is 1 - AUC.
"""

import json
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import catboost
import click
import lightgbm
import numpy as np
import pandas as pd
from conftest import timed

import fastnet
from fastnet.io.datasets import bundled_folder

BUNDLED = {
    "penguins": {"target": "species", "task": "classification"},
    "diamonds": {"target": "price", "task": "regression"},
}
ENOUGH_SECONDS = 10  # a fit this long is not repeated


def text_columns(x):
    return [name for name in x if x[name].dtype.kind not in "iuf"]


def fit_fastnet(x, y, task, **options):
    model = fastnet.train(x, y, task=task, **options)
    return model, model.classes, lambda rows: rows


def fit_catboost(x, y, task, **options):
    text = text_columns(x)

    def encode(rows):
        return rows.assign(**{name: rows[name].fillna("").astype(str) for name in text})

    kind = catboost.CatBoostRegressor if task == "regression" else catboost.CatBoostClassifier
    model = kind(cat_features=text, verbose=False, allow_writing_files=False, **options)
    return model.fit(encode(x), y), model.classes_, encode


def fit_lightgbm(x, y, task):
    seen = {name: pd.Index(x[name].dropna().unique()) for name in text_columns(x)}

    def encode(rows):
        codes = {name: 1 + each.get_indexer(rows[name]) for name, each in seen.items()}
        return rows.assign(**codes).to_numpy(float)

    kind = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
    places = [x.columns.get_loc(name) for name in seen]
    model = kind(verbose=-1).fit(encode(x), y, categorical_feature=places)
    return model, getattr(model, "classes_", None), encode


FITS = {
    "CatBoost": fit_catboost,
    "fastnet": fit_fastnet,
    "one member": partial(fit_fastnet, members=1),
    "LightGBM": fit_lightgbm,
}


def loss_on(model, classes, x, y, task):
    if task == "regression":
        return float(np.sqrt(np.mean((model.predict(x) - y) ** 2)))
    shares = model.predict_proba(x)[np.arange(len(y)), pd.Index(classes).get_indexer(y)]
    return float(-np.log(np.maximum(shares, 1e-15))[y.isin(classes)].mean())


def read_splits(folder, target):
    """Yield the inputs and the targets of the training rows, and then of the test rows."""
    for part in ("train", "test"):
        x = pd.read_csv(next(folder.glob(f"{part}.csv*")))
        yield x, x.pop(target)


def measure(folder, target, task, rounds):
    """The libraries take turns, and each one's fastest fit counts, with its encoding."""
    (x, y), (test_x, test_y) = read_splits(folder, target)
    seconds, losses = {}, {}
    for _ in range(rounds):
        for name, fit in FITS.items():
            if seconds.get(name, 0) < ENOUGH_SECONDS:
                took, (model, classes, encode) = timed(partial(fit, x, y, task))
                seconds[name] = min(took, seconds.get(name, np.inf))
                losses[name] = loss_on(model, classes, encode(test_x), test_y, task)
                if name == "fastnet":
                    estimate = model.cv_scores["rmse" if task == "regression" else "log_loss"]
    return {
        **{name: losses[name] / losses["CatBoost"] for name in list(FITS)[1:]},
        "cv / test": estimate / losses["fastnet"],
        "seconds": seconds["fastnet"],
        "x CatBoost": seconds["CatBoost"] / seconds["fastnet"],
        "one, x LightGBM": seconds["LightGBM"] / seconds["one member"],
    }


def against_published(folder, table, members):
    """Return fastnet's error and each peer's published one, over that of CatBoost's default."""
    (x, y), test = read_splits(folder, table["target"])
    options = {"categorical": table.get("categorical"), "members": members}
    seconds, (model, classes, _) = timed(partial(fit_fastnet, x, y, table["task"], **options))
    if table.get("metric") == "roc_auc":
        error = 1 - model.evaluate(*test)["auc"]
    else:
        error = loss_on(model, classes, *test, table["task"])
    errors = {"fastnet": error, **table["error"]}
    ratios = {name: each / errors["catboost"] for name, each in errors.items()}
    return {"rows": len(x), "seconds": seconds, **ratios}


@click.command(help=__doc__)
@click.argument("folder", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--rounds", default=3, show_default=True, help="Fits of each library on each table.")
@click.option("--members", type=int, help="fastnet's members, when set against published errors.")
def main(folder, rounds, members):
    warnings.simplefilter("ignore")
    tables = json.loads((folder / "tables.json").read_text("utf-8")) if folder else BUNDLED
    fastnet.train(np.eye(4), [0, 1, 0, 1])  # loads the kernels
    found = {}
    for name, table in tables.items():
        click.echo(f"fitting {name}", err=True)
        place = folder / name if folder else bundled_folder(name)
        if all("error" in each for each in tables.values()):
            found[name] = against_published(place, table, members)
        else:
            found[name] = measure(place, table["target"], table["task"], rounds)
    results = pd.DataFrame(found).T
    tasks = results.groupby({name: table["task"] for name, table in tables.items()})
    means = [tasks.agg(geometric_mean), results.agg(geometric_mean).to_frame("all").T]
    click.echo("Test error over CatBoost's, and speed. The last rows are geometric means.")
    click.echo(pd.concat([results, *means]).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
