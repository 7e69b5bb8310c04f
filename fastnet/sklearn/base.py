"""The base class of `MLPClassifier` and `MLPRegressor`: fitting, and the fitted attributes.

The estimator keeps a `fastnet.Model` in `model_`, and derives `coefs_` and the rest from it. A
`State` is that model's data, and `Subsets` are the encoded training and validation rows.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from fastnet.base.types import RawArray, UserData
from fastnet.engine.learner import Learner
from fastnet.errors import InputError
from fastnet.fitted.nets import make_net
from fastnet.fitted.state import OptimizerState, State
from fastnet.fitting.continuing import prepare_more
from fastnet.fitting.finishing import finish
from fastnet.fitting.lbfgs import make_run
from fastnet.fitting.preparation import prepare
from fastnet.fitting.run import Criterion
from fastnet.fitting.soundness import check_rate
from fastnet.fitting.subsets import Subsets, validation_subset
from fastnet.losses.definition import CLASSIFICATION
from fastnet.losses.family import find_error_function
from fastnet.model import Model
from fastnet.options.choices import Choices
from fastnet.options.settling import one_for_each_layer
from fastnet.parsed.copies import with_copies
from fastnet.parsed.data import Data
from fastnet.parsed.holdout import choose_splitter
from fastnet.sklearn.parameters import MLPParameters
from fastnet.sklearn.stopping import train_by_rules
from fastnet.sklearn.units import fold_scaling, with_coefficients

# scikit-learn's names for output activations
LINK_NAMES = {"sigmoid": "logistic", "linear": "identity"}
ANY_NUMBERS = {"accept_sparse": True, "ensure_all_finite": False}  # keywords for `validate_data`
FEWEST_TO_SCALE = 30  # A first `partial_fit` with fewer rows learns no scaling.


class BaseMLP(MLPParameters, BaseEstimator):
    _dtype = np.dtype(np.float64)  # The coefficients are float32 only if the first X was.
    # These are the engine's trainers. `partial_fit` keeps them, since building one is slow.
    _learners: Sequence[Learner] = ()
    _streamed: tuple[object, ...] | None = None  # The last `partial_fit` had these parameters.

    def _is_plain(self, X: UserData) -> bool:
        """Tell whether X is a plain float matrix that can skip scikit-learn's slow checks."""
        is_matrix = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and len(X) > 0
        is_named = hasattr(self, "feature_names_in_")
        return is_matrix and X.shape[1] == self.n_features_in_ and not is_named

    def _checked(self, X: UserData, y: UserData, reset: bool) -> tuple[UserData, UserData]:
        """Run scikit-learn's checks. fastnet itself looks for NaN and mismatched lengths later."""
        if reset or not (self._is_plain(X) and type(y) is np.ndarray):
            X, y = validate_data(self, X, y, reset=reset, multi_output=True, **ANY_NUMBERS)
        return X, y

    def _model(self) -> Model:
        """Return the model, with any arrays that the user has put into `coefs_` since the fit."""
        if not hasattr(self, "model_"):
            check_is_fitted(self, "model_")
        pairs = zip([*self.coefs_, *self.intercepts_], self._published, strict=True)
        if not all(now is then or np.array_equal(now, then) for now, then in pairs):
            self._publish(with_coefficients(self.model_.state, self.coefs_, self.intercepts_))
        return self.model_

    def _publish(self, state: State) -> None:
        """Set the fitted attributes."""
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
        """Make the coefficients read-only, since a change in place would go unnoticed.

        Putting a new array in `coefs_` or `intercepts_` does take effect.
        """
        for array in getattr(self, "_published", ()):
            array.flags.writeable = False

    def __getstate__(self) -> dict[str, object]:
        return {name: each for name, each in super().__getstate__().items() if name != "_learners"}

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        self._lock_coefficients()

    def _begin(self, data: Data, validation: Data | None, partial: bool) -> tuple[State, Subsets]:
        """Prepare a new, untrained model, and reset the curves. `partial` means `partial_fit`."""
        choices = self._epoch_options(partial)
        if partial and data.x.count < FEWEST_TO_SCALE:
            choices |= {"scale": None}
        state, subsets = prepare(data, choices, validation)
        if getattr(encoder := state.objective.encoder, "non_negative", ()):
            # Predictions must follow from `coefs_` alone, as in scikit-learn, so they get no floor.
            objective = replace(state.objective, encoder=replace(encoder, non_negative=()))
            state = replace(state, objective=objective)
        # The first batch does not show the inputs' whole range, so turn off the range warnings and
        # the compression of values beyond it.
        if partial:
            state = replace(state, scaling=replace(state.scaling, peak=0.0, knee=0.0))
        self.t_ = self.n_iter_ = 0
        self.loss_curve_: list[float] = []
        self.validation_scores_: list[float] | None = None
        self.validation_loss_curve_: list[float] | None = None
        return state, subsets

    def _check_warm_start(self, y: RawArray) -> None:
        """Refuse targets that the earlier fit's outputs do not suit."""

    def _with_options(self, state: State, choices: Choices) -> State:
        """Apply the parameters that may change between two fits, and refuse a change to others."""
        settings = state.settings
        choices |= {
            "activation": one_for_each_layer(choices["activation"], choices["hidden"]),
            "loss": find_error_function(choices["loss"]).name,
        }
        for name in ("hidden", "activation", "loss", "optimizer"):
            if choices[name] != getattr(settings, name):
                raise InputError(f"{name} has changed since the last fit, so training cannot go on")
        kept = {name: getattr(settings, name) for name in ("scale", "seed", "validation")}
        choices = choices.with_defaults({"class_weight": None, "threads": None})
        settings = settings.changed(**choices | kept)
        net = make_net(settings, state.net.parameters)
        objective = state.objective.with_settings(settings)
        return replace(state, objective=objective, nets=[net], best_epoch=None)

    def _go_on(self, data: Data, validation: Data | None, partial: bool) -> tuple[State, Subsets]:
        """Prepare to train the fitted model further, for `partial_fit` or a warm start."""
        state = self._model().state
        parameters = self._parameters()
        choices = None
        if not (partial and parameters and parameters == self._streamed):
            choices = self._epoch_options(partial)
            state = self._with_options(state, choices)
        if not partial:
            self._check_warm_start(data.targets.y)
            state = replace(state, optimizers=[OptimizerState()])
            self.n_iter_ = 0
        state, subset = prepare_more(state, data)
        if validation:
            return state, Subsets(subset, validation_subset(state, validation))
        if not (choices and choices["validation"]):
            return state, Subsets(subset)
        splitter = choose_splitter(
            with_copies(data, choices), choices | {"seed": state.settings.seed}
        )
        split = splitter.split(subset.examples.order, choices["validation"], 1)
        return state, Subsets.of_split(subset, split)

    def _epoch_options(self, partial: bool) -> Choices:
        """Return the parameters as fastnet's options, with one epoch for `partial_fit`."""
        choices = self._options()
        if partial and (self.early_stopping or self.learning_rate == "cosine"):
            culprit = "early_stopping=True" if self.early_stopping else "learning_rate='cosine'"
            raise InputError(f"partial_fit does not support {culprit}")
        return choices | {"epochs": 1} if partial else choices

    def _fit(
        self,
        X: UserData,
        y: UserData,
        sample_weight: UserData,
        partial: bool,
        classes: UserData = None,
        validation_rows: tuple[UserData, UserData] | None = None,
    ) -> Self:
        """Do the work of `fit`, or of `partial_fit` if `partial` is set."""
        goes_on = hasattr(self, "model_") and (partial or self.warm_start)
        X, y = self._checked(X, y, reset=not goes_on)
        data = Data.read(X, y, sample_weight, classes=classes, is_multilabel=True)
        validation = None
        if validation_rows:
            validation = data.read_tuple(self._checked(*validation_rows, reset=False), "validation")
        state, subsets = (self._go_on if goes_on else self._begin)(data, validation, partial)
        if not goes_on:
            self._dtype = X.dtype if X.dtype == np.float32 else BaseMLP._dtype
        keep_by: Criterion = "validation_score" if self._stops_early else "epoch"
        learners = self._learners if partial else ()
        self._learners = ()  # A failed run may leave them unsound.
        run = make_run(state, subsets, keep_by=keep_by, scored=True, learners=learners)
        if self._stops_early and (not run.validation or len(run.validation.examples.order) < 2):
            raise InputError(
                "The validation set is too small. Increase 'validation_fraction' or the size of "
                "your dataset."
            )
        if run.validation and self.validation_scores_ is None:
            self.validation_scores_, self.validation_loss_curve_ = [], []
        with run.team():
            train_by_rules(self, run, warns=not partial)
            if not partial:
                check_rate(run, state)
            self._publish(finish(run))
        self._learners = run.reusable_learners if partial else ()
        self._streamed = self._parameters() if partial else None
        losses = self.loss_curve_
        if goes_on and (earlier_best := getattr(self, "best_loss_", None)) is not None:
            losses = [earlier_best, *losses[-state.settings.epochs :]]
        self.best_loss_ = None if self._stops_early else min(losses)
        self.best_validation_score_ = (
            max(self.validation_scores_ or ()) if self._stops_early else None
        )
        return self

    def fit(
        self,
        X: UserData,
        y: UserData,
        sample_weight: UserData = None,
        *,
        X_val: UserData = None,
        y_val: UserData = None,
    ) -> Self:
        """Train the net.

        Parameters
        ----------
        X : array or sparse matrix of shape (rows, features)
        y : array of shape (rows,) or (rows, outputs)
        sample_weight : array or number, optional
        X_val, y_val : optional
            Your own validation rows, which take the place of `validation_fraction`.

        Returns
        -------
        self
        """
        if (X_val is None) != (y_val is None):
            raise InputError("give both X_val and y_val, or neither")
        validation_rows = None if X_val is None else (X_val, y_val)
        return self._fit(X, y, sample_weight, partial=False, validation_rows=validation_rows)

    def _apply(self, method: str, X: UserData) -> RawArray:
        """Check X, call the named method of the model, and return float32 if scikit-learn would."""
        model = self._model()
        if not self._is_plain(X):
            X = validate_data(self, X, reset=False, **ANY_NUMBERS)
        result: RawArray = getattr(model, method)(X)
        is_label = method == "predict" and self.task == CLASSIFICATION
        is_single = not is_label and X.dtype == self._dtype == np.float32
        return result.astype(np.float32) if is_single else result

    def predict(self, X: UserData) -> RawArray:
        """Return a label or a value for each row of `X`."""
        return self._apply("predict", X)
