"""`fastnet compare`."""

import click
from rich import box
from rich.console import Console
from rich.markup import escape
from rich.table import Table

from fastnet.cli.figures import check_picture
from fastnet.cli.flags import sort_flags
from fastnet.cli.outputs import check_output
from fastnet.cli.plots import plot_comparison
from fastnet.cli.report import print_json, tell
from fastnet.cli.side_columns import SideColumns
from fastnet.cli.sources import read_source
from fastnet.cli.status import FAILED
from fastnet.comparison.candidates import make_candidates, with_common_task
from fastnet.comparison.contest import run_contest
from fastnet.comparison.summary import Result
from fastnet.fitted.summary import TITLES, show
from fastnet.messages import with_flags
from fastnet.options.choices import check_options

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


def _cell(result: Result, name: str) -> str:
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
    data: str,
    target: str | None,
    test: str | None,
    losses: str | None,
    seeds: int,
    label_noise: float,
    cluster: str | None,
    plot: str | None,
    as_json: bool,
    exposure: str | None,
    sides: tuple[str, ...],
    **flags: object,
) -> None:
    side_columns = SideColumns.choose(exposure, sides)
    dialect, options = sort_flags(flags)
    check_output(plot, data, test)
    check_picture(plot)
    candidates = make_candidates(losses or None)
    source = read_source(
        data,
        target,
        test,
        dialect,
        check_options(options),
        side_columns,
        decide_task=lambda given, targets: with_common_task(given, candidates, targets),
    )
    if source.test is None:
        tell("No test rows were given, so a fifth are held out for the scores.")
    with source.training.targets.naming_lines():
        comparison = run_contest(
            source.training,
            source.choices,
            candidates,
            seeds,
            test=source.test,
            label_noise=label_noise,
            cluster=cluster,
            progress=True,
        )
    comparison["verdict"] = with_flags(comparison["verdict"])
    if as_json:
        print_json(comparison)
    else:
        _print_table(comparison)
    if comparison["metric"] is None:
        tell(f"fastnet: {comparison['verdict']}")
        raise SystemExit(FAILED)
    if plot:
        plot_comparison(comparison, plot)
