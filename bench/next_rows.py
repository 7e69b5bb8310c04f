"""Whether fastnet's scores and intervals hold on later rows, and on new subjects.

    python bench/next_rows.py FOLDER

FOLDER has a NAME.csv (or .csv.gz) for each table, and a tables.json such as
{"rides": {"target": "count", "task": "regression", "time": "date"}}, with "group" in place of
"time" for a table of subjects. The latest 15% of the rows are the test, or every fourth subject.
"""

import json
import warnings
from pathlib import Path

import click
import lightgbm
import numpy as np
import pandas as pd

import fastnet

MOST_DATED_ROWS = 18_000


def with_calendar(x, time):
    """Give LightGBM the day, weekday, day of the year and hour, and its own categories."""
    dates = x[time].dt
    calendar = {
        time: (x[time] - x[time].min()).dt.days,
        "calendar_weekday": dates.weekday,
        "calendar_day": dates.dayofyear,
        "calendar_hour": dates.hour,
    }
    x = x.assign(**calendar)
    x = x.astype({name: "category" for name in x if x[name].dtype.kind not in "biuf"})
    return x.set_axis(range(x.shape[1]), axis=1)


def score(x, y, is_test, task, **options):
    model = fastnet.train(x[~is_test], y[~is_test], task=task, **options)
    loss = "rmse" if task == "regression" else "log_loss"
    found = {
        "test loss": model.evaluate(x[is_test], y[is_test])[loss],
        "printed": (model.future_scores or model.cv_scores)[loss],
    }
    if task == "regression":
        lower, upper = model.predict_interval(x[is_test], level=0.9)
        found["covered"] = np.mean((lower <= y[is_test]) & (y[is_test] <= upper))
    return found


def measure_later_rows(rows, table, seed):
    time = table["time"]
    x = rows.assign(**{time: pd.to_datetime(rows[time])}).sort_values(time, kind="stable")
    x = x.tail(MOST_DATED_ROWS)
    y = x.pop(table["target"])
    is_test = np.arange(len(x)) >= int(0.85 * len(x))
    encoded = with_calendar(x, time)
    peer = lightgbm.LGBMRegressor(verbose=-1).fit(encoded[~is_test], y[~is_test])
    peer_rmse = np.sqrt(np.mean((peer.predict(encoded[is_test]) - y[is_test]) ** 2))
    found = {
        "named": score(x, y, is_test, table["task"], time=time, seed=seed),
        "random folds": score(x, y, is_test, table["task"], time=False, groups=False, seed=seed),
    }
    return {
        way: each | {"over LightGBM": each["test loss"] / peer_rmse} for way, each in found.items()
    }


def measure_new_subjects(rows, table, seed):
    group, task = table["group"], table["task"]
    x, y = rows.drop(columns=table["target"]), rows[table["target"]]
    is_test = pd.factorize(x[group])[0] % 4 == 0
    return {
        "named": score(x, y, is_test, task, groups=group, seed=seed),
        "random folds": score(x, y, is_test, task, groups=False, drop=[group], seed=seed),
    }


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--seeds", default=3, show_default=True, help="Fits to average, on each table.")
def main(folder, seeds):
    warnings.simplefilter("ignore")
    results = []
    for name, table in json.loads((folder / "tables.json").read_text("utf-8")).items():
        rows = pd.read_csv(next(folder.glob(f"{name}.csv*")))
        measure = measure_later_rows if "time" in table else measure_new_subjects
        for seed in range(seeds):
            for way, found in measure(rows, table, seed).items():
                results.append({"table": name, "split": way, **found})
    means = pd.DataFrame(results).groupby(["table", "split"], sort=False).mean()
    click.echo(means.to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
