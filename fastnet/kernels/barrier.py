"""The barrier at which a team's threads meet. It spins, then yields the core, then sleeps."""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import call_system, inline, observe, pause, publish
from fastnet.kernels.plan import SPACING, Worker

SPINS = 500  # These take a few microseconds, the usual wait for a thread that is running.
YIELDS = 4_000  # The other thread may need this core. After this many, assume that Python is busy.


@inline
def arrive(worker: Worker) -> None:
    """Count this thread in at the barrier, without waiting for the others."""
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
