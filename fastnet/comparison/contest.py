"""`fastnet.compare`: the same rows and starting weights for all, and each its own rate."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Unpack

import numpy as np

from fastnet.base import checks
from fastnet.comparison.candidates import Candidate, common_task, make_candidate, suitable_losses
from fastnet.comparison.executors import RunAll, trial_runner
from fastnet.comparison.summary import pick_best, summarise_runs
from fastnet.comparison.trial import Outcome, TrialData, prepare_trial
from fastnet.errors import InputError, InputTypeError, warn
from fastnet.fitted.state import State
from fastnet.fitting.holdout import TEST_SHARE, VALIDATION, Labelled, hold_out_rows, hold_out_test
from fastnet.inputs.learning import survey_frame
from fastnet.losses.definition import CLASSIFICATION, REGRESSION
from fastnet.losses.family import find_error_function
from fastnet.options import defaults
from fastnet.options.declaration import LBFGS, Options
from fastnet.options.help import lists_options
from fastnet.options.settings import check_options
from fastnet.tables.frames import as_pandas
from fastnet.targets.arrays import (
    as_labels,
    check_sample_weight,
    in_order,
    strata_of,
    target_array,
    target_names,
)
from fastnet.targets.labels import distinct
from fastnet.targets.sides import Sides, exposure_of
from fastnet.targets.tasks import choose_task
from fastnet.targets.values import as_columns, transform

RATE_FACTORS = (1, 0.3, 3)  # a tie goes to the first
Report = Callable[[str], None]
Trials = list[tuple[Candidate, list[dict[str, Any]]]]  # each candidate's further options


def _corrupt(rows: Labelled, classes: Any, share: float, seed: list[int]) -> Labelled:
    """Give exactly `share` of the rows another class's label."""
    rng, y = np.random.default_rng(seed), as_labels(np.array(rows.y))
    wrong = rng.permutation(len(y))[: round(share * len(y))]
    moved = np.searchsorted(classes, y[wrong]) + rng.integers(1, len(classes), len(wrong))
    y[wrong] = classes[moved % len(classes)]
    return rows._replace(y=y)


def _hold_out(
    rows: Labelled, test: Any, validation: Any, sample_weight: Any, task: str, seed: int
) -> TrialData:
    order = np.arange(len(rows.y))
    if test is None:
        order, test = hold_out_test(rows, task, seed)
    if not isinstance(validation, Labelled):
        share = validation or defaults.validation_share(len(order), task) or TEST_SHARE
        order, validation = hold_out_rows(rows, order, share, task, seed, VALIDATION)
    sample_weight = None if sample_weight is None else sample_weight[order]
    return TrialData(rows.take(order), validation, test, sample_weight)


def _rates(untrained: State, options: dict[str, Any]) -> list[float]:
    default = untrained.settings.lr
    is_fixed = "lr" in options or untrained.settings.optimizer == LBFGS
    return [default] if is_fixed else [float(f"{default * k:.2g}") for k in RATE_FACTORS]


def _best(search: list[Outcome]) -> Outcome:
    return max(search, key=lambda outcome: outcome.merit)


def _beyond(search: list[Outcome]) -> list[dict[str, Any]]:
    """One more rate, if the best so far is at an end of those tried."""
    best, usual = _best(search).lr, search[0].lr
    return [] if best == usual else [{"lr": float(f"{best * best / usual:.2g}")}]


def _run_round(run_all: RunAll, plan: Trials, report: Report) -> list[list[Outcome]]:
    outcomes = run_all(
        [candidate.options | trial for candidate, trials in plan for trial in trials]
    )
    grouped: list[list[Outcome]] = [[] for _ in plan]
    for group, (candidate, trials) in zip(grouped, plan, strict=True):
        for _ in trials:
            group.append(run := next(outcomes))
            report(
                f"{candidate.label}, rate {run.lr:g}, seed {run.seed}: {run.divergence or 'done'}"
            )
    return grouped


def _check_values(options: dict[str, Any], y: Any) -> None:
    """Before any are held out, so that a refused target is named by the caller's own row number."""
    function = find_error_function(options["loss"])
    function.domain.check(as_columns(y), f"loss {function.name!r}")
    transform(as_columns(y), options.get("target_transform"))


def _candidates(
    losses: Iterable[Any] | str | None, rows: Labelled, options: dict[str, Any], dtype: Any
) -> tuple[str, list[Candidate]]:
    """The task, and the losses that were asked for or that suit it."""
    entries = losses.split(",") if isinstance(losses, str) else losses or ()
    candidates, targets = [make_candidate(entry) for entry in entries], rows.y
    implied = REGRESSION if rows.sides else common_task(candidates, options)
    task = choose_task(options | {"task": implied}, targets, dtype=dtype)
    if not candidates:
        suited = suitable_losses(task, targets, options, exposure_of(rows.sides) is not None)
        candidates = list(map(make_candidate, suited))
    candidates = [candidate.given(options | {"task": task}) for candidate in candidates]
    for candidate in candidates if task != CLASSIFICATION else ():
        _check_values(candidate.options, targets)
    return task, candidates


