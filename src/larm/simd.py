"""Vector instructions that Numba does not emit by itself for short rows."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

import larm.compiled  # noqa: F401  (keys the disk cache)

WIDTH = 8


def padded(size: int) -> int:
    return -(-size // WIDTH) * WIDTH


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled(_: Any, sums: Any, at: Any, values: Any, start: Any, factor: Any) -> Any:
    """sums[at : at + WIDTH] += factor * values[start : start + WIDTH], in float32.

    Both arrays are flat and contiguous; `values` holds int8 or float32. Bounds are not checked.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def lanes_of(position: int) -> Any:
            kind = signature.args[position]
            data = context.make_array(kind)(context, builder, arguments[position]).data
            vector = ir.VectorType(context.get_data_type(kind.dtype), WIDTH)
            return builder.bitcast(
                builder.gep(data, [arguments[position + 1]]), vector.as_pointer()
            )

        floats = ir.VectorType(ir.FloatType(), WIDTH)
        addends = builder.load(lanes_of(2), align=1)
        if values.dtype == types.int8:
            addends = builder.sitofp(addends, floats)
        factors = floats(ir.Undefined)
        for lane in range(WIDTH):
            factors = builder.insert_element(factors, arguments[4], ir.IntType(32)(lane))
        total = builder.fadd(builder.load(lanes_of(0), align=1), builder.fmul(factors, addends))
        builder.store(total, lanes_of(0), align=1)

    return types.void(sums, types.int64, values, types.int64, types.float32), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, address: Any) -> Any:
    """Start loading an address into the cache. Any address is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        int32 = ir.IntType(32)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        builder.call(function, [pointer, int32(0), int32(3), int32(1)])  # read, keep, data

    return types.void(types.int64), generate
