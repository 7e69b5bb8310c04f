"""Symbolic arrays, which record the NumPy operations that are applied to them as ONNX nodes.

To export an encoder, or the step from the nets' outputs to a prediction, fastnet runs its ordinary
NumPy code on a `Traced` array. So each formula is written only once.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from fastnet.base.types import Indices, RawArray
from fastnet.errors import NotExportableError

# The number of rows is unknown during export, so shapes have 0 in its place. NumPy can then work
# out each result's shape and type by running the operation on empty arrays.
ROWS = 0
PREFIX = "fastnet:"  # This keeps the graph's own names apart from those of the user's columns.
# The NumPy ufuncs that map to a single ONNX operator. COMPOSED, below, has the other functions.
OPERATORS: dict[np.ufunc, str] = {
    **{np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.divide: "Div", np.power: "Pow"},
    **{np.negative: "Neg", np.absolute: "Abs", np.sign: "Sign", np.rint: "Round"},
    **{np.exp: "Exp", np.log: "Log", np.sqrt: "Sqrt", np.tanh: "Tanh", np.sin: "Sin"},
    **{np.maximum: "Max", np.minimum: "Min", np.less: "Less", np.greater: "Greater"},
    **{np.equal: "Equal", np.bitwise_or: "Or", np.matmul: "MatMul"},
}


def element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    """An ONNX graph under construction."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.inputs: list[ValueInfoProto] = []
        self.outputs: list[ValueInfoProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = None, name: str = "") -> str:
        """Add a constant, and return its name."""
        if np.size(values) == 0:
            raise NotExportableError("a formula that needs the number of rows")
        name = name or f"{PREFIX}constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def add(
        self, operator: str, inputs: Sequence[ArrayLike], like: RawArray, **attributes: Any
    ) -> Traced:
        """Add one node, and return its result, which has the shape and type of `like`."""
        names = [each.name if isinstance(each, Traced) else self.constant(each) for each in inputs]
        name = f"{PREFIX}{operator}{len(self.nodes)}"
        results = [name, f"{name}.places"] if operator == "TopK" else [name]
        self.nodes.append(helper.make_node(operator, names, results, name, **attributes))
        return Traced(self, name, like)

    def input(self, name: str, dtype: DTypeLike, width: int, rows: str = "n") -> Any:
        """Add an input, and return a `Traced` that formulas can use in place of an array."""
        self.inputs.append(helper.make_tensor_value_info(name, element_type(dtype), [rows, width]))
        return Traced(self, name, np.empty((ROWS, width), dtype))

    def output(self, name: str, values: Any) -> None:
        """Add an output. `values` is a `Traced`, though its formula is typed for arrays."""
        self.nodes.append(helper.make_node("Identity", [values.name], [name], name))
        shape = ["n", *values.shape[1:]]
        self.outputs.append(helper.make_tensor_value_info(name, element_type(values.dtype), shape))


def _like(value: ArrayLike) -> Any:
    """Return what NumPy should be given in place of `value` to work out a result's shape."""
    return value.like if isinstance(value, Traced) else value


def _cast(value: ArrayLike, dtype: DTypeLike) -> ArrayLike:
    return value.astype(dtype) if isinstance(value, Traced) else np.asarray(value, dtype)


