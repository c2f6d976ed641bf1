"""The tokenizer as a reader's scanner: a few words at a time, in lanes, resumable anywhere."""

from typing import NamedTuple

import numpy as np

from larm.arrays import Array, Hashes, Tensors, take
from larm.native.compiler import helper
from larm.text.characters import Characters, characters
from larm.text.spans import Span
from larm.text.tokenizer import OpenWord, finish, scan

_OPEN_WORD = np.dtype([(name, np.uint64) for name in OpenWord._fields])


class Scanned(NamedTuple):
    """What any scanner reports of its turn."""

    words: int
    last: int  # the unit after the last of those words; -1 if there is none
    at: int  # the next unit to scan
    is_full: bool  # False if the text, or this piece of it, ran out first
    is_over: bool  # whether the text has ended


class Scanner(NamedTuple):
    characters: Characters
    open_words: Array  # (lanes,)
    words: Hashes  # those of the last turn


def new_scanner(lanes: int, most_words: int) -> Scanner:
    return Scanner(characters(), np.zeros(lanes, _OPEN_WORD), np.empty(most_words, np.uint64))


def save_scanner(scanner: Scanner, lane: int) -> Tensors:
    exists, is_run, word_hash = scanner.open_words[lane].item()
    return {"open_word": np.array([exists, is_run & 1, word_hash * exists], np.uint64)}


def restore_scanner(scanner: Scanner, lane: int, saved: Tensors) -> None:
    exists, is_run, word_hash = take(saved, "open_word", np.uint64, (3,))
    scanner.open_words[lane] = bool(exists), 2**64 - 1 if is_run else 0, word_hash


@helper
def reset_scanner(scanner: Scanner, lane: int) -> None:
    word = scanner.open_words[lane]
    word.exists, word.is_run, word.hash = 0, 0, 0


@helper
def next_words(
    scanner: Scanner, lane: int, text: Span, start: int, wanted: int, is_final: bool
) -> Scanned:
    """Put up to `wanted` words' hashes into `scanner.words`."""
    kept, table, words = scanner.open_words[lane], scanner.characters, scanner.words
    before = OpenWord(kept.exists, kept.is_run, kept.hash)
    piece_end = -1
    while True:  # A second call of `scan` would be compiled a second time.
        count, last, at, word = scan(table, text, start, before, words, wanted)
        if piece_end >= 0:
            return Scanned(count, last if count else -1, piece_end, False, False)
        kept.exists, kept.is_run, kept.hash = word
        if count == wanted:
            return Scanned(count, last, at, True, False)
        if is_final:
            return Scanned(count + finish(word, words[count:]), at, at, False, True)
        # A piece ran out. Scanning again finds the last word's end at no cost to batches.
        wanted, piece_end = count, at
