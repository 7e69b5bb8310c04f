"""`fastnet.train` as estimators, with its own options and defaults."""

from dataclasses import dataclass, make_dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fastnet.errors import InputError
from fastnet.options.declaration import OPTIONS
from fastnet.options.help import choices, describe
from fastnet.sklearn.base import ANY_NUMBERS
from fastnet.sklearn.kinds import Classifier, Regressor, flat_target
from fastnet.sklearn.parameters import lists_parameters, own
from fastnet.tables.frames import as_pandas, is_frame
from fastnet.training import train


def _parameters(*left_out: str) -> Any:
    """A base class with a parameter for each option. As in `train`, None asks the recipe."""
    declared = [
        (name, each.type, own("auto" if name == "scale" else None, describe(each) + choices(each)))
        for name, each in OPTIONS.items()
        if name not in ("task", *left_out)
    ]
    return make_dataclass("Parameters", declared, kw_only=True, repr=False, eq=False)


class Wrapper(BaseEstimator):
    task: ClassVar[str]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _inputs(self, X: Any, reset: bool) -> Any:
        """A frame stays as it is, with its text and gaps."""
        if is_frame(frame := as_pandas(X)):
            return validate_data(self, frame, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, **ANY_NUMBERS)

    def _targets(self, y: Any) -> Any:
        if y is None:
            raise InputError("this estimator requires y to be passed, but the target y is None")
        y = as_pandas(y)
        return y if hasattr(y, "iloc") or hasattr(y, "toarray") else np.asarray(y)

    def _train(self, X: Any, y: Any, **data: Any) -> Self:
        X, y = self._inputs(X, reset=True), self._targets(y)
        self.model_ = train(X, y, **data, task=self.task, **self.get_params(deep=False))
        return self

    def _apply(self, method: str, X: Any, **keywords: Any) -> Any:
        check_is_fitted(self, "model_")
        return getattr(self.model_, method)(self._inputs(X, reset=False), **keywords)


@lists_parameters
@dataclass(repr=False, eq=False)
class FastnetClassifier(Classifier, Wrapper, _parameters("target_transform")):  # type: ignore[misc]
    """`fastnet.train` for classes. `model_` is the trained `fastnet.Model`."""

    def _targets(self, y: Any) -> Any:
        with np.errstate(invalid="ignore"):  # on its way to refusing an infinite label
            check_classification_targets(y := super()._targets(y))
        return flat_target(y)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.classes_ = self._train(X, y, sample_weight=sample_weight).model_.classes
        return self

    def predict(self, X: Any) -> Any:
        return self._apply("predict", X)


@lists_parameters
@dataclass(repr=False, eq=False)
class FastnetRegressor(Regressor, Wrapper, _parameters("class_weight", "targets")):  # type: ignore[misc]
    """`fastnet.train` for amounts. `model_` is the trained `fastnet.Model`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> Self:
        return self._train(X, y, sample_weight=sample_weight, exposure=exposure)

    def predict(self, X: Any, exposure: Any = None) -> Any:
        return self._apply("predict", X, exposure=exposure)
