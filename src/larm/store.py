"""The model file: safetensors, with one JSON entry that holds a version and a checksum."""

import json
from hashlib import sha256
from typing import Any, BinaryIO

import numpy as np
import safetensors
import safetensors.numpy

from larm.errors import ModelFileError
from larm.parts import Parts

FORMAT = 1
_BLANK_CHECKSUM = b"0" * 64
_LARGEST_HEADER = 100_000_000  # safetensors' own limit
_MALFORMED = (ValueError, KeyError, TypeError, OverflowError, RecursionError)


def encode(parts: Parts) -> bytes:
    settings, tensors = parts.to_stored()
    # One entry, because safetensors orders several at random. The checksum comes first, and
    # covers the whole file with zeros in its own place.
    entry = json.dumps({"checksum": _BLANK_CHECKSUM.decode(), "format": FORMAT, **settings})
    contiguous = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    blank = safetensors.numpy.save(contiguous, {"larm": entry})
    return blank.replace(_BLANK_CHECKSUM, sha256(blank).hexdigest().encode(), 1)


def decode(file: BinaryIO, name: str) -> Parts:
    try:
        header, settings = _read_header(file)
        content = header + file.read()
        checksum = str(settings["checksum"]).encode()
        if sha256(content.replace(checksum, _BLANK_CHECKSUM, 1)).hexdigest().encode() != checksum:
            raise _damaged("it is truncated or altered, for its checksum does not match")
        return Parts.from_stored(settings, safetensors.numpy.load(content))
    except ModelFileError as error:
        raise ModelFileError(f"{name} {error}") from None
    except (*_MALFORMED, safetensors.SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ModelFileError(f"{name} {_damaged(cause)}") from None


def _read_header(file: BinaryIO) -> tuple[bytes, dict[str, Any]]:
    """A foreign file is refused before its body, which may be huge, is read."""
    start = file.read(9)
    size = int.from_bytes(start[:8], "little")
    if start[8:] != b"{" or not 2 <= size <= _LARGEST_HEADER:
        found = "is not a larm model" if start else "is empty"
        raise ModelFileError(f"{found}: give a file from `larm train` or `save`")
    header = start + file.read(size - 1)
    if len(header) < 8 + size:
        raise _damaged("it is truncated")
    metadata = json.loads(header[8:]).get("__metadata__")
    if not isinstance(metadata, dict) or "larm" not in metadata:
        raise ModelFileError("is a safetensors file, but not a larm model")
    settings = json.loads(metadata["larm"])
    if settings["format"] > FORMAT:
        raise ModelFileError(
            f"is from a newer larm (format {settings['format']}; this one reads up to {FORMAT}): "
            "upgrade larm"
        )
    if settings["format"] != FORMAT:
        raise _damaged("its format version is not valid")
    return header, settings


def _damaged(cause: str) -> ModelFileError:
    return ModelFileError(f"is damaged: {cause}. Copy it again, or train again.")
