"""The tile shapes of other processors pass the same tests as this machine's own."""

import pytest

from fastnet.kernels.machine import SHAPE_NAME, SHAPES
from tests.support.paths import ROOT
from tests.support.scripts import start_script

TESTS_OF_TILES = [
    "kernels/test_bfloat16.py",
    "kernels/test_dropout.py",
    "kernels/test_operands.py",
    "kernels/test_partition.py",
    "kernels/test_per_sample_sgd.py",
    "kernels/test_step.py",
    "kernels/test_structs.py",
    "engine/test_error_kernel.py",
    "engine/test_gradient.py",
    "engine/test_layout.py",
    "engine/test_properties.py",
    "engine/test_shuffling.py",
    "options/test_recipes.py::test_lazy_adam_is_the_default_for_a_very_wide_sparse_matrix",
]


@pytest.mark.slow
@pytest.mark.parametrize("shape", [name for name in SHAPES if name != SHAPE_NAME])
def test_the_other_tile_shapes_agree_with_the_reference(shape):
    """The shape is fixed when fastnet is imported, so each needs a pytest run of its own."""
    arguments = ["-qx", "-p", "no:cacheprovider", *(f"tests/{name}" for name in TESTS_OF_TILES)]
    script = f"import sys, pytest; sys.exit(pytest.main({arguments}))"
    process = start_script(script, ROOT, FASTNET_TILE=shape)
    out, _ = process.communicate()
    assert process.returncode == 0, out
