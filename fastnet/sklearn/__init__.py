"""Drop-in replacements for scikit-learn's MLPClassifier and MLPRegressor."""

from fastnet.errors import import_extra

import_extra("sklearn", "sklearn")

from fastnet.sklearn.estimators import MLPClassifier, MLPRegressor  # noqa: E402

__all__ = ["MLPClassifier", "MLPRegressor"]
