"""The error functions on trial, each perhaps with its own link, transform or backward pass."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from fastnet.errors import InputError
from fastnet.losses.custom import load_error_function
from fastnet.losses.definition import CLASSIFICATION, REGRESSION
from fastnet.losses.family import FAMILY, find_error_function
from fastnet.messages import unknown_name
from fastnet.options.choices import Choices, check_options
from fastnet.options.declaration import LINKS
from fastnet.options.settling import with_named_recipe
from fastnet.parsed.sides import exposure_of
from fastnet.parsed.targets import Targets
from fastnet.targets.tasks import implied_task, with_task

VARIATIONS: dict[str, dict[str, object]] = {
    **{link: {"output": link} for link in LINKS},
    **{name: {"target_transform": name} for name in ("log", "sqrt")},
    **{name: {"backprop": name} for name in ("exact", "split")},
    "last": {"validation": 0},
}
LARGEST_USUAL_COUNT = 100  # Whole numbers with a larger median are more likely amounts.
FEWEST_ZEROS = 0.05  # With this share of zeros, amounts suit the Tweedie loss.


class Candidate(NamedTuple):
    label: str
    choices: Choices

    def with_shared(self, shared: Choices) -> Candidate:
        """Add the options that all share, apart from those of another error function."""
        own = find_error_function(self.choices["loss"]).setting
        foreign = {each.setting for each in FAMILY.values()} - {own}
        kept = {name: value for name, value in shared.items() if name not in foreign}
        return Candidate(self.label, self.choices.with_defaults(kept))


def _variation(word: str) -> dict[str, object]:
    try:
        return VARIATIONS.get(word) or {"target_transform": float(word)}
    except ValueError:
        known = [*VARIATIONS, "a power"]
        raise InputError(unknown_name("variation of a loss", word, known)) from None


def _from_text(text: str) -> tuple[str, dict[str, object]]:
    file, in_file, rest = text.rpartition(".py:")
    name, *words = rest.split(":")
    loss = load_error_function(f"{file}.py:{name}") if in_file else name
    options: dict[str, object] = {"loss": loss}
    for word in words:
        options |= _variation(word)
    return rest, options


def _make_candidate(entry: object) -> Candidate:
    if isinstance(entry, str):
        label, options = _from_text(entry.strip())
    else:
        options = dict(entry) if isinstance(entry, Mapping) else {"loss": entry}
        others = [f"{name}={value}" for name, value in options.items() if name != "loss"]
        label = ":".join([find_error_function(options.get("loss")).name, *others])
    find_error_function(options["loss"])
    if options.keys() & {"seed", "task", "groups", "time"} or options.get("validation"):
        raise InputError(
            "candidates share their seeds, task and validation rows; set those for all"
        )
    return Candidate(label, check_options(options))


def make_candidates(losses: Iterable[object] | str | None) -> list[Candidate]:
    """Make a candidate of each loss.

    Each is text such as "naive:softmax", a custom error function, or a dict of options.
    """
    entries = losses.split(",") if isinstance(losses, str) else losses or ()
    return list(map(_make_candidate, entries))


def with_common_task(candidates: list[Candidate], given: Choices, targets: Targets) -> Choices:
    """Decide the task. A candidate that suits only one task decides it for all."""
    given = with_named_recipe(given)
    implied = map(implied_task, [given, *(given | each.choices for each in candidates)])
    task = REGRESSION if targets.sides else next(filter(None, implied), "auto")
    return with_task(given | {"task": task}, targets)


def suitable_losses(targets: Targets, choices: Choices) -> list[str]:
    """Return the losses to compare if the caller names none."""
    y = targets.y
    if choices["backprop"] == "split":
        return ["squared", "naive"]
    if choices["task"] == CLASSIFICATION:
        has_one_label = y.ndim == 1 or y.shape[1] == 1 or bool((y.sum(axis=1) == 1).all())
        losses = ["cross_entropy", "squared", "naive"]
        if has_one_label and "output" not in choices and "targets" not in choices:
            losses.append("naive:softmax")
        return losses
    is_exposed = exposure_of(targets.sides) is not None
    on_exp = []
    if choices["target_transform"] is None and "output" not in choices and y.min() >= 0:
        is_whole = (y == np.round(y)).all()
        if is_whole and (is_exposed or np.median(y[y > 0] if y.any() else y) < LARGEST_USUAL_COUNT):
            on_exp = ["poisson", "negative_binomial"]
        elif y.min() == 0 and (is_exposed or np.mean(y == 0) > FEWEST_ZEROS):
            on_exp = ["tweedie"]
        if y.min() > 0:
            on_exp.append("gamma")
    if is_exposed:
        return on_exp or ["poisson"]
    losses = ["squared", "naive", "huber", "gaussian", "student", "mixture"]
    return [*losses, "squared:log", *on_exp] if "gamma" in on_exp else losses + on_exp
