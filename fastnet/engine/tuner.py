"""Choose the number of threads by timing each *job*, a short run of batches.

Any number of threads gives the same result. But no estimate of the work can know that two cores
share no cache, or that another process wants one of them. So the next smaller or larger *team* of
threads is tried now and then, and the faster is kept.
"""

TRIAL_SHARE = 0.005  # the largest fraction of the time that is lost to trying slower sizes
TRIAL_JOBS = 2  # The first job of a trial only warms the caches and wakes the threads.
# A training step that takes less than this may well be faster on fewer threads, so other sizes are
# then tried at once.
FINE_STEP_SECONDS = 100e-6


def team_sizes(most: int) -> list[int]:
    """List the team sizes to try, largest first.

    Each divides the one before, so that a thread's units never end inside a panel of weights.
    """
    fewer = next((size for size in range(most // 2, 0, -1) if most % size == 0), 0)
    return [most, *team_sizes(fewer)] if most else []


class ThreadTuner:
    """Times the jobs, and keeps in `threads` the size of team for the next."""

    def __init__(self, most: int, batch_rows: int) -> None:
        self.threads = most
        self._sizes = team_sizes(most)
        self._batch_rows = batch_rows
        self._row_seconds: dict[int, float] = {}
        self._measured_at: dict[int, float] = {}
        # `_jobs` counts the jobs since the size last changed.
        self._jobs, self._clock, self._trial_rows = 0, 0.0, 0

    @property
    def trying(self) -> bool:
        """Whether the next job is part of a trial, and so had better be short."""
        return len(self._sizes) > 1 and self._jobs < TRIAL_JOBS

    def _is_due(self, size: int, ours: float) -> bool:
        """Return whether enough time has passed to afford a trial of this size.

        `ours` is the present size's seconds per row, and `extra` is how much more the trial may
        take.
        """
        if size not in self._row_seconds:
            extra = ours if ours * self._batch_rows >= FINE_STEP_SECONDS else 0
        else:
            extra = max(self._row_seconds[size] - ours, ours / 4)
        since_last_trial = self._clock - self._measured_at.get(size, 0)
        return since_last_trial * TRIAL_SHARE >= extra * self._trial_rows

    def record(self, seconds: float, rows: int) -> None:
        """Note the job that just ran, and decide on the next."""
        self._jobs += 1
        self._clock += seconds
        if self.trying:
            return
        if self._jobs == TRIAL_JOBS:
            self._trial_rows = TRIAL_JOBS * rows
        row_seconds = self._row_seconds  # for each size that has been tried
        ours = seconds / rows
        place = self._sizes.index(self.threads)
        row_seconds[self.threads], self._measured_at[self.threads] = ours, self._clock
        near = self._sizes[place + 1 : place + 2] + self._sizes[max(place - 1, 0) : place]
        faster = [size for size in near if row_seconds.get(size, ours) < ours]
        if choices := faster or [size for size in near if self._is_due(size, ours)]:
            self.threads = choices[0]
            self._jobs = 0
