"""The forms of rows that `Model.predict` accepts."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import fastnet
from fastnet.inputs.drift import Drift
from tests.support.data_warnings import catch_data_warning
from tests.support.memory import peak_bytes
from tests.support.tables import mixed_table


@pytest.mark.parametrize("recipe", ["table", "plain"])
def test_one_row_predicts_from_a_dict_or_a_series(recipe):
    x, y = mixed_table()
    model = fastnet.train(x, y, recipe=recipe, epochs=3)
    rows = x[x.isna().any(axis=1) | (x.index < 20)][:50]
    expected = model.predict(rows)
    for at, record in enumerate(rows.to_dict("records")):
        for row in (record, rows.iloc[at], dict(reversed(record.items()), other=None)):
            assert model.predict(row).tolist() == [expected[at]]
    assert (model.predict(rows.to_dict("list")) == expected).all()
    assert model.input_gradients(record).shape == (1, 3)
    with pytest.raises(ValueError, match=r"lacks 6 column"):
        model.predict({"size": 1})
    with pytest.raises(ValueError, match=r"'size'.*'big' is not a number"):
        model.predict(record | {"size": "big"})
    assert "'size'" in catch_data_warning(lambda: model.predict(record | {"size": 1e30}))[1]


def test_a_model_of_arrays_takes_a_series_but_no_dict(line):
    model = fastnet.train(*line, epochs=1)
    assert model.predict(pd.Series(line[0][0])) == model.predict(line[0][:1])
    with pytest.raises(ValueError, match="trained on an array"):
        model.predict({"a": 1, "b": 2, "c": 3})


@pytest.mark.parametrize("columns", [5, 300])
def test_a_model_of_a_frame_reads_a_sparse_matrix_without_making_it_dense(columns):
    rng = np.random.default_rng(0)
    x = rng.random((400, columns)) * (rng.random((400, columns)) < 0.3)
    x[3, 1] = np.nan if columns == 5 else 0
    model = fastnet.train(
        pd.DataFrame(x),
        rng.normal(size=400),
        epochs=1,
        image_shape=(15, 20) if columns == 300 else None,
    )
    assert model.state.encoding.pixels == (columns == 300)
    x[7, 2] = np.nan
    for rows in (x[:7], x):
        np.testing.assert_array_equal(model.predict(csr_array(rows)), model.predict(rows))
    many = csr_array(([0.5, np.nan], ([0, 1], [2, 2])), (20_000, columns))
    _, peak = peak_bytes(lambda: model.state.encode(model.state.read(many), Drift()))
    assert peak < 5e6
