"""The features of training texts: words and adjacent pairs, at their first occurrence."""

from typing import NamedTuple

import numpy as np

from larm.arrays import Array, Hashes, Ints
from larm.native.compiler import helper, kernel, signed
from larm.readers.evidence import pair_key
from larm.text.hashing import place, scramble
from larm.text.tokenizer import Corpus

# The reader must answer well from an opening, so it trains on these shares of each text.
OPENINGS = np.array([0.12, 0.35, 1.0])
KINDS = 3  # of feature
WORD, PAIR, GRAM = range(KINDS)
MIN_TEXTS_PER_PAIR = 2
_ENTRY = np.dtype([("key", np.uint64), ("id", np.int32), ("last_text", np.int32)])


class Features(NamedTuple):
    keys: Hashes  # (features,)
    kinds: Ints  # (features,)
    ids: Ints  # each text's features, in the order of reading
    bounds: Ints  # (texts, 1 + openings): where a text starts in ids, and where each opening ends


def extract(corpus: Corpus, ignores_repeats: bool = False) -> Features:
    """Number the features from the commonest down, which keeps the busy weights in the cache."""
    features = list_all(corpus, ignores_repeats)
    texts_with = np.zeros(len(features.keys), np.int64)
    np.add.at(texts_with, features.ids, 1)
    kept = np.flatnonzero((features.kinds == WORD) | (texts_with >= MIN_TEXTS_PER_PAIR))
    return select(features, kept[np.argsort(-texts_with[kept], kind="stable")])


def select(features: Features, kept: Ints) -> Features:
    """Only the kept features, renumbered in their order."""
    new_id = np.full(len(features.keys), -1, np.int32)
    new_id[kept] = np.arange(len(kept))
    ids, bounds = renumbered(features.ids, features.bounds, new_id)
    return Features(features.keys[kept], features.kinds[kept], ids, bounds)


def renumbered(ids: Ints, bounds: Ints, new_id: Ints) -> tuple[Ints, Ints]:
    """Features whose new id is -1 are left out."""
    new_ids, new_bounds = np.empty(len(ids) + 1, np.uint32), np.empty_like(bounds)
    _renumber(ids, bounds, new_id, new_ids, new_bounds)
    return new_ids[: new_bounds[-1, -1]], new_bounds


def list_all(corpus: Corpus, ignores_repeats: bool) -> Features:
    """Even the pairs of a single text."""
    most = 2 * len(corpus.words)  # Pages that are never written cost no memory.
    bounds = np.zeros((len(corpus.starts) - 1, 1 + len(OPENINGS)), np.int64)
    found = Features(np.empty(most, np.uint64), np.empty(most, "i1"), np.empty(most, "u4"), bounds)
    text = count = 0
    longest = int(np.diff(corpus.starts).max())
    while text < len(bounds):
        table = np.zeros(max(1 << 20, 6 * (count + longest)), _ENTRY)
        text, count = _list_until_full(corpus, text, count, table, found, ignores_repeats)
    return Features(found.keys[:count], found.kinds[:count], found.ids[: bounds[-1, -1]], bounds)


@kernel
def _list_until_full(
    corpus: Corpus,
    first_text: int,
    count: int,
    table: Array,
    found: Features,
    ignores_repeats: bool,
) -> tuple[int, int]:
    """List texts' features while a hash table has room. Returns the next text and feature id."""
    for feature in range(count):
        entry = table[_find(table, found.keys[feature])]
        entry.key, entry.id, entry.last_text = found.keys[feature], feature, -1
    filled = found.bounds[first_text - 1, -1] if first_text else 0
    for text in range(first_text, len(found.bounds)):
        start, length = corpus.starts[text], corpus.starts[text + 1] - corpus.starts[text]
        if 2 * (count + 2 * length) > len(table):
            return text, count
        found.bounds[text, 0] = filled
        previous, at = np.uint64(0), start
        first = corpus.words[start] if ignores_repeats and length else previous
        for opening in range(len(OPENINGS)):
            while at < start + OPENINGS[opening] * length:
                word = corpus.words[at]
                for is_pair in (False, True):
                    key = pair_key(previous, word, first) if is_pair else scramble(word)
                    entry = table[_find(table, key)]
                    if entry.last_text == 0:
                        entry.key, entry.id = key, count
                        found.keys[count], found.kinds[count] = key, is_pair
                        count += 1
                    found.ids[filled] = entry.id
                    filled += entry.last_text != text + 1
                    entry.last_text = text + 1
                previous, at = word, at + 1
            found.bounds[text, 1 + opening] = filled
    return len(found.bounds), count


@helper
def _find(table: Array, key: np.uint64) -> int:
    """The entry that holds a key, or the free one that should. Free entries have no last text."""
    slot = signed(place(key, len(table)))
    while table[slot].key != key and table[slot].last_text != 0:
        slot = slot + 1 if slot + 1 < len(table) else 0
    return slot


@kernel
def _renumber(ids: Ints, bounds: Ints, new_id: Ints, new_ids: Ints, new_bounds: Ints) -> None:
    at = filled = 0
    for text in range(len(bounds)):
        for edge in range(bounds.shape[1]):
            while at < bounds[text, edge]:
                new_ids[filled] = new_id[ids[at]]
                filled += new_id[ids[at]] >= 0
                at += 1
            new_bounds[text, edge] = filled
