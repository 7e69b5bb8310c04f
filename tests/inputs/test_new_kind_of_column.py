"""A new kind of column is one definition, with no other edit."""

import pickle
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import fastnet
from fastnet.inputs.columns import KINDS, NumberColumn


@pytest.fixture
def model(rng):
    """A model of the compass bearing, in a process that knows a kind of column for angles."""
    with mock.patch.dict(KINDS):

        @dataclass(frozen=True)
        class AngleColumn(NumberColumn, kind="angle"):
            turn: float = 360.0

            @classmethod
            def recognise(cls, cells):
                return cls(cells.name) if cells.name.endswith("degrees") else None

            def inputs(self, values):
                radians = values * (2 * np.pi / self.turn)
                return [np.sin(radians), np.cos(radians)]

        x = pd.DataFrame({"degrees": rng.uniform(0, 360, 2000), "noise": rng.normal(size=2000)})
        yield fastnet.train(x, np.sin(np.radians(x["degrees"])), activation="silu")


ROWS = pd.DataFrame({"degrees": [30.0, 390.0, 180.0], "noise": 0.0})


def test_it_is_learnt_and_encoded(model):
    assert model.state.encoding.spans["degrees"] == slice(0, 2)
    np.testing.assert_allclose(model.predict(ROWS), [0.5, 0.5, 0], atol=0.03)


def test_it_has_a_slope(model):
    expected = np.radians(np.cos(np.radians(ROWS["degrees"])))
    np.testing.assert_allclose(model.input_gradients(ROWS)[:, 0], expected, rtol=0.15)


def test_it_is_saved(model, tmp_path):
    model.save(tmp_path / "m")
    for copy in (fastnet.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(ROWS), model.predict(ROWS))


def test_it_is_exported(model, tmp_path):
    reference = pytest.importorskip("onnx.reference")
    model.export(tmp_path / "m.onnx")
    columns = {name: ROWS[[name]].to_numpy() for name in ROWS}
    with np.errstate(divide="ignore"):  # The graph takes the log of 0 on purpose.
        (found,) = reference.ReferenceEvaluator(str(tmp_path / "m.onnx")).run(None, columns)
    np.testing.assert_allclose(found, model.predict(ROWS), atol=1e-5)
