"""Parse a `.bin` or `.ftz` file. Every size is checked against the file before it is believed."""

import io
import struct
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from larm.arrays import Array, Floats, Hashes, Ints
from larm.errors import ModelFileError
from larm.native.compiler import kernel
from larm.text.fasttext_words import EMPTY_KEY, with_byte

MAGIC = struct.pack("<i", 793712314)
_VERSIONS = (11, 12)
_SUPERVISED = 3
_CENTROIDS = 256
_AFTER_WORD = 10  # bytes: a NUL, the count, and whether it is a label
_CHUNK = 1 << 24


class Matrix(NamedTuple):
    rows: int
    columns: int
    read: Callable[[int, int], Floats]  # from one row to another


class FastTextFile(NamedTuple):
    size: int
    loss: int
    sizes: tuple[int, ...]  # as the reader's dictionary takes them
    keys: Hashes  # of the words, then of the labels
    labels: list[str]
    label_counts: list[int]
    kept: Ints | None  # (buckets, 2): each one and its row, if pruned
    input: Matrix
    output: Matrix


class _Cursor:
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.size, self.at = file, file.seek(0, io.SEEK_END), len(MAGIC)

    def skip(self, size: int) -> int:
        """Returns where it was."""
        _check(size >= 0, "a size in it is negative")
        _check(size <= self.size - self.at, "it is truncated")
        self.at += size
        return self.at - size

    def bytes_at(self, start: int, size: int) -> bytes:
        self.file.seek(start)
        _check(len(content := self.file.read(size)) == size, "it is truncated")
        return content

    def unpack(self, layout: str) -> tuple[Any, ...]:
        size = struct.calcsize(layout)
        return struct.unpack(layout, self.bytes_at(self.skip(size), size))

    def flag(self) -> bool:
        _check((value := self.unpack("<B")[0]) <= 1, "a flag in it is not valid")
        return bool(value)


def parse(file: BinaryIO) -> FastTextFile:
    """Raises ValueError for damage. The matrices are left in the file, which must stay open."""
    cursor = _Cursor(file)
    if (version := cursor.unpack("<i")[0]) not in _VERSIONS:
        raise ModelFileError(f"has fastText's file version {version}; larm reads 11 and 12")
    settings = cursor.unpack("<12id")
    dimensions, (word_ngrams, loss, kind, buckets, shortest, longest) = settings[0], settings[5:11]
    if kind in (1, 2):
        raise ModelFileError(
            "holds fastText word vectors, not a classifier: give a model from fasttext supervised"
        )
    _check(kind == _SUPERVISED and 1 <= loss <= 4, "its kind or its loss is unknown")
    _check(word_ngrams >= 1, "its wordNgrams is below 1")
    entries, words, labels, _, pruned = cursor.unpack("<3i2q")
    _check(min(words, labels, buckets) >= 0 < dimensions, "a size in it is negative")
    _check(entries == words + labels, "its dictionary's sizes do not add up")
    keys, names, counts = _dictionary(cursor, words, labels)
    kept_at = cursor.skip(8 * max(pruned, 0))
    is_quantised = cursor.flag()
    if pruned >= 0 and not is_quantised:
        raise ValueError("it is pruned but not quantised, which fastText refuses too")
    rows = words + (buckets if pruned < 0 else pruned)
    input_matrix = _matrix(cursor, rows, dimensions, is_quantised)
    # Old files hold any byte here unless they are quantised.
    is_output_quantised = bool(cursor.unpack("<B")[0]) and is_quantised
    output_matrix = _matrix(cursor, labels, dimensions, is_output_quantised)
    if labels < 2:
        raise ModelFileError(f"has {labels} label{'s' * (labels != 1)}, and larm needs two or more")
    kept = np.frombuffer(cursor.bytes_at(kept_at, 8 * max(pruned, 0)), "<i4").reshape(-1, 2)
    # Version 11 had no character n-grams in classifiers, whatever its settings say.
    sizes = words, buckets, word_ngrams, shortest, longest if version > 11 else 0
    return FastTextFile(
        cursor.size,
        loss,
        sizes,
        keys,
        names,
        counts,
        kept if pruned >= 0 else None,
        input_matrix,
        output_matrix,
    )


