"""The way that threads share a batch changes no bit of the result."""

from unittest import mock

import pytest

from fastnet.engine.tuner import ThreadTuner
from tests.support.assertions import assert_same_bits
from tests.support.forcing import each_form, forced_engine
from tests.support.problems import Problem, each_optimiser


@each_form
@each_optimiser
@pytest.mark.parametrize(
    ("hidden", "batch_size"), [((200,), 1), ((130, 70), 64), ((20,), 600), ((), 128), ((300,), 700)]
)
@pytest.mark.sweep
def test_the_thread_count_does_not_change_a_bit(hidden, batch_size, optimiser, form):
    problem = Problem.make((150, *hidden, 8), 700, density=0.3, **optimiser)
    run = {"batch_size": batch_size, "epochs": 2, "lr": 0.001, "dropout": 0.2, "shuffle": True}
    with forced_engine(form):
        first, *others = (
            problem.train(threads=count, scale="auto", validation=0.1, **run)
            for count in (1, 2, 3, 8)
        )
    for other in others:
        assert_same_bits(first, other)


@each_optimiser
@pytest.mark.parametrize("hidden", [(140,), (140, 70, 33)])
@pytest.mark.parametrize("batch_size", [3, 30])
@pytest.mark.sweep
def test_the_team_can_take_turns_with_one_thread(batch_size, hidden, optimiser):
    problem = Problem.make((20, *hidden, 180), 5 * batch_size, activation="tanh", **optimiser)
    run = {"batch_size": batch_size, "lr": 0.005, "epochs": 3}

    def change_over(tuner, *_):
        tuner.threads = tuner._sizes[tuner._sizes.index(tuner.threads) - 1]

    alone = problem.check_against_reference(1, **run)
    assert_same_bits(alone, problem.check_against_reference(3, **run))
    with mock.patch.object(ThreadTuner, "record", change_over):
        assert_same_bits(alone, problem.check_against_reference(4, **run))


@each_optimiser
@pytest.mark.parametrize("repeated", [1, 2])
@pytest.mark.parametrize("batch_size", [3, 30])
def test_threads_can_repeat_the_last_layers(batch_size, repeated, optimiser):
    problem = Problem.make((20, 140, 70, 33, 2), 5 * batch_size, activation="tanh", **optimiser)
    run = {"batch_size": batch_size, "lr": 0.005, "epochs": 3}
    with mock.patch("fastnet.engine.partition._repeated_layers", return_value=repeated):
        alone, team = (problem.check_against_reference(threads, **run) for threads in (1, 3))
    assert_same_bits(alone, team)
