"""Stored models and streams: safetensors, with one JSON entry that has a version and a checksum."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
import safetensors
import safetensors.numpy

from larm.arrays import Array, Tensors
from larm.errors import ModelFileError

Stored = TypeVar("Stored")

_BLANK_CHECKSUM = b"0" * 64
_LARGEST_HEADER = 100_000_000  # safetensors' own limit
_MALFORMED = (ValueError, KeyError, TypeError, OverflowError, RecursionError)


class Kind(NamedTuple):
    key: str  # of the JSON entry
    format: int
    noun: str
    remedy: str


class Blocks(NamedTuple):
    """A tensor that is too large to hold: it is made anew, in order, each time it is needed."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    make: Callable[[], Iterable[Array]]


MODEL = Kind("larm", 3, "a larm model", "a file from `larm train` or `save`, or fastText's")
STREAM = Kind("larm-stream", 2, "a larm stream", "the bytes from `to_bytes`")


def encode(
    kind: Kind, settings: dict[str, Any], tensors: Mapping[str, Array | Blocks]
) -> Iterator[bytes | memoryview]:
    """The file, in pieces. The library's own writer would hold all of it, twice."""
    # The checksum comes first, and covers the whole file with zeros in its own place.
    entry = json.dumps({"checksum": _BLANK_CHECKSUM.decode(), "format": kind.format, **settings})
    # Wide types first, so that all are aligned.
    ordered = sorted(tensors.items(), key=lambda item: (-item[1].dtype.itemsize, item[0]))
    index: dict[str, Any] = {"__metadata__": {kind.key: entry}}
    end = 0
    for name, tensor in ordered:
        start, end = end, end + math.prod(tensor.shape) * tensor.dtype.itemsize
        dtype = f"{tensor.dtype.kind.upper()}{8 * tensor.dtype.itemsize}"
        index[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": [start, end]}
    text = json.dumps(index, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    header = len(text).to_bytes(8, "little") + text

    def body() -> Iterator[memoryview]:
        for _, tensor in ordered:
            for block in tensor.make() if isinstance(tensor, Blocks) else [tensor]:
                yield np.ascontiguousarray(block).reshape(-1).view(np.uint8).data

    digest = sha256(header)
    for piece in body():
        digest.update(piece)
    yield header.replace(_BLANK_CHECKSUM, digest.hexdigest().encode(), 1)
    yield from body()


def decode(
    kind: Kind, file: BinaryIO, name: str, build: Callable[[dict[str, Any], Tensors], Stored]
) -> Stored:
    with reporting_damage(name):
        header, settings = _read_header(kind, file)
        content, checksum = header + file.read(), str(settings["checksum"]).encode()
        digest = sha256(header.replace(checksum, _BLANK_CHECKSUM, 1))
        digest.update(memoryview(content)[len(header) :])
        if digest.hexdigest().encode() != checksum:
            raise ValueError("it is truncated or altered, for its checksum does not match")
        tensors = safetensors.numpy.load(content)
        del content
        return build(settings, tensors)


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Whatever the block trips over is reported as damage to the file of that name."""
    try:
        yield
    except ModelFileError as error:
        raise ModelFileError(f"{name} {error}") from None
    except (*_MALFORMED, safetensors.SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ModelFileError(f"{name} is damaged: {cause}. Copy or make it again.") from None


def _read_header(kind: Kind, file: BinaryIO) -> tuple[bytes, dict[str, Any]]:
    """A foreign file is refused before its body, which may be huge, is read."""
    start = file.read(9)
    size = int.from_bytes(start[:8], "little")
    if start[8:] != b"{" or not 2 <= size <= _LARGEST_HEADER:
        found = f"is not {kind.noun}" if start else "is empty"
        raise ModelFileError(f"{found}: give {kind.remedy}")
    header = start + file.read(size - 1)
    if len(header) < 8 + size:
        raise ValueError("it is truncated")
    metadata = json.loads(header[8:]).get("__metadata__")
    if not isinstance(metadata, dict) or kind.key not in metadata:
        raise ModelFileError(f"is a safetensors file, but not {kind.noun}")
    settings = json.loads(metadata[kind.key])
    if settings["format"] > kind.format:
        raise ModelFileError(
            f"is from a newer larm (format {settings['format']}; this one reads up to "
            f"{kind.format}): upgrade larm"
        )
    if settings["format"] not in range(1, kind.format + 1):
        raise ValueError("its format version is not valid")
    return header, settings
