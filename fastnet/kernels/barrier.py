"""The barrier at which the threads that work on one net wait for each other.

A waiting thread first spins, then yields its core, and then sleeps. Each thread counts the barriers
that it has reached, in a counter that only it writes.
"""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import call_system, inline, observe, pause, publish
from fastnet.kernels.plan import SPACING, Worker

SPINS = 500  # These take a few microseconds, the usual wait for a thread that is running.
# Yielding helps if the awaited thread needs this core. After this many yields, the leading thread
# is probably back in Python, so the wait may be long.
YIELDS = 4_000


@inline
def arrive(worker: Worker) -> None:
    """Record that this thread has reached the barrier, without waiting for the others."""
    counter = worker.plan.team.arrivals + worker.rank * SPACING
    publish(counter, counter[0] + 1)


@kernel
def wait(worker: Worker) -> None:
    """Wait until every thread has arrived as often as this one, or the team is dismissed."""
    team = worker.plan.team
    arrivals = team.arrivals
    count = arrivals[worker.rank * SPACING]
    waited = 0
    for rank in range(team.size):
        while observe(arrivals + rank * SPACING) < count:
            waited += 1
            pause()
            if waited > SPINS:
                if observe(team.dismissed):
                    return
                if waited < SPINS + YIELDS:
                    call_system(team.yield_core, 0)
                else:
                    call_system(team.sleep, team.sleep_length)


@inline
def barrier(worker: Worker) -> None:
    arrive(worker)
    wait(worker)
