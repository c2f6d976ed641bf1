"""What each code point does to a word, from a table that ships with larm.

A word's hash is a polynomial in its decomposed, case-folded code points. So any character, however
many code points it stands for, is one step: `hash * factor + term + code`. Marks that normalisation
may reorder are added instead of multiplied in, which makes their order irrelevant.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from larm.arrays import Array, Ints, frozen
from larm.native.compiler import helper

_ALL = 2**64 - 1
# The masks (is_letter, is_mark, is_visible) of each kind of character in the table.
_KINDS = np.array(
    [
        (0, 0, 0),  # a space ends a word
        (_ALL, 0, 1),  # runs of letters and digits are words
        (0, 0, 1),  # punctuation, emoji and scripts without spaces: a word for each character
        (0, _ALL, 0),  # a mark belongs to the character before it
    ],
    np.uint64,
)
_STEP = np.dtype(
    [(name, "u8") for name in ("is_letter", "is_mark", "is_visible", "factor", "term")]
)
# A unit of spelling is a code point with the marks that are added to it. To the first unit, or
# else to the marks, the character's own code must be added.
_UNITS = np.dtype([("marks", "u8"), ("count", "i8"), ("values", "u8", 4)])
_DIRECT = 256  # The first code points are their own places, which saves a look-up.
BASE = np.uint64(0x9E3779B97F4A7C15)
_MARK_FACTOR = np.uint64(0xD6E8FEB86659FD93)


class Characters(NamedTuple):
    step_of: Ints  # for each code point, its place among the steps
    steps: Array
    units: Array  # likewise


@helper
def place_of(characters: Characters, code: int) -> np.uint64:
    return np.uint64(code) if code < _DIRECT else np.uint64(characters.step_of[np.uint64(code)])


@cache
def characters() -> Characters:
    with (files("larm.text") / "unicode.npz").open("rb") as file, np.load(file) as table:
        kinds, respelled, spellings = table["kinds"], table["respelled"], table["spellings"]
    factor, term = np.ones(len(respelled), np.uint64), np.zeros(len(respelled), np.uint64)
    # Each row holds the marks before the first unit, then the units.
    rows, values = np.arange(len(respelled)), np.zeros((len(respelled), 5), np.uint64)
    counts = np.zeros(len(respelled), np.int64)
    for signed_code in spellings:
        code = np.abs(signed_code).astype(np.uint64)
        shift = np.where(signed_code > 0, BASE, np.uint64(1))
        factor *= shift
        value = np.where(signed_code > 0, code, code * code * _MARK_FACTOR)
        term, counts = term * shift + value, counts + (signed_code > 0)
        values[rows, counts] += value
    values[rows, counts.clip(max=1)] -= respelled.astype("u8")
    units = np.zeros(len(_KINDS) + len(respelled), _UNITS)
    units["count"] = np.r_[np.ones(len(_KINDS), int), counts]
    units["marks"][len(_KINDS) :], units["values"][len(_KINDS) :] = values[:, 0], values[:, 1:]
    # Characters that stand for themselves share one row for each kind.
    plain = np.array([(*masks, BASE, 0) for masks in _KINDS], np.uint64)
    special = np.column_stack([_KINDS[kinds[respelled]], factor, term - respelled.astype("u8")])
    step_of = kinds.astype(np.uint16)
    step_of[respelled] = len(plain) + np.arange(len(respelled))
    steps = np.vstack([plain, special]).view(_STEP).ravel()
    places = np.r_[step_of[:_DIRECT], : len(steps)]
    return Characters(*map(frozen, (step_of + np.uint16(_DIRECT), steps[places], units[places])))
