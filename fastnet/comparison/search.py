"""Search for the best learning rate of each candidate (a loss on trial), by validation scores.

There are three rounds. The first tries three rates on one seed. The second goes one rate further if
the highest or lowest won. The third tries the best two rates on the other seeds.
"""

import sys

import numpy as np

from fastnet.comparison.candidates import Candidate
from fastnet.comparison.executors import RunAll
from fastnet.comparison.summary import Result, summarise_runs
from fastnet.comparison.trial import Outcome
from fastnet.options.settings import Settings

# The first round tries these multiples of the default. Ties go to the first.
RATE_FACTORS = (1, 0.3, 3)
Trials = list[dict[str, float]]  # Each sets the rate, and perhaps the seed, of one run.


def first_trials(candidate: Candidate, settings: Settings) -> Trials:
    """Return the first round's rates: just one if the caller fixed it, or the solver uses none."""
    if "lr" in candidate.choices or not settings.solver.takes_steps:
        return [{"lr": settings.lr}]
    return [{"lr": float(f"{settings.lr * factor:.2g}")} for factor in RATE_FACTORS]


def _one_rate_further(outcomes: list[Outcome]) -> Trials:
    """Try one more rate, if the best so far is at an end of those tried."""
    best = max(outcomes, key=lambda outcome: outcome.merit).lr
    default = outcomes[0].lr
    return [] if best == default else [{"lr": float(f"{best * best / default:.2g}")}]


def _finalists(outcomes: list[Outcome], seeds: range) -> Trials:
    """Return trials of the two best rates on the other seeds. A runner-up that diverged is cut.

    If only one seed was asked for, an extra seed is used to choose between the two.
    """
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
    """Run the three rounds, and return a summary of each candidate at its best rate.

    `firsts` holds each candidate's `first_trials`.
    """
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
