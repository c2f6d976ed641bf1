"""The evidence reader's compiled step.

Reader     the first occurrence of a word or pair adds its weights to the sums S, its mass to M
Predictor  S / sqrt(M) + bias
Agent      the gap between the two best scores, times sqrt(M)
"""

from typing import ClassVar, NamedTuple

import numpy as np

from larm.arrays import Array, Floats, Hashes, Ints
from larm.compiled import helper, kernel
from larm.readers.loop import Job, read_batch
from larm.tensors import Tensors, frozen, take
from larm.words.vocabulary import scramble, slot_of

LEVELS = 127  # A feature's largest weight is stored as this.
_PAIR_FACTOR = np.uint64(0x94D049BB133111EB)
_TALLY = np.dtype([("previous", np.uint64), ("found", np.uint64), ("mass", np.float32)], align=True)


class Weights(NamedTuple):
    pilots: Ints
    keys: Hashes  # (slots,)
    sizes: Floats  # (slots, 2): the worth of one level, and the mass
    levels: Ints  # (slots, classes)
    bias: Floats  # (classes,)


class State(NamedTuple):
    sums: Floats  # (classes,)
    tally: Array  # one record: the previous word, the number of features found, their mass
    found: Ints  # those features' slots
    seen: Hashes  # the same, as a bit for each slot


class EvidenceReader:
    name: ClassVar[str] = "evidence"
    stride: ClassVar[int] = 4  # Overlaps eight look-ups, for about one more word read.

    def __init__(self, tensors: Tensors, classes: int) -> None:
        self.tensors = tensors
        keys = take(tensors, "keys", np.uint64, (None,))
        peaks = take(tensors, "peaks", np.float16, keys.shape, within=(0, 1e5))
        masses = take(tensors, "masses", np.float16, keys.shape, within=(0, 1e5))
        self._weights = Weights(
            take(tensors, "pilots", np.uint16, (None,)),
            keys,
            frozen(np.column_stack([peaks.astype(np.float32) / LEVELS, masses])),
            take(tensors, "levels", np.int8, (len(keys), classes)),
            take(tensors, "bias", np.float32, (classes,), within=(-1e5, 1e5)),
        )

    def read(self, job: Job) -> None:
        slots, classes = self._weights.levels.shape
        state = State(
            np.empty(classes, np.float32),
            np.zeros(1, _TALLY),
            np.empty(slots + 1, np.uint32),
            np.zeros(slots // 64 + 1, np.uint64),
        )
        _read(self._weights, state, job)

    def describe(self) -> dict[str, int]:
        return {"features": int(np.count_nonzero(self.tensors["masses"]))}


@helper
def pair_key(previous: np.uint64, word: np.uint64) -> np.uint64:
    """A word's own key is `scramble(word)`. The first word of a text pairs with the hash 0."""
    return scramble((previous + np.uint64(1)) * _PAIR_FACTOR + word)


@helper
def _reset(weights: Weights, state: State) -> None:
    tally = state.tally[0]
    for at in range(tally.found):
        state.seen[state.found[at] >> np.uint32(6)] = 0
    for label in range(len(state.sums)):
        state.sums[label] = 0
    tally.previous, tally.found, tally.mass = 0, 0, 0


@helper
def _absorb(weights: Weights, state: State, words: Hashes, count: int) -> None:
    tally = state.tally[0]
    previous, found, mass = tally.previous, tally.found, tally.mass
    for at in range(count):
        found = _note(weights, state, scramble(words[at]), found)
        found = _note(weights, state, pair_key(previous, words[at]), found)
        previous = words[at]
    for at in range(tally.found, found):
        slot = state.found[at]
        worth = weights.sizes[slot, 0]
        mass += weights.sizes[slot, 1]
        for label in range(len(state.sums)):
            state.sums[label] += worth * np.float32(weights.levels[slot, label])
    tally.previous, tally.found, tally.mass = previous, found, mass


@helper
def _note(weights: Weights, state: State, key: np.uint64, found: np.uint64) -> np.uint64:
    """Append a known feature that has not been seen. Without branches, cache misses overlap."""
    slot = slot_of(key, weights.pilots, len(weights.keys))
    cell, bit = slot >> np.uint64(6), slot & np.uint64(63)
    is_new = np.uint64(weights.keys[slot] == key) & ~(state.seen[cell] >> bit)
    state.seen[cell] |= is_new << bit
    state.found[found] = slot
    return found + is_new


@helper
def _judge(weights: Weights, state: State, scores: Floats) -> tuple[int, np.float32, np.float32]:
    mass = state.tally[0].mass
    root = np.sqrt(mass)
    scale = np.float32(1) / root if mass > 0 else np.float32(0)
    choice, best, second = 0, np.float32(-np.inf), np.float32(-np.inf)
    for label in range(len(scores)):
        score = scores[label] = state.sums[label] * scale + weights.bias[label]
        choice = label if score > best else choice
        best, second = max(best, score), max(second, min(best, score))
    return choice, (best - second) * root, mass


@kernel
def _read(weights: Weights, state: State, job: Job) -> None:
    read_batch(_reset, _absorb, _judge, weights, state, job)
