"""Monotone columns: fastnet against CatBoost with the same constraints, and against a free fit.

    python bench/monotone.py FOLDER

FOLDER is laid out as for bench/tables.py, and holds the tables that CONSTRAINTS names.
"""

import json
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import click
import pandas as pd
from conftest import timed
from tables import fit_catboost, fit_fastnet, loss_on, read_splits

# These follow from what the columns mean, and not from any fit.
CONSTRAINTS = {
    "houses": {"lotSize": 1, "landValue": 1, "livingArea": 1, "bathrooms": 1, "age": -1},
    "computers": {"speed": 1, "hd": 1, "ram": 1, "screen": 1, "trend": -1},
    "attrition": {"DistanceFromHome": 1, "MonthlyIncome": -1, "TotalWorkingYears": -1},
    "churn": {"number_customer_service_calls": 1, "total_intl_charge": 1},
    "wages": {"prestg10": 1},
}
ROUNDS = 5  # fastnet's two fits take turns this often, and the fastest of each counts.


def measure(folder, table, monotone):
    task = table["task"]
    (x, y), test = read_splits(folder, table["target"])
    fits = {
        "free": partial(fit_fastnet, x, y, task),
        "monotone": partial(fit_fastnet, x, y, task, monotone=monotone),
    }
    seconds, losses = {name: [] for name in fits}, {}
    for name, fit in [*fits.items()] * ROUNDS:
        spent, (model, classes, _) = timed(fit)
        seconds[name].append(spent)
        losses[name] = loss_on(model, classes, *test, task)
    model, classes, encode = fit_catboost(x, y, task, monotone_constraints=monotone)
    catboost_loss = loss_on(model, classes, encode(test[0]), test[1], task)
    return {
        "loss / CatBoost's": losses["monotone"] / catboost_loss,
        "loss / free": losses["monotone"] / losses["free"],
        "time / free": min(seconds["monotone"]) / min(seconds["free"]),
    }


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def main(folder):
    warnings.simplefilter("ignore")
    tables = json.loads((folder / "tables.json").read_text("utf-8"))
    results = pd.DataFrame(
        {name: measure(folder / name, tables[name], each) for name, each in CONSTRAINTS.items()}
    )
    results["geometric mean"] = results.agg(geometric_mean, axis=1)
    click.echo(results.T.to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
