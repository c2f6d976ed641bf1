"""From a file to blocks of whole lines in UTF-8, through gzip, zstd, bz2 or xz; and back."""

import bz2
import codecs
import io
import lzma
import os
import select
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from pathlib import PurePath
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import webencodings
from xopen import xopen

from larm.errors import InputError
from larm.files import END_OF_INPUT, open_file
from larm.tables import batches
from larm.tables.table import (
    COMPRESSIONS,
    MOST_CELL_CHARACTERS,
    MOST_EXPANSION,
    ROW_BYTES,
    Source,
    too_long,
)

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LEFTOVERS = b"\x1a\0"  # Old tools end a file with Ctrl-Z, or pad it with NUL.
# These files' own readers take padding or damage between two streams for the end of the file.
_DECOMPRESSORS: dict[type, Callable[[], Any]] = {
    bz2.BZ2File: bz2.BZ2Decompressor,
    lzma.LZMAFile: lzma.LZMADecompressor,
}
# Seconds for which a slow pipe is awaited. The guesses rest on what comes first.
_FIRST_WAIT, _WAIT = 0.5, 0.02


def open_source(source: Source) -> AbstractContextManager[Any]:
    if source.path != "-":
        return open_file(source.path)
    if sys.stdin.isatty():
        print(f"Reading standard input; end it with {END_OF_INPUT}.", file=sys.stderr)
    return nullcontext(sys.stdin.buffer)


def read_chunks(file: Any, source: Source) -> Generator[bytes, None, None]:
    """The content, unpacked."""
    counted = _Counted(file)
    packed: Any = io.BufferedReader(counted)
    named = _compression(source.path)
    if named and not packed.peek():
        raise InputError(f"{source.name} has no bytes: copy it again")
    # xopen goes by the content, but does not know the frame with which pzstd starts.
    with xopen(packed, "rb", threads=0, format="zst" if named == "zst" else None) as content:
        if content is packed:
            yield from _as_they_come(packed, file, source.is_live and os.name == "posix")
            return
        size = cells = 0
        for chunk in _unpacked(content, packed, source):
            size += len(chunk)
            if size > MOST_EXPANSION * counted.count:  # Short cells take more room than bytes.
                cells += len(chunk) - len(chunk.translate(None, b"\n\r\t,;|"))
                source.check_expansion(counted.count, size + ROW_BYTES * cells)
            yield chunk


def compressing(file: BinaryIO, name: str) -> AbstractContextManager[Any]:
    """A file to write to, which packs as the name says."""
    if (kind := _compression(name)) == "zst":
        return zstd.open(file, "wb", options={zstd.CompressionParameter.checksum_flag: 1})
    return xopen(file, "wb", threads=0, format=kind) if kind else nullcontext(file)


def _compression(name: str) -> str | None:
    return COMPRESSIONS.get(PurePath(name).suffix.lower())


class _Counted(io.RawIOBase):
    """A pipe cannot tell how much of it was read."""

    def __init__(self, file: Any) -> None:
        self._file, self.count = file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto1(buffer)
        self.count += size
        return size


def _as_they_come(content: Any, pipe: Any, is_live: bool) -> Iterator[bytes]:
    """`read` would wait for a whole chunk, and could miss Ctrl-C on a stalled pipe."""
    pieces, size, due = [], 0, time.monotonic() + _FIRST_WAIT
    while piece := content.read1(batches.BATCH_BYTES):
        pieces.append(piece)
        size += len(piece)
        wait = due - time.monotonic()
        is_late = is_live and (wait < 0 or not select.select([pipe], [], [], wait)[0])
        if is_late or size >= batches.BATCH_BYTES:
            yield b"".join(pieces)
            pieces, size, due = [], 0, time.monotonic() + _WAIT
    if pieces:
        yield b"".join(pieces)


def _unpacked(content: Any, packed: Any, source: Source) -> Iterator[bytes]:
    try:
        if type(content) not in _DECOMPRESSORS:
            yield from iter(lambda: content.read(batches.BATCH_BYTES), b"")
            return
        waiting = b""
        while waiting or (waiting := packed.read1()):
            if not (waiting := waiting.lstrip(b"\0")):
                continue
            stream = _DECOMPRESSORS[type(content)]()
            while not stream.eof:
                if stream.needs_input and not (waiting or (waiting := packed.read(1 << 16))):
                    raise EOFError("it ends inside a stream")
                yield stream.decompress(waiting, batches.BATCH_BYTES)
                waiting = b""
            waiting = stream.unused_data
    except Exception as error:  # Each library has errors of its own.
        if isinstance(error, MemoryError) or getattr(error, "filename", None):
            raise
        raise InputError(
            f"{source.name} is a damaged or truncated compressed file ({error}): copy it again"
        ) from None


