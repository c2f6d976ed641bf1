"""GloVe and word2vec text files: a token and its numbers on each line."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from larm.arrays import Floats, Hashes
from larm.errors import InputError
from larm.files import PathLike
from larm.tables.decoding import numbered_lines
from larm.tables.table import Source
from larm.training.vectors.table import MOST_OTHER_WORDS, WordVectors, first_of_each, single_words

_LINES_AT_ONCE = 10_000
_LINES_TO_GUESS_FROM = 50


class _Entry(NamedTuple):
    line: int
    token: str
    numbers: list[bytes]


def read_vector_file(path: PathLike, needed: Hashes) -> WordVectors:
    """The file's first words, and the needed ones wherever they stand."""
    words, vectors, kept = [], [], 0
    entries = _entries(path)
    while chunk := list(islice(entries, _LINES_AT_ONCE)):
        positions, hashes = single_words([entry.token for entry in chunk])
        is_kept = (kept + np.arange(len(hashes)) < MOST_OTHER_WORDS) | np.isin(hashes, needed)
        words.append(hashes[is_kept])
        vectors += [_parse(chunk[at], path) for at in positions[is_kept]]
        kept = len(vectors)
    if not kept:
        raise InputError(f"{path} holds no word vectors")
    all_words = np.concatenate(words)
    first = first_of_each(all_words)
    return WordVectors(all_words[first], np.array(vectors)[first])


def _entries(path: PathLike) -> Iterator[_Entry]:
    split = ((line, own.split()) for line, own in numbered_lines(Source(str(path))))
    lines = ((line, fields) for line, fields in split if fields)
    head = list(islice(lines, _LINES_TO_GUESS_FROM))
    if not head:
        return
    first = head[0][1]
    if len(first) == 2 and all(field.isdigit() for field in first):  # word2vec's header
        head, (promised, dimensions) = head[1:], map(int, first)
    else:
        sizes = [len(fields) - 1 for _, fields in head]
        promised, dimensions = None, max(sizes, key=sizes.count)
    count = 0
    for line, fields in chain(head, lines):
        token, numbers = fields[:-dimensions], fields[-dimensions:]
        # A token may hold spaces, but a decimal at its end is one number too many.
        is_long = len(token) > 1 and b"." in token[-1] and _is_number(token[-1])
        # A token that is itself white space leaves only the numbers.
        is_short = len(numbers) < dimensions or not (token or _is_number(numbers[0]))
        if is_long or is_short or not dimensions:
            raise InputError(
                f"{path}, line {line:,}: expected a word and {dimensions or 'its'} numbers, found "
                f"{len(fields) - 1}. Give vectors in GloVe's or word2vec's text format, not binary."
            )
        count += 1
        yield _Entry(line, b" ".join(token).decode(errors="replace"), numbers)
    if promised is not None and count < promised:
        raise InputError(f"{path}, line 1: promises {promised:,} vectors, but {count:,} follow")


def _parse(entry: _Entry, path: PathLike) -> Floats:
    try:
        vector = np.array([*map(float, entry.numbers)])
        if np.abs(vector).max() < 1e15:
            return vector.astype(np.float32)
    except ValueError:
        pass
    bad = next(n for n in entry.numbers if not (_is_number(n) and abs(float(n)) < 1e15))
    raise InputError(
        f"{path}, line {entry.line:,}: {bad.decode(errors='replace')!r:.40} is not a usable number"
    )


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True
