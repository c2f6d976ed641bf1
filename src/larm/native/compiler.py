"""The decorators behind all compiled code."""

import zlib
from collections.abc import Callable, Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from larm.native.cache import DiskCache
from larm.native.pipeline import HelperCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba's `int` keeps a value unsigned, and then mixes it with signed ones as a float.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]

# Without Numba's runtime, compiled code cannot allocate, and pays for no reference counts.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_unchecked: dict[Any, Any] = {}


def kernel(function: Function) -> Function:
    """Compile an entry point that runs without the GIL. The caller owns every array."""
    return _entry_point(function, nogil=True)


def kernel_with_gil(function: Function) -> Function:
    """Compile an entry point that touches Python objects."""
    return _entry_point(function, nogil=False)


def helper(function: Function) -> Function:
    """Compile a function into each kernel that calls it.

    A branch on whether an argument is None is settled before compiling. So what a model does not
    need is None, and costs no time to compile.
    """
    options = {"no_cpython_wrapper": True, "forceinline": True}
    return cast(
        Function, numba.njit(function, pipeline_class=HelperCompiler, **options, **_OPTIONS)
    )


def template(function: Function) -> Function:
    """A helper that takes functions. Numba caches its caller only if it is pasted in as source."""
    return cast(Function, numba.njit(function, inline="always", **_OPTIONS))


def unchecked(function: Function, *example: Any) -> Function:
    """A kernel without Numba's check of the arguments' types, which outlasts a short text.

    Every call must pass the types of the example.
    """
    key = function, *map(numba.typeof, example)
    if key not in _unchecked:
        _unchecked[key] = cast(Any, function).compile(key[1:])
    return cast(Function, _unchecked[key])


def _entry_point(function: Function, nogil: bool) -> Function:
    compiled = numba.njit(function, nogil=nogil, pipeline_class=KernelCompiler, **_OPTIONS)
    compiled._cache = DiskCache(function, _sources_checksum())
    return cast(Function, compiled)


@cache
def _sources_checksum() -> int:
    """Of the whole package, since a kernel may use a constant from any file."""
    return zlib.crc32(b"".join(_sources(files("larm"))))


def _sources(folder: Traversable) -> Iterator[bytes]:
    """The package may lie in a zip file, or have been shipped compiled."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".pyc")):
            yield entry.read_bytes()
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry)
