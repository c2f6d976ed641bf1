"""Array types, and how arrays are taken out of a model file, trusting nothing about them."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Hashes: TypeAlias = NDArray[np.uint64]


Tensors: TypeAlias = dict[str, Array]

_CACHE_LINE, _HUGE_PAGE = 64, 2 << 20


def take(
    tensors: Tensors,
    name: str,
    dtype: DTypeLike,
    shape: tuple[int | None, ...],
    within: tuple[float, float] | None = None,
    least: int = 1,
) -> Array:
    """A read-only array of `least` items or more. None is any size; NaN is in no range."""
    array = tensors[name]
    if array.dtype != dtype or array.ndim != len(shape) or not least <= array.size < 2**32:
        raise ValueError(f"{name} has the wrong type or size")
    if any(size not in (None, found) for size, found in zip(shape, array.shape, strict=True)):
        raise ValueError(f"{name} has the wrong shape")
    if within and not within[0] <= float(array.min()) <= float(array.max()) <= within[1]:
        raise ValueError(f"{name} holds a value out of range")
    return frozen(array)


def frozen(array: Array) -> Array:
    """The array as compiled code expects all weights: contiguous, aligned and read-only."""
    array = np.require(array, requirements=["C", "A"]).view()
    array.flags.writeable = False
    return array


def as_row(items: Any) -> Array:
    """A view of one of Python's own arrays."""
    return np.ndarray((1, len(items)), items.typecode, items)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """For a table that is read at random. NumPy asks for huge pages, which spare most misses of
    the address cache, but gets them only where they lie wholly inside an array."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    boundary = _boundary(size)
    room = np.empty(size + 2 * boundary, np.uint8)
    table = room[-room.ctypes.data % boundary :][:size]
    table[:] = 0
    return table.view(dtype).reshape(shape)


def aligned(array: Array) -> Array:
    """The array, read-only, where `aligned_zeros` would put it."""
    if array.ctypes.data % _boundary(array.nbytes):
        array, source = aligned_zeros(array.shape, array.dtype), array
        array[:] = source
    return frozen(array)


def _boundary(size: int) -> int:
    return _HUGE_PAGE if size > _HUGE_PAGE // 8 else _CACHE_LINE


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}.{name}": array for name, array in tensors.items()}


def under(prefix: str, tensors: Tensors) -> Tensors:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
