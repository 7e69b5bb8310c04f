"""A job that is too large is refused before it takes the memory."""

import sys

import numpy as np
import pytest
import scipy.sparse

import fastnet
from tests.support.memory import peak_bytes
from tests.support.scripts import TRAIN_XOR, start_script, wait_for_output


@pytest.mark.parametrize(
    "x",
    [
        scipy.sparse.eye_array(200, 19_000_000, format="csr"),
        np.broadcast_to(np.int64(1), (200, 19_000_000)),
        np.broadcast_to(np.int64(1), (200, 21_000_000)),
    ],
    ids=["sparse", "dense", "too wide"],
)
def test_a_limit_refuses_before_taking_the_memory(x):
    def refused():
        with pytest.raises(ValueError, match="limit"):
            fastnet.train(x, np.arange(200) % 2)

    refused()  # imports what it needs
    assert peak_bytes(refused)[1] < 1e6


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the data limit counts other things")
@pytest.mark.slow
def test_under_a_memory_cap_a_larger_map_trains_and_a_huge_net_is_refused(tmp_path):
    script = f"""
import resource, numpy as np, psutil, pytest, fastnet
{TRAIN_XOR}
x = np.lib.format.open_memmap("x.npy", "w+", np.float32, (150_000, 784))
x[::2, 0], y = 1, np.arange(len(x)) % 2
cap = psutil.Process().memory_info().data + 200 * 2**20
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
with pytest.raises(MemoryError):
    np.array(x)
with pytest.raises(ValueError, match="limit"):
    fastnet.train(x[:9], y[:9], hidden=(99_999, 99_999))
print(fastnet.train(x, y, hidden=(8,), epochs=1, threads=2).evaluate(x, y)["accuracy"])
"""
    assert wait_for_output(start_script(script, tmp_path))[0].split()[-1] == "1.0"
