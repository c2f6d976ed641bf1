"""Split a text into words, a few at a time, and resume anywhere. A word is its 64-bit hash."""

from typing import NamedTuple

import numpy as np

from larm.arrays import Hashes, Ints
from larm.native.ascii import BLOCK, block_weights, can_load, read_block, sum_before
from larm.native.compiler import helper, kernel, signed
from larm.native.simd import count_ones, lowest_one
from larm.text.characters import BASE, Characters, characters, place_of
from larm.text.hashing import scramble
from larm.text.spans import Span, character_at, span_at
from larm.text.texts import Texts, as_texts

# The base is odd, so it has an inverse: a word's hash is a difference of running sums, scaled.
_WEIGHTS = block_weights([pow(int(BASE), -1 - at, 2**64) for at in range(BLOCK)])
_SCALES = np.array([pow(int(BASE), at, 2**64) for at in range(BLOCK)], np.uint64)
_ONE = np.uint64(1)


class OpenWord(NamedTuple):
    """The word that the last character may not have finished: all of the tokenizer's state."""

    exists: np.uint64  # 1 or 0
    is_run: np.uint64  # a mask: all ones if a letter would continue it
    hash: np.uint64


class Corpus(NamedTuple):
    """Texts tokenised to their ends, for training."""

    words: Hashes
    starts: Ints  # text i is words[starts[i] : starts[i + 1]]


@helper
def no_word() -> OpenWord:
    return OpenWord(np.uint64(0), np.uint64(0), np.uint64(0))


@helper
def scan(
    table: Characters, text: Span, at: int, word: OpenWord, words: Hashes, wanted: int
) -> tuple[int, int, int, OpenWord]:
    """Put up to `wanted` finished words into `words`.

    Returns their count, where the last character scanned starts and ends, and the open word. When
    the count is `wanted`, that character is the one that finished the last word.
    """
    start = at
    count, at, (exists, is_run, open_hash) = _scan_ascii(text, at, word, words, wanted)
    last = max(start, at - 1)
    # Masks in place of branches: a processor cannot predict where words end.
    while at < text.length and count < wanted:
        last = at
        code, at = character_at(text, at)
        step = table.steps[place_of(table, code)]
        if step.is_mark:
            open_hash = open_hash * step.factor + (step.term + np.uint64(code))
            continue
        continues = step.is_letter & is_run
        words[np.uint64(count)] = open_hash
        count += signed(exists & ~continues)
        open_hash = open_hash * (step.factor & continues) + (step.term + np.uint64(code))
        is_run, exists = step.is_letter, step.is_visible
    return count, last, at, OpenWord(exists, is_run, open_hash)


@helper
def _scan_ascii(
    text: Span, at: int, word: OpenWord, words: Hashes, wanted: int
) -> tuple[int, int, OpenWord]:
    """As `scan`, a block at a time, for as long as the text is ASCII."""
    (exists, is_run, open_hash), count, width = word, 0, max(text.width, 1)
    while at < text.length and count < wanted:
        address, left = text.address + at * width, text.length - at
        if not can_load(address, width, left):
            break
        letters, visible, plain, sums = read_block(address, width, _WEIGHTS)
        size = np.uint64(min(min(left, BLOCK - 1), signed(lowest_one(~plain))))
        if not size:
            break
        continues = letters & (letters << _ONE | is_run & _ONE)
        ends = (visible << _ONE | exists) & ~continues & ((_ONE << size) - _ONE)
        before, end = np.uint64(0) - open_hash * exists, size
        for _ in range(min(signed(count_ones(ends)), wanted - count)):
            end, ends = lowest_one(ends), ends & (ends - _ONE)
            total = sum_before(sums, end)
            words[np.uint64(count)], before = (total - before) * _SCALES[end], total
            count += 1
        last = end if count == wanted else size - _ONE
        exists, is_run = visible >> last & _ONE, np.uint64(0) - (letters >> last & _ONE)
        open_hash = (sum_before(sums, last + _ONE) - before) * _SCALES[last + _ONE]
        at += signed(last) + 1
    return count, at, OpenWord(exists, is_run, open_hash)


@helper
def finish(word: OpenWord, words: Hashes) -> int:
    """At the end of a text: put the open word, if any, into `words`. Returns 1 or 0."""
    words[0] = word.hash
    return signed(word.exists)


def count_words(texts: Texts) -> Ints:
    counts = np.empty(len(texts), np.int64)
    _tokenize(characters(), texts.spans, counts, np.empty(256, np.uint64), False)
    return counts


def tokenize(texts: Texts) -> Corpus:
    counts = count_words(texts)
    words = np.empty(counts.sum() + 1, np.uint64)  # The scan writes one ahead.
    _tokenize(characters(), texts.spans, counts, words, True)
    return Corpus(words[:-1], np.concatenate([[0], np.cumsum(counts)]))


def word_ends(text: str) -> list[int]:
    """For each word, the index in `text` after its last character."""
    return list(all_word_ends(as_texts([text]), len(text)).tolist())


def all_word_ends(texts: Texts, most_words: int) -> Ints:
    """For each word of each text, the unit in that text after its last character."""
    ends = np.empty(most_words + 1, np.int64)
    return ends[: _find_ends(characters(), texts.spans, ends, np.empty(1, np.uint64))]


@kernel
def _find_ends(table: Characters, spans: Ints, ends: Ints, words: Hashes) -> int:
    found = 0
    for row in range(len(spans)):
        text, at, word = span_at(spans, row), signed(0), no_word()
        while at < text.length:
            count, ends[found], at, word = scan(table, text, at, word, words, 1)
            found += count
        ends[found] = text.length
        found += finish(word, words)
    return found


@kernel
def _tokenize(table: Characters, spans: Ints, counts: Ints, words: Hashes, keep: bool) -> None:
    """Count each text's words. They pile up in `words` if kept, else that is scratch space."""
    filled = 0
    for row in range(len(spans)):
        text, at, word, total = span_at(spans, row), signed(0), no_word(), 0
        while at < text.length:
            count, _, at, word = scan(table, text, at, word, words[filled:], len(words) - filled)
            filled += count * keep
            total += count
        count = finish(word, words[filled:])
        filled += count * keep
        counts[row] = total + count


def find_originals(corpus: Corpus) -> Ints:
    """For each text, the first with the same words."""
    _, firsts, kinds = np.unique(digests_of(corpus), return_index=True, return_inverse=True)
    return firsts[kinds]


def digests_of(corpus: Corpus) -> Hashes:
    """A hash of each text's words."""
    digests = np.empty(len(corpus.starts) - 1, np.uint64)
    _digest(corpus, digests)
    return digests


@kernel
def _digest(corpus: Corpus, digests: Hashes) -> None:
    for text in range(len(digests)):
        digest = np.uint64(1)
        for word in corpus.words[corpus.starts[text] : corpus.starts[text + 1]]:
            digest = scramble(digest + word) + np.uint64(1)
        digests[text] = digest
