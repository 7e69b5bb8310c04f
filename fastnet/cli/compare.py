"""The command `fastnet compare`, which trains with several losses and prints a table of scores."""

from functools import partial
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.markup import escape
from rich.table import Table

from fastnet.cli.flags import Request
from fastnet.cli.outputs import check_plot
from fastnet.cli.plots import plot_comparison
from fastnet.cli.report import print_json, tell
from fastnet.cli.shell import FAILED
from fastnet.cli.side_columns import SideColumns
from fastnet.cli.sources import read_source
from fastnet.comparison.candidates import make_candidates, with_common_task
from fastnet.comparison.contest import Contest
from fastnet.comparison.summary import Result
from fastnet.fitted.summary import TITLES, show
from fastnet.messages import with_flags
from fastnet.options.choices import check_options

# The scores that the table shows. Polarisation is the share of outputs near 0 or 1, and coverage
# the share of targets within their 90% intervals.
COLUMNS = {
    "classification": ("accuracy", "log_loss", "calibration_error", "polarisation"),
    "regression": ("nll", "crps", "r2", "mae", "coverage"),
}
OWN_TITLES = {
    "calibration_error": "miscalibration",
    "polarisation": "polarised",
    "coverage": "90% covers",
}
SHARES = ("accuracy", *OWN_TITLES)  # These scores are shown as percentages.


def _cell(result: Result, name: str) -> str:
    """Format one score as its mean and its standard deviation over the seeds."""
    if not result["test"] or name not in result["test"]:
        return "-" if result["test"] else "diverged"
    mean, spread = result["test"][name], result["spread"][name]
    text = f"{mean:.2%}" if name in SHARES else show(name, mean)
    if spread is None:
        return text
    return text + (f" \u00b1{100 * spread:.2f}" if name in SHARES else f" \u00b1{spread:.2g}")


def _print_table(comparison: Result) -> None:
    names = COLUMNS[comparison["task"]]
    table = Table("loss", box=box.SIMPLE_HEAD, pad_edge=False)
    for title in ("rate", *((TITLES | OWN_TITLES).get(name, name) for name in names), "samples/s"):
        table.add_column(title, justify="right")
    for result in comparison["results"]:
        cells = (_cell(result, name) for name in names)
        speed = result["samples_per_second"]
        table.add_row(escape(result["loss"]), f"{result['lr']:g}", *cells, f"{speed:,.0f}")
    Console(width=160, highlight=False).print(table)
    for result in comparison["results"]:
        for run in result["diverged"]:
            click.echo(f"{result['loss']} diverged at rate {run['lr']:g}, seed {run['seed']}.")
    click.echo(f"Test rows; mean \u00b1 deviation over the seeds. {comparison['verdict']}")


def run(
    data: str, losses: str | None, seeds: int, label_noise: float, cluster: str | None, **flags: Any
) -> None:
    request = Request.from_flags(flags)
    side_columns = SideColumns.choose(request)
    request.check_training_flags()
    check_plot(request.plot, data, request.test)
    candidates = make_candidates(losses or None)
    given = check_options(request.options)
    decide_task = partial(with_common_task, candidates)
    rows, test_rows, choices = read_source(data, request, given, side_columns, decide_task)
    if test_rows is None:
        tell("No test rows were given, so a fifth are held out for the scores.")
    contest = Contest(candidates, seeds, label_noise, cluster, progress=True)
    with rows.targets.naming_lines():
        comparison = contest.run(rows, choices, test_rows)
    comparison["verdict"] = with_flags(comparison["verdict"])
    if request.as_json:
        print_json(comparison)
    else:
        _print_table(comparison)
    if comparison["metric"] is None:
        tell(f"fastnet: {comparison['verdict']}")
        raise SystemExit(FAILED)
    if request.plot:
        plot_comparison(comparison, request.plot)
