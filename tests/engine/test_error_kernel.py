"""The engine hands an error function's formula its targets and side columns."""

import numpy as np

from fastnet.engine.error_kernel import ErrorKernel
from fastnet.losses.definition import ErrorFunction
from fastnet.losses.formula import get, put, row_formula


def test_a_formula_reads_side_data_after_its_targets(rng):
    @row_formula
    def offset(row):
        miss = get(row.z, 0) + get(row.t, 2) - get(row.t, 0) * get(row.t, 1)
        put(row.terms, 0, miss)
        return 0.5 * miss * miss

    z, t = np.float32(rng.normal(size=(70, 1))), np.float32(rng.normal(size=(70, 3)))
    function = ErrorFunction("offset", {"linear": offset}, sides=2)
    losses, terms = ErrorKernel(function, "linear", 1).errors(z, t)
    miss = z[:, 0] + t[:, 2] - t[:, 0] * t[:, 1]
    np.testing.assert_allclose([losses, terms[:, 0]], [miss**2 / 2, miss], atol=1e-5)
