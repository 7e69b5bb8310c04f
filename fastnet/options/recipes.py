"""Recipes: named sets of defaults for the ordinary options. Any option overrides its recipe."""

from bisect import bisect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from fastnet.losses.definition import CLASSIFICATION, ErrorFunction

Chosen = Mapping[str, Any]


class Recipe(NamedTuple):
    defaults: dict[str, Any]
    # From the other options and the number of rows.
    sized: Callable[[Chosen, int], dict[str, Any]] = lambda *_: {}
    rate: Callable[[Chosen, ErrorFunction], float | None] = lambda *_: None


def _classic_rate(chosen: Chosen, _: ErrorFunction) -> float | None:
    exact = chosen.get("backprop", "exact") == "exact"
    rates = {"squared": 0.3 if exact else 0.1, "naive": 0.3 if exact else 0.03}
    if chosen["optimizer"] != "sgd" or chosen["loss"] not in rates or chosen["output"] == "linear":
        return None
    return rates[chosen["loss"]] * (1 - float(chosen.get("momentum", 0)))


def _table_sizes(chosen: Chosen, rows: int) -> dict[str, Any]:
    batch_rows = 32 << bisect((500, 1200, 12_000), rows)
    steps = -(-rows * 4 // (5 * batch_rows))
    return {
        "members": 10 if rows < 8000 else 6 if rows < 200_000 else 4,
        "bins": min(rows // 40 + 1, 40),
        "batch_size": batch_rows,
        "epochs": min(max(45, -(-1000 // steps)), max(6000 // steps, 8), 150),
        "dropout": 0.2 if chosen["task"] == CLASSIFICATION else 0.1,
        "sparsity": min(4.5 / rows**0.5, 0.1),
        "relax": not chosen.keys() & {"dropout", "weight_decay", "sparsity"},
    }


def _table_rate(chosen: Chosen, function: ErrorFunction) -> float | None:
    return function.adam_rate if chosen.get("optimizer", "adam") == "adam" else None


RECIPES = {
    "plain": Recipe({}),
    "table": Recipe(
        {
            "hidden": (64, 64),
            "activation": ("relu",),
            "init": "small",
            "gates": True,
            "calibrate": True,
        },
        _table_sizes,
        _table_rate,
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
