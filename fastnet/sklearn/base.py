"""What the classifier and the regressor share: parameters in, fitted attributes out."""

from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fastnet.base import checks
from fastnet.errors import InputError
from fastnet.fitted.state import State
from fastnet.fitting.preparation import (
    Extras,
    Part,
    hold_out_part,
    prepare,
    prepare_more,
    validation_part,
)
from fastnet.fitting.run import Bench
from fastnet.fitting.soundness import check_rate
from fastnet.kernels.machine import usable_cores
from fastnet.losses.definition import CLASSIFICATION
from fastnet.losses.family import find_error_function
from fastnet.model import Model
from fastnet.options.declaration import check_options
from fastnet.sklearn.stopping import EstimatorRun
from fastnet.sklearn.units import fold_scaling, with_coefficients

THEIR_NAMES = {
    "logistic": "sigmoid",
    "log_loss": "cross_entropy",
    "squared_error": "squared",
    "absolute_error": "naive",
}
LINK_NAMES = {"sigmoid": "logistic", "linear": "identity"}
ANY_NUMBERS = {"accept_sparse": True, "ensure_all_finite": False}
FEWEST_TO_SCALE = 30  # rows in a first `partial_fit`
OWN_CHECKS = {
    "hidden_layer_sizes": checks.several(checks.whole(1)),
    "solver": checks.one_of(("adam", "sgd")),
    "alpha": checks.non_negative,
    "learning_rate_init": checks.positive,
    "power_t": checks.non_negative,
    "learning_rate": checks.one_of(("constant", "invscaling", "adaptive", "cosine")),
    "max_iter": checks.whole(1),
    "tol": checks.non_negative,
    "warm_start": checks.boolean,
    "early_stopping": checks.boolean,
    "validation_fraction": checks.fraction,
    "beta_1": checks.fraction,
    "beta_2": checks.fraction,
}


def _translate(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_translate, value))
    return THEIR_NAMES.get(value, value) if isinstance(value, str) else value


