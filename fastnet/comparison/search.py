"""Search for each candidate's best learning rate, on the validation rows."""

import sys

import numpy as np

from fastnet.comparison.candidates import Candidate
from fastnet.comparison.executors import RunAll
from fastnet.comparison.summary import Result, summarise_runs
from fastnet.comparison.trial import Outcome
from fastnet.options.settings import Settings

RATE_FACTORS = (1, 0.3, 3)  # They multiply the default rate. A tie goes to the first.
Trials = list[dict[str, float]]  # Each sets the rate, and perhaps the seed, of one run.


def first_trials(candidate: Candidate, settings: Settings) -> Trials:
    if "lr" in candidate.choices or not settings.solver.takes_steps:
        return [{"lr": settings.lr}]
    return [{"lr": float(f"{settings.lr * factor:.2g}")} for factor in RATE_FACTORS]


def _one_rate_further(outcomes: list[Outcome]) -> Trials:
    """Try one more rate, if the best so far is at an end of those tried."""
    best = max(outcomes, key=lambda outcome: outcome.merit).lr
    default = outcomes[0].lr
    return [] if best == default else [{"lr": float(f"{best * best / default:.2g}")}]


def _finalists(outcomes: list[Outcome], seeds: range) -> Trials:
    """Try the two best rates on the other seeds. To choose between them takes at least one."""
    best = sorted(outcomes, key=lambda outcome: outcome.merit, reverse=True)[:2]
    if best[-1].divergence:
        best = best[:1]
    other_seeds = seeds[1:] or [seeds.stop] * (len(best) - 1)
    return [{"lr": each.lr, "seed": seed} for each in best for seed in other_seeds]


def _at_best_rate(outcomes: list[Outcome]) -> list[Outcome]:
    """Return every seed's outcome at the rate that did best over them all."""
    by_rate: dict[float, list[Outcome]] = {}
    for outcome in outcomes:
        by_rate.setdefault(outcome.lr, []).append(outcome)
    return max(
        by_rate.values(),
        key=lambda runs: (len(runs), *np.mean([run.merit for run in runs], axis=0)),
    )


def search(
    run_all: RunAll, candidates: list[Candidate], firsts: list[Trials], seeds: range, progress: bool
) -> list[Result]:
    """Search each candidate's rates on the first seed, then let all seeds choose between two."""
    found: list[list[Outcome]] = [[] for _ in candidates]

    def run_round(trials: list[Trials]) -> None:
        queue = [(index, trial) for index, each in enumerate(trials) for trial in each]
        outcomes = run_all([candidates[index].choices | trial for index, trial in queue])
        for (index, _), run in zip(queue, outcomes, strict=True):
            found[index].append(run)
            if progress:
                title = f"{candidates[index].label}, rate {run.lr:g}, seed {run.seed}"
                print(f"{title}: {run.divergence or 'done'}", file=sys.stderr)

    run_round(firsts)
    run_round(list(map(_one_rate_further, found)))
    run_round([_finalists(outcomes, seeds) for outcomes in found])
    return [
        summarise_runs(candidate.label, outcomes, _at_best_rate(outcomes)[: len(seeds)])
        for candidate, outcomes in zip(candidates, found, strict=True)
    ]
