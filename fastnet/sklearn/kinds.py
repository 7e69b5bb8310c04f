"""What both pairs of estimators say and do as classifiers, or as regressors."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import column_or_1d

from fastnet.losses.definition import CLASSIFICATION, REGRESSION


def flat_target(y: Any) -> Any:
    return column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y


class Classifier(ClassifierMixin):
    task: ClassVar[str] = CLASSIFICATION
    _apply: Callable[..., Any]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def predict_proba(self, X: Any) -> Any:
        return self._apply("predict_proba", X)

    def predict_log_proba(self, X: Any) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class Regressor(RegressorMixin):
    task: ClassVar[str] = REGRESSION

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