def _dictionary(cursor: _Cursor, words: int, labels: int) -> tuple[Hashes, list[str], list[int]]:
    _check(_AFTER_WORD * (words + labels) <= cursor.size - cursor.at, "it is truncated")
    keys, names, counts, done = np.empty(words + labels, np.uint64), [], [], 0
    while done < len(keys):
        chunk = cursor.bytes_at(cursor.at, min(_CHUNK, cursor.size - cursor.at))
        content = np.frombuffer(chunk, np.uint8)
        starts = np.zeros(1 + min(len(chunk) // _AFTER_WORD, len(keys) - done), np.int64)
        count = _hash_entries(content, keys[done:], starts)
        _check(count > 0, "it is truncated")
        is_label = np.arange(done, done + count) >= words
        _check(np.all(content[starts[1 : count + 1] - 1] == is_label), "its dictionary is garbled")
        for at in np.flatnonzero(is_label):
            entry = chunk[starts[at] : starts[at + 1]]
            names.append(entry[:-_AFTER_WORD].decode(errors="backslashreplace"))
            counts.append(int.from_bytes(entry[-9:-1], "little", signed=True))
        cursor.skip(int(starts[count]))
        done += count
    return keys, names, counts


@kernel
def _hash_entries(chunk: Array, keys: Hashes, starts: Ints) -> int:
    """Hash the words of the entries that are whole in a chunk. Returns their number."""
    at = 0
    for entry in range(len(starts) - 1):
        key = EMPTY_KEY
        while at < len(chunk) and chunk[at]:
            key, at = with_byte(key, chunk[at]), at + 1
        at += _AFTER_WORD
        if at > len(chunk):
            return entry
        keys[entry], starts[entry + 1] = key, at
    return len(starts) - 1


def _matrix(cursor: _Cursor, rows: int, columns: int, is_quantised: bool) -> Matrix:
    has_norms = is_quantised and cursor.flag()
    _check(cursor.unpack("<2q") == (rows, columns), "a matrix does not fit its dictionary")
    if not is_quantised:
        first = cursor.skip(4 * rows * columns)

        def read_dense(start: int, end: int) -> Floats:
            content = cursor.bytes_at(first + 4 * columns * start, 4 * columns * (end - start))
            return np.frombuffer(content, "<f4").reshape(-1, columns)

        return Matrix(rows, columns, read_dense)
    code_size = cursor.unpack("<i")[0]
    codes_at, parts = cursor.skip(code_size), _centroids(cursor, columns)
    _check(code_size == rows * len(parts), "a matrix does not fit its quantiser")
    norms_at, norms = (cursor.skip(rows), _centroids(cursor, 1)[0]) if has_norms else (0, None)

    def read_quantised(start: int, end: int) -> Floats:
        content = cursor.bytes_at(codes_at + len(parts) * start, len(parts) * (end - start))
        codes = np.frombuffer(content, np.uint8).reshape(-1, len(parts))
        block = np.hstack([part.take(code, 0) for part, code in zip(parts, codes.T, strict=True)])
        if norms is not None:
            block *= norms[np.frombuffer(cursor.bytes_at(norms_at + start, end - start), np.uint8)]
        return block

    return Matrix(rows, columns, read_quantised)


def _centroids(cursor: _Cursor, columns: int) -> list[Floats]:
    """A product quantiser: for each group of columns, the 256 values that it can take."""
    dimensions, groups, width, last_width = cursor.unpack("<4i")
    fits = groups > 0 and 0 < last_width <= width and (groups - 1) * width + last_width == columns
    _check(fits and dimensions == columns, "a quantiser does not fit its matrix")
    size = 4 * _CENTROIDS * columns
    values = np.frombuffer(cursor.bytes_at(cursor.skip(size), size), "<f4")
    edges = np.arange(1, groups) * _CENTROIDS * width
    return [part.reshape(_CENTROIDS, -1) for part in np.split(values, edges)]


def _check(is_true: object, cause: str) -> None:
    if not is_true:
        raise ValueError(cause)
