"""scikit-learn estimators: drop-in replacements for its MLPs, and wrappers of `fastnet.train`."""

from fastnet.errors import import_extra

import_extra("sklearn", "sklearn")

from fastnet.sklearn.estimators import MLPClassifier, MLPRegressor  # noqa: E402
from fastnet.sklearn.wrappers import FastnetClassifier, FastnetRegressor  # noqa: E402

__all__ = ["FastnetClassifier", "FastnetRegressor", "MLPClassifier", "MLPRegressor"]
