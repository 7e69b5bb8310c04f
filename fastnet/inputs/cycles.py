"""The cycles in a date. Each gives its phase, which bins can cut, and that as a sine and cosine."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastnet.inputs.tails import Values

CYCLE_INPUTS = 3
LEAST_COVERED = 0.8  # of a cycle. Within less, its phase only repeats the date itself.
MILLISECONDS = 86_400_000  # in a day
GREGORIAN_DAYS = 146_097  # after which the calendar repeats


class Cycle(NamedTuple):
    days: float
    phase: Callable[[Values], Values]  # from days since 1970 to [0, 1)


def _in_week(days: Values) -> Values:
    return np.asarray((np.floor(days) + 3) % 7 / 7)  # 1970 began on a Thursday


def _in_year(days: Values) -> Values:
    dates = (days % GREGORIAN_DAYS).astype(np.int64).astype("M8[D]")
    return np.asarray((dates - dates.astype("M8[Y]")).astype(np.float64) / 366)


def _in_day(days: Values) -> Values:
    return np.asarray(np.round(days * MILLISECONDS) % MILLISECONDS / MILLISECONDS)


CYCLES = {
    "weekday": Cycle(7, _in_week),
    "place in the year": Cycle(365, _in_year),
    "time of day": Cycle(1, _in_day),
}


def find_cycles(days: Values) -> tuple[str, ...]:
    return tuple(
        name
        for name, cycle in CYCLES.items()
        if np.ptp(days) >= LEAST_COVERED * cycle.days and np.ptp(cycle.phase(days)) > 0
    )


def cycle_inputs(names: tuple[str, ...], days: Values) -> Iterator[Values]:
    for name in names:
        phase = CYCLES[name].phase(days)
        yield from (phase, np.sin(2 * np.pi * phase), np.cos(2 * np.pi * phase))
