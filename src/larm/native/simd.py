"""Vector instructions that Numba does not emit by itself for short rows. None checks bounds."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from larm.arrays import Floats
from larm.native.compiler import helper, signed

WIDTH = 4
BLOCK = 64  # outputs of a matrix product whose sums stay in registers


def padded(size: int) -> int:
    return -(-size // WIDTH) * WIDTH


def in_blocks(matrix: Floats) -> Floats:
    """A matrix (outputs, inputs) as (blocks, inputs, BLOCK), with zeros for missing outputs."""
    whole = np.pad(matrix, [(0, -len(matrix) % BLOCK), (0, 0)])
    return np.ascontiguousarray(whole.reshape(-1, BLOCK, matrix.shape[1]).transpose(0, 2, 1))


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled_rows(_: Any, sums: Any, table: Any, row_size: Any, rows: Any, start: Any) -> Any:
    """Add some rows of a table to padded float32 sums, and their masses to `start`, in order.

    `table` is the address of the first row: a float32 factor, a float32 mass, and int8 values.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target = context.make_array(sums)(context, builder, arguments[0])
        chosen = context.make_array(rows)(context, builder, arguments[3])
        real = ir.FloatType()
        mass = cgutils.alloca_once(builder, real)

        def load(address: Any, offset: Any, kind: Any) -> Any:
            pointer = builder.inttoptr(builder.add(address, offset), kind.as_pointer())
            return builder.load(pointer, align=1)

        for column, size in _column_groups(builder, target.nitems, (64, 32, 16, 8, WIDTH)):
            floats, offset = ir.VectorType(real, size), column.type
            place = builder.bitcast(builder.gep(target.data, [column]), floats.as_pointer())
            total = cgutils.alloca_once_value(builder, builder.load(place, align=4))
            builder.store(arguments[4], mass)
            with cgutils.for_range(builder, chosen.nitems) as loop:
                row = builder.mul(_index(builder, chosen, loop.index), arguments[2])
                row = builder.add(arguments[1], row)
                levels = ir.VectorType(ir.IntType(8), size)
                values = builder.sitofp(load(row, builder.add(column, offset(8)), levels), floats)
                factors = _broadcast(builder, load(row, offset(0), real), floats)
                scaled = builder.fmul(factors, values)
                builder.store(builder.fadd(builder.load(total), scaled), total)
                builder.store(builder.fadd(builder.load(mass), load(row, offset(4), real)), mass)
            builder.store(builder.load(total), place, align=4)
        return builder.load(mass)

    return types.float32(sums, types.int64, types.int64, rows, types.float32), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_product(_: Any, sums: Any, block: Any, vector: Any) -> Any:
    """sums[:BLOCK] += vector @ block, for contiguous float32 arrays and a block (inputs, BLOCK)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, matrix, inputs = _arrays(context, builder, signature, arguments, 3)
        floats = ir.VectorType(ir.FloatType(), BLOCK)
        place, rows = (
            builder.bitcast(array.data, floats.as_pointer()) for array in (target, matrix)
        )
        total = cgutils.alloca_once_value(builder, builder.load(place, align=4))
        with cgutils.for_range(builder, inputs.nitems) as loop:
            factors = _broadcast(
                builder, builder.load(builder.gep(inputs.data, [loop.index])), floats
            )
            row = builder.load(builder.gep(rows, [loop.index]), align=4)
            product = builder.fmul(factors, row, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        builder.store(builder.load(total), place, align=4)

    return types.void(sums, block, vector), generate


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


@intrinsic  # type: ignore[untyped-decorator]
def add_unordered(_: Any, total: Any, addend: Any) -> Any:
    """total + addend, in a sum that the compiler may regroup to vectorise it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=["reassoc", "nsz"])

    return total(total, total), generate


