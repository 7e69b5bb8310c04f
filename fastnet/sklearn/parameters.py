"""The estimators' parameters: scikit-learn's names and defaults, and the options they stand for."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cache
from numbers import Integral
from operator import attrgetter
from typing import Any, ClassVar, cast

import numpy as np
from sklearn.utils import check_random_state

from fastnet.base import checks
from fastnet.base.processor import usable_cores
from fastnet.losses.definition import ErrorFunction
from fastnet.options.choices import FIXED_DEFAULTS, Choices, check_options
from fastnet.options.declaration import OPTIONS
from fastnet.options.help import choices, entry
from fastnet.options.solvers import SOLVERS

# scikit-learn's names for activations and losses, and fastnet's for the same things.
THEIR_NAMES = {
    "logistic": "sigmoid",
    "log_loss": "cross_entropy",
    "squared_error": "squared",
    "absolute_error": "naive",
}
IMMUTABLE_TYPES = {str, int, float, bool, tuple, type(None)}
SEEDS = 2**31 - 1  # A seed that is drawn from `random_state` is below this.
POLICIES = ("constant", "invscaling", "adaptive", "cosine")  # the values of `learning_rate`


def option(name: str, default: object) -> Any:
    """Declare a parameter that is one of fastnet's options, and shares its check and help."""
    help_text = OPTIONS[name].help + choices(OPTIONS[name])
    metadata = {"option": name, "check": OPTIONS[name].check, "help": help_text}
    return field(default=default, metadata=metadata)


def own(default: object, help_text: str, check: checks.Check | None = None) -> Any:
    """Declare a parameter that is not simply one of fastnet's options."""
    return field(default=default, metadata={"check": check, "help": help_text})


def lists_parameters[Estimator: type](cls: Estimator) -> Estimator:
    """Append a "Parameters" section, made from the dataclass's fields, to its docstring."""
    entries = (entry(each.name, each.type, each.metadata["help"]) for each in fields(cls))
    cls.__doc__ = "\n".join([inspect.getdoc(cls) or "", "\nParameters\n----------", *entries])
    return cls


@cache
def _checks(cls: type) -> list[tuple[str, str, checks.Check]]:
    """List each parameter that has a check, with its option's name or else ""."""
    checked = (each for each in fields(cls) if each.metadata.get("check"))
    return [
        (each.name, each.metadata.get("option", ""), each.metadata["check"]) for each in checked
    ]


@cache
def _getter(cls: type) -> Callable[[object], tuple[object, ...]]:
    """Return a function that reads all of an estimator's parameters as a tuple."""
    return attrgetter(*(each.name for each in fields(cls)))


def _translate(value: object) -> object:
    """Replace scikit-learn's name for an activation or a loss with fastnet's."""
    if isinstance(value, list | tuple):
        return tuple(map(_translate, value))
    return THEIR_NAMES.get(value, value) if isinstance(value, str) else value


@dataclass(repr=False, eq=False)
class MLPParameters:
    hidden_layer_sizes: int | Sequence[int] = option("hidden", (100,))
    activation: str = option("activation", "relu")
    _: KW_ONLY
    solver: str = option("optimizer", "adam")
    alpha: float = option("l2", 0.0001)
    batch_size: int | str = own("auto", "The number of rows in each step; auto is 200.")
    learning_rate: str = own(
        "constant", f"The schedule: {', '.join(POLICIES)}.", checks.one_of(POLICIES)
    )
    learning_rate_init: float = option("lr", 0.001)
    power_t: float = own(0.5, "The exponent for invscaling.", checks.non_negative)
    max_iter: int = option("epochs", 200)
    shuffle: bool = option("shuffle", True)
    random_state: int | np.random.RandomState | None = own(None, OPTIONS["seed"].help)
    tol: float = own(1e-4, "The least gain that counts as an improvement.", checks.non_negative)
    verbose: bool = own(False, "Whether to print each epoch's loss.")
    warm_start: bool = own(False, "Whether fit goes on from the last one.", checks.boolean)
    momentum: float = option("momentum", 0.9)
    nesterovs_momentum: bool = option("nesterov", True)
    early_stopping: bool = own(False, "Whether to stop by a validation score.", checks.boolean)
    validation_fraction: float = own(0.1, "The share of rows held out for that.", checks.fraction)
    beta_1: float = own(0.9, "Adam's decay rate for the mean gradient.", checks.fraction)
    beta_2: float = own(0.999, "Adam's decay rate for the mean square.", checks.fraction)
    epsilon: float = option("epsilon", 1e-8)
    n_iter_no_change: float = own(10, OPTIONS["patience"].help)
    max_fun: int = own(15000, "The most gradients that lbfgs may take.", checks.whole(1))
    loss: str | ErrorFunction = option("loss", "squared_error")
    dropout: float = option("dropout", 0.0)
    scale: str | None = option("scale", "auto")
    n_jobs: int | None = own(None, OPTIONS["threads"].help)

    task: ClassVar[str]

    @property
    def _takes_steps(self) -> bool:
        """Whether the solver trains on mini-batches, as all but lbfgs do."""
        solver = SOLVERS.get(str(self.solver))  # An unknown one is refused later, by `fit`.
        return solver is None or solver.takes_steps

    @property
    def _stops_early(self) -> bool:
        return self.early_stopping and self._takes_steps

    def _parameters(self) -> tuple[object, ...] | None:
        """Return the parameters' values, so that `partial_fit` can tell quickly if any changed.

        Return None if any is mutable, since a change in place would go unseen.
        """
        values = _getter(cast(type, type(self)))(self)
        return values if set(map(type, values)) <= IMMUTABLE_TYPES else None

    def _options(self) -> Choices:
        """Translate the parameters into fastnet's options. An error uses scikit-learn's name."""
        options = {}
        for parameter, name, check in _checks(cast(type, type(self))):
            value = getattr(self, parameter)
            if value is None and parameter != "scale":
                value = getattr(type(self), parameter)  # This is the default.
            if name in ("loss", "activation"):
                value = _translate(value)
            checked = None if value is None else check(parameter, value)
            if name and (checked is not None or name == "scale"):
                options[name] = checked
        if self.solver != "sgd":
            options.update(momentum=0.0, nesterov=False)
        seed = self.random_state
        threads = self.n_jobs
        derived = {
            "task": self.task,
            "batch_size": 200 if self.batch_size == "auto" else self.batch_size,
            "schedule": "cosine" if self.learning_rate == "cosine" else "constant",
            "betas": (self.beta_1, self.beta_2),
            "seed": seed if isinstance(seed, Integral) else check_random_state(seed).randint(SEEDS),
            "threads": max(usable_cores() + 1 + threads, 1) if threads and threads < 0 else threads,
            "validation": self.validation_fraction if self._stops_early else 0,
        }
        # As in scikit-learn, a solver ignores the parameters that belong to the others.
        solver = SOLVERS[str(options["optimizer"])]
        ignored = {*solver.fixed, *solver.defaults} - {"epochs", "dropout"}
        defaults = {name: solver.defaults.get(name, FIXED_DEFAULTS[name]) for name in ignored}
        return Choices(options) | check_options(derived) | defaults
