"""Mixins that give the MLP estimators and the `Fastnet...` wrappers their task and their tags."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d

from fastnet.base.types import RawArray, UserData
from fastnet.losses.definition import CLASSIFICATION, REGRESSION


def flat_target(y: UserData) -> UserData:
    """Flatten a `y` of one column, with scikit-learn's usual warning."""
    return column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y


class Classifier(ClassifierMixin):
    task: ClassVar[str] = CLASSIFICATION
    _apply: Callable[..., RawArray]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags

    def predict_proba(self, X: UserData) -> RawArray:
        """Return an array of shape (rows, classes), whose columns follow `classes_`."""
        return self._apply("predict_proba", X)

    def predict_log_proba(self, X: UserData) -> RawArray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))


class Regressor(RegressorMixin):
    task: ClassVar[str] = REGRESSION

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        return tags
