"""Check the options that a caller gives, and hold those that a run uses."""

from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from fastnet.errors import InputTypeError
from fastnet.messages import unknown_name
from fastnet.options.declaration import OPTIONS, Derived

GIVEN_ROWS = "given"  # `validation`, when the caller supplied the rows
_FIXED_DEFAULTS = {
    name: each.default for name, each in OPTIONS.items() if not isinstance(each.default, Derived)
}
# What scikit-learn, Keras, PyTorch and the boosting libraries call our options.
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


class Settings(SimpleNamespace):
    """Every option of one run as an attribute, checked and with its default filled in."""

    @classmethod
    def of(cls, chosen: Mapping[str, Any]) -> Settings:
        """`chosen` must hold every option whose default is derived."""
        complete = {**_FIXED_DEFAULTS, **chosen}
        return cls(**{name: complete[name] for name in OPTIONS})

    def changed(self, **changes: Any) -> Settings:
        return Settings(**vars(self) | changes)

    def numbers(self, *names: str) -> tuple[float, ...]:
        """These options' values in one row, as kernels take them."""
        values = (getattr(self, name) for name in names)
        return tuple(float(x) for v in values for x in (v if isinstance(v, tuple) else [v]))


def uses_bins(options: Mapping[str, Any]) -> bool:
    """Gates need the binned operand too, which then cuts nothing."""
    return bool(options.get("bins") or options.get("gates"))


def rows_in_batch(batch_size: int | str, rows: int) -> int:
    return rows if isinstance(batch_size, str) else min(batch_size, rows)


def check_options(given: Mapping[str, Any], also_known: Iterable[str] = ()) -> dict[str, Any]:
    """The options in their plain form. `also_known` are the caller's other keywords, to suggest."""
    checked = {}
    for name, value in given.items():
        if name not in OPTIONS:
            known = [*OPTIONS, *also_known]
            raise InputTypeError(unknown_name("option", name, known, len(known), OTHER_NAMES))
        if value is not None:
            checked[name] = OPTIONS[name].check(name, value)
        elif name == "scale":
            checked[name] = None
    return checked