def decode(chunks: Iterable[bytes], source: Source, line: int = 1) -> Iterator[str]:
    """A byte-order mark decides, else --encoding, else it is UTF-8. No byte is replaced."""
    decoder = webencodings.IncrementalDecoder(_named_encoding(source), "strict")
    try:
        for chunk in chain(chunks, [None]):
            if text := decoder.decode(chunk or b"", final=chunk is None):
                yield text
                line += text.count("\n") or text.count("\r")
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        line += before.count(b"\n") or before.count(b"\r")
        raise InputError(f"{source.name}, line {line:,}: {not_in(decoder.encoding.name)}") from None


def not_in(encoding: str) -> str:
    return (
        f"these bytes are not {encoding}. Name the file's encoding with --encoding: Excel's plain "
        "CSV on Western Windows is cp1252."
    )


def _named_encoding(source: Source) -> Any:
    name = source.encoding or "utf-8"
    try:
        "".encode(name)  # Refuses codecs that are not for text, too.
    except (LookupError, UnicodeError):
        raise InputError(f"{name!r} is not an encoding: try --encoding utf-8 or cp1252") from None
    # Without a mark, Python's UTF-16 has no byte order. The web's Latin-1 would refuse five bytes.
    codec = codecs.lookup(name)
    known = None if codec.name.startswith("iso8859") else webencodings.lookup(name)
    return known or webencodings.Encoding(name, codec)


def as_utf8(chunks: Iterator[bytes], source: Source) -> Iterator[bytes]:
    """UTF-8 itself passes unchecked, since the parsers of JSON and CSV check it faster."""
    first = next(filter(None, chunks), b"")
    if webencodings.decode(first[:3], _named_encoding(source))[1] is webencodings.UTF8:
        return chain([first.removeprefix(codecs.BOM_UTF8)], chunks)
    return map(str.encode, decode(chain([first], chunks), source))


class Lines(NamedTuple):
    """Whole lines. Only LF, CRLF and CR end one: U+2028 and U+0085 are text."""

    first: int  # the number of the first
    content: bytes  # empty in place of one line that is over the limit

    def checked(self, source: Source) -> bytes:
        if not self.content:
            advice = "Check its line ends and --format"
            raise InputError(f"{source.name}, line {self.first:,}: {too_long(advice)}")
        if self.content.isascii():
            return self.content
        content = self.content.removeprefix(mark := codecs.BOM_UTF8)  # Joined files keep theirs.
        has_mark = "\ufeff" in "".join(decode([content], Source(source.path), self.first))
        return content.replace(b"\n" + mark, b"\n") if has_mark else content


def read_blocks(chunks: Iterator[bytes]) -> Iterator[Lines]:
    number, open_line, length = 1, list[bytes](), 0
    for chunk in chunks:
        # A final CR may be half of a line end.
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if length:
            start = chunk.find(b"\n") + 1 or chunk.find(b"\r", 0, -1) + 1 or len(chunk)
            if length + len(chunk[:start].decode(errors="ignore")) > MOST_CELL_CHARACTERS:
                if open_line:
                    yield Lines(number, b"")
                    open_line, number, length = [], number + 1, MOST_CELL_CHARACTERS + 1
                if not end:
                    continue
                chunk, end = chunk[start:], end - start
                length = 0
        if end:
            content = b"".join([*open_line, memoryview(chunk)[:end]])
            open_line, length = [], 0
            yield from _without_leftovers(number, content)
            number += int(np.count_nonzero(np.frombuffer(content, np.uint8) == content[-1]))
        open_line.append(chunk[end:])
        length += len(open_line[-1].decode(errors="ignore"))
    if last := b"".join(open_line).rstrip(LEFTOVERS):
        yield from _without_leftovers(number, last)


def _without_leftovers(number: int, content: bytes) -> Iterator[Lines]:
    if content[-3:].rstrip(b"\r\n")[-1:] in (b"\x1a", b"\0"):
        rest = content.rstrip(b"\r\n").rstrip(LEFTOVERS)
        content = rest if rest[-1:] in b"\r\n" else content
    if content:
        yield Lines(number, content)


def read_text(source: Source) -> str:
    """All of a file, or of standard input, as one text."""
    pieces, length = [], 0
    with open_source(source) as file:
        for piece in decode(read_chunks(file, source), source):
            pieces.append(piece)
            if (length := length + len(piece)) > MOST_CELL_CHARACTERS:
                raise InputError(f"{source.name}: {too_long('Split it into several texts')}")
    return "".join(pieces)


def numbered_lines(source: Source) -> Iterator[tuple[int, bytes]]:
    """Lines that end in LF, with whatever bytes they hold."""
    with open_source(source) as file:
        for block in read_blocks(as_utf8(read_chunks(file, source), source)):
            yield from enumerate(io.BytesIO(block.content or block.checked(source)), block.first)
