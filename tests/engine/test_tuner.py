"""The tuner finds the fastest number of threads."""

import pytest

from fastnet.engine.tuner import ThreadTuner, team_sizes


@pytest.mark.parametrize(
    "seconds",
    [
        {2: 0.5, 1: 1},
        {2: 3, 1: 1},
        {8: 2, 4: 0.7, 2: 0.8, 1: 1},
        {8: 4, 4: 2, 2: 0.6, 1: 1},
        {6: 0.2, 3: 0.4, 1: 1},
    ],
    ids=str,
)
def test_the_tuner_settles_on_the_fastest_team(seconds):
    assert team_sizes(max(seconds)) == list(seconds)
    tuner, total = ThreadTuner(max(seconds), batch_rows=1), 0
    for _ in range(3000):
        total += seconds[tuner.threads]
        tuner.record(seconds[tuner.threads], 10**6)
    assert total < 1.02 * 3000 * min(seconds.values())
