"""The C structs that describe a job check their fields."""

import numpy as np
import pytest

from fastnet.kernels import plan
from fastnet.kernels.structs import UNUSED


def test_a_record_refuses_a_missing_or_mistyped_field():
    sound = {"shift": np.zeros(4), "scale": np.ones(4), "single_scale": UNUSED}
    staging = plan.Staging(**sound)
    with pytest.raises(TypeError, match="missing or unknown fields: scale"):
        plan.Staging(shift=np.zeros(4), single_scale=UNUSED)
    for wrong in (np.ones(4, np.float32), np.ones(8)[::2], None, 0, [1.0], staging):
        with pytest.raises(TypeError, match=r"Staging\.scale needs Doubles"):
            staging.scale = wrong
    with pytest.raises(TypeError, match="needs Entry"):
        plan.Products(prepare=1, multiply=UNUSED, dot=UNUSED, gradient=UNUSED, send_back=UNUSED)
    with pytest.raises(TypeError):
        plan.Panel(column=0.5, width=8, offset=0)