def _with_label_noise(
    data: TrialData, targets: Any, task: str, share: float, seed: int
) -> TrialData:
    if task != CLASSIFICATION or as_labels(targets).ndim != 1:
        raise InputError("label_noise= needs one class label a row")
    classes = distinct(as_labels(targets))
    return data._replace(
        training=_corrupt(data.training, classes, share, [seed, 3]),
        validation=_corrupt(data.validation, classes, share, [seed, 4]),
    )


def _finalists(search: list[Outcome], seeds: range) -> list[dict[str, Any]]:
    """The two best rates, on the other seeds. A choice between them needs at least one."""
    best = sorted(search, key=lambda outcome: outcome.merit, reverse=True)[:2]
    best = best[:1] if best[-1].divergence else best
    more = seeds[1:] or [seeds.stop] * (len(best) - 1)
    return [{"lr": each.lr, "seed": seed} for each in best for seed in more]


def _choose(trials: list[Outcome]) -> list[Outcome]:
    """Every seed's outcome at the rate that did best over them all."""
    by_rate: dict[float, list[Outcome]] = {}
    for outcome in trials:
        by_rate.setdefault(outcome.lr, []).append(outcome)
    return max(
        by_rate.values(),
        key=lambda runs: (len(runs), *np.mean([run.merit for run in runs], axis=0)),
    )


def _contest(run_all: RunAll, rates: Trials, seeds: range, report: Report) -> list[Any]:
    """Search each candidate's rates on the first seed, and let all seeds choose from two."""
    candidates, searches = [each for each, _ in rates], _run_round(run_all, rates, report)
    for next_trials in (_beyond, partial(_finalists, seeds=seeds)):
        plan = list(zip(candidates, map(next_trials, searches), strict=True))
        for search, more in zip(searches, _run_round(run_all, plan, report), strict=True):
            search += more
    return [
        summarise_runs(each.label, search, _choose(search)[: len(seeds)])
        for each, search in zip(candidates, searches, strict=True)
    ]


@lists_options("loss")
def compare(
    x: Any,
    y: Any,
    losses: Iterable[Any] | str | None = None,
    seeds: int = 3,
    executor: Any = None,
    *,
    test: tuple[Any, ...] | None = None,
    sample_weight: Any = None,
    exposure: Any = None,
    sides: Any = None,
    label_noise: float = 0.0,
    cluster: str | None = None,
    progress: bool = False,
    **given: Unpack[Options],
) -> dict[str, Any]:
    """Train with each of `losses` and several seeds, and score each on the same test rows.

    Returns what `fastnet compare --json` prints. Without `test`, a fifth of the rows are held out.
    `label_noise` makes that share of the training and validation labels wrong. Trials run on
    `executor`, or on the Dask scheduler at `cluster`. `exposure` and `sides` are as in `train`.
    """
    if "loss" in given:
        raise InputTypeError("compare takes losses, a list, not loss")
    seeds = checks.whole(1)("seeds", seeds)
    label_noise = checks.fraction("label_noise", label_noise)
    validation: Any = given.pop("validation", None)
    options = defaults.with_recipe(check_options(given, compare.__kwdefaults__ or ()))
    options["calibrate"] = bool(given.get("calibrate"))  # it would hide how sure each loss is
    validation = options.get("validation") if validation is None else validation
    if not isinstance(validation, tuple | list | None) and not checks.fraction(
        "validation", validation
    ):
        options["validation"] = 0.0
    else:
        options.pop("validation", None)
    x, y = as_pandas(x), as_pandas(y)
    targets = target_array(y, x.shape[0] if hasattr(x, "shape") else len(x))
    first_seed = options.setdefault("seed", 0)
    rows = Labelled(
        x, targets, (read := Sides.given(exposure, sides)) and read.matched(len(targets))
    )
    task, candidates = _candidates(losses, rows, options, getattr(y, "dtype", None))
    test = test and Labelled.given(test, "test", rows.sides)
    if isinstance(validation, tuple | list):
        validation = Labelled.given(validation, "validation", rows.sides)

    sample_weight = check_sample_weight(sample_weight, len(targets))
    data = _hold_out(rows, test, validation, sample_weight, task, first_seed)
    data = data._replace(
        validation=data.validation._replace(y=in_order(data.validation.y, target_names(y))),
        test=data.test._replace(y=in_order(data.test.y, target_names(y))),
        columns=survey_frame(x, partial(strata_of, targets, task), options),
    )
    if label_noise:
        data = _with_label_noise(data, targets, task, label_noise, first_seed)
    report: Report = (lambda line: print(line, file=sys.stderr)) if progress else lambda _: None
    rates: Trials = []
    for each in candidates:  # preparing finds a candidate's mistakes before any time is spent
        untrained = prepare_trial(data, each.options)[0]
        rates.append((each, [{"lr": lr} for lr in _rates(untrained, each.options)]))
    left_out = untrained.table.warnings() if untrained.table else []
    warn(
        [*left_out, *untrained.objective.findings(y if hasattr(y, "iloc") else targets, None, None)]
    )
    with trial_runner(data, executor, cluster) as run_all:
        results = _contest(run_all, rates, range(first_seed, first_seed + seeds), report)
    return {"task": task, "results": results, **pick_best(results)}
