"""Summarise a comparison's runs as means and standard deviations over seeds, and pick a winner."""

import math
from collections import Counter
from statistics import fmean, median, stdev
from typing import Any

from fastnet.comparison.trial import Outcome
from fastnet.messages import message, option

Result = dict[str, Any]  # It is ready for JSON.
# The critical values of Student's t, two-sided at 5%, for 1 to 8 degrees of freedom.
CRITICAL_T = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31)
# The winner is chosen by the first of these in which some candidate beats a constant guess.
METRICS = ("accuracy", "log_loss", "nll", "crps", "r2")


def summarise_runs(label: str, search: list[Outcome], runs: list[Outcome]) -> Result:
    """Summarise one candidate.

    `runs` has an outcome for each seed at the chosen rate, and `search` has every trial.
    """
    scores = [run.test for run in runs if run.test]
    completed = [run for run in runs if run.test]
    names = [name for name in next(iter(scores), ()) if all(name in each for each in scores)]
    by_name = {name: [each[name] for each in scores] for name in names}
    wins = Counter(name for run in completed for name in run.beats_constant)
    diverged = [run for run in search if run.divergence]
    return {
        "loss": label,
        "lr": runs[0].lr,
        "rates_tried": sorted({run.lr for run in search}),
        "seeds": len(scores),
        "test": {name: fmean(values) for name, values in by_name.items()} or None,
        "beats_constant": [name for name in METRICS if 2 * wins[name] > len(completed)],
        "spread": {name: stdev(by_name[name]) if len(scores) > 1 else None for name in names},
        "samples_per_second": median([run.samples_per_second for run in completed] or [0]),
        "diverged": [
            {"lr": run.lr, "seed": run.seed, "message": run.divergence} for run in diverged
        ],
        "curve": list(completed[0].curve) if completed else [],
        "histogram": completed[0].histogram if completed else None,
    }


def _within_noise(first: Result, second: Result, metric: str) -> bool | None:
    """Tell whether two results are too close to separate, by a two-sample t-test over the seeds.

    Return None if either has only one seed, which leaves the noise unknown.
    """
    if min(first["seeds"], second["seeds"]) < 2:
        return None
    error = math.sqrt(sum(each["spread"][metric] ** 2 / each["seeds"] for each in (first, second)))
    freedom = first["seeds"] + second["seeds"] - 2
    critical = CRITICAL_T[freedom - 1] if freedom <= len(CRITICAL_T) else 1.96 + 2.7 / freedom
    return bool(abs(first["test"][metric] - second["test"][metric]) <= critical * error)


def pick_best(results: list[Result]) -> dict[str, Any]:
    """Return the deciding metric, the best candidate and a verdict in words.

    If there is a winner, each scored result also gains "within_noise": whether it is too close to
    the winner to separate.
    """
    completed = [result for result in results if result["test"]]
    if not completed:
        advice = message(t"Every run diverged; lower the rate with {option('lr')}.")
        return {"metric": None, "best": None, "verdict": advice}
    shared = [name for name in METRICS if all(name in each["test"] for each in completed)]
    metric = next(
        (m for m in shared if any(m in each["beats_constant"] for each in completed)), None
    )
    if metric is None:
        verdict = "No winner: none is clearly better than a constant guess."
        return {"metric": shared[0], "best": None, "verdict": verdict}
    choose = max if metric in ("accuracy", "r2") else min
    best = choose(completed, key=lambda result: result["test"][metric])
    for result in completed:
        result["within_noise"] = _within_noise(best, result, metric)
    others = [result for result in completed if result is not best]
    close = [result["loss"] for result in others if result["within_noise"]]
    verdict = f"Best {metric.replace('_', ' ')}: {best['loss']}."
    if metric != shared[0]:
        verdict = f"In {shared[0]}, none is clearly better than a constant guess. {verdict}"
    if close:
        verdict += f" Its lead over {', '.join(close)} is within the seeds' noise."
    elif any(result["within_noise"] is None for result in others):
        verdict += " One seed cannot show whether its lead is noise."
    elif others:
        verdict += " Its lead is larger than the seeds' noise."
    return {"metric": metric, "best": best["loss"], "verdict": verdict}
