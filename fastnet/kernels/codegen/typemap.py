"""Numba's types for the names in `kernels.language`, and the way that a primitive gets its IR.

Numba first *types* each call, and then *lowers* it to LLVM IR. `implements` registers both steps.
The end of this file lets kernels read and write the fields of a `structs.Struct`.
"""

import ctypes
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any, get_args, get_origin, get_type_hints

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils, imputils
from numba.core.base import BaseContext
from numba.core.types import Type
from numba.core.typing import Signature, templates
from numba.extending import lower_builtin, lower_cast, models, register_model

from fastnet.kernels.language import Entry, Mask, Pointer, Vec
from fastnet.kernels.machine import LANES
from fastnet.kernels.structs import FIELD_TYPES, Struct

FLOAT, INT, LONG, BYTE = ir.FloatType(), ir.IntType(32), ir.IntType(64), ir.IntType(8)
VECTOR = ir.VectorType(FLOAT, LANES)

Emitter = Callable[..., Value]  # It takes a builder and values, writes IR, and returns any result.


class Register(Type):
    """The Numba type of one vector register: a Vec or a Mask."""

    def __init__(self, name: str, element: ir.Type) -> None:
        self.element = element
        super().__init__(name)


class StructReference(Type):
    """The Numba type of a pointer to a Struct."""

    def __init__(self, layout: type[Struct]) -> None:
        self.layout = layout
        super().__init__(f"fastnet.{layout.__name__}")

    def field_type(self, name: str) -> Any:
        return numba_type(FIELD_TYPES[self.layout][name])


@register_model(Register)
class RegisterModel(models.PrimitiveModel):
    def __init__(self, manager: object, kind: Register) -> None:
        super().__init__(manager, kind, ir.VectorType(kind.element, LANES))


register_model(StructReference)(models.OpaqueModel)

VEC, MASK = Register("fastnet.Vec", FLOAT), Register("fastnet.Mask", ir.IntType(1))
_SIMPLE_TYPES = {
    int: types.int64,
    Entry: types.int64,
    float: types.float64,
    type(None): types.void,
    Vec: VEC,
    Vec | float: VEC,
    Mask: MASK,
}


def numba_type(annotation: Any) -> Any:
    """Return the Numba type for an annotation, or None if it admits several types."""
    if annotation in _SIMPLE_TYPES:
        return _SIMPLE_TYPES[annotation]
    if get_origin(annotation) is tuple:
        return types.Tuple([numba_type(member) for member in get_args(annotation)])
    if annotation is object or get_origin(annotation) is Pointer:
        return None
    if issubclass(annotation, Pointer):
        return types.CPointer(getattr(types, annotation.dtype))
    if issubclass(annotation, Struct):
        return StructReference(annotation)
    members = [numba_type(member) for member in get_type_hints(annotation).values()]
    return types.BaseTuple.from_types(members, annotation)


def declared_signature(function: Callable[..., object]) -> tuple[Type, list[Type]]:
    hints = get_type_hints(function)
    parameters = inspect.signature(function).parameters
    return numba_type(hints["return"]), [numba_type(hints[name]) for name in parameters]


def define(key: object, typer: Callable[..., Signature], emit: Emitter, *matches: object) -> None:
    """Type calls of `key` with `typer(*types)` and generate them with `emit(builder, *values)`."""

    def generic(_: object, arguments: Sequence[Type], keywords: object) -> Signature:
        return None if keywords else typer(*map(types.unliteral, arguments))

    def lower(
        context: BaseContext, builder: IRBuilder, signature: Signature, values: list[Value]
    ) -> Value:
        result = emit(builder, *values)
        if signature.return_type == types.void:
            return context.get_dummy_value()
        if isinstance(result, tuple):
            return context.make_tuple(builder, signature.return_type, result)
        wanted = context.get_value_type(signature.return_type)
        return result if result.type == wanted else builder.bitcast(result, wanted)

    template = type("Primitive", (templates.AbstractTemplate,), {"key": key, "generic": generic})
    templates.infer_global(key, types.Function(template))
    lower_builtin(key, *(matches or [types.VarArg(types.Any)]))(lower)


def implements(key: Any, declaration: Any = None) -> Callable[[Emitter], Emitter]:
    """Give a declared primitive its IR. Arguments are cast to the annotated types."""
    result, parameters = declared_signature(declaration or key)

    def typer(*given: Type) -> Signature:
        wanted = parameters + [None] * (len(given) - len(parameters))
        return result(*(kind or actual for kind, actual in zip(wanted, given, strict=False)))

    def register(emit: Emitter) -> Emitter:
        define(key, typer, emit)
        return emit

    return register


def splat(builder: IRBuilder, value: Value, lanes: int = LANES) -> Value:
    """Return a vector that has `value` in every lane."""
    empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, value, INT(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(INT, lanes), None))


def call_symbol(builder: IRBuilder, name: str, result: ir.Type, *values: Value) -> Value:
    """Call a function or an LLVM intrinsic by its name."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


@lower_cast(types.Number, Register)
def _fill_lanes(
    context: BaseContext, builder: IRBuilder, source: Type, _: Type, value: Value
) -> Value:
    return splat(builder, context.cast(builder, value, source, types.float32))


def _field_pointer(
    context: BaseContext, builder: IRBuilder, kind: StructReference, base: Value, name: str
) -> Value:
    field = context.get_value_type(kind.field_type(name))
    offset = getattr(kind.layout, name).offset
    return builder.bitcast(builder.gep(base, [LONG(offset)]), field.as_pointer())


@templates.infer_getattr
class FieldTypes(templates.AttributeTemplate):
    key = StructReference

    def generic_resolve(self, kind: StructReference, name: str) -> object:
        return kind.field_type(name)


@imputils.lower_getattr_generic(StructReference)
def _read_field(
    context: BaseContext, builder: IRBuilder, kind: StructReference, base: Value, name: str
) -> Value:
    return builder.load(_field_pointer(context, builder, kind, base, name))


@imputils.lower_setattr_generic(StructReference)
def _write_field(
    context: BaseContext, builder: IRBuilder, signature: Signature, values: list[Value], name: str
) -> None:
    kind, given = signature.args
    value = context.cast(builder, values[1], given, kind.field_type(name))
    builder.store(value, _field_pointer(context, builder, kind, values[0], name))


@templates.infer_global(operator.getitem)
class Neighbour(templates.AbstractTemplate):
    """Types `record[i]`, which is the struct that lies i places further on in an array."""

    def generic(self, arguments: Sequence[Type], _: object) -> Signature:
        kind = arguments[0]
        return kind(kind, types.int64) if isinstance(kind, StructReference) else None


@lower_builtin(operator.getitem, StructReference, types.int64)
def _neighbour(_: object, builder: IRBuilder, signature: Signature, values: list[Value]) -> Value:
    size = ctypes.sizeof(signature.return_type.layout)
    return builder.gep(values[0], [builder.mul(values[1], LONG(size))])
