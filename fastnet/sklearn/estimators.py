"""The drop-in replacements for scikit-learn's two MLPs."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from fastnet.base.types import RawArray, UserData
from fastnet.errors import InputError
from fastnet.losses.definition import ErrorFunction
from fastnet.sklearn.base import BaseMLP
from fastnet.sklearn.kinds import Classifier, Regressor, flat_target
from fastnet.sklearn.parameters import lists_parameters, option


def _takes_steps(estimator: BaseMLP) -> bool:
    if not estimator._takes_steps:
        raise AttributeError("partial_fit is only available for stochastic optimizers, not lbfgs")
    return True


@lists_parameters
@dataclass(repr=False, eq=False)
class MLPClassifier(Classifier, BaseMLP):
    """scikit-learn's MLPClassifier on fastnet's engine. docs/scikit-learn.md has the differences.

    Examples
    --------
    >>> mlp = MLPClassifier(solver="lbfgs", random_state=0).fit([[0.0], [1.0]], ["no", "yes"])
    >>> mlp.predict([[0.9]]).tolist()
    ['yes']
    """

    _: KW_ONLY
    loss: str | ErrorFunction = option("loss", "log_loss")
    class_weight: str | Mapping[Hashable, float] | None = option("class_weight", None)

    def _checked(self, X: UserData, y: UserData, reset: bool) -> tuple[UserData, UserData]:
        X, y = super()._checked(X, y, reset)
        check_classification_targets(y)
        return X, flat_target(y)

    def _check_warm_start(self, y: RawArray) -> None:
        if y.ndim == 1 and set(np.unique(y).tolist()) != set(self.classes_.tolist()):
            raise InputError(
                "warm_start can only be used where `y` has the same classes as in the previous "
                f"call to fit. Previously got {self.classes_}, `y` has {np.unique(y)}"
            )

    @available_if(_takes_steps)
    def partial_fit(
        self, X: UserData, y: UserData, sample_weight: UserData = None, classes: UserData = None
    ) -> Self:
        """Train one epoch on these rows, and return self. The first call must list `classes`."""
        if isinstance(self.class_weight, str):
            raise InputError(
                "partial_fit cannot balance classes that it sees a few at a time; give a dict"
            )
        if not hasattr(self, "classes_"):
            if classes is None:
                raise InputError("classes must be passed on the first call to partial_fit")
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise InputError(f"classes={classes!r} differs from the earlier {self.classes_!r}")
        return self._fit(X, y, sample_weight, partial=True, classes=classes)


@lists_parameters
@dataclass(repr=False, eq=False)
class MLPRegressor(Regressor, BaseMLP):
    """scikit-learn's MLPRegressor on fastnet's engine. docs/scikit-learn.md has the differences.

    Examples
    --------
    >>> mlp = MLPRegressor(solver="lbfgs", random_state=0).fit([[0.0], [1.0]], [10.0, 20.0])
    >>> mlp.predict([[1.0]]).round()
    array([20.])
    """

    def _checked(self, X: UserData, y: UserData, reset: bool) -> tuple[UserData, UserData]:
        X, y = super()._checked(X, y, reset)
        return X, y[:, 0] if y.shape[1:] == (1,) else y

    @available_if(_takes_steps)
    def partial_fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """Train one epoch on these rows, and return self."""
        return self._fit(X, y, sample_weight, partial=True)
