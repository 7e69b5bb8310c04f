"""Recipes: named presets, each a set of defaults for the ordinary options.

An option that the caller gives overrides the recipe. "plain" adds nothing. "table" is an ensemble
of small nets for tabular data; each net is a *member*, and each numeric column is cut into *bins*
for a piecewise-linear encoding. "handwriting" trains on randomly distorted images. "classic" is the
textbook net, with squared error and per-sample SGD.
"""

from bisect import bisect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from fastnet.losses.definition import CLASSIFICATION, ErrorFunction

Chosen = Mapping[str, Any]  # The options decided so far. Importing `Choices` would be a cycle.
Defaults = dict[str, object]


class Recipe(NamedTuple):
    """A preset: fixed `defaults`, and two functions for those that must be computed."""

    defaults: Defaults
    # This takes the other options, the loss and the numbers of rows and columns, and returns the
    # defaults that depend on them.
    sized: Callable[[Chosen, ErrorFunction, int, int], Defaults] = lambda *_: {}
    # This returns the learning rate, or None to leave it to `settling.default_rate`.
    rate: Callable[[Chosen], float | None] = lambda _: None


class Effort(NamedTuple):
    """The table recipe's budget: how many bins it uses, and how long it trains."""

    bins: int  # the most bins for a column
    epochs: int  # the usual number of epochs, which the next four fields override
    fewest_steps: int  # A small table gets more epochs, to reach about this many updates.
    most_steps: int  # A large table gets fewer epochs, to stay within this many updates.
    fewest_epochs: int  # `most_steps` never cuts the epochs below this.
    most_epochs: int = 150  # No table gets more epochs than this.
    rows_per_bin: int = 40  # A small table gets fewer bins, so that each has about this many rows.


# In a single net, more bins and epochs add as much variance as they remove bias. Averaging an
# ensemble cancels the variance, so an ensemble gets the larger budget.
ENSEMBLE_EFFORT = Effort(bins=40, epochs=45, fewest_steps=1000, most_steps=6000, fewest_epochs=8)
LIGHT_EFFORT = Effort(bins=24, epochs=12, fewest_steps=350, most_steps=1200, fewest_epochs=3)
# A Gaussian mixture learns a whole density, which gains from more detail than a mean does.
MIXTURE_EFFORT = Effort(48, 45, 1400, 7500, 8, most_epochs=200, rows_per_bin=12)
HANDWRITING_EPOCHS = 23  # The handwriting recipe trains for at least this many epochs.
HANDWRITING_SAMPLES = 400_000  # A small set gets more epochs, until it has seen this many rows.
HANDWRITING_MANY_ROWS = 20_000  # With more rows than this, none are held out for validation.
# Above this many rows x epochs, the handwriting recipe distorts more and doubles its batch.
LONG_RUN_SAMPLES = 3_000_000


def friction(chosen: Chosen) -> float:
    """Return 1 - momentum, the share of its velocity that SGD loses at each step.

    Momentum lengthens the steps by about 1 / friction, so default learning rates shrink with it.
    """
    return 1 - float(chosen["momentum"]) or 0.001  # A momentum of 1 still needs a rate.


def is_sigmoid(chosen: Chosen) -> bool:
    """Tell whether sigmoid is the only hidden activation."""
    return set(chosen["activation"]) == {"sigmoid"}


def _classic_rate(chosen: Chosen) -> float | None:
    """Return the classic recipe's learning rate, or None for options that it has no rate for."""
    rates = {"squared": 0.1, "naive": 0.03}
    if chosen["optimizer"] != "sgd" or chosen["loss"] not in rates or chosen["output"] == "linear":
        return None
    rate = 0.3 if chosen["backprop"] == "exact" else rates[chosen["loss"]]
    return rate * friction(chosen)


def _table_sizes(chosen: Chosen, function: ErrorFunction, rows: int, columns: int) -> Defaults:
    """Return the table recipe's defaults for a table of this size."""
    members = chosen.get("members", (10, 6, 4)[bisect((8000, 200_000), rows)])
    # Without validation rows, a classifier can neither pick its best epoch nor calibrate its
    # probabilities. To limit overfitting, it gets the light budget and twice the L1 penalty.
    lacks_validation = chosen["task"] == CLASSIFICATION and chosen["validation"] == 0
    effort = ENSEMBLE_EFFORT if members > 1 and not lacks_validation else LIGHT_EFFORT
    net: Defaults = {"hidden": (64, 64), "activation": ("relu",)}
    dropout = 0.2 if chosen["task"] == CLASSIFICATION else 0.1
    if function.has_components:  # The loss is a mixture's likelihood.
        net = {"hidden": (32 if rows < 3000 else 64,) * 3, "activation": ("silu",)}
        dropout = dropout if rows < 12_000 else 0.03
        if members > 1:
            is_short_curve = columns == 1 and rows < 200  # Fine bins would only roughen it.
            effort = MIXTURE_EFFORT._replace(rows_per_bin=40) if is_short_curve else MIXTURE_EFFORT
    # `sparsity` is an L1 penalty. It is set near the mean gradient of a useless weight, as a share
    # of the noise in a batch's gradient, so it falls with the square root of the number of rows.
    sparsity = min(4.5 / rows**0.5, 0.1) * (2 if lacks_validation else 1)
    if chosen["optimizer"] == "sgd":  # Its steps are far smaller, so the penalty would undo them.
        sparsity = 0.0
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
        # `relax` lets these three fade in a low-noise regression, unless the caller set any of
        # them.
        "relax": not any(name in chosen for name in ("dropout", "weight_decay", "sparsity")),
    }


def _handwriting_sizes(
    chosen: Chosen, function: ErrorFunction, rows: int, columns: int
) -> Defaults:
    """Return the handwriting recipe's defaults for this many images.

    Distorted images never repeat, so a small set gains from many more epochs.
    """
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
    """Return Adam's rate. Below 256 rows, it is in proportion to the batch size's square root."""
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
