"""Read a text where it lies: in a Python string, or in an Arrow buffer.

The addresses come from `larm.text.texts`, which keeps their owners alive, and never from a file.
"""

import ctypes
from typing import NamedTuple

import numpy as np

from larm.arrays import Ints
from larm.native.compiler import helper, kernel, signed
from larm.native.memory import load
from larm.native.simd import count_ones

UTF8 = 0
_REPLACEMENT = 0xFFFD
_HIGH_BITS = np.uint64(0x8080808080808080)


class Span(NamedTuple):
    """Where one text is."""

    address: int
    length: int  # in units
    width: int  # bytes in a unit: 1, 2 or 4 as CPython stores strings, or UTF8


def copy_out(text: Span) -> str:
    content = ctypes.string_at(text.address, text.length * max(1, text.width))
    if text.width == UTF8:
        return content.decode(errors="replace")
    codes = np.frombuffer(content, f"u{text.width}").astype("<u4")
    return codes.tobytes().decode("utf-32-le", "surrogatepass")


@helper
def span_at(spans: Ints, row: int) -> Span:
    return Span(spans[row, 0], spans[row, 1], spans[row, 2])


@helper
def character_at(text: Span, at: int) -> tuple[int, int]:
    """The code point that starts at a unit, and the unit after it."""
    if text.width <= 1:
        code = load(text.address, at, 8)
        if code >= 0x80 and text.width == UTF8:
            return _decode_utf8(text, at, code)
        return code, at + 1
    code = _wide_unit(text, at)
    if code >> 10 == 0xD800 >> 10 and at + 1 < text.length:
        low = _wide_unit(text, at + 1)
        if low >> 10 == 0xDC00 >> 10:
            return 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF), at + 2
    return code, at + 1


@helper
def code_points_before(text: Span, at: int) -> int:
    return at - _count_high(text.address, at, _HIGH_BITS) if text.width == UTF8 else at


@helper
def bytes_between(text: Span, start: int, end: int) -> int:
    """What some units take in UTF-8. Text that is UTF-8 already is not touched."""
    count = end - start
    if text.width == 1:
        count += _count_high(text.address + start, count, np.uint64(0))
    elif text.width != UTF8:
        for at in range(start, end):
            code = _wide_unit(text, at)
            count += (code >= 0x80) + (code >= 0x800) + (code > 0xFFFF) - (code >> 11 == 0x1B)
    return count


def utf8_sizes(spans: Ints) -> Ints:
    sizes = np.empty(len(spans), np.int64)
    _utf8_sizes(np.ascontiguousarray(spans), sizes)
    return sizes


@kernel
def _utf8_sizes(spans: Ints, sizes: Ints) -> None:
    for row in range(len(spans)):
        sizes[row] = bytes_between(span_at(spans, row), 0, spans[row, 1])


@helper
def _count_high(address: int, size: int, leads: np.uint64) -> int:
    """The bytes that are not ASCII, eight at a time. With `_HIGH_BITS`, less UTF-8's lead bytes."""
    count, rest = 0, np.uint64(0)
    for at in range(size >> 3):
        eight = np.uint64(load(address, at, 64))
        count += signed(count_ones(eight & _HIGH_BITS & ~(eight << np.uint64(1) & leads)))
    if size >= 8:  # Of the last eight, drop those that were counted.
        rest = np.uint64(load(address + size - 8, 0, 64)) >> np.uint64(63 - 8 * (size & 7))
        rest >>= np.uint64(1)
    for at in range(size if size < 8 else 0):
        rest = rest << np.uint64(8) | np.uint64(load(address, at, 8))
    return count + signed(count_ones(rest & _HIGH_BITS & ~(rest << np.uint64(1) & leads)))


@helper
def _wide_unit(text: Span, at: int) -> int:
    return int(load(text.address, at, 16) if text.width == 2 else load(text.address, at, 32))


@helper
def _decode_utf8(text: Span, at: int, lead: int) -> tuple[int, int]:
    """Arrow does not always validate, so a broken sequence must be harmless."""
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if lead < 0xC2 or lead > 0xF4 or at + size > text.length:
        return _REPLACEMENT, at + 1
    code = lead & (0x7F >> size)
    for offset in range(1, size):
        byte = load(text.address, at + offset, 8)
        if byte & 0xC0 != 0x80:
            return _REPLACEMENT, at + 1
        code = code << 6 | byte & 0x3F
    return code if code <= 0x10FFFF else _REPLACEMENT, at + size
