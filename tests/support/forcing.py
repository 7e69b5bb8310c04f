"""Force the engine to make choices that a small problem would not reach."""

from contextlib import contextmanager
from unittest import mock

import pytest

from fastnet.kernels.operands.dense import DENSE
from fastnet.kernels.operands.listed import LISTED
from fastnet.kernels.operands.marked import MARKED_INPUTS

OPERANDS = {"dense": DENSE, "listed": LISTED, "marked": MARKED_INPUTS}


@contextmanager
def forced_engine(form=None):
    """Use as many threads as are asked for, however small the work.

    If `form` is a key of `OPERANDS`, the first layer also reads its inputs in that form.
    """
    with (
        mock.patch("fastnet.base.processor.usable_cores", return_value=16),
        mock.patch("fastnet.engine.learner.TEAM_WORK", 0),
        mock.patch("fastnet.engine.partition._threads", lambda parts, _, limit: min(parts, limit)),
    ):
        if form is None:
            yield
            return
        with (
            mock.patch("fastnet.engine.layout._first_operand", return_value=OPERANDS[form]),
            mock.patch("fastnet.engine.layout._skip_width", return_value=int(form == "marked")),
        ):
            yield


each_form = pytest.mark.parametrize("form", OPERANDS)
