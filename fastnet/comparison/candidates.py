"""The error functions on trial, each perhaps with its own link, transform or backward pass."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastnet.errors import InputError
from fastnet.losses.custom import load_error_function
from fastnet.losses.definition import CLASSIFICATION
from fastnet.losses.family import FAMILY, find_error_function
from fastnet.messages import unknown_name
from fastnet.options.declaration import LINKS
from fastnet.options.settings import check_options
from fastnet.targets.tasks import implied_task

VARIATIONS: dict[str, dict[str, Any]] = {
    **{link: {"output": link} for link in LINKS},
    **{name: {"target_transform": name} for name in ("log", "sqrt")},
    **{name: {"backprop": name} for name in ("exact", "split")},
    "last": {"validation": 0},
}
LARGEST_USUAL_COUNT = 100
FEWEST_ZEROS = 0.05


class Candidate(NamedTuple):
    label: str
    options: dict[str, Any]

    def given(self, shared: dict[str, Any]) -> Candidate:
        """With the shared options, apart from those that belong to another error function."""
        own = find_error_function(self.options["loss"]).setting
        foreign = {each.setting for each in FAMILY.values()} - {own}
        kept = {name: value for name, value in shared.items() if name not in foreign}
        return Candidate(self.label, kept | self.options)


def _variation(word: str) -> dict[str, Any]:
    try:
        return VARIATIONS.get(word) or {"target_transform": float(word)}
    except ValueError:
        raise InputError(
            unknown_name("variation of a loss", word, [*VARIATIONS, "a power"])
        ) from None


def _from_text(text: str) -> Candidate:
    file, in_file, rest = text.rpartition(".py:")
    name, *words = rest.split(":")
    options: dict[str, Any] = {
        "loss": load_error_function(f"{file}.py:{name}") if in_file else name
    }
    for word in words:
        options |= _variation(word)
    return Candidate(rest, options)


def make_candidate(entry: Any) -> Candidate:
    """From text such as "naive:softmax", a custom error function, or a dict of options."""
    if isinstance(entry, Candidate):
        return entry
    if isinstance(entry, str):
        label, options = _from_text(entry.strip())
    else:
        options = dict(entry) if isinstance(entry, Mapping) else {"loss": entry}
        others = [f"{name}={value}" for name, value in options.items() if name != "loss"]
        label = ":".join([find_error_function(options.get("loss")).name, *others])
    find_error_function(options["loss"])
    if options.keys() & {"seed", "task"} or options.get("validation"):
        raise InputError(
            "candidates share their seeds, task and validation rows; set those for all"
        )
    return Candidate(label, check_options(options))


def common_task(candidates: list[Candidate], options: dict[str, Any]) -> str:
    """A candidate that suits only one task decides for all. Otherwise "auto"."""
    every = [options, *(options | candidate.options for candidate in candidates)]
    return next(filter(None, map(implied_task, every)), "auto")


def suitable_losses(
    task: str, y: NDArray[Any], options: dict[str, Any], exposed: bool
) -> list[str]:
    if options.get("backprop") == "split":
        return ["squared", "naive"]
    if task == CLASSIFICATION:
        one_label = y.ndim == 1 or y.shape[1] == 1 or bool((y.sum(axis=1) == 1).all())
        free_link = one_label and "output" not in options and "targets" not in options
        return ["cross_entropy", "squared", "naive", *["naive:softmax"] * free_link]
    on_exp = []
    if options.get("target_transform") is None and "output" not in options and y.min() >= 0:
        is_whole = (y == np.round(y)).all()
        if is_whole and (exposed or np.median(y[y > 0] if y.any() else y) < LARGEST_USUAL_COUNT):
            on_exp = ["poisson", "negative_binomial"]
        elif y.min() == 0 and (exposed or np.mean(y == 0) > FEWEST_ZEROS):
            on_exp = ["tweedie"]
        on_exp += ["gamma"] * bool(y.min() > 0)
    if exposed:
        return on_exp or ["poisson"]
    losses = ["squared", "naive", "huber", "gaussian", "student", "mixture"]
    return losses + ["squared:log"] * ("gamma" in on_exp) + on_exp
