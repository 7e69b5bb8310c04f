"""The barrier at which a team's threads meet."""

from fastnet.kernels.compiled import kernel
from fastnet.kernels.language import call, inline, observe, publish
from fastnet.kernels.plan import SPACING, Worker

SPINS = 8_000  # a few microseconds: the usual wait for a teammate that is running
YIELDS = 4_000  # then the teammate may need our core; after that, Python is busy


@kernel
def meet(worker: Worker) -> None:
    """Wait until every thread has come as often as this one, or the team is dismissed."""
    team = worker.plan.team
    arrivals = team.arrivals
    count = arrivals[worker.rank * SPACING] + 1
    publish(arrivals + worker.rank * SPACING, count)
    waited = 0
    for rank in range(team.size):
        while observe(arrivals + rank * SPACING) < count:
            waited += 1
            if waited > SPINS:
                if observe(team.dismissed):
                    return
                if waited < SPINS + YIELDS:
                    call(team.yield_core)
                else:
                    call(team.sleep, team.sleep_length)


@inline
def meet_crew(worker: Worker) -> None:
    if worker.plan.crew > 1:
        meet(worker)
