"""Kernels are compiled, cached and linked safely, for any processor."""

import gc
import importlib
import pkgutil
import shutil
from pathlib import Path

import pytest

import fastnet
from fastnet import kernels
from fastnet.kernels.compiled import Kernel
from tests.support.scripts import TRAIN_XOR, start_script, wait_for_output

COMPILING_NOTICE = "compiling"


@pytest.mark.slow
def test_a_cold_cache_is_shared_reused_mended_and_never_stale(tmp_path):
    shutil.copytree(
        Path(fastnet.__file__).parent,
        tmp_path / "fastnet",
        ignore=shutil.ignore_patterns("__pycache__", "data"),
        copy_function=shutil.copyfile,
    )
    where = {"folder": tmp_path, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    (first, said), (second, also) = map(
        wait_for_output, [start_script(TRAIN_XOR, **where) for _ in range(2)]
    )
    assert first == second
    assert COMPILING_NOTICE in said + also

    files = sorted((tmp_path / "cache").rglob("*"))
    assert wait_for_output(start_script(TRAIN_XOR, **where)) == (first, "")
    assert sorted((tmp_path / "cache").rglob("*")) == files
    assert not any("naive" in file.name for file in files)  # only what the run needs is compiled

    indexes, codes = (sorted((tmp_path / "cache").rglob(f"*.{kind}")) for kind in ("nbi", "nbc"))
    indexes[0].write_bytes(b"")
    indexes[1].write_bytes(indexes[1].read_bytes()[:50])
    whole = codes[2].read_bytes()
    codes[2].write_bytes(whole[:1000] + bytes(500) + whole[1500:])
    codes[3].write_bytes(b"")
    out, err = wait_for_output(start_script(TRAIN_XOR, **where))
    assert (out, COMPILING_NOTICE in err) == (first, True)
    assert wait_for_output(start_script(TRAIN_XOR, **where)) == (first, "")

    callee = tmp_path / "fastnet/kernels/maths.py"
    callee.write_text(
        callee.read_text().replace("return 1.0 / (1.0 + exp", "return 0.9 / (1.0 + exp")
    )
    assert wait_for_output(start_script(TRAIN_XOR, **where))[0] != first


@pytest.mark.slow
def test_it_runs_where_no_cache_can_be_written():
    refuse = (
        "import tempfile, unittest.mock as m;"
        "tempfile.TemporaryFile = m.Mock(side_effect=PermissionError);"
    )
    out, err = wait_for_output(start_script(refuse + TRAIN_XOR))
    assert COMPILING_NOTICE in err
    assert out == wait_for_output(start_script(TRAIN_XOR))[0]


def test_a_kernel_that_is_linked_wrongly_stops_the_start():
    script = (
        "from fastnet.kernels import compiled as k; from fastnet.kernels.codegen import build as b;"
        "b.build([k._scale_cell]); k._call_linked.built_in = False; p = b.primitives;"
        "call = p.call_symbol;"
        "p.call_symbol = lambda *a: call(*a[:-3], a[-2], a[-3], a[-1]);"  # two arguments swapped
        "b.build([k._call_linked]); k.check_linkage()"
    )
    assert (
        "passes arguments between kernels in another way" in start_script(script).communicate()[1]
    )


@pytest.mark.parametrize("setting", [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_ENABLE_AVX": "0"}])
@pytest.mark.slow
def test_it_trains_when_numba_may_not_use_the_hosts_instructions(setting):
    script = (
        "import fastnet, numpy as np; x = np.random.default_rng(0).normal(size=(400, 3));"
        "print(fastnet.train(x, x[:, 0], hidden=8, epochs=100).evaluate(x, x[:, 0])['r2'])"
    )
    usual, slow = (
        float(wait_for_output(start_script(script, **each))[0]) for each in ({}, setting)
    )
    assert slow == pytest.approx(usual, abs=1e-3)


def test_no_two_kernels_share_a_name():
    """The cache and the linker both know a kernel only by its name."""
    for module in pkgutil.walk_packages(kernels.__path__, "fastnet.kernels."):
        importlib.import_module(module.name)
    importlib.import_module("fastnet.losses.loops")
    names = [each.name for each in gc.get_objects() if type(each) is Kernel and each.built_in]
    assert len(names) == len(set(names)) > 50
