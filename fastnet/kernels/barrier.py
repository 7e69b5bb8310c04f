"""A barrier that spins, then yields the core, then sleeps."""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import call_system, inline, observe, pause, publish
from fastnet.kernels.plan import SPACING, Worker

SPINS = 500  # a few microseconds: the usual wait for a teammate that is running
YIELDS = 4_000  # then the teammate may need our core; after that, Python is busy


@inline
def arrive(worker: Worker) -> None:
    counter = worker.plan.team.arrivals + worker.rank * SPACING
    publish(counter, counter[0] + 1)


@kernel
def wait(worker: Worker) -> None:
    """Until every thread has arrived as often as this one, or the team is dismissed."""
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
