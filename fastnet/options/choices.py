"""Check the options that a caller gave, and hold them as `Choices`.

`Choices` are partial: they know which options are still open. `options.settling` fills those in,
and ends with the complete `Settings`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fastnet.base.types import UserData
from fastnet.errors import InputTypeError
from fastnet.messages import unknown_name
from fastnet.options.declaration import OPTIONS, Derived, Options

# Each option's declared default, or None if the default depends on the data or on other options.
FIXED_DEFAULTS: dict[str, Any] = {
    name: None if isinstance(option.default, Derived) else option.default
    for name, option in OPTIONS.items()
}
# What scikit-learn, Keras, PyTorch and the boosting libraries call fastnet's options. These names
# are not accepted; an error uses them to suggest the right one.
OTHER_NAMES = {
    "alpha": "l2",
    "beta_1": "betas",
    "beta_2": "betas",
    "early_stopping": "patience",
    "early_stopping_rounds": "patience",
    "eps": "epsilon",
    "eval_set": "validation",
    "hidden_layer_sizes": "hidden",
    "layers": "hidden",
    "learning_rate": "lr",
    "learning_rate_init": "lr",
    "max_iter": "epochs",
    "max_bin": "bins",
    "max_bins": "bins",
    "monotone_constraints": "monotone",
    "monotonic_cst": "monotone",
    "n_estimators": "members",
    "n_iter_no_change": "patience",
    "n_jobs": "threads",
    "objective": "loss",
    "random_seed": "seed",
    "random_state": "seed",
    "solver": "optimizer",
    "validation_data": "validation",
    "validation_fraction": "validation",
    "validation_split": "validation",
    "verbose": "progress",
}


class Choices(Mapping[str, Any]):
    """An immutable mapping of the options that are decided so far. `|` returns a new one.

    `name in choices` tells whether an option is decided. If it is not, `choices[name]` gives its
    declared default, or None where that depends on the data.
    """

    def __init__(self, decided: Mapping[str, object]) -> None:
        self._decided = dict(decided)

    def __getitem__(self, name: str) -> Any:
        return self._decided.get(name, FIXED_DEFAULTS[name])

    def get(self, name: str, undecided: object = None) -> Any:
        return self._decided.get(name, undecided)

    def __contains__(self, name: object) -> bool:
        return name in self._decided

    def __iter__(self) -> Iterator[str]:
        return iter(self._decided)

    def __len__(self) -> int:
        return len(self._decided)

    def __or__(self, overrides: Mapping[str, object]) -> Choices:
        return Choices({**self._decided, **overrides})

    def with_defaults(self, defaults: Mapping[str, object]) -> Choices:
        """Return these choices, with `defaults` for the options that are still undecided."""
        return Choices({**defaults, **self._decided})

    def completed(self) -> dict[str, Any]:
        """Return every option in the order of declaration, with defaults for undecided ones."""
        return FIXED_DEFAULTS | self._decided


def check_options(given: Mapping[str, object], also_known: Iterable[str] = ()) -> Choices:
    """Check a caller's options, and return them as `Choices`.

    `also_known` lists the calling function's other keywords, which may be suggested after a typo.
    """
    checked = {}
    for name, value in given.items():
        if name not in OPTIONS:
            known = [*OPTIONS, *also_known]
            raise InputTypeError(unknown_name("option", name, known, len(known), OTHER_NAMES))
        if value is not None:
            checked[name] = OPTIONS[name].check(name, value)
        elif name == "scale":  # For every other option, None asks for the default.
            checked[name] = None
    return Choices(checked)


def take_validation_rows(options: Options) -> Sequence[UserData] | None:
    """If `validation` holds the caller's own rows, remove them from the options and return them."""
    if not isinstance(rows := options.get("validation"), tuple | list):
        return None
    del options["validation"]
    return rows


def take_group_labels(options: Options) -> UserData:
    """If `groups` holds a label for each row, remove them from the options and return them."""
    labels = options.get("groups")
    return options.pop("groups") if np.iterable(labels) and not isinstance(labels, str) else None
