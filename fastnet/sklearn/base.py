"""What the classifier and the regressor share: fitting, and the fitted attributes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from fastnet.engine.learner import Learner
from fastnet.errors import InputError
from fastnet.fitted.state import OptimizerState, State, make_net
from fastnet.fitting.finishing import finish
from fastnet.fitting.holdout import Labelled
from fastnet.fitting.lbfgs import LbfgsRun, make_run
from fastnet.fitting.preparation import (
    Extras,
    hold_out_subset,
    prepare,
    prepare_more,
    validation_subset,
)
from fastnet.fitting.run import Criterion
from fastnet.fitting.soundness import check_rate
from fastnet.fitting.subsets import Subsets
from fastnet.losses.definition import CLASSIFICATION
from fastnet.losses.family import find_error_function
from fastnet.model import Model
from fastnet.sklearn.parameters import MLPParameters
from fastnet.sklearn.stopping import fit_by_lbfgs, fit_by_steps
from fastnet.sklearn.units import fold_scaling, with_coefficients

LINK_NAMES = {"sigmoid": "logistic", "linear": "identity"}
ANY_NUMBERS = {"accept_sparse": True, "ensure_all_finite": False}
FEWEST_TO_SCALE = 30  # rows in a first `partial_fit`


class BaseMLP(MLPParameters, BaseEstimator):
    _dtype = np.dtype(np.float64)  # of the coefficients: the first X's, if that is float32
    _spares: Sequence[Learner] = ()  # the last `partial_fit`'s, since building one is slow
    _streamed: tuple[Any, ...] | None = None  # its parameters, which need no second check

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _is_plain(self, X: Any) -> bool:
        """scikit-learn's checks take longer than a small call's work, and such an X passes them."""
        is_matrix = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and len(X) > 0
        return (
            is_matrix
            and X.shape[1] == self.n_features_in_
            and not hasattr(self, "feature_names_in_")
        )

    def _checked(self, X: Any, y: Any, reset: bool) -> tuple[Any, Any]:
        """fastnet looks for NaN and mismatched lengths itself, as it reads the rows."""
        if reset or not (self._is_plain(X) and type(y) is np.ndarray):
            X, y = validate_data(self, X, y, reset=reset, multi_output=True, **ANY_NUMBERS)
        return X, y

    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            check_is_fitted(self, "model_")
        pairs = zip([*self.coefs_, *self.intercepts_], self._published, strict=True)
        if not all(now is then or np.array_equal(now, then) for now, then in pairs):
            self._publish(with_coefficients(self.model_.state, self.coefs_, self.intercepts_))
        return self.model_

    def _publish(self, state: State) -> None:
        self.model_: Model = Model(state)
        coefs, intercepts = fold_scaling(state, self._dtype)
        self.coefs_, self.intercepts_ = coefs, intercepts
        self._published = coefs + intercepts
        self._lock_coefficients()
        link = state.settings.output
        self.out_activation_ = LINK_NAMES.get(link, link)
        self.n_layers_, self.n_outputs_ = len(coefs) + 1, len(intercepts[-1])
        if self.model_.classes is not None:
            self.classes_ = self.model_.classes

    def _lock_coefficients(self) -> None:
        """A change in place would go unnoticed; putting a new array in the list takes effect."""
        for array in getattr(self, "_published", ()):
            array.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in super().__getstate__().items() if name != "_spares"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._lock_coefficients()

    def _begin(self, X: Any, y: Any, extras: Extras, more_to_come: bool) -> tuple[State, Subsets]:
        options = self._epoch_options(more_to_come)
        if more_to_come and X.shape[0] < FEWEST_TO_SCALE:
            options["scale"] = None
        extras = extras._replace(several_labels=True)
        state, subsets = prepare(X, y, options, extras)
        self._dtype = X.dtype if X.dtype == np.float32 else BaseMLP._dtype
        if more_to_come:  # these rows do not show the whole range
            state = replace(state, scaling=replace(state.scaling, peak=0.0, knee=0.0))
        self.t_, self.n_iter_ = 0, 0
        self.loss_curve_: list[float] = []
        self.validation_scores_: Any = None
        self.validation_loss_curve_: Any = None
        return state, subsets

    def _check_warm_start(self, y: Any) -> None:
        """Refuse targets that the earlier fit's outputs do not suit."""

    def _with_options(self, state: State, options: dict[str, Any]) -> State:
        settings, layers = state.settings, options["hidden"]
        options["activation"] *= len(layers) if len(options["activation"]) == 1 else 1
        options["loss"] = find_error_function(options["loss"]).name
        for name in ("hidden", "activation", "loss", "optimizer"):
            if options[name] != getattr(settings, name):
                raise InputError(f"{name} has changed since the last fit, so training cannot go on")
        unset = {"class_weight": None, "threads": None}  # `check_options` leaves out what is None
        options = unset | options | {"scale": settings.scale, "seed": settings.seed}
        settings = settings.changed(**options)
        objective = state.objective.with_settings(settings)
        net = make_net(settings, state.net.parameters)
        return replace(state, objective=objective, nets=[net], best_epoch=None)

    def _go_on(self, X: Any, y: Any, extras: Extras, partial: bool) -> tuple[State, Subsets]:
        state, parameters, share = self._model().state, self._parameters(), 0.0
        if not (partial and parameters and parameters == self._streamed):
            options = self._epoch_options(partial)
            share = options.pop("validation")
            state = self._with_options(state, options)
        if not partial:
            self._check_warm_start(y)
            state, self.n_iter_ = replace(state, optimizers=[OptimizerState()]), 0
        state, training = prepare_more(state, Labelled(X, y), extras.sample_weight)
        if extras.validation is not None:
            return state, Subsets(training, validation_subset(state, extras.validation))
        return state, hold_out_subset(training, share, state.settings) if share else Subsets(
            training
        )

    def _epoch_options(self, partial: bool) -> dict[str, Any]:
        options = self._options()
        if partial and (self.early_stopping or self.learning_rate == "cosine"):
            culprit = "early_stopping=True" if self.early_stopping else "learning_rate='cosine'"
            raise InputError(f"partial_fit does not support {culprit}")
        return options | {"epochs": 1} if partial else options

    def _fit(self, X: Any, y: Any, extras: Extras, partial: bool) -> Self:
        goes_on = hasattr(self, "model_") and (partial or self.warm_start)
        X, y = self._checked(X, y, reset=not goes_on)
        if extras.validation is not None:
            X_val, y_val = extras.validation
            extras = extras._replace(validation=self._checked(X_val, y_val, reset=False))
        state, subsets = (self._go_on if goes_on else self._begin)(X, y, extras, partial)
        stops_early = self._stops_early
        keep_by: Criterion = "validation_score" if stops_early else "epoch"
        spares, self._spares, held_out = self._spares, (), subsets.validation
        run = make_run(
            state, subsets, keep_by=keep_by, scored=True, spares=spares if partial else ()
        )
        if stops_early and (not held_out or len(held_out.examples.order) < 2):
            raise InputError(
                "The validation set is too small. Increase 'validation_fraction' or the size of "
                "your dataset."
            )
        if run.validation and self.validation_scores_ is None:
            self.validation_scores_, self.validation_loss_curve_ = [], []
        with run.team():
            if isinstance(run, LbfgsRun):
                fit_by_lbfgs(self, run)
            else:
                fit_by_steps(self, run, warns=not partial)
            if not partial:
                check_rate(run, state)
            self._publish(finish(run))
        self._spares = run.reusable_learners if partial else ()
        self._streamed = self._parameters() if partial else None
        earlier = getattr(self, "best_loss_", None) if goes_on else None
        losses = (
            self.loss_curve_
            if earlier is None
            else [earlier, *self.loss_curve_[-state.settings.epochs :]]
        )
        self.best_loss_ = None if stops_early else min(losses)
        self.best_validation_score_ = max(self.validation_scores_) if stops_early else None
        return self

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """`X_val` and `y_val` take the place of `validation_fraction`."""
        if (X_val is None) != (y_val is None):
            raise InputError("give both X_val and y_val, or neither")
        validation = None if X_val is None else (X_val, y_val)
        return self._fit(X, y, Extras(validation, sample_weight), partial=False)

    def _apply(self, method: str, X: Any) -> Any:
        model = self._model()
        if not self._is_plain(X):
            X = validate_data(self, X, reset=False, **ANY_NUMBERS)
        result = getattr(model, method)(X)
        is_label = method == "predict" and self.task == CLASSIFICATION
        is_single = not is_label and X.dtype == self._dtype == np.float32
        return result.astype(np.float32) if is_single else result

    def predict(self, X: Any) -> Any:
        return self._apply("predict", X)
