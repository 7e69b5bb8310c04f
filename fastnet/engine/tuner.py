"""Choose, job by job, between the whole team and one thread. Both give the same bits.

No model of the work can know that two cores share no cache, or that another process wants one of
them. So the other way is tried now and then, and the faster is kept.
"""

TRIAL_SHARE = 0.005  # of the time, at most, is lost to trying the slower way
TRIAL_JOBS = 2  # the first only warms the caches and wakes the threads
FINE_STEP_SECONDS = 100e-6  # steps this short may well be faster alone, so that is tried early


class ThreadTuner:
    def __init__(self, has_team: bool, batch_rows: int) -> None:
        self.alone = False
        self._has_team, self._batch_rows = has_team, batch_rows
        self._row_seconds: dict[bool, float] = {}
        self._jobs, self._seconds = 0, 0.0  # since the last change
        self._trial_rows = 0

    @property
    def trying(self) -> bool:
        """Whether the next job is part of a trial, and so had better be short."""
        return self._has_team and self._jobs < TRIAL_JOBS

    def record(self, seconds: float, rows: int) -> None:
        """Note the job that just ran, and decide on the next."""
        self._jobs += 1
        self._seconds += seconds
        if self.trying or not self._has_team:
            return
        if self._jobs == TRIAL_JOBS:
            self._trial_rows = TRIAL_JOBS * rows
        ours, theirs = seconds / rows, self._row_seconds.get(not self.alone)
        self._row_seconds[self.alone] = ours
        if theirs is None:
            loss = 0 if ours * self._batch_rows < FINE_STEP_SECONDS else ours * self._trial_rows
        else:
            loss = max(theirs - ours, ours / 4) * self._trial_rows
        if (theirs is not None and theirs < ours) or self._seconds * TRIAL_SHARE >= loss:
            self.alone, self._jobs, self._seconds = not self.alone, 0, 0.0
