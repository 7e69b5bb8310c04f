"""Recipes: named sets of defaults for the ordinary options. Any option overrides its recipe."""

from bisect import bisect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from fastnet.losses.definition import CLASSIFICATION
from fastnet.losses.family import MIXTURE, SQUARED, find_error_function

Chosen = Mapping[str, Any]


class Recipe(NamedTuple):
    defaults: dict[str, Any]
    # From the other options and the numbers of rows and columns.
    sized: Callable[[Chosen, int, int], dict[str, Any]] = lambda *_: {}
    rate: Callable[[Chosen], float | None] = lambda _: None


class Effort(NamedTuple):
    bins: int
    epochs: int
    fewest_steps: int
    most_steps: int
    fewest_epochs: int
    most_epochs: int = 150
    rows_per_bin: int = 40


# Detail and length add as much noise to one net as they take bias away. A mean cancels the noise.
FULL_EFFORT = Effort(bins=40, epochs=45, fewest_steps=1000, most_steps=6000, fewest_epochs=8)
LIGHT_EFFORT = Effort(bins=24, epochs=12, fewest_steps=350, most_steps=1200, fewest_epochs=3)
# A density keeps gaining from detail long after a mean has settled.
MIXTURE_EFFORT = Effort(48, 45, 1400, 7500, 8, most_epochs=200)
HANDWRITING_EPOCHS, HANDWRITING_SAMPLES = 23, 400_000
HANDWRITING_MANY_ROWS = 20_000
LONG_RUN_SAMPLES = 3_000_000


def friction(chosen: Chosen) -> float:
    """Return the share of its velocity that SGD loses at a step. Default rates follow it."""
    return 1 - float(chosen.get("momentum", 0)) or 0.001  # A momentum of 1 still needs a rate.


def _classic_rate(chosen: Chosen) -> float | None:
    exact = chosen.get("backprop", "exact") == "exact"
    rates = {"squared": 0.3 if exact else 0.1, "naive": 0.3 if exact else 0.03}
    if chosen["optimizer"] != "sgd" or chosen["loss"] not in rates or chosen["output"] == "linear":
        return None
    return rates[chosen["loss"]] * friction(chosen)


def _table_sizes(chosen: Chosen, rows: int, columns: int) -> dict[str, Any]:
    members = chosen.get("members", 10 if rows < 8000 else 6 if rows < 200_000 else 4)
    # With no rows to choose an epoch or a temperature, only caution keeps a classifier honest.
    is_unchecked = chosen["task"] == CLASSIFICATION and chosen.get("validation") == 0
    effort = FULL_EFFORT if members > 1 and not is_unchecked else LIGHT_EFFORT
    net = {"hidden": (64, 64), "activation": ("relu",)}
    dropout = 0.2 if chosen["task"] == CLASSIFICATION else 0.1
    if find_error_function(chosen.get("loss", SQUARED)) is MIXTURE:
        net = {"hidden": (32 if rows < 3000 else 64,) * 3, "activation": ("silu",)}
        if members > 1:
            is_short_curve = columns == 1 and rows < 200  # which fine bins would only roughen
            effort = MIXTURE_EFFORT._replace(rows_per_bin=40 if is_short_curve else 12)
        dropout = dropout if rows < 12_000 else 0.03
    # It follows a useless weight's mean gradient, as a share of the noise in a batch.
    sparsity = min(4.5 / rows**0.5, 0.1) * (2 if is_unchecked else 1)
    usual_batch = 32 << bisect((500, 1200, 12_000), rows)
    batch = chosen.get("batch_size", usual_batch)
    batch_rows = rows if batch == "full" else batch
    steps = rows * 4 // (5 * batch_rows) + 1  # in an epoch, with about a fifth held out
    most_epochs = min(max(effort.most_steps // steps, effort.fewest_epochs), effort.most_epochs)
    return net | {
        "members": members,
        "bins": min(rows // max(effort.rows_per_bin, 2 * columns) + 1, effort.bins),
        "batch_size": batch,
        "epochs": min(max(effort.epochs, effort.fewest_steps // steps), most_epochs),
        "dropout": dropout,
        "sparsity": sparsity * min(batch_rows / usual_batch, 1) ** 0.5,
        "relax": not chosen.keys() & {"dropout", "weight_decay", "sparsity"},
    }


def _is_sigmoid(chosen: Chosen) -> bool:
    return set(chosen.get("activation", ["sigmoid"])) == {"sigmoid"}


def _handwriting_sizes(chosen: Chosen, rows: int, columns: int) -> dict[str, Any]:
    """Distorted rows never repeat, so a small set gains from many more epochs."""
    is_adam = chosen.get("optimizer", "adam") == "adam"
    epochs = min(max(HANDWRITING_SAMPLES // rows, HANDWRITING_EPOCHS), 500)
    is_long = chosen.get("epochs", epochs) * rows > LONG_RUN_SAMPLES
    # A large set does not overfit, and held-out rows would only pick an early epoch by luck.
    keeps_last = rows > HANDWRITING_MANY_ROWS and "patience" not in chosen
    return ({"validation": 0.0} if keeps_last else {}) | {
        "epochs": epochs,
        "distort": 1.3 if is_long else 1.0,
        "batch_size": 32 << bisect((1000, 4000), rows) + is_long,
        "weight_decay": (0.025 if _is_sigmoid(chosen) else 0.1) * is_adam,
    }


def _handwriting_rate(chosen: Chosen) -> float | None:
    if chosen.get("optimizer", "adam") != "adam":
        return None
    share = 1 if chosen["batch_size"] == "full" else min(chosen["batch_size"] / 256, 1) ** 0.5
    return float(f"{(0.015 if _is_sigmoid(chosen) else 0.003) * share:.2g}")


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
