"""Training and prediction work after a fork and from several threads at once."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastnet
from tests.support.assertions import assert_same_bits
from tests.support.forcing import forced_engine
from tests.support.marks import posix_only


def train_on_two_threads(_=None):
    x = np.random.default_rng(0).normal(size=(2000, 50))
    return fastnet.train(x, x[:, 0] > x[:, 1], hidden=(200,), epochs=3, threads=2)


@posix_only
def test_the_same_bits_after_fork_and_from_several_threads():
    with forced_engine():
        expected = train_on_two_threads()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            forked = pool.map(train_on_two_threads, range(2))
        with ThreadPoolExecutor(4) as pool:
            threaded = list(pool.map(train_on_two_threads, range(4)))
    for model in forked + threaded:
        assert_same_bits(model, expected)


def test_one_model_predicts_from_several_threads(mnist):
    model = fastnet.train(mnist.x_train[:500], mnist.y_train[:500], epochs=1)
    with ThreadPoolExecutor(4) as pool:
        pieces = list(pool.map(model.outputs, np.split(mnist.x_test, 200)))
    np.testing.assert_array_equal(np.vstack(pieces), model.outputs(mnist.x_test))


def test_an_interrupt_leaves_no_thread_behind(line):
    def team():
        return [thread for thread in threading.enumerate() if thread.name.startswith("fastnet")]

    def interrupt(_):
        assert team()
        raise KeyboardInterrupt

    with forced_engine(), pytest.raises(KeyboardInterrupt):
        fastnet.train(*line, callback=interrupt, threads=2)
    assert not team()
