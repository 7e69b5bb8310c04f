"""The cycles in a date. Each gives its phase, which bins can cut, and that as a sine and cosine."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Values

CYCLE_INPUTS = 3
LEAST_COVERED = 0.8  # of a cycle. Within less, its phase only repeats the date itself.
MILLISECONDS = 86_400_000  # in a day
DAYS_BEFORE_1970 = 719_162  # since the year 1 began
GREGORIAN_DAYS = 146_097  # after which the calendar repeats


class Cycle(NamedTuple):
    days: float
    phase: Callable[[Values], Values]  # from days since 1970 to [0, 1)


def _in_week(days: Values) -> Values:
    day: Values = np.floor(days) + 3  # 1970 began on a Thursday
    return day % 7 / 7


def _in_year(days: Values) -> Values:
    """Whole centuries and years are taken off. In each run of four, the last is a day longer."""
    day: Values = np.floor(days) + DAYS_BEFORE_1970
    for period, part in ((GREGORIAN_DAYS, 36_524), (1461, 365)):
        day = day - np.floor(day / period) * period
        day = day - np.minimum(np.floor(day / part), 3) * part
    return day / 366


def _in_day(days: Values) -> Values:
    moment: Values = np.rint(days * MILLISECONDS)
    return moment % MILLISECONDS / MILLISECONDS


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
