"""Marks that skip a test, parametrise it, or silence a warning that it expects."""

import os
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest


def needs(*modules):
    """Return a mark that skips a test unless all these modules are installed."""
    absent = [name for name in modules if find_spec(name) is None]
    return pytest.mark.skipif(bool(absent), reason=f"needs {absent}")


posix_only = pytest.mark.skipif(
    os.name != "posix", reason="needs POSIX signals, forks or permissions"
)
ignore_no_signal_warning = pytest.mark.filterwarnings("ignore:No signal was found")

frame_and_array = pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
ignore_far_values_warning = pytest.mark.filterwarnings("ignore:.*[fF]ar outside the training range")


# Some tests make their target from one of their columns, because that is simple to check.
target_among_inputs = pytest.mark.filterwarnings("ignore:The target is repeated or spelt out")
