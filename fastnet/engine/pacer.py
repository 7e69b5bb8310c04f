"""Choose, job by job, between the whole team and one thread. Both give the same bits.

No model of the work can know that two cores share no cache, or that another process wants one of
them. So the other way is tried now and then, and the faster is kept.
"""

TRIAL_SHARE = 0.01  # of the time, at most, is lost to trying the slower way
FINE_STEP_SECONDS = 100e-6  # steps this short may well be faster alone, so that is tried early


class Pacer:
    def __init__(self, has_team: bool, batch_rows: int) -> None:
        self.alone = False
        self._has_team, self._batch_rows = has_team, batch_rows
        self._row_seconds: dict[bool, float] = {}
        self._since_trial, self._jobs = 0.0, 0

    def record(self, seconds: float, rows: int) -> None:
        """Note the job that just ran, and decide on the next."""
        self._jobs += 1
        if not self._has_team or self._jobs == 1:  # the first pays for cold caches
            return
        ours, theirs = seconds / rows, self._row_seconds.get(not self.alone)
        self._row_seconds[self.alone] = ours
        self._since_trial += seconds
        if theirs is None:
            loss = 0 if ours * self._batch_rows < FINE_STEP_SECONDS else seconds
        else:
            loss = max(theirs - ours, ours / 4) * rows
        if (theirs is not None and theirs < ours) or self._since_trial * TRIAL_SHARE >= loss:
            self.alone, self._since_trial = not self.alone, 0.0
