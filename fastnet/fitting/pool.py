"""A thread pool that runs an ensemble's nets in parallel, each net on one thread at a time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


class Pool:
    def __init__(self, threads: int) -> None:
        self._helpers = threads - 1
        self._executor: ThreadPoolExecutor | None = None

    @contextmanager
    def started(self) -> Iterator[None]:
        """Start the threads. Outside this block, the calling thread does all the work."""
        try:
            if self._helpers:
                self._executor = ThreadPoolExecutor(self._helpers, "fastnet")
            yield
        finally:
            if self._executor:
                self._executor.shutdown()
            self._executor = None

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """Apply `work` to each item in parallel, and return the results in order.

        Every thread, including the caller's, takes items from one shared iterator. A future for
        each item would cost as much as the work itself.
        """
        if self._executor is None:
            return list(map(work, items))
        results = {}
        waiting = iter(range(len(items)))

        def drain() -> None:
            for index in waiting:
                results[index] = work(items[index])

        helpers = [self._executor.submit(drain) for _ in range(self._helpers)]
        drain()
        for helper in helpers:
            helper.result()
        return [results[index] for index in range(len(items))]
