"""Estimators: `fastnet.train` itself, and drop-in replacements for scikit-learn's MLPs."""

from fastnet.errors import import_extra

import_extra("sklearn", "sklearn")

from fastnet.sklearn.estimators import MLPClassifier, MLPRegressor  # noqa: E402
from fastnet.sklearn.wrappers import FastnetClassifier, FastnetRegressor  # noqa: E402

__all__ = ["FastnetClassifier", "FastnetRegressor", "MLPClassifier", "MLPRegressor"]
