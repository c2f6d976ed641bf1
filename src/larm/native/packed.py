"""Named tuples of arrays and numbers, which compiled code takes by their address.

Numba would unpack all of a tuple's arrays at each call from Python, which outlasts a short text,
and would pass their hundreds of fields to each helper, which doubles the time to compile.
"""

import struct
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

_WORD = ir.IntType(64)
_types: dict[tuple[Any, ...], Any] = {}


class Packed(int):
    """The address of a copy of a tuple's fields. It keeps the tuple's arrays alive."""

    kind: Any
    owned: object


def pack(fields: Any) -> Any:
    """In compiled code the result has the tuple's attributes, and nothing else of a tuple."""
    words, form = list[int](), list[Any]()
    _add(fields, words, form)
    memory = np.array(words, np.uint64)
    packed = Packed(memory.ctypes.data)
    if (key := tuple(form)) not in _types:
        _types[key] = _PackedType(numba.typeof(fields))
    packed.kind, packed.owned = _types[key], (memory, fields)
    return packed


def _add(value: Any, words: list[int], form: list[Any]) -> None:
    """An array is its address, shape and strides. A number is one word."""
    if isinstance(value, np.ndarray):
        words += value.ctypes.data, *value.shape, *value.strides
        flags = value.flags
        form += value.dtype, value.ndim, flags.c_contiguous, flags.writeable
        return
    form.append(type(value))
    if isinstance(value, tuple):
        for field in value:
            _add(field, words, form)
    elif isinstance(value, float | np.floating):
        words += struct.unpack("Q", struct.pack("d", value))
    else:
        words.append(int(value or 0) % 2**64)


def _words_in(kind: Any) -> int:
    if isinstance(kind, types.Array):
        return int(1 + 2 * kind.ndim)
    return sum(map(_words_in, kind.types)) if isinstance(kind, types.BaseTuple) else 1


class _PackedType(types.Type):  # type: ignore[misc]
    def __init__(self, fields: Any) -> None:
        self.fields = fields
        super().__init__(f"packed({fields})")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return "packed", (self.fields,)


@typeof_impl.register(Packed)  # type: ignore[untyped-decorator]
def _type_of(packed: Packed, _: Any) -> Any:
    return packed.kind


@register_model(_PackedType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@unbox(_PackedType)  # type: ignore[untyped-decorator]
def _unbox(_: Any, value: Any, context: Any) -> Any:
    address = context.pyapi.long_as_voidptr(value)
    return NativeValue(context.builder.bitcast(address, _WORD.as_pointer()))


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = _PackedType

    def generic_resolve(self, packed: _PackedType, name: str) -> Any:
        kind = packed.fields.types[packed.fields.fields.index(name)]
        return _PackedType(kind) if isinstance(kind, types.BaseTuple) else kind


@lower_getattr_generic(_PackedType)  # type: ignore[untyped-decorator]
def _get_field(context: Any, builder: Any, packed: _PackedType, start: Any, name: str) -> Any:
    kinds, position = packed.fields.types, packed.fields.fields.index(name)
    kind, offset = kinds[position], sum(map(_words_in, kinds[:position]))
    if isinstance(kind, types.BaseTuple):
        return builder.gep(start, [_WORD(offset)], inbounds=True)
    if kind == types.none:
        return context.get_dummy_value()
    first, *rest = _load(builder, start, range(offset, offset + _words_in(kind)))
    if isinstance(kind, types.Array):
        return _array(context, builder, kind, first, rest)
    if isinstance(kind, types.Float):
        return context.cast(builder, builder.bitcast(first, ir.DoubleType()), types.float64, kind)
    return context.cast(builder, first, types.uint64, kind)


def _load(builder: Any, start: Any, offsets: range) -> Iterator[Any]:
    """The words never change, so their loads may leave any loop."""
    for offset in offsets:
        word = builder.load(builder.gep(start, [_WORD(offset)], inbounds=True))
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
        yield word


def _array(context: Any, builder: Any, kind: Any, address: Any, sizes: list[Any]) -> Any:
    model = context.data_model_manager[kind]
    array, items = model.get_value_type()(None), sizes[0]
    for size in sizes[1 : kind.ndim]:
        items = builder.mul(items, size)
    data = context.get_data_type(kind.dtype)
    scalars = {
        "nitems": items,
        "itemsize": _WORD(context.get_abi_sizeof(data)),
        "data": builder.inttoptr(address, data.as_pointer()),
    }
    for field, value in scalars.items():
        array = builder.insert_value(array, value, model.get_field_position(field))
    for at, size in enumerate(sizes):
        field = model.get_field_position("shape" if at < kind.ndim else "strides")
        array = builder.insert_value(array, size, [field, at % kind.ndim])
    return array
