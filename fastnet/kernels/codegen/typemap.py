"""Numba types for the kernel vocabulary, and the way a primitive gets its IR."""

import ctypes
import inspect
import operator
from collections.abc import Callable
from typing import Any, get_args, get_origin, get_type_hints

from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils
from numba.core.typing import templates
from numba.extending import lower_builtin, lower_cast, models, register_model

from fastnet.kernels.language import Entry, Mask, Pointer, Vec
from fastnet.kernels.machine import LANES
from fastnet.kernels.structs import FIELD_TYPES, Struct

FLOAT, INT, LONG, BYTE = ir.FloatType(), ir.IntType(32), ir.IntType(64), ir.IntType(8)
VECTOR = ir.VectorType(FLOAT, LANES)

Emitter = Callable[..., Any]


class Register(types.Type):
    def __init__(self, name: str, element: ir.Type) -> None:
        self.element = element
        super().__init__(name)


class StructReference(types.Type):
    def __init__(self, layout: type[Struct]) -> None:
        self.layout = layout
        super().__init__(f"fastnet.{layout.__name__}")


@register_model(Register)
class RegisterModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Register) -> None:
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
    """The Numba type for an annotation, or None where it admits several."""
    if annotation in _SIMPLE_TYPES:
        return _SIMPLE_TYPES[annotation]
    if get_origin(annotation) is tuple:
        return types.Tuple([numba_type(member) for member in get_args(annotation)])
    if annotation is Any or get_origin(annotation) is Pointer:
        return None
    if issubclass(annotation, Pointer):
        return types.CPointer(getattr(types, annotation.dtype))
    if issubclass(annotation, Struct):
        return StructReference(annotation)
    members = [numba_type(member) for member in get_type_hints(annotation).values()]
    return types.BaseTuple.from_types(members, annotation)


def declared_signature(function: Callable[..., Any]) -> tuple[Any, list[Any]]:
    hints = get_type_hints(function)
    parameters = inspect.signature(function).parameters
    return numba_type(hints["return"]), [numba_type(hints[name]) for name in parameters]


def define(key: Any, typer: Callable[..., Any], emit: Emitter, *matches: Any) -> None:
    """Type calls of `key` with `typer(*types)` and generate them with `emit(builder, *values)`."""

    def generic(_: Any, arguments: Any, keywords: Any) -> Any:
        return None if keywords else typer(*map(types.unliteral, arguments))

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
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

    def typer(*given: Any) -> Any:
        wanted = parameters + [None] * (len(given) - len(parameters))
        return result(*(kind or actual for kind, actual in zip(wanted, given, strict=False)))

    def register(emit: Emitter) -> Emitter:
        define(key, typer, emit)
        return emit

    return register


def splat(builder: ir.IRBuilder, value: ir.Value, lanes: int = LANES) -> ir.Value:
    empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, value, INT(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(INT, lanes), None))


def call_symbol(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


@lower_cast(types.Number, Register)
def _fill_lanes(context: Any, builder: ir.IRBuilder, source: Any, _: Any, value: ir.Value) -> Any:
    return splat(builder, context.cast(builder, value, source, types.float32))


def _field_pointer(context: Any, builder: ir.IRBuilder, kind: Any, base: Any, name: str) -> Any:
    field = context.get_value_type(numba_type(FIELD_TYPES[kind.layout][name]))
    offset = getattr(kind.layout, name).offset
    return builder.bitcast(builder.gep(base, [LONG(offset)]), field.as_pointer())


@templates.infer_getattr
class FieldTypes(templates.AttributeTemplate):
    key = StructReference

    def generic_resolve(self, kind: StructReference, name: str) -> Any:
        return numba_type(FIELD_TYPES[kind.layout][name])


@imputils.lower_getattr_generic(StructReference)
def _read_field(context: Any, builder: ir.IRBuilder, kind: Any, base: Any, name: str) -> Any:
    return builder.load(_field_pointer(context, builder, kind, base, name))


@imputils.lower_setattr_generic(StructReference)
def _write_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    kind, given = signature.args
    value = context.cast(builder, values[1], given, numba_type(FIELD_TYPES[kind.layout][name]))
    builder.store(value, _field_pointer(context, builder, kind, values[0], name))


@templates.infer_global(operator.getitem)
class Neighbour(templates.AbstractTemplate):
    def generic(self, arguments: Any, _: Any) -> Any:
        kind = arguments[0]
        return kind(kind, types.int64) if isinstance(kind, StructReference) else None


@lower_builtin(operator.getitem, StructReference, types.int64)
def _neighbour(_: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
    size = ctypes.sizeof(signature.return_type.layout)
    return builder.gep(values[0], [builder.mul(values[1], LONG(size))])
