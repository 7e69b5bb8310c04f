"""Choose, job by job, how many threads work, from all down to one. Each size gives the same bits.

No model of the work can know that two cores share no cache, or that another process wants one of
them. So the next size down or up is tried now and then, and the faster is kept.
"""

TRIAL_SHARE = 0.005  # of the time, at most, is lost to trying slower sizes
TRIAL_JOBS = 2  # the first only warms the caches and wakes the threads
FINE_STEP_SECONDS = 100e-6  # steps this short may well be faster on fewer, so that is tried early


def team_sizes(most: int) -> list[int]:
    """Each divides the one before, so that its threads own whole panels of the weights."""
    fewer = next((size for size in range(most // 2, 0, -1) if most % size == 0), 0)
    return [most, *team_sizes(fewer)] if most else []


class ThreadTuner:
    def __init__(self, most: int, batch_rows: int) -> None:
        self.threads, self._sizes, self._batch_rows = most, team_sizes(most), batch_rows
        self._row_seconds: dict[int, float] = {}
        self._measured_at: dict[int, float] = {}
        self._jobs, self._clock, self._trial_rows = 0, 0.0, 0  # the jobs since the last change

    @property
    def trying(self) -> bool:
        """Whether the next job is part of a trial, and so had better be short."""
        return len(self._sizes) > 1 and self._jobs < TRIAL_JOBS

    def _is_due(self, size: int, ours: float) -> bool:
        """Whether enough time has passed to pay for a trial of this size."""
        if size not in self._row_seconds:
            loss = ours * (ours * self._batch_rows >= FINE_STEP_SECONDS)
        else:
            loss = max(self._row_seconds[size] - ours, ours / 4)
        idle = self._clock - self._measured_at.get(size, 0)
        return idle * TRIAL_SHARE >= loss * self._trial_rows

    def record(self, seconds: float, rows: int) -> None:
        """Note the job that just ran, and decide on the next."""
        self._jobs += 1
        self._clock += seconds
        if self.trying:
            return
        if self._jobs == TRIAL_JOBS:
            self._trial_rows = TRIAL_JOBS * rows
        known, ours, place = self._row_seconds, seconds / rows, self._sizes.index(self.threads)
        known[self.threads], self._measured_at[self.threads] = ours, self._clock
        near = self._sizes[place + 1 : place + 2] + self._sizes[max(place - 1, 0) : place]
        faster = [size for size in near if known.get(size, ours) < ours]
        for size in (faster or [size for size in near if self._is_due(size, ours)])[:1]:
            self.threads, self._jobs = size, 0
