"""Forks, threads, the compile cache and other tile shapes."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from problems import assert_same_bits, forced_engine, posix

import fastnet
from fastnet.kernels.machine import SHAPE_NAME, SHAPES

TRAIN = (
    "import fastnet; m = fastnet.train([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], epochs=5);"
    "print(m.history[-1]['loss'])"
)
NOTICE = "compiling"


def train_on_two_threads(_=None):
    x = np.random.default_rng(0).normal(size=(2000, 50))
    return fastnet.train(x, x[:, 0] > x[:, 1], hidden=(200,), epochs=3, threads=2)


@posix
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


def start(script, folder=None, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=folder,
        env=os.environ | environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def finish(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return out, err


def test_a_cold_cache_is_shared_reused_mended_and_never_stale(tmp_path):
    shutil.copytree(
        Path(fastnet.__file__).parent,
        tmp_path / "fastnet",
        ignore=shutil.ignore_patterns("__pycache__", "data"),
        copy_function=shutil.copyfile,
    )
    where = {"folder": tmp_path, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    (first, said), (second, also) = map(finish, [start(TRAIN, **where) for _ in range(2)])
    assert first == second
    assert NOTICE in said + also

    files = sorted((tmp_path / "cache").rglob("*"))
    assert finish(start(TRAIN, **where)) == (first, "")
    assert sorted((tmp_path / "cache").rglob("*")) == files
    assert not any("naive" in file.name for file in files)  # only what the run needs is compiled

    indexes, codes = (sorted((tmp_path / "cache").rglob(f"*.{kind}")) for kind in ("nbi", "nbc"))
    indexes[0].write_bytes(b"")
    indexes[1].write_bytes(indexes[1].read_bytes()[:50])
    whole = codes[2].read_bytes()
    codes[2].write_bytes(whole[:1000] + bytes(500) + whole[1500:])
    codes[3].write_bytes(b"")
    out, err = finish(start(TRAIN, **where))
    assert (out, NOTICE in err) == (first, True)
    assert finish(start(TRAIN, **where)) == (first, "")

    callee = tmp_path / "fastnet/kernels/maths.py"
    callee.write_text(
        callee.read_text().replace("return 1.0 / (1.0 + exp", "return 0.9 / (1.0 + exp")
    )
    assert finish(start(TRAIN, **where))[0] != first


def test_it_runs_where_no_cache_can_be_written():
    refuse = (
        "import tempfile, unittest.mock as m;"
        "tempfile.TemporaryFile = m.Mock(side_effect=PermissionError);"
    )
    out, err = finish(start(refuse + TRAIN))
    assert NOTICE in err
    assert out == finish(start(TRAIN))[0]


def test_a_kernel_that_is_linked_wrongly_stops_the_start():
    script = (
        "from fastnet.kernels import compiled as k; from fastnet.kernels.codegen import build as b;"
        "b.build([k._scale_cell]); k._call_linked.built_in = False; p = b.primitives;"
        "call = p.call_symbol;"
        "p.call_symbol = lambda *a: call(*a[:-3], a[-2], a[-3], a[-1]);"  # two arguments swapped
        "b.build([k._call_linked]); k.check_linkage()"
    )
    assert "passes arguments between kernels in another way" in start(script).communicate()[1]


@pytest.mark.parametrize("setting", [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_ENABLE_AVX": "0"}])
def test_it_trains_when_numba_may_not_use_the_hosts_instructions(setting):
    script = (
        "import fastnet, numpy as np; x = np.random.default_rng(0).normal(size=(400, 3));"
        "print(fastnet.train(x, x[:, 0], hidden=8, epochs=100).evaluate(x, x[:, 0])['r2'])"
    )
    usual, slow = (float(finish(start(script, **each))[0]) for each in ({}, setting))
    assert slow == pytest.approx(usual, abs=1e-3)


def test_help_loads_no_compiler():
    script = "import sys, fastnet.cli.main as m; m.main(['train', '--help']); print(*sys.modules)"
    out, _ = finish(start(script))
    assert "--batch-size" in out
    assert not {"numba", "llvmlite", "pandas"} & set(out.split())


@pytest.mark.parametrize("shape", [name for name in SHAPES if name != SHAPE_NAME])
def test_the_other_tile_shapes_agree_with_the_reference(shape):
    tests = [
        str(Path(__file__).with_name(f"test_{name}.py"))
        for name in ("engine", "engine_alone", "properties", "bfloat16")
    ]
    run = f"import sys, pytest; sys.exit(pytest.main(['-qx', '-p', 'no:cacheprovider', *{tests}]))"
    process = start(run, FASTNET_TILE=shape)
    out, _ = process.communicate()
    assert process.returncode == 0, out


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the data limit counts other things")
def test_under_a_memory_cap_a_larger_map_trains_and_a_huge_net_is_refused(tmp_path):
    script = f"""
import resource, numpy as np, psutil, pytest, fastnet
{TRAIN}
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
    assert finish(start(script, tmp_path))[0].split()[-1] == "1.0"
