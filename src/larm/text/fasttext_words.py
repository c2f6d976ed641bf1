"""Words as fastText sees them: split at ASCII white space, and hashed over their UTF-8 bytes.

A word's key is FNV-1a widened to 64 bits. Its low half is fastText's own 32-bit hash, which places
n-grams; the whole tells words apart without their spelling.
"""

import re
from typing import NamedTuple

import numpy as np

from larm.arrays import Array, Bools, Hashes, Ints
from larm.labels import LABEL_PREFIX
from larm.native.compiler import helper, signed
from larm.native.memory import load
from larm.native.simd import rarely
from larm.text.scanner import Scanned
from larm.text.spans import UTF8, Span, character_at

WORD = re.compile(r"[^ \t\n\v\f\r\0]+")
EMPTY_KEY = np.uint64(0x9E3779B9 << 32 | 2166136261)
_PRIME = np.uint64(0xBF58476D << 32 | 16777619)
_IS_VISIBLE = np.array([bool(WORD.match(chr(code))) for code in range(256)], np.uint8)
# A step of the hash for each byte, with a key of 0 between words. Each step waits for the last, so
# it is only an xor and a product: a first byte brings the empty key, and a space the factor 0.
_SIGNED = np.arange(256).astype(np.int8).astype(np.uint32).astype(np.uint64)
_STEPS = np.array([_SIGNED ^ EMPTY_KEY, _SIGNED, _IS_VISIBLE * _PRIME, _IS_VISIBLE], np.uint64)
_FACTOR, _VISIBLE = 2, 3  # The rows before them are for a first byte, and a later one.
OPEN_WORD = np.dtype([("key", np.uint64), ("exists", np.int64), ("has_prefix", np.int64)])


class Words(NamedTuple):
    """One turn's words. Each array has room for one more: the open word."""

    keys: Hashes
    ends: Ints  # the unit after each
    has_prefix: Bools  # whether it starts as a label does


def _key_of(word: str) -> np.uint64:
    key = int(EMPTY_KEY)
    for byte in word.encode("ascii"):
        key = (key ^ byte) * int(_PRIME) % 2**64
    return np.uint64(key)


END_KEY, _PREFIX_KEY = _key_of("</s>"), _key_of(LABEL_PREFIX)


@helper
def with_byte(key: np.uint64, byte: int) -> np.uint64:
    """fastText takes bytes as signed. With the sign in the high half, short words would collide."""
    return (key ^ np.uint64(np.uint32(np.int8(byte)))) * _PRIME


@helper
def with_character(key: np.uint64, code: int) -> np.uint64:
    if code < 0x80:
        return with_byte(key, code)
    if code < 0x800:
        key = with_byte(key, 0xC0 | code >> 6)
    else:
        if code < 0x10000:
            key = with_byte(key, 0xE0 | code >> 12)
        else:
            key = with_byte(with_byte(key, 0xF0 | code >> 18), 0x80 | code >> 12 & 0x3F)
        key = with_byte(key, 0x80 | code >> 6 & 0x3F)
    return with_byte(key, 0x80 | code & 0x3F)


@helper
def is_space(code: int) -> bool:
    return code < 0x80 and not _IS_VISIBLE[code]


@helper
def next_words(
    word: Array, words: Words, text: Span, at: int, wanted: int, is_final: bool
) -> Scanned:
    """Find up to `wanted` words. The word `</s>` ends the text, as it does in fastText."""
    for index in range(wanted + 1):
        words.has_prefix[index] = False
    words.has_prefix[0] = word["has_prefix"]
    # A loop for each width, so that none has to ask.
    if text.width == UTF8:
        count, at = _scan(word, words, Span(text.address, text.length, UTF8), at, wanted)
    elif text.width == 1:
        count, at = _scan(word, words, Span(text.address, text.length, 1), at, wanted)
    elif text.width == 2:
        count, at = _scan(word, words, Span(text.address, text.length, 2), at, wanted)
    else:
        count, at = _scan(word, words, Span(text.address, text.length, 4), at, wanted)
    word["has_prefix"], is_full = words.has_prefix[count], count == wanted
    is_over = is_final and not is_full
    if is_over and word["exists"]:
        words.keys[count], words.ends[count] = word["key"], at
        count += 1
    for index in range(count):
        if words.keys[index] == END_KEY:
            return Scanned(index, words.ends[index], at, False, True)
    last = at if is_over else words.ends[count - 1] if count else -1
    return Scanned(count, last, at, is_full, is_over)


@helper
def _scan(word: Array, words: Words, text: Span, at: int, wanted: int) -> tuple[int, int]:
    key, exists, count = np.uint64(word["key"]), signed(word["exists"]), 0
    # No branch on white space: a processor cannot predict where words end.
    while at < text.length and count < wanted:
        if text.width <= 1:
            code = load(text.address, at, 8)
        else:
            code = load(text.address, at, 16) if text.width == 2 else load(text.address, at, 32)
        if text.width != UTF8 and rarely(code >= 0x80):
            code, at = character_at(text, at)
            key, exists = with_character(key if exists else EMPTY_KEY, code), 1
            continue
        is_visible = signed(_STEPS[_VISIBLE, np.uint64(code)])
        words.keys[np.uint64(count)], words.ends[np.uint64(count)] = key, at
        count += exists & ~is_visible
        key ^= _STEPS[np.uint64(exists), np.uint64(code)]
        key, exists, at = key * _STEPS[_FACTOR, np.uint64(code)], is_visible, at + 1
        if rarely(key == _PREFIX_KEY):
            words.has_prefix[count] = True
    word["key"], word["exists"] = key, exists
    return count, at
