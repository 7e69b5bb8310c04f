"""Wrap `fastnet.train` as scikit-learn estimators, with fastnet's own options and defaults."""

from dataclasses import dataclass, make_dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fastnet.base.types import RawArray, UserData
from fastnet.errors import InputError
from fastnet.options.declaration import OPTIONS
from fastnet.options.help import choices, describe
from fastnet.sklearn.base import ANY_NUMBERS
from fastnet.sklearn.kinds import Classifier, Regressor, flat_target
from fastnet.sklearn.parameters import lists_parameters, own
from fastnet.tables.frames import as_pandas, is_frame, is_series
from fastnet.training import fit, read_call


def _parameters(*left_out: str) -> Any:
    """Make a base class with a parameter for each option. As in `train`, None is the default."""
    declared = [
        (name, each.type, own("auto" if name == "scale" else None, describe(each) + choices(each)))
        for name, each in OPTIONS.items()
        if name not in ("task", *left_out)
    ]
    return make_dataclass("Parameters", declared, kw_only=True, repr=False, eq=False)


class Wrapper(BaseEstimator):
    """What `FastnetClassifier` and `FastnetRegressor` share: checking, training and predicting."""

    task: ClassVar[str]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.get_params()["recipe"] in (None, "table")
        return tags

    def _inputs(self, X: UserData, reset: bool) -> UserData:
        """Run scikit-learn's checks, but leave a frame as it is, with its text and gaps."""
        if is_frame(frame := as_pandas(X)):
            return validate_data(self, frame, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, **ANY_NUMBERS)

    def _targets(self, y: UserData) -> UserData:
        if y is None:
            raise InputError("this estimator requires y to be passed, but the target y is None")
        y = as_pandas(y)
        return y if is_frame(y) or is_series(y) or hasattr(y, "toarray") else np.asarray(y)

    def _train(self, X: UserData, y: UserData, groups: UserData, **data: UserData) -> Self:
        X, y = self._inputs(X, reset=True), self._targets(y)
        options = self.get_params(deep=False)
        if groups is not None and options["groups"] is None:
            options["groups"] = groups
        rows, given, validation = read_call(X, y, options | {"task": self.task}, **data)
        # In a pipeline, an array is a table that an earlier step has encoded.
        self.model_ = fit(rows._replace(is_tabular=True), given, validation)
        return self

    def _apply(self, method: str, X: UserData, **keywords: UserData) -> RawArray:
        check_is_fitted(self, "model_")
        result: RawArray = getattr(self.model_, method)(self._inputs(X, reset=False), **keywords)
        return result


@lists_parameters
@dataclass(repr=False, eq=False)
class FastnetClassifier(Classifier, Wrapper, _parameters("target_transform")):  # type: ignore[misc]
    """`fastnet.train` for classes. After `fit`, `model_` is the trained `fastnet.Model`.

    Examples
    --------
    >>> data = fastnet.load_dataset("penguins")
    >>> FastnetClassifier().fit(data.x_train, data.y_train).score(data.x_test, data.y_test) > 0.9
    True
    """

    # With metadata routing on, `fit` asks for any groups that the cross-validation is given.
    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def _targets(self, y: UserData) -> UserData:
        with np.errstate(invalid="ignore"):  # It would warn before it refuses an infinite label.
            check_classification_targets(y := super()._targets(y))
        return flat_target(y)

    def fit(
        self, X: UserData, y: UserData, sample_weight: UserData = None, groups: UserData = None
    ) -> Self:
        """Train as `fastnet.train` does, and return self.

        `groups` has a label for each row. It is ignored if the parameter of that name is set.
        """
        self.classes_ = self._train(X, y, groups, sample_weight=sample_weight).model_.classes
        return self

    def predict(self, X: UserData) -> RawArray:
        """Return a label for each row of `X`."""
        return self._apply("predict", X)


@lists_parameters
@dataclass(repr=False, eq=False)
class FastnetRegressor(Regressor, Wrapper, _parameters("class_weight", "targets")):  # type: ignore[misc]
    """`fastnet.train` for amounts. After `fit`, `model_` is the trained `fastnet.Model`.

    Examples
    --------
    >>> x = np.linspace(0, 1, 200)[:, None]
    >>> FastnetRegressor().fit(x, 3 * x[:, 0]).score(x, 3 * x[:, 0]) > 0.9
    True
    """

    # With metadata routing on, these methods ask for any groups and exposure that are given.
    __metadata_request__fit = {"groups": True, "exposure": True}  # noqa: RUF012
    __metadata_request__predict = {"exposure": True}  # noqa: RUF012
    __metadata_request__score = {"exposure": True}  # noqa: RUF012

    def fit(
        self,
        X: UserData,
        y: UserData,
        sample_weight: UserData = None,
        exposure: UserData = None,
        groups: UserData = None,
    ) -> Self:
        """Train as `fastnet.train` does, and return self.

        `groups` has a label for each row. It is ignored if the parameter of that name is set.
        """
        return self._train(X, y, groups, sample_weight=sample_weight, exposure=exposure)

    def score(
        self, X: UserData, y: UserData, sample_weight: UserData = None, exposure: UserData = None
    ) -> float:
        """Return R2. A model that was fitted with an `exposure` needs these rows' too."""
        check_is_fitted(self, "model_")
        if exposure is None and self.model_.state.objective.kernel.exposed:
            raise InputError(
                "the model was fitted with an exposure, so score needs one too; to have "
                "cross-validation pass it on, call sklearn.set_config(enable_metadata_routing=True)"
            )
        return float(r2_score(y, self.predict(X, exposure), sample_weight=sample_weight))

    def predict(self, X: UserData, exposure: UserData = None) -> RawArray:
        """Return a value for each row of `X`. Without an `exposure`, a model of rates takes 1."""
        return self._apply("predict", X, exposure=exposure)
