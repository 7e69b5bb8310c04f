"""`fastnet compare`."""

from typing import Any

import click
from rich import box
from rich.console import Console
from rich.markup import escape
from rich.table import Table

from fastnet.cli.figures import check_picture
from fastnet.cli.flags import sort_flags
from fastnet.cli.plots import plot_comparison
from fastnet.cli.report import print_json, tell
from fastnet.cli.sources import SideColumns, check_output, naming_lines, read_source
from fastnet.cli.status import FAILED
from fastnet.cli.translation import as_flags
from fastnet.comparison import compare
from fastnet.comparison.candidates import common_task, make_candidate
from fastnet.fitted.summary import TITLES, show
from fastnet.options.settings import check_options

COLUMNS = {
    "classification": ("accuracy", "log_loss", "calibration_error", "polarisation"),
    "regression": ("nll", "crps", "r2", "mae", "coverage"),
}
OWN_TITLES = {
    "calibration_error": "miscalibration",
    "polarisation": "polarised",
    "coverage": "90% covers",
}
SHARES = ("accuracy", *OWN_TITLES)


def _cell(result: dict[str, Any], name: str) -> str:
    if not result["test"] or name not in result["test"]:
        return "-" if result["test"] else "diverged"
    mean, spread = result["test"][name], result["spread"][name]
    text = f"{mean:.2%}" if name in SHARES else show(name, mean)
    if spread is None:
        return text
    return text + (f" \u00b1{100 * spread:.2f}" if name in SHARES else f" \u00b1{spread:.2g}")


def _print_table(comparison: dict[str, Any]) -> None:
    names, table = COLUMNS[comparison["task"]], Table("loss", box=box.SIMPLE_HEAD, pad_edge=False)
    for title in ("rate", *((TITLES | OWN_TITLES).get(name, name) for name in names), "samples/s"):
        table.add_column(title, justify="right")
    for result in comparison["results"]:
        cells, speed = (_cell(result, name) for name in names), result["samples_per_second"]
        table.add_row(escape(result["loss"]), f"{result['lr']:g}", *cells, f"{speed:,.0f}")
    Console(width=160, highlight=False).print(table)
    for result in comparison["results"]:
        for run in result["diverged"]:
            click.echo(f"{result['loss']} diverged at rate {run['lr']:g}, seed {run['seed']}.")
    click.echo(f"Test rows; mean \u00b1 deviation over the seeds. {comparison['verdict']}")


def run(
    data: str,
    target: str | None,
    test: str | None,
    losses: str | None,
    seeds: int,
    label_noise: float,
    cluster: str | None,
    plot: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    named, (dialect, options) = SideColumns.pop(flags), sort_flags(flags)
    check_output(plot, data, test)
    check_picture(plot)
    candidates = [make_candidate(entry) for entry in losses.split(",")] if losses else []
    given = check_options(options)
    given["task"] = common_task(candidates, given)
    rows, test_rows, _, implied, *_ = read_source(data, target, test, dialect, given, named)
    if test_rows is None:
        tell("No test rows were given, so a fifth are held out for the scores.")
    with naming_lines(rows.y):
        comparison = compare(
            rows.x,
            rows.y,
            candidates,
            seeds,
            test=test_rows,
            label_noise=label_noise,
            cluster=cluster,
            progress=True,
            **options | implied | rows.keywords(),
        )
    comparison["verdict"] = as_flags(comparison["verdict"])
    if as_json:
        print_json(comparison)
    else:
        _print_table(comparison)
    if comparison["metric"] is None:
        tell(f"fastnet: {comparison['verdict']}")
        raise SystemExit(FAILED)
    if plot:
        plot_comparison(comparison, plot)
