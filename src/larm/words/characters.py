"""What each code point does to a word, from a table that ships with larm.

A word's hash is a polynomial in its decomposed, case-folded code points. So any character, however
many code points it stands for, is one step: `hash * factor + term + code`. Marks that normalisation
may reorder are added instead of multiplied in, which makes their order irrelevant.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from larm.arrays import Hashes, Ints
from larm.compiled import helper

SPACE = 0  # ends a word
LETTER = 1  # runs of letters and digits are words
SINGLE = 2  # a word of its own: punctuation, emoji, scripts without spaces
MARK = 3  # belongs to the character before it

_BASE = np.uint64(0x9E3779B97F4A7C15)
_MARK_FACTOR = np.uint64(0xD6E8FEB86659FD93)


class Characters(NamedTuple):
    step_of: Ints  # (code points,): a row of steps
    steps: Hashes  # (rows, 3): kind, factor, term


@helper
def step_for(characters: Characters, code: int) -> tuple[int, np.uint64, np.uint64]:
    """A character's kind, and the factor and term that it applies to its word's hash."""
    steps, row = characters.steps, characters.step_of[np.uint64(code)]
    return np.int64(steps[row, 0]), steps[row, 1], steps[row, 2] + np.uint64(code)


@cache
def characters() -> Characters:
    with np.load(Path(__file__).with_name("unicode.npz")) as table:
        kinds, respelled, spellings = table["kinds"], table["respelled"], table["spellings"]
    factor, term = np.ones(len(respelled), np.uint64), np.zeros(len(respelled), np.uint64)
    for signed_code in spellings:
        code = np.abs(signed_code).astype(np.uint64)
        shift = np.where(signed_code > 0, _BASE, np.uint64(1))
        factor *= shift
        term = term * shift + np.where(signed_code > 0, code, code * code * _MARK_FACTOR)
    # Characters that stand for themselves share one row for each kind.
    plain = np.array([(kind, _BASE, 0) for kind in (SPACE, LETTER, SINGLE, MARK)], np.uint64)
    special = np.column_stack([kinds[respelled], factor, term - respelled.astype(np.uint64)])
    step_of = kinds.astype(np.uint16)
    step_of[respelled] = len(plain) + np.arange(len(respelled))
    return Characters(step_of, np.vstack([plain, special]))