class Traced(NDArrayOperatorsMixin):
    """A tensor of the graph that acts like a NumPy array. Each operation on it adds a node.

    It holds no values. `like` is an empty array with its shape and type.
    """

    def __init__(self, graph: Graph, name: str, like: RawArray) -> None:
        self.graph = graph
        self.name = name
        self.like = like
        self.shape, self.dtype, self.ndim = like.shape, like.dtype, like.ndim

    def __array__(self, *_: object, **__: object) -> RawArray:
        raise NotExportableError("a formula that needs its values at once")

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: ArrayLike, **_: object
    ) -> object:
        """Record a ufunc as a node. `out=` is ignored, so `a += b` acts as `a = a + b`."""
        if method != "__call__":
            raise NotExportableError(f"a formula with {method}")
        if ufunc not in OPERATORS:
            return self.__array_function__(ufunc, (), inputs, {})
        likes = list(map(_like, inputs))
        dtype = np.result_type(*likes)
        return self.graph.add(OPERATORS[ufunc], [_cast(x, dtype) for x in inputs], ufunc(*likes))

    def __array_function__(
        self,
        function: Callable[..., object],
        _: object,
        arguments: Iterable[object],
        keywords: Mapping[str, object],
    ) -> object:
        if function not in COMPOSED:
            raise NotExportableError(f"a formula with {function.__name__}")
        return COMPOSED[function](*arguments, **keywords)

    def apply(
        self, operator: str, *others: ArrayLike, like: RawArray | None = None, **attributes: object
    ) -> Traced:
        """Add a node whose first input is this tensor. By default its result has the same shape."""
        like = self.like if like is None else like
        return self.graph.add(operator, [self, *others], like, **attributes)

    def __len__(self) -> int:
        return len(self.like)

    def __iter__(self) -> Iterator[Traced]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Traced:
        keys = [each for each in np.index_exp[key] if each is not None]
        part = self
        if keys and keys[0] is Ellipsis:
            keys[:1] = [slice(None)] * (self.ndim + 1 - len(keys))
        for axis, each in reversed(list(enumerate(keys))):
            if not (isinstance(each, slice) and each == slice(None)):
                indices = np.arange(part.shape[axis], dtype=np.int64)[each]
                part = part.apply("Gather", indices, like=part.like.take(indices, axis), axis=axis)
        return part.reshape(*self.like[key].shape)

    def astype(self, dtype: DTypeLike, order: str = "K") -> Traced:
        if self.dtype == dtype:
            return self
        return self.apply("Cast", like=self.like.astype(dtype), to=element_type(dtype))

    def copy(self) -> Traced:
        return self

    def reshape(self, *shape: int) -> Traced:
        if shape == self.shape:
            return self
        sizes = np.array([-1 if size == ROWS else size for size in shape], np.int64)
        return self.apply("Reshape", sizes, like=self.like.reshape(shape))

    def transpose(self, *axes: int) -> Traced:
        return self.apply("Transpose", like=self.like.transpose(axes), perm=axes)

    def swapaxes(self, first: int, second: int) -> Traced:
        others = {first: second, second: first}
        return self.transpose(*(others.get(axis, axis) for axis in range(self.ndim)))

    def clip(self, low: ArrayLike, high: ArrayLike | None) -> ArrayLike:
        raised = np.maximum(self, low)
        return raised if high is None else np.minimum(raised, high)

    def _reduced(self, axis: int, keepdims: bool) -> RawArray:
        """Return an empty array with the shape that a reduction over `axis` gives."""
        like = self.like.take([0], axis)
        return like if keepdims else like.squeeze(axis)

    def max(self, axis: int, keepdims: bool = False) -> Traced:
        like = self._reduced(axis, keepdims)
        return self.apply("ReduceMax", like=like, axes=[axis % self.ndim], keepdims=int(keepdims))

    def sum(self, axis: int, keepdims: bool = False) -> Traced:
        like = self._reduced(axis, keepdims)
        axes = np.array([axis % self.ndim], np.int64)
        return self.apply("ReduceSum", axes, like=like, keepdims=int(keepdims))

    def argmax(self, axis: int) -> Traced:
        return self.apply("ArgMax", like=self.like.argmax(axis), axis=axis, keepdims=0)


def look_up(table: RawArray, indices: Indices | Traced) -> RawArray:
    """Record `table[indices]`, which NumPy gives no way to intercept."""
    assert isinstance(indices, Traced)
    return cast(RawArray, indices.graph.add("Gather", [table, indices], table[indices.like]))


def _where(mask: Traced, *choices: ArrayLike) -> Traced:
    like = np.where(mask.like, *map(_like, choices))
    return mask.apply("Where", *(_cast(each, like.dtype) for each in choices), like=like)


def _hstack(parts: Sequence[Traced]) -> Traced:
    like = np.hstack([each.like for each in parts])
    return parts[0].graph.add("Concat", [each.astype(like.dtype) for each in parts], like, axis=1)


def _split(whole: Traced, count: int, axis: int) -> list[Traced]:
    runs = np.split(np.arange(whole.shape[axis]), count)
    return [whole[(*[slice(None)] * axis, run)] for run in runs]


def _sort(values: Traced, axis: int = -1) -> Traced:
    return values.apply("TopK", np.array([values.shape[axis]], np.int64), axis=axis, largest=0)


# The NumPy functions that need more than an entry in OPERATORS. Some, such as floor and cos, have
# an ONNX operator, but are built from others because many runtimes lack it for float64.
COMPOSED: dict[object, Callable[..., object]] = {
    np.where: _where,
    np.hstack: _hstack,
    np.split: _split,
    np.sort: _sort,
    np.floor: lambda values: (nearest := np.rint(values)) - (nearest > values),
    np.zeros_like: lambda values: values * 0,
    np.full_like: lambda values, fill: values * 0 + fill,
    np.isnan: lambda values: (values == values).apply("Not"),
    np.cos: lambda angle: np.sin(angle + math.pi / 2),
    np.log1p: lambda values: np.log(1 + values),
    np.hypot: lambda a, b: np.sqrt(a * a + b * b),
    np.remainder: lambda a, b: a - np.floor(a / b) * b,
    np.copysign: lambda size, sign: np.where(sign < 0, -abs(size), abs(size)),
    np.logaddexp: lambda a, b: np.maximum(a, b) + np.log1p(np.exp(-abs(a - b))),
}
