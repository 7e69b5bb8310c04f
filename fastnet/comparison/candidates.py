"""Build the *candidates* of a comparison. Each is a loss, perhaps with options of its own.

As text, a candidate is a loss's name followed by any *variations*, as in "squared:log".
"""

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

# The options that each word after a colon stands for: an output activation (a *link*), a transform
# of the target, a backward pass, or "last", which keeps the last epoch instead of the best.
VARIATIONS: dict[str, dict[str, object]] = {
    **{link: {"output": link} for link in LINKS},
    **{name: {"target_transform": name} for name in ("log", "sqrt")},
    **{name: {"backprop": name} for name in ("exact", "split")},
    "last": {"validation": 0},
}
# Whole-number targets are taken as counts if the median of the non-zero ones is below this, or if
# they have an exposure. Larger ones are more likely amounts, such as prices.
LARGEST_USUAL_COUNT = 100
FEWEST_ZEROS = 0.05  # Non-negative amounts with a larger share of zeros suit the Tweedie loss.


class Candidate(NamedTuple):
    """One entry in a comparison: its name in the results, and its options, including the loss."""

    label: str
    choices: Choices

    def with_shared(self, shared: Choices) -> Candidate:
        """Add the options that all candidates share, except another loss's, like `huber_delta`."""
        own = find_error_function(self.choices["loss"]).setting
        foreign = {each.setting for each in FAMILY.values()} - {own}
        kept = {name: value for name, value in shared.items() if name not in foreign}
        return Candidate(self.label, self.choices.with_defaults(kept))


def _variation(word: str) -> dict[str, object]:
    """Return the options for one variation. A number is a power to transform the target by."""
    try:
        return VARIATIONS.get(word) or {"target_transform": float(word)}
    except ValueError:
        known = [*VARIATIONS, "a power"]
        raise InputError(unknown_name("variation of a loss", word, known)) from None


def _from_text(text: str) -> tuple[str, dict[str, object]]:
    """Return the label and the options for text such as "naive:softmax" or "FILE.py:NAME"."""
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
    """Return `given` with the task decided: classification or regression.

    A candidate that suits only one task decides it for all. Side columns, such as an exposure, mean
    regression.
    """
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
    exp_link_losses = []
    if choices["target_transform"] is None and "output" not in choices and y.min() >= 0:
        is_whole = (y == np.round(y)).all()
        if is_whole and (is_exposed or np.median(y[y > 0] if y.any() else y) < LARGEST_USUAL_COUNT):
            exp_link_losses = ["poisson", "negative_binomial"]
        elif y.min() == 0 and (is_exposed or np.mean(y == 0) > FEWEST_ZEROS):
            exp_link_losses = ["tweedie"]
        if y.min() > 0:
            exp_link_losses.append("gamma")
    if is_exposed:
        return exp_link_losses or ["poisson"]
    losses = ["squared", "naive", "huber", "gaussian", "student", "mixture"]
    return (
        [*losses, "squared:log", *exp_link_losses]
        if "gamma" in exp_link_losses
        else losses + exp_link_losses
    )
