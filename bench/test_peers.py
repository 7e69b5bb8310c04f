"""A whole `fastnet.train` call against JAX, PyTorch and scikit-learn. Needs the bench extra."""

from dataclasses import replace

import pytest
from conftest import timed
from trainers import fastnet_trainer, peer_forms
from workloads import SWEEP, WORKLOADS

from fastnet.base.processor import usable_cores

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
    for peer, forms in peer_forms(usable_cores()).items():
        for form in forms if peer != "scikit-learn" or "dropout" not in work.extras else ():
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
