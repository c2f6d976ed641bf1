"""A file's bytes, unpacked, a chunk at a time."""

import gzip
import io
import sys
import zlib
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from larm.base.errors import InputError
from larm.tables.limits import check_expansion
from larm.tables.table import Source

CHUNK = 1 << 20


def read_chunks(source: Source) -> Generator[bytes, None, None]:
    if source.path == "-" and sys.stdin.isatty():
        print("Reading standard input; end it with Ctrl-D.", file=sys.stderr)
    with (
        nullcontext(sys.stdin.buffer)
        if source.path == "-"
        else Path(source.path).open("rb") as file
    ):
        first = file.read(CHUNK)
        if first.startswith(b"\x1f\x8b"):
            yield from _unpacked(_Counted(first, file), source.name)
        else:
            yield from chain(
                [first], iter(lambda: file.read(CHUNK), b"") if len(first) == CHUNK else []
            )


class _Counted(io.RawIOBase):
    """A pipe cannot tell how much of it was read, nor take its first bytes back."""

    def __init__(self, first: bytes, rest: BinaryIO) -> None:
        self._first, self._rest, self.count = io.BytesIO(first), rest, 0

    def read(self, size: int = -1) -> Any:
        content = self._first.read(size)
        if len(content) < size:
            content += self._rest.read(size - len(content))
        self.count += len(content)
        return content


def _unpacked(packed: _Counted, name: str) -> Iterator[bytes]:
    size = 0
    try:
        with gzip.GzipFile(fileobj=packed, mode="rb") as file:
            while chunk := file.read(CHUNK):
                size += len(chunk)
                check_expansion(name, packed.count, size)
                yield chunk
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(
            f"{name} is a damaged or truncated gzip file ({error}): copy it again"
        ) from None
