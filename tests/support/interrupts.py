"""Press Ctrl-C at a chosen point of a run."""

import signal
from itertools import count
from unittest import mock

from fastnet.fitting.checkpoints import Checkpoints


def interrupt_after(jobs):
    """Return a context in which a run receives SIGINT after this many jobs."""
    calls, poll = count(1), Checkpoints._poll

    def polled(*arguments):
        if next(calls) == jobs:
            signal.raise_signal(signal.SIGINT)
        poll(*arguments)

    return mock.patch.object(Checkpoints, "_poll", polled)
