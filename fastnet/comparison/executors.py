"""Run a comparison's trials (training runs) in this process, on an executor, or on Dask."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from fastnet.comparison.trial import Outcome, TrialData, run_trial
from fastnet.errors import InputError, import_extra
from fastnet.options.choices import Choices

RunAll = Callable[[list[Choices]], Iterator[Outcome]]
CONNECT_SECONDS = 10  # A Dask scheduler has this long to answer.


class _Parcel[Content]:
    """A wrapper that Dask leaves alone. It would look inside a tuple for tasks of its own."""

    def __init__(self, content: Content) -> None:
        self.content = content


def _same[Content](parcel: _Parcel[Content]) -> _Parcel[Content]:
    """Return the argument. Submitting this as a task puts the data on a Dask cluster, once."""
    return parcel


def _run_parcels(data: _Parcel[TrialData], options: _Parcel[Choices]) -> Outcome:
    return run_trial(data.content, options.content)


def _connect(address: str) -> Any:
    distributed = import_extra("distributed", "cluster")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise InputError(f"no Dask scheduler answers at {address}; check the address") from None


@contextmanager
def trial_runner(data: TrialData, executor: Any, cluster: str | None) -> Iterator[RunAll]:
    """Yield a function that runs trials with the options given, and returns outcomes in order."""
    if executor is None and cluster is None:
        yield lambda trials: (run_trial(data, options) for options in trials)
        return
    if executor is not None and cluster is not None:
        raise InputError("give an executor or a cluster, not both")
    with ExitStack() as stack:
        executor = executor if cluster is None else stack.enter_context(_connect(cluster))
        parcel = _Parcel(data)
        if hasattr(executor, "scatter"):
            # Dask's scheduler keeps a task's data, so unlike scattered data it outlives any worker.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                parcel = executor.submit(_same, parcel, pure=False)

        def run_all(trials: list[Choices]) -> Iterator[Outcome]:
            futures = [executor.submit(_run_parcels, parcel, _Parcel(each)) for each in trials]
            for future in futures:
                stack.callback(future.cancel)
            return (future.result() for future in futures)

        yield run_all
