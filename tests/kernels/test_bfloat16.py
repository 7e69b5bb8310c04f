"""Training in bfloat16 agrees with a reference that rounds both sides of each product."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

import fastnet
from fastnet.kernels.machine import HAS_BFLOAT16
from tests.support import reference
from tests.support.assertions import assert_same_bits
from tests.support.data_warnings import catch_data_warning
from tests.support.forcing import forced_engine
from tests.support.problems import ONE_STEP, Problem

pytestmark = pytest.mark.filterwarnings("ignore:fastnet has no bfloat16")


def to_bfloat16(values):
    """Round to eight significant bits, with ties to even."""
    mantissa, exponent = np.frexp(np.float32(values).astype(float))
    return np.ldexp(np.round(mantissa * 256), exponent - 8)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("widths", "rows"), [((48, 48), 16), ((61, 200, 49), 67), ((530, 70, 131, 300), 301)]
)
def test_a_step_takes_rounded_products_with_exact_sums(widths, rows, threads):
    problem = Problem.make(widths, rows, activation="tanh")
    with forced_engine():
        model = problem.train(precision="bfloat16", threads=threads, **ONE_STEP | {"lr": 1 / 8})
    inputs, layers = [problem.x], list(zip(problem.weights, problem.biases, strict=True))
    for weights, biases in layers:
        inputs.append(np.tanh(z := to_bfloat16(inputs[-1]) @ to_bfloat16(weights) + biases))
    deltas = (z - problem.t) * (problem.row_weights / problem.row_weights.sum())[:, None]
    exact = problem.net().gradients(
        problem.x, problem.t, problem.row_weights / problem.row_weights.mean()
    )[0]
    for depth in reversed(range(len(layers))):
        step, expected = (
            8 * (layers[depth][0] - model.weights[depth]),
            to_bfloat16(inputs[depth]).T @ to_bfloat16(deltas),
        )
        # A value near a tie may round the other way, so rounding need only explain most of it.
        assert np.abs(step - expected).mean() < 0.2 * np.abs(step - exact[depth]).mean()
        deltas = to_bfloat16(deltas) @ to_bfloat16(layers[depth][0]).T * (1 - inputs[depth] ** 2)


@pytest.mark.parametrize("batch_size", [33, 600])
def test_the_thread_count_does_not_change_a_bit(batch_size):
    problem = Problem.make((150, 210, 131, 60), 700, activation="relu")
    run = {"batch_size": batch_size, "epochs": 2, "dropout": 0.1, "precision": "bfloat16"}
    with forced_engine():
        for threads in (2, 3, 8):
            assert_same_bits(problem.train(threads=1, **run), problem.train(threads=threads, **run))


def test_it_learns_as_float32_does_and_predicts_in_float32():
    problem = Problem.make((64, 96, 64), 2000, activation="tanh")
    problem.t = reference.sigmoid(problem.x - problem.x[:, ::-1])
    run = {"epochs": 8, "validation": (problem.x, problem.t)}
    whole, half = (problem.train(precision=each, **run) for each in ("float32", "bfloat16"))
    assert half.history[-1] == pytest.approx(whole.history[-1], rel=0.02)
    problem.weights, problem.biases = half.weights, half.biases
    np.testing.assert_allclose(
        half.outputs(problem.x), problem.net().forward(problem.x)[1][-1], atol=1e-5
    )


def test_it_says_where_it_gains_nothing(line):
    said = catch_data_warning(lambda: fastnet.train(*line, epochs=1, precision="bfloat16"))[1]
    assert ("gains nothing" in said) != HAS_BFLOAT16


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="it compiles for x86")
@pytest.mark.slow
def test_the_tile_for_zen_4_uses_the_instruction():
    script = (
        "from fastnet.kernels import compiled, products; from fastnet.kernels.codegen import build;"
        "k = compiled.Kernel(products.multiply_paired.function, 'tile', False); build.build([k]);"
        "print(k.code._library.get_asm_str())"
    )
    target = {
        "NUMBA_CPU_NAME": "znver4",
        "NUMBA_CPU_FEATURES": "+64bit,+avx512f,+avx512bf16",
        "FASTNET_TILE": "avx512",
    }
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | target, capture_output=True
    )
    assert done.stdout.count(b"vdpbf16ps") > 24, done.stderr
    assert b"vfmadd" not in done.stdout
