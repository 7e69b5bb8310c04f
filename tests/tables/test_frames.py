"""Polars, Arrow and Dask frames give the same model as pandas frames."""

import numpy as np
import pandas as pd
import pytest

import fastnet
from tests.support.assertions import assert_same_bits


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_frames_work_as_pandas_does(houses, library):
    pytest.importorskip("narwhals")
    module, (x, y) = pytest.importorskip(library), houses
    x = x.astype({"country": "category"})
    columns = {name: [None if pd.isna(c) else c for c in column] for name, column in x.items()}
    columns["sold"] = x["sold"].dt.date.tolist()
    make = module.DataFrame if library == "polars" else module.table
    frame, targets = make(columns), make({"price": y.tolist()})
    expected, model = (
        fastnet.train(x, y, epochs=2, time=False),
        fastnet.train(frame, targets["price"], epochs=2, time=False),
    )
    assert_same_bits(model, expected)
    turned = frame.select(list(x)[::-1])
    others = [turned.lazy()] if library == "polars" else turned.to_batches()
    for rows in (turned, *others):
        np.testing.assert_array_equal(model.predict(rows), expected.predict(x))
    assert model.evaluate(turned, targets) == expected.evaluate(x, y)
    with pytest.raises(ValueError, match=r"lacks 1 column.*'area'"):
        model.predict(frame.select(list(x)[1:]))
    assert fastnet.compare(frame, targets["price"], ["squared"], 1, lr=0.01)["best"] == "squared"


def test_a_dask_frame_gives_the_model_that_its_pandas_frame_gives(houses):
    dask, (x, y) = pytest.importorskip("dask.dataframe"), houses
    lazy_x, lazy_y = (dask.from_pandas(each, npartitions=3) for each in (x, pd.Series(y)))
    expected = fastnet.train(x, y, epochs=2, time=False).predict(x)
    np.testing.assert_array_equal(
        fastnet.train(lazy_x, lazy_y, epochs=2, time=False).predict(lazy_x), expected
    )


@pytest.mark.parametrize("dtype", ["Int128", "UInt128"])
@pytest.mark.parametrize("unit", [1, 2**70])
def test_polars_128_bit_integers_are_numbers(dtype, unit, rng):
    polars, counts = pytest.importorskip("polars"), rng.integers(1, 9, 200)
    cells = [None, *(unit * count for count in counts[1:].tolist())]
    wide = polars.DataFrame({"n": polars.Series(cells, dtype=getattr(polars, dtype))})
    plain = pd.DataFrame({"n": np.array(cells, float)})
    y = polars.Series(counts, dtype=getattr(polars, dtype))
    found = fastnet.train(wide, y, sample_weight=y, task="regression", epochs=2).predict(wide)
    model = fastnet.train(plain, counts, sample_weight=counts, task="regression", epochs=2)
    np.testing.assert_array_equal(found, model.predict(plain))