@dataclass(repr=False, eq=False)
class BaseMLP(BaseEstimator):
    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 0.0001
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000  # only for lbfgs, as in scikit-learn
    loss: Any = None
    dropout: float = 0.0
    scale: str | None = "auto"
    n_jobs: int | None = None

    task: ClassVar[str]
    _dtype = np.dtype(np.float64)  # of the coefficients: the first X's, if that is float32

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _options(self) -> dict[str, Any]:
        if self.solver == "lbfgs":
            raise InputError("fastnet has no solver='lbfgs'; use 'adam' or 'sgd'")
        for name, check in OWN_CHECKS.items():
            check(name, getattr(self, name))
        seed, threads, sgd = self.random_state, self.n_jobs, self.solver == "sgd"
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        return check_options(
            {
                "task": self.task,
                "hidden": self.hidden_layer_sizes,
                "loss": _translate(self.loss),
                "activation": _translate(self.activation),
                "optimizer": self.solver,
                "l2": self.alpha,
                "batch_size": 200 if self.batch_size == "auto" else self.batch_size,
                "schedule": "cosine" if self.learning_rate == "cosine" else "constant",
                "lr": self.learning_rate_init,
                "epochs": self.max_iter,
                "shuffle": self.shuffle,
                "momentum": self.momentum if sgd else 0,
                "nesterov": sgd and self.nesterovs_momentum,
                "betas": (self.beta_1, self.beta_2),
                "epsilon": self.epsilon,
                "dropout": self.dropout,
                "seed": seed,
                "threads": max(usable_cores() + 1 + threads, 1)
                if threads and threads < 0
                else threads,
                "validation": self.validation_fraction if self.early_stopping else 0,
                "class_weight": getattr(self, "class_weight", None),
                "scale": self.scale,
            }
        )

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
        link = state.objective.settings.output
        self.out_activation_ = LINK_NAMES.get(link, link)
        self.n_layers_, self.n_outputs_ = len(coefs) + 1, len(intercepts[-1])
        if self.model_.classes is not None:
            self.classes_ = self.model_.classes

    def _lock_coefficients(self) -> None:
        """A change in place would go unnoticed; putting a new array in the list takes effect."""
        for array in getattr(self, "_published", ()):
            array.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._lock_coefficients()

    def _begin(
        self, X: Any, y: Any, options: dict[str, Any], extras: Extras, more_to_come: bool
    ) -> tuple[State, Part, Part | None]:
        if more_to_come and X.shape[0] < FEWEST_TO_SCALE:
            options["scale"] = None
        extras = extras._replace(several_labels=True)
        state, training, held_out = prepare(X, y, options, extras)
        self._dtype = X.dtype if X.dtype == np.float32 else BaseMLP._dtype
        if more_to_come:  # these rows do not show the whole range
            state = replace(state, scaling=replace(state.scaling, peak=0.0, knee=0.0))
        self._bench = Bench()
        self.t_, self.n_iter_ = 0, 0
        self.loss_curve_: list[float] = []
        self.validation_scores_: Any = None
        self.validation_loss_curve_: Any = None
        return state, training, held_out

    def _check_warm_start(self, y: Any) -> None:
        """Refuse targets that the earlier fit's outputs do not suit."""

    def _go_on(
        self, X: Any, y: Any, options: dict[str, Any], extras: Extras, keep_moments: bool
    ) -> tuple[State, Part, Part | None]:
        state = self._model().state
        settings, layers = state.objective.settings, options["hidden"]
        options["activation"] *= len(layers) if len(options["activation"]) == 1 else 1
        options["loss"] = find_error_function(options["loss"]).name
        for name in ("hidden", "activation", "loss", "optimizer"):
            if options[name] != getattr(settings, name):
                raise InputError(f"{name} has changed since the last fit, so training cannot go on")
        share = options.pop("validation")
        unset = {"class_weight": None, "threads": None}  # `check_options` leaves out what is None
        options = unset | options | {"scale": settings.scale, "seed": settings.seed}
        objective = replace(state.objective, settings=replace(settings, **options))
        state = replace(state, objective=objective.reweighted(), best_epoch=None)
        if not keep_moments:
            self._check_warm_start(y)
            state, self.n_iter_ = replace(state, moments=[], steps=0), 0
        state, training = prepare_more(state, X, y, extras.sample_weight)
        if extras.validation is not None:
            return (state, training, validation_part(state, extras.validation))
        return state, *hold_out_part(training, share, objective.settings)

    def _fit(self, X: Any, y: Any, extras: Extras, partial: bool) -> Self:
        options = self._options()
        goes_on = hasattr(self, "model_") and (partial or self.warm_start)
        X, y = self._checked(X, y, reset=not goes_on)
        if extras.validation is not None:
            X_val, y_val = extras.validation
            extras = extras._replace(validation=self._checked(X_val, y_val, reset=False))
        if partial and (self.early_stopping or self.learning_rate == "cosine"):
            raise InputError("partial_fit takes neither early_stopping nor learning_rate='cosine'")
        options["epochs"] = 1 if partial else self.max_iter
        state, training, held_out = (self._go_on if goes_on else self._begin)(
            X, y, options, extras, partial
        )
        run = EstimatorRun(self, state, training, held_out, None, self._bench if partial else None)
        if self.early_stopping and (not held_out or len(held_out.examples.order) < 2):
            raise InputError(
                "The validation set is too small. Increase 'validation_fraction' or the size of "
                "your dataset."
            )
        if run.validation and self.validation_scores_ is None:
            self.validation_scores_, self.validation_loss_curve_ = [], []
        with run.learner.network.team():
            run.train(options["epochs"], may_stop=not partial)
            if not partial:
                check_rate(run, state, (training, held_out))
            self._publish(run.finish())
        earlier = getattr(self, "best_loss_", None) if goes_on else None
        losses = (
            self.loss_curve_
            if earlier is None
            else [earlier, *self.loss_curve_[-options["epochs"] :]]
        )
        self.best_loss_ = None if self.early_stopping else min(losses)
        self.best_validation_score_ = max(self.validation_scores_) if self.early_stopping else None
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
