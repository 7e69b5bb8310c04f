"""A whole `fastnet.train` call against JAX, PyTorch and scikit-learn. Needs the bench extra."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from conftest import timed
from trainers import fastnet_trainer, peer_forms
from workloads import SWEEP, WORKLOADS

import fastnet
from fastnet.base.processor import usable_cores
from fastnet.kernels.machine import HAS_BFLOAT16

for module in ("jax", "torch", "sklearn"):
    pytest.importorskip(module)

HEAT_STEPS = 150
CLOSE = 1.3  # a form within this factor of the heat's winner also runs in full


def hold_heats(work):
    """Time every form of every peer on a short run. Returns the finalists and the others' times."""
    x, y = work.data()
    rows = min(len(x), HEAT_STEPS * work.batch_size)
    epochs = min(work.epochs, max(HEAT_STEPS * work.batch_size // (4 * rows), 1))
    short = replace(work, data=lambda: (x[:rows], y[:rows]), epochs=epochs)
    stretch, heats = len(x) * work.epochs / (rows * epochs), {}
    is_plain = "dropout" not in work.extras and work.precision == "float32"
    for peer, forms in peer_forms(usable_cores()).items():
        for form in forms if peer != "scikit-learn" or is_plain else ():
            run = form(short)
            heats[peer, form] = min(timed(run)[0] for _ in range(2)) * stretch
    finalists, estimates = {}, {}
    for (peer, form), seconds in sorted(heats.items(), key=lambda item: item[1]):
        if seconds < CLOSE * min(heats.values()):
            finalists[f"{peer}({', '.join(f'{k}={v}' for k, v in form.keywords.items())})"] = form(
                work
            )
        elif not any(name.startswith(peer) for name in finalists):
            estimates.setdefault(peer, seconds)
    return finalists, estimates


def run_race(race, work, rounds):
    finalists, estimates = hold_heats(work)
    dense = (work.data()[0][:100] != 0).mean() >= 0.45  # else nearly all FLOPs are skipped
    loss, peers = race(
        fastnet_trainer(work),
        finalists,
        work.target,
        work.flops * dense,
        rounds,
        estimates=estimates,
        peak_target=work.peak_target,
    )
    for name, their_loss in peers.items():
        if not name.startswith("scikit-learn"):
            assert loss <= 1.15 * their_loss + 1e-4, f"{name} reached a lower loss"


@pytest.mark.parametrize("name", WORKLOADS)
def test_train(race, name):
    run_race(race, WORKLOADS[name], rounds=3 if name == "online" else 5)


@pytest.mark.parametrize("name", SWEEP)
def test_sweep(race, name):
    run_race(race, SWEEP[name], rounds=3)


@pytest.mark.parametrize("name", ["online", "adam128", "table", "tiny"])
def test_chosen_threads_against_one(race, name):
    work = WORKLOADS[name]
    race(fastnet_trainer(work), {"one thread": fastnet_trainer(work, threads=1)}, 1, rounds=3)


def test_an_online_epoch_against_a_batched_one(race):
    online, batched = (replace(WORKLOADS[name], epochs=5) for name in ("online", "sgd32"))
    race(fastnet_trainer(online), {"batch 32": fastnet_trainer(batched)}, 0.67)


LARGE = {name: each for name, each in (WORKLOADS | SWEEP).items() if each.peak_target}
native = pytest.mark.skipif(not HAS_BFLOAT16, reason="this processor has no bfloat16 instruction")


@native
@pytest.mark.parametrize("name", LARGE)
def test_bfloat16_against_float32(race, name):
    work = LARGE[name]
    race(fastnet_trainer(work, precision="bfloat16"), {"float32": fastnet_trainer(work)}, 1.6)


@native
@pytest.mark.parametrize("name", LARGE)
def test_bfloat16_against_peers(race, name):
    run_race(race, replace(LARGE[name], precision="bfloat16", peak_target=None), rounds=3)


@pytest.mark.parametrize("epochs", [5, 40])
def test_ten_times_the_sparse_columns(race, epochs):
    """20,000 rows of 50 non-zeros, in 20,000 columns and in 200,000."""

    def trainer(columns):
        rng = np.random.default_rng(0)
        x = scipy.sparse.random_array(
            (20_000, columns), density=50 / columns, format="csr", rng=rng
        )
        y = x @ rng.normal(size=columns) > 0
        return lambda: fastnet.train(x, y, hidden=64, epochs=epochs, validation=0)

    race(trainer(200_000), {"a tenth of the columns": trainer(20_000)}, 0.33, rounds=3)
