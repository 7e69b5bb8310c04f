"""The data sets that come with fastnet."""

import gzip
import hashlib

import numpy as np
import pytest

import fastnet
from fastnet.io.datasets import bundled_folder


def test_mnist_is_the_published_set(mnist):
    files = sorted(bundled_folder("mnist").iterdir())
    assert [hashlib.md5(gzip.decompress(file.read_bytes())).hexdigest() for file in files] == [
        "2646ac647ad5339dbf082846283269ea",
        "27ae3e4e09519cfbb04c329615203637",
        "6bbc9ace898e44ae57da46a324031adb",
        "a25bea736e30d166cdddb491f175f624",
    ]
    assert (mnist.x_train.shape, mnist.x_train.dtype) == ((60_000, 784), np.uint8)
    assert mnist.y_test[:5].tolist() == [7, 2, 1, 0, 4]


def test_an_unknown_set_is_refused():
    with pytest.raises(ValueError, match="did you mean 'mnist'"):
        fastnet.load_dataset("mnits")
