"""Recipes: named sets of defaults for the ordinary options. Any option overrides its recipe."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Recipe(NamedTuple):
    defaults: dict[str, Any]
    rate: Callable[[Mapping[str, Any]], float | None] = lambda _: None  # from the other options


def _classic_rate(chosen: Mapping[str, Any]) -> float | None:
    exact = chosen.get("backprop", "exact") == "exact"
    rates = {"squared": 0.3 if exact else 0.1, "naive": 0.3 if exact else 0.03}
    if chosen["optimizer"] != "sgd" or chosen["loss"] not in rates or chosen["output"] == "linear":
        return None
    return rates[chosen["loss"]] * (1 - float(chosen.get("momentum", 0)))


RECIPES = {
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
        _classic_rate,
    )
}
