"""Compiled code on disk, in place of Numba's own cache.

Numba ignores a folder that it cannot write to, trusts whatever a file holds, and keeps an index
that processes overwrite for each other. Here a file stands alone: its name is a hash of all that
the code depends on, and it starts with a hash of its content.
"""

import hashlib
import logging
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize
from numba.misc.appdirs import AppDirs

from larm.files import atomic_write

_DIGEST_BYTES = hashlib.sha256().digest_size


class DiskCache(caching.NullCache):  # type: ignore[misc]
    """The cache of one kernel. No fault of the disk does more than make it compile."""

    def __init__(self, function: Callable[..., Any], sources_checksum: int) -> None:
        self._function, self._sources_checksum = function, sources_checksum

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first set up all that compiling needs, and its runtime: 0.3 s."""
        for path in self._paths(signature, context.codegen()):
            with suppress(OSError):
                content = path.read_bytes()
                digest, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
                if hashlib.sha256(code).digest() == digest:
                    return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        _say_once("larm is compiling its loops for this machine. That takes some seconds.")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # Addresses hold for one process only.
            return
        code = serialize.dumps(compiled._reduce())
        for path in self._paths(signature, compiled.codegen):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(path) as file:
                    file.write(hashlib.sha256(code).digest() + code)
                return
        _say_once(
            "larm cannot save its loops. To avoid compiling at every start, set NUMBA_CACHE_DIR "
            "to a writable folder with room."
        )

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        function = self._function
        depends_on = (
            self._sources_checksum,
            function.__module__,
            function.__qualname__,
            [serialize.dumps(cell.cell_contents) for cell in function.__closure__ or ()],
            [str(kind) for kind in signature],
            codegen.magic_tuple(),  # the system, the CPU and its features
            sys.implementation.cache_tag,
            numba.__version__,
            llvmlite.__version__,
        )
        name = f"{function.__name__}-{hashlib.sha256(repr(depends_on).encode()).hexdigest()[:24]}"
        return [folder / f"{name}.nbc" for folder in _folders()]


def _folders() -> list[Path]:
    """All are read, and the first that allows it is written."""
    chosen = numba.config.CACHE_DIR
    first = Path(chosen, "larm") if chosen else Path(__file__).with_name("__pycache__")
    own = Path(AppDirs("larm", appauthor=False).user_cache_dir)
    return [first, own] if own.is_absolute() else [first]  # A user may have no home.


@cache
def _say_once(message: str) -> None:
    logging.getLogger("larm").warning(message)
