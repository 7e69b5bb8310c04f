"""A net is a list of layers, each with named groups of parameters."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastnet.base.types import Array
from fastnet.errors import InputError

# This has an array for each group of each layer: its values, their gradient, or a moment.
Parameters = list[dict[str, Array]]


class Group(NamedTuple):
    """Parameters that share a learning rate and penalties."""

    values: Array
    rate: float = 1.0  # a factor on the schedule's rate; 0 holds them fixed
    decay: float = 0.0  # decoupled weight decay: a step multiplies them by 1 - rate * decay
    l2: float = 0.0  # an L2 penalty: the gradient gains l2 * values / the batch's rows
    # This is a decoupled L1 penalty: a step moves the values towards 0 by rate * sparsity. Adam
    # divides a gradient by its root mean square. So under Adam, a value stays away from 0 only if
    # its mean gradient is over this fraction of that, whatever the scale of the loss.
    sparsity: float = 0.0

    @property
    def settings(self) -> tuple[float, ...]:
        """Every field but the values."""
        return self.rate, self.decay, self.l2, self.sparsity

    @property
    def is_penalised(self) -> bool:
        return bool(self.decay or self.l2 or self.sparsity)


class Layer(NamedTuple):
    # The groups are "weights", fan_in x fan_out, and "biases". A binned first layer also has
    # "gates", a learned multiplier for each column.
    groups: dict[str, Group]
    activation: str | None = None  # None for the output layer, which has a link instead
    dropout: float = 0.0


class Net(NamedTuple):
    layers: list[Layer]

    @property
    def parameters(self) -> Parameters:
        return [{name: each.values for name, each in layer.groups.items()} for layer in self.layers]

    @property
    def widths(self) -> tuple[int, ...]:
        """The number of inputs, and then each layer's number of units."""
        weights = self.values("weights")
        return (weights[0].shape[0], *(each.shape[1] for each in weights))

    @property
    def binned_columns(self) -> int:
        """How many columns the first layer reads through bins, or 0. Each has one gate."""
        gates = self.layers[0].groups.get("gates")
        return len(gates.values) if gates else 0

    def values(self, group: str) -> list[Array]:
        return [layer.groups[group].values for layer in self.layers]

    def with_parameters(self, parameters: Parameters) -> Net:
        layers = []
        for layer, arrays in zip(self.layers, parameters, strict=True):
            groups = {key: Group(arrays[key], *each.settings) for key, each in layer.groups.items()}
            layers.append(Layer(groups, layer.activation, layer.dropout))
        return Net(layers)


def by_layer(weights: Sequence[Array], biases: Sequence[Array]) -> Parameters:
    """Turn a list of weights and a list of biases into `Parameters`."""
    if len(weights) != len(biases):
        raise InputError(f"there are {len(weights)} layers of weights, but {len(biases)} of biases")
    return [{"weights": w, "biases": b} for w, b in zip(weights, biases, strict=True)]


def by_group(parameters: Parameters) -> tuple[list[Array], list[Array]]:
    """Turn `Parameters` into a list of weights and a list of biases."""
    return [each["weights"] for each in parameters], [each["biases"] for each in parameters]


def check_shapes(parameters: Parameters, widths: tuple[int, ...], gate_count: int = 0) -> None:
    wanted: dict[str, list[tuple[int, ...]]] = {
        "weights": list(pairwise(widths)),
        "biases": [(width,) for width in widths[1:]],
        "gates": [(gate_count,)] if gate_count else [],
    }
    for name, shapes in wanted.items():
        if (found := [layer[name].shape for layer in parameters if name in layer]) != shapes:
            raise InputError(f"{name} must have shapes {shapes} for this net, not {found}")


def check_parameters(parameters: Parameters, widths: tuple[int, ...], gate_count: int = 0) -> None:
    check_shapes(parameters, widths, gate_count)
    for name, array in (each for layer in parameters for each in layer.items()):
        if array.dtype != np.float32 or not np.isfinite(array).all():
            raise InputError(f"{name} must be finite float32 numbers")


def side_by_side(nets: Sequence[Parameters]) -> Parameters:
    """Join nets into one whose z is the mean of theirs. They share only inputs and outputs."""
    if len(nets) == 1:  # A large net is not worth copying.
        return nets[0]
    joined = []
    last = len(nets[0]) - 1
    for depth, layers in enumerate(zip(*nets, strict=True)):
        rows, columns = layers[0]["weights"].shape
        count = len(layers)
        shape = rows * (count if depth else 1), columns * (count if depth < last else 1)
        weights, biases = np.zeros(shape, np.float32), np.zeros(shape[1], np.float32)
        for index, layer in enumerate(layers):
            top, left = index * rows % shape[0], index * columns % shape[1]
            fraction = 1 / count if depth == last else 1
            weights[top : top + rows, left : left + columns] += fraction * layer["weights"]
            biases[left : left + columns] += fraction * layer["biases"]
        joined.append({"weights": weights, "biases": biases})
    return joined


def pooled(z: Array) -> Array:
    """Return the mean over the first axis, which runs over an ensemble's members."""
    mean: Array = z[0] if len(z) == 1 else reduce(np.add, z) / np.float32(len(z))
    return mean
