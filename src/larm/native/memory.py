"""Raw memory, and CPython's strings in it."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from larm.arrays import Ints
from larm.native.compiler import kernel_with_gil
from larm.native.simd import prefetch


@kernel_with_gil
def locate_strings(tuple_address: int, spans: Ints) -> int:
    """Fill in a span for each item of a tuple. Returns where the first non-string is, or -1."""
    for row in range(len(spans)):
        prefetch(_item_of(tuple_address, min(row + 16, len(spans) - 1)))
        address, length, width = _string_at(_item_of(tuple_address, row))
        if length < 0:
            return row
        spans[row, 0], spans[row, 1], spans[row, 2] = address, length, width
    return -1


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def load(_: Any, address: Any, at: Any, bits: Any) -> Any:
    """An item of the array at an address, which holds unsigned integers of so many bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        unit = ir.IntType(bits.literal_value)
        pointer = builder.inttoptr(arguments[0], unit.as_pointer())
        item = builder.load(builder.gep(pointer, [arguments[1]]), align=1)
        return builder.zext(item, ir.IntType(64))

    return types.int64(types.int64, types.int64, bits), generate


@intrinsic  # type: ignore[untyped-decorator]
def _item_of(_: Any, tuple_address: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pyobj = context.get_python_api(builder).pyobj
        items = builder.inttoptr(arguments[0], pyobj)
        item = _call(builder, "PyTuple_GetItem", pyobj, items, arguments[1])
        return builder.ptrtoint(item, ir.IntType(64))

    return types.int64(types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _string_at(_: Any, address: Any) -> Any:
    """An object's (address, length, width), as Numba unboxes a `str`; length -1 for other types."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python, int64 = context.get_python_api(builder), ir.IntType(64)
        item = builder.inttoptr(arguments[0], python.pyobj)
        not_text = cgutils.pack_array(builder, [int64(0), int64(-1), int64(0)])
        span = cgutils.alloca_once_value(builder, not_text)
        is_text = builder.icmp_signed(
            ">=", _call(builder, "PyUnicode_GetLength", int64, item), int64(0)
        )
        with builder.if_else(is_text, likely=True) as (then, otherwise):
            with then:
                data, length, width = python.string_as_string_size_and_kind(item)[1:4]
                fields = [builder.ptrtoint(data, int64), length, builder.zext(width, int64)]
                builder.store(cgutils.pack_array(builder, fields), span)
            with otherwise:
                python.err_clear()
        return builder.load(span)

    return types.UniTuple(types.int64, 3)(types.int64), generate


def _call(builder: Any, name: str, returns: Any, *values: Any) -> Any:
    prototype = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), values)
