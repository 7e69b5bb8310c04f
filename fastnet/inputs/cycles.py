"""Inputs for the weekly, yearly and daily cycles of a date.

Each cycle gives its *phase*, the share of the cycle that has passed, which can be cut into bins. It
also gives the phase's sine and cosine, which do not jump where the cycle starts again.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Values

# A cycle is used only if the dates span this share of it. Over a shorter time, the phase says
# nothing that the date itself does not.
LEAST_COVERED = 0.8
DAY_MILLISECONDS = 86_400_000
GRID_STEPS = 2**24  # Inputs are multiples of 1 / this, which is as fine as float32 near 1.
DAYS_BEFORE_1970 = 719_162  # the days from the start of the year 1
GREGORIAN_DAYS = 146_097  # the days in 400 years, after which the calendar repeats


class Cycle(NamedTuple):
    days: float  # the cycle's length
    phase: Callable[[Values], Values]  # It maps days since 1970 to [0, 1).


def _week_phase(days: Values) -> Values:
    day: Values = np.floor(days) + 3  # 1970 began on a Thursday.
    return day % 7 / 7


def _year_phase(days: Values) -> Values:
    """Return the day of the year, counted from 0, divided by 366.

    It uses only arithmetic, so that it can be exported to ONNX. The first pass removes whole
    centuries (36,524 days) within the 400-year cycle. The second removes whole years within the
    4-year cycle (1,461 days). In both, the fourth part has the extra leap day, so at most 3 are
    removed.
    """
    day: Values = np.floor(days) + DAYS_BEFORE_1970
    for period, part in ((GREGORIAN_DAYS, 36_524), (1461, 365)):
        day = day - np.floor(day / period) * period
        day = day - np.minimum(np.floor(day / part), 3) * part
    return day / 366


def _day_phase(days: Values) -> Values:
    moment: Values = np.rint(days * DAY_MILLISECONDS)
    return moment % DAY_MILLISECONDS / DAY_MILLISECONDS


CYCLES = {
    "weekday": Cycle(7, _week_phase),
    "place in the year": Cycle(365, _year_phase),
    "time of day": Cycle(1, _day_phase),
}


def find_cycles(days: Values) -> tuple[str, ...]:
    """Name the cycles that these dates cover well enough, and in which their phase varies."""
    return tuple(
        name
        for name, cycle in CYCLES.items()
        if np.ptp(days) >= LEAST_COVERED * cycle.days and np.ptp(cycle.phase(days)) > 0
    )


def local_days(days: Values, offsets: Values | float) -> Values:
    """Move instants to their local clocks, so that rounding cannot put midnight a day early."""
    moments: Values = np.rint((days + offsets) * DAY_MILLISECONDS)
    return moments / DAY_MILLISECONDS


def without_rounding(values: Values) -> Values:
    """Snap values to a grid, so that sin(pi) is exactly sin(0), and no net can tell them apart."""
    steps: Values = np.rint(values * GRID_STEPS)
    return steps / GRID_STEPS


def cycle_inputs(names: tuple[str, ...], days: Values) -> Iterator[Values]:
    """Yield three inputs for each named cycle: the phase, its sine and its cosine."""
    for name in names:
        phase = CYCLES[name].phase(days)
        yield from (phase, np.sin(2 * np.pi * phase), np.cos(2 * np.pi * phase))
