"""`compare` gives the same numbers on threads, on processes and on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import fastnet


def results_without_speed(comparison):
    return [{**result, "samples_per_second": 0} for result in comparison["results"]]


def quartic_loss():
    return fastnet.error_function(lambda o, t: ((o - t) ** 4, 4 * (o - t) ** 3))


@pytest.mark.slow
def test_any_executor_gives_the_same_numbers(line):
    arguments, options = (*line, ["naive", quartic_loss()], 2), {"epochs": 3}
    expected = results_without_speed(fastnet.compare(*arguments, **options))
    for executor in (
        ThreadPoolExecutor(3),
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")),
    ):
        with executor:
            assert (
                results_without_speed(fastnet.compare(*arguments, executor, **options)) == expected
            )


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_numbers_though_a_worker_is_killed(line):
    distributed = pytest.importorskip("distributed")
    arguments, options = (*line, ["squared", "gaussian", quartic_loss()]), {"epochs": 100}
    expected = results_without_speed(fastnet.compare(*arguments, **options))
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        processes, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            for _ in range(2000):
                busy = [worker for worker, keys in client.processing().items() if len(keys) > 1]
                if busy:
                    os.kill(processes[busy[0]], getattr(signal, "SIGKILL", signal.SIGTERM))
                    killed.append(busy[0])
                    return
                time.sleep(0.01)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        comparison = fastnet.compare(*arguments, cluster=cluster.scheduler_address, **options)
        killer.join()
    assert killed
    assert results_without_speed(comparison) == expected
