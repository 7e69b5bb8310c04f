"""Recipes: named sets of defaults for the ordinary options. Any option overrides its recipe."""

from bisect import bisect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from fastnet.losses.definition import CLASSIFICATION, ErrorFunction

Chosen = Mapping[str, Any]  # It is a `Choices`, whose module must come after this one.
Defaults = dict[str, object]


class Recipe(NamedTuple):
    defaults: Defaults
    # This gives further defaults from the other options, the loss, and the rows and columns.
    sized: Callable[[Chosen, ErrorFunction, int, int], Defaults] = lambda *_: {}
    # This gives the learning rate, or None to leave it to the general rule.
    rate: Callable[[Chosen], float | None] = lambda _: None


class Effort(NamedTuple):
    """How finely and how long the table recipe trains. The bounds override `epochs`."""

    bins: int
    epochs: int
    fewest_steps: int
    most_steps: int
    fewest_epochs: int
    most_epochs: int = 150
    rows_per_bin: int = 40


# In one net, more bins and epochs add as much noise as they remove bias. A mean cancels the noise.
ENSEMBLE_EFFORT = Effort(bins=40, epochs=45, fewest_steps=1000, most_steps=6000, fewest_epochs=8)
LIGHT_EFFORT = Effort(bins=24, epochs=12, fewest_steps=350, most_steps=1200, fewest_epochs=3)
# A density keeps gaining from detail long after a mean has settled.
MIXTURE_EFFORT = Effort(48, 45, 1400, 7500, 8, most_epochs=200, rows_per_bin=12)
HANDWRITING_EPOCHS = 23
HANDWRITING_SAMPLES = 400_000  # A small set gets more epochs, until it has seen this many rows.
HANDWRITING_MANY_ROWS = 20_000
LONG_RUN_SAMPLES = 3_000_000


def friction(chosen: Chosen) -> float:
    """Return the share of its velocity that SGD loses at a step. Default rates follow it."""
    return 1 - float(chosen["momentum"]) or 0.001  # A momentum of 1 still needs a rate.


def is_sigmoid(chosen: Chosen) -> bool:
    return set(chosen["activation"]) == {"sigmoid"}


def _classic_rate(chosen: Chosen) -> float | None:
    rates = {"squared": 0.1, "naive": 0.03}
    if chosen["optimizer"] != "sgd" or chosen["loss"] not in rates or chosen["output"] == "linear":
        return None
    rate = 0.3 if chosen["backprop"] == "exact" else rates[chosen["loss"]]
    return rate * friction(chosen)


def _table_sizes(chosen: Chosen, function: ErrorFunction, rows: int, columns: int) -> Defaults:
    members = chosen.get("members", (10, 6, 4)[bisect((8000, 200_000), rows)])
    # With no rows to choose an epoch or a temperature, only caution keeps a classifier honest.
    is_unchecked = chosen["task"] == CLASSIFICATION and chosen["validation"] == 0
    effort = ENSEMBLE_EFFORT if members > 1 and not is_unchecked else LIGHT_EFFORT
    net: Defaults = {"hidden": (64, 64), "activation": ("relu",)}
    dropout = 0.2 if chosen["task"] == CLASSIFICATION else 0.1
    if function.has_components:
        net = {"hidden": (32 if rows < 3000 else 64,) * 3, "activation": ("silu",)}
        dropout = dropout if rows < 12_000 else 0.03
        if members > 1:
            is_short_curve = columns == 1 and rows < 200  # Fine bins would only roughen it.
            effort = MIXTURE_EFFORT._replace(rows_per_bin=40) if is_short_curve else MIXTURE_EFFORT
    # The penalty is about a useless weight's mean gradient, as a share of the noise in a batch.
    sparsity = min(4.5 / rows**0.5, 0.1) * (2 if is_unchecked else 1)
    usual_batch = (32, 64, 128, 256)[bisect((500, 1200, 12_000), rows)]
    batch = chosen.get("batch_size", usual_batch)
    batch_rows = rows if batch == "full" else batch
    epoch_steps = rows * 4 // (5 * batch_rows) + 1  # About a fifth of the rows are held out.
    most_epochs = min(
        max(effort.most_steps // epoch_steps, effort.fewest_epochs), effort.most_epochs
    )
    return net | {
        "members": members,
        "bins": min(rows // max(effort.rows_per_bin, 2 * columns) + 1, effort.bins),
        "batch_size": batch,
        "epochs": min(max(effort.epochs, effort.fewest_steps // epoch_steps), most_epochs),
        "dropout": dropout,
        "sparsity": sparsity * min(batch_rows / usual_batch, 1) ** 0.5,
        "relax": not any(name in chosen for name in ("dropout", "weight_decay", "sparsity")),
    }


def _handwriting_sizes(
    chosen: Chosen, function: ErrorFunction, rows: int, columns: int
) -> Defaults:
    """Distorted rows never repeat, so a small set gains from many more epochs."""
    epochs = min(max(HANDWRITING_SAMPLES // rows, HANDWRITING_EPOCHS), 500)
    is_long = (chosen["epochs"] or epochs) * rows > LONG_RUN_SAMPLES
    batch = (32, 64, 128)[bisect((1000, 4000), rows)]
    sizes: Defaults = {
        "epochs": epochs,
        "distort": 1.3 if is_long else 1.0,
        "batch_size": 2 * batch if is_long else batch,
    }
    if chosen["optimizer"] in (None, "adam"):
        sizes["weight_decay"] = 0.025 if is_sigmoid(chosen) else 0.1
    # A large set does not overfit, and held-out rows would only pick an early epoch by luck.
    if rows > HANDWRITING_MANY_ROWS and "patience" not in chosen:
        sizes["validation"] = 0.0
    return sizes


def _handwriting_rate(chosen: Chosen) -> float | None:
    if chosen["optimizer"] != "adam":
        return None
    share = 1 if chosen["batch_size"] == "full" else min(chosen["batch_size"] / 256, 1) ** 0.5
    return float(f"{(0.015 if is_sigmoid(chosen) else 0.003) * share:.2g}")


RECIPES = {
    "plain": Recipe({}),
    "table": Recipe({"init": "small", "gates": True, "calibrate": True}, _table_sizes),
    "handwriting": Recipe(
        {"hidden": (256, 128), "init": "small"}, _handwriting_sizes, _handwriting_rate
    ),
    "classic": Recipe(
        {
            "hidden": (200,),
            "loss": "squared",
            "bias": False,
            "init": "normal",
            "centre_pixels": False,
            "optimizer": "sgd",
            "batch_size": 1,
            "schedule": "constant",
            "epochs": 5,
            "validation": 0.0,
        },
        rate=_classic_rate,
    ),
}
