"""The split into training and held-out rows, and into the members' folds."""

import numpy as np
import pytest

import fastnet
from tests.support.splits import draw_folds


def test_folds_are_stratified_and_cover_every_row_alike():
    y = np.repeat([0, 1, 2], [90, 10, 1])
    folds = [fold.held_out for fold in draw_folds(y, 0.2, 10, "classification")]
    assert [np.bincount(y[fold]).tolist() for fold in folds] == [[18, 2]] * 10
    assert np.bincount(np.concatenate(folds), minlength=101).tolist() == [2] * 100 + [0]


@pytest.mark.parametrize("share", [0.001, 0.3, 0.99])
@pytest.mark.parametrize("rows", [2, 3, 11, 500])
def test_every_member_has_rows_on_both_sides(share, rows):
    for training, fold in draw_folds(np.zeros(rows), share, 7):
        assert sorted([*training, *fold]) == list(range(rows))
        assert 0 < len(set(fold)) == len(fold) < rows
        assert abs(len(fold) - share * rows) <= 1


def test_the_split_is_stratified_and_spares_lone_rows():
    labels = np.repeat([0, 1, 2, 3], [700, 200, 99, 1])
    ((kept, held),) = draw_folds(labels, 0.1, task="classification")
    np.testing.assert_allclose(np.bincount(labels[held], minlength=4), [70, 20, 10, 0], atol=1)
    np.testing.assert_array_equal(np.sort([*kept, *held]), np.arange(1000))


def test_a_class_with_one_row_is_learnt(blobs):
    x, y = np.vstack([blobs[0], [[-6, -6, -6, 6]]]), [*blobs[1], "yew"]
    assert fastnet.train(x, y).predict(x[-1:]) == ["yew"]
