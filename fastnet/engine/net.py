"""A net: a list of layers, each with named groups of parameters."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fastnet.base.types import Array
from fastnet.errors import InputError

# An array for each group of each layer: its values, their gradient, or an optimiser's moment.
Parameters = list[dict[str, Array]]


class Group(NamedTuple):
    """Parameters that learn alike."""

    values: Array
    rate: float = 1.0  # times the schedule's; 0 holds them fixed
    decay: float = 0.0  # decoupled: a step multiplies them by 1 - rate * decay
    l2: float = 0.0  # a penalty: they join the gradient, times this over the batch's rows
    # A decoupled L1 penalty: a step moves them towards 0 by rate * sparsity. Under Adam a value
    # then lives only if its mean gradient is that share of its noise, whatever the loss's scale.
    sparsity: float = 0.0


class Layer(NamedTuple):
    # "weights", fan_in x fan_out, and "biases". A first layer on bins has "gates", one a column.
    groups: dict[str, Group]
    activation: str | None = None  # the output layer has a link instead
    dropout: float = 0.0


class Net(NamedTuple):
    layers: list[Layer]

    @property
    def parameters(self) -> Parameters:
        return [{name: each.values for name, each in layer.groups.items()} for layer in self.layers]

    @property
    def widths(self) -> tuple[int, ...]:
        """From the inputs to the outputs."""
        weights = self.values("weights")
        return (weights[0].shape[0], *(each.shape[1] for each in weights))

    @property
    def gates(self) -> int:
        gates = self.layers[0].groups.get("gates")
        return len(gates.values) if gates else 0

    def values(self, group: str) -> list[Array]:
        return [layer.groups[group].values for layer in self.layers]

    def with_parameters(self, parameters: Parameters) -> Net:
        layers = []
        for layer, arrays in zip(self.layers, parameters, strict=True):
            groups = {name: Group(arrays[name], *each[1:]) for name, each in layer.groups.items()}
            layers.append(Layer(groups, layer.activation, layer.dropout))
        return Net(layers)


def by_layer(weights: Sequence[Array], biases: Sequence[Array]) -> Parameters:
    if len(weights) != len(biases):
        raise InputError(f"there are {len(weights)} layers of weights, but {len(biases)} of biases")
    return [{"weights": w, "biases": b} for w, b in zip(weights, biases, strict=True)]


def by_group(parameters: Parameters) -> tuple[list[Array], list[Array]]:
    return [each["weights"] for each in parameters], [each["biases"] for each in parameters]


def check_shapes(parameters: Parameters, widths: tuple[int, ...], gates: int = 0) -> None:
    wanted: dict[str, list[Any]] = {
        "weights": list(pairwise(widths)),
        "biases": [(width,) for width in widths[1:]],
        "gates": [(gates,)] * (gates > 0),
    }
    for name, shapes in wanted.items():
        if (found := [layer[name].shape for layer in parameters if name in layer]) != shapes:
            raise InputError(f"{name} must have shapes {shapes} for this net, not {found}")


def check_parameters(parameters: Parameters, widths: tuple[int, ...], gates: int = 0) -> None:
    check_shapes(parameters, widths, gates)
    for name, array in (each for layer in parameters for each in layer.items()):
        if array.dtype != np.float32 or not np.isfinite(array).all():
            raise InputError(f"{name} must be finite float32 numbers")


def side_by_side(nets: Sequence[Parameters]) -> Parameters:
    """One net whose z is the mean of theirs. They share only the inputs and outputs."""
    if len(nets) == 1:  # a large net is not worth copying
        return nets[0]
    joined, last = [], len(nets[0]) - 1
    for depth, layers in enumerate(zip(*nets, strict=True)):
        (rows, columns), count = layers[0]["weights"].shape, len(layers)
        shape = rows * (count if depth else 1), columns * (count if depth < last else 1)
        weights, biases = np.zeros(shape, np.float32), np.zeros(shape[1], np.float32)
        for index, layer in enumerate(layers):
            top, left = index * rows % shape[0], index * columns % shape[1]
            share = 1 / count if depth == last else 1
            weights[top : top + rows, left : left + columns] += share * layer["weights"]
            biases[left : left + columns] += share * layer["biases"]
        joined.append({"weights": weights, "biases": biases})
    return joined


def pooled(z: Array) -> Array:
    """The mean over the first axis, which runs over members."""
    mean: Array = z[0] if len(z) == 1 else reduce(np.add, z) / np.float32(len(z))
    return mean