@intrinsic  # type: ignore[untyped-decorator]
def larger(_: Any, first: Any, second: Any) -> Any:
    """max of two floats that are not NaN. Unlike `max`, it vectorises."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = ["nnan", "nsz"]
        is_first = builder.fcmp_ordered(">", *arguments, flags=flags)
        return builder.select(is_first, *arguments, flags=flags)

    return first(first, first), generate


@intrinsic  # type: ignore[untyped-decorator]
def exponential(_: Any, value: Any) -> Any:
    """exp of a float64, to 13 digits, or of a float32, to 7. Unlike the library's, it vectorises.

    The value is first clipped to what the type can hold.
    """
    bits, fraction, degree, limit = (32, 23, 7, 80) if value == types.float32 else (64, 52, 10, 600)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        clipped, real, integer = arguments[0], arguments[0].type, ir.IntType(bits)
        for order, bound in (">", real(-limit)), ("<", real(limit)):
            clipped = builder.select(builder.fcmp_ordered(order, clipped, bound), clipped, bound)

        def multiply_add(first: Any, second: Any, addend: Any) -> Any:
            product = builder.fmul(first, second, flags=["contract"])
            return builder.fadd(product, addend, flags=["contract"])

        rounder = real(1.5 * 2**fraction)  # Adding it leaves the nearest integer in the low bits.
        shifted = multiply_add(clipped, real(1 / math.log(2)), rounder)
        rest = multiply_add(builder.fsub(shifted, rounder), real(-math.log(2)), clipped)
        series = real(1 / math.factorial(degree))
        for power in range(degree - 1, -1, -1):
            series = multiply_add(series, rest, real(1 / math.factorial(power)))
        exponent = builder.shl(builder.bitcast(shifted, integer), integer(fraction))
        return builder.bitcast(builder.add(builder.bitcast(series, integer), exponent), real)

    return value(value), generate


@intrinsic  # type: ignore[untyped-decorator]
def polynomial(_: Any, value: Any, terms: Any) -> Any:
    """For a tuple of terms from the highest power down. As a loop, it would not vectorise."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, *rest = cgutils.unpack_tuple(builder, arguments[1])
        for term in rest:
            total = builder.fadd(builder.fmul(total, arguments[0]), term)
        return total

    return terms.dtype(terms.dtype, terms), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_rows(_: Any, sums: Any, matrix: Any, rows: Any, count: Any) -> Any:
    """sums += matrix[rows[:count]], in that order, for a float32 matrix."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, source, chosen = _arrays(context, builder, signature, arguments, 3)
        for column, size in _column_groups(builder, target.nitems):
            kind = ir.VectorType(context.get_value_type(sums.dtype), size)
            place = builder.bitcast(builder.gep(target.data, [column]), kind.as_pointer())
            total = cgutils.alloca_once(builder, kind)
            builder.store(builder.load(place, align=4), total)
            with cgutils.for_range(builder, arguments[3]) as loop:
                row = _index(builder, chosen, loop.index)
                part = _part_of_row(builder, source, row, target.nitems, column, size)
                addend = builder.fpext(builder.load(part, align=4), kind)
                builder.store(builder.fadd(builder.load(total), addend), total)
            builder.store(builder.load(total), place, align=4)

    return types.void(sums, matrix, rows, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_to_rows(_: Any, matrix: Any, rows: Any, factors: Any, step: Any) -> Any:
    """matrix[row] += factors[row] * step, for each of the rows. All numbers are float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, chosen, scales, source = _arrays(context, builder, signature, arguments, 4)
        zero = source.nitems.type(0)
        for column, size in _column_groups(builder, source.nitems):
            addend = builder.load(_part_of_row(builder, source, zero, zero, column, size), align=4)
            with cgutils.for_range(builder, chosen.nitems) as loop:
                row = _index(builder, chosen, loop.index)
                part = _part_of_row(builder, target, row, source.nitems, column, size)
                scale = builder.load(builder.gep(scales.data, [row]))
                scaled = builder.fmul(_broadcast(builder, scale, addend.type), addend)
                builder.store(builder.fadd(builder.load(part, align=4), scaled), part, align=4)

    return types.void(matrix, rows, factors, step), generate


@intrinsic  # type: ignore[untyped-decorator]
def count_ones(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.uint64(types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def high_product(_: Any, first: Any, second: Any) -> Any:
    """The upper 64 bits of the product."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(factor, wide) for factor in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def lowest_one(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set, or 64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.uint64(types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def select(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen if condition else otherwise`, which the compiler must not turn into a branch."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_true = builder.icmp_unsigned("!=", arguments[0], arguments[0].type(0))
        result = builder.select(is_true, *arguments[1:])
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    return chosen(condition, chosen, chosen), generate


@intrinsic  # type: ignore[untyped-decorator]
def rarely(_: Any, condition: Any) -> Any:
    """The condition. The compiler keeps what depends on it out of the loop's way."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prototype = ir.FunctionType(cgutils.bool_t, [cgutils.bool_t] * 2)
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.expect.i1")
        return builder.call(function, [arguments[0], cgutils.false_bit])

    return types.boolean(types.boolean), generate


@helper
def prefetch_item(array: Any, index: Any) -> None:
    prefetch(signed(array.ctypes.data) + signed(index) * array.strides[0])


def _arrays(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> list[Any]:
    kinds = signature.args[:count]
    assert all(kind.layout == "C" for kind in kinds)
    return [
        context.make_array(kind)(context, builder, arguments[at]) for at, kind in enumerate(kinds)
    ]


def _broadcast(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _column_groups(
    builder: Any, width: Any, sizes: tuple[int, ...] = (16, 8, 4, 1)
) -> Iterator[tuple[Any, int]]:
    """Loops over a row's columns, in groups as wide as will go."""
    start = width.type(0)
    for size in sizes:
        end = builder.and_(width, width.type(-size))
        with cgutils.for_range_slice(builder, start, end, width.type(size)) as (column, _):
            yield column, size
        start = end


def _index(builder: Any, array: Any, at: Any) -> Any:
    return builder.zext(builder.load(builder.gep(array.data, [at])), at.type)


def _part_of_row(builder: Any, matrix: Any, row: Any, width: Any, column: Any, size: int) -> Any:
    first = builder.gep(matrix.data, [builder.add(builder.mul(row, width), column)])
    return builder.bitcast(first, ir.VectorType(ir.FloatType(), size).as_pointer())
