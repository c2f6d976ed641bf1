"""The evidence reader's compiled step.

Reader     the first occurrence of a word or pair adds its weights to the sums S, its mass to M
Predictor  S / sqrt(M) + bias
Agent      the gap between the two best scores, times sqrt(M)

A known word's row includes its character n-grams. An unknown word looks those up in its place.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from larm.arrays import Array, Floats, Hashes, Ints, Tensors, aligned, aligned_zeros, take
from larm.engine.loop import Job, read_texts
from larm.engine.protocol import Pace
from larm.engine.rule import Guess, add_shifts, best_two
from larm.native.compiler import helper, kernel, signed
from larm.native.memory import load
from larm.native.simd import add_scaled_rows, padded, prefetch
from larm.text.hashing import find_slots, list_slots, scramble
from larm.text.scanner import (
    Scanned,
    Scanner,
    new_scanner,
    next_words,
    reset_scanner,
    restore_scanner,
    save_scanner,
)
from larm.text.spans import Span
from larm.text.spelling import MOST_GRAMS, MOST_UNITS, SPELLING, list_grams, read_word
from larm.text.tokenizer import word_ends

LEVELS = 127  # A feature's largest weight is stored as this.
STRIDES = 4, 8, 16  # words between two questions to the Agent
_TURN = 32
_LANES = 4  # More would push each other's rows and bits out of the first-level cache.
_MOST_LISTED = 2048  # With more features than this, clearing all bits is as quick.
_PAIR_FACTOR = np.uint64(0x94D049BB133111EB)
# A key's low half is the check: with the slot, it mistakes one absent feature in four billion.
_HEAD = np.dtype([("check", np.uint32), ("worth", np.float32), ("mass", np.float32)])
_HEAD_SIZE, _CHECK_SIZE, _CACHE_LINE = _HEAD.itemsize, 4, 64
_ENTRY = np.dtype([("label", np.uint16), ("level", np.int16)])
_PLACE = np.dtype(
    [(name, np.int64) for name in (*Span._fields, "start", "end", "next", "is_cut", "keys")]
)
_TOTALS = np.dtype([("previous", "u8"), ("first", "u8"), ("found", "i8"), ("mass", "f4")], True)


class Weights(NamedTuple):
    """A row for each slot, so that a look-up misses the cache once: a head, then the levels.

    With many classes, the levels are sparse: a row says where its entries start and end.
    """

    pilots: Ints
    heads: Array  # (slots,): a strided view of the table
    table: Ints  # flat
    bias: Floats  # (classes,)
    entries: Array | None  # if the levels are sparse
    has_grams: Literal[True] | None
    ignores_repeats: bool


class Tally(NamedTuple):
    """A row for each lane."""

    totals: Array  # the previous word and the first, the number of features found, their mass
    sums: Floats  # (lanes, padded classes)
    keys: Hashes  # the features on their way
    slots: Hashes  # the only places where those can be
    found: Ints  # the slots of the first features found, then room for one turn's
    seen: Hashes  # a bit for each slot found


class State(NamedTuple):
    scanner: Scanner
    tally: Tally
    places: Array  # (lanes,): the part of the text that this turn's words are in
    spellings: Array  # (lanes,): of a word that began in an earlier piece
    words: Hashes  # scratch: a turn's keys, while n-grams are put among them


class EvidenceReader:
    name: ClassVar[str] = "evidence"

    def __init__(self, tensors: Tensors, classes: int) -> None:
        if (stride := int(take(tensors, "stride", np.int64, (1,))[0])) not in STRIDES:
            raise ValueError("the stride is out of range")
        self.tensors, self.pace = tensors, Pace(stride, _TURN, lanes=_LANES)
        keys = take(tensors, "keys", np.uint64, (None,))
        peaks = take(tensors, "peaks", np.float16, keys.shape, within=(0, 1e5))
        masses = take(tensors, "masses", np.float16, keys.shape, within=(0, 1e5))
        is_sparse, entries = "counts" in tensors, None
        size = _HEAD_SIZE + (8 if is_sparse else classes)
        size = 16 if size <= 16 else -(-size // 32) * 32  # so that it spans few cache lines
        layout = [("head", _HEAD), ("levels", np.int8, size - _HEAD_SIZE)]
        rows = aligned_zeros(keys.shape, layout)
        if is_sparse:
            entries, ranges = _sparse_levels(tensors, len(keys), classes)
            rows["levels"][:, :8] = ranges.view(np.int8)
        else:
            rows["levels"][:, :classes] = take(tensors, "levels", np.int8, (len(keys), classes))
        heads = rows["head"]
        heads["check"], heads["mass"] = keys.astype(np.uint32), masses
        heads["worth"] = peaks / np.float32(LEVELS)
        self.weights = Weights(
            take(tensors, "pilots", np.uint16, (None,)),
            heads,
            rows.view(np.int8),
            take(tensors, "bias", np.float32, (classes,), within=(-1e5, 1e5)),
            entries,
            "has_grams" in tensors or None,
            "ignores_repeats" in tensors,
        )

    @property
    def loop(self) -> Callable[..., None]:
        return _read

    def new_state(self, lanes: int, is_reused: bool) -> State:
        spelt = np.zeros(lanes, _PLACE), np.zeros(lanes, SPELLING), np.empty(2 * _TURN, np.uint64)
        return State(new_scanner(lanes, _TURN), self.new_tally(lanes), *spelt)

    def save_lane(self, state: State, lane: int) -> Tensors:
        word = state.spellings[lane]
        spelling = {"spelling": word["units"][1 : 1 + word["size"]]} if word["size"] else {}
        return save_scanner(state.scanner, lane) | self.save_tally(state.tally, lane) | spelling

    def restore_lane(self, state: State, lane: int, saved: Tensors) -> None:
        restore_scanner(state.scanner, lane, saved)
        self.restore_tally(state.tally, lane, saved)
        if "spelling" in saved:
            units = take(saved, "spelling", np.uint64, (None,))[: MOST_UNITS + 1]
            word = state.spellings[lane]
            word["size"], word["is_run"] = len(units), state.scanner.open_words[lane]["is_run"]
            word["units"][1 : 1 + len(units)] = units

    def new_tally(self, lanes: int) -> Tally:
        room = _TURN * (2 + MOST_GRAMS * bool(self.weights.has_grams))
        return Tally(
            np.zeros(lanes, _TOTALS),
            np.zeros((lanes, padded(len(self.weights.bias))), np.float32),
            np.empty((lanes, room), np.uint64),
            np.empty((lanes, room), np.uint64),
            np.empty((lanes, _MOST_LISTED + room), np.uint32),
            np.zeros((lanes, len(self.weights.heads) // 64 + 1), "<u8"),
        )

    def save_tally(self, tally: Tally, lane: int) -> Tensors:
        slots = np.unpackbits(tally.seen[lane].view(np.uint8), bitorder="little").nonzero()
        return {
            "features": np.sort(self.tensors["keys"][slots]),
            "previous": tally.totals["previous"][[lane]],
            "mass": tally.totals["mass"][[lane]],
            "sums": tally.sums[lane, : len(self.weights.bias)],
        }

    def restore_tally(self, tally: Tally, lane: int, saved: Tensors) -> None:
        weights, totals = self.weights, tally.totals[lane]
        features = take(saved, "features", np.uint64, (None,), least=0)
        slots = find_slots(features, weights.pilots, len(weights.heads))
        if not np.array_equal(self.tensors["keys"][slots], features):
            raise ValueError("it holds features that the model lacks")
        np.bitwise_or.at(tally.seen[lane], slots >> 6, np.uint64(1) << (slots & 63).astype("u8"))
        totals["previous"] = take(saved, "previous", np.uint64, (1,))[0]
        totals["mass"] = take(saved, "mass", np.float32, (1,), within=(0, 1e15))[0]
        totals["found"] = _MOST_LISTED
        sums = take(saved, "sums", np.float32, weights.bias.shape, within=(-1e15, 1e15))
        tally.sums[lane, : len(sums)] = sums

    def word_ends(self, text: str) -> list[int]:
        return word_ends(text)

    def describe(self) -> dict[str, int]:
        return {"features": int(np.count_nonzero(self.tensors["masses"]))}


def _sparse_levels(tensors: Tensors, slots: int, classes: int) -> tuple[Array, Ints]:
    """The entries, and where each row's start and end."""
    counts = take(tensors, "counts", np.uint16, (slots,))
    ends = counts.cumsum(dtype=np.int64)
    labels = take(tensors, "labels", np.uint16, (int(ends[-1]),), within=(0, classes - 1))
    entries = np.empty(len(labels), _ENTRY)
    entries["label"], entries["level"] = labels, take(tensors, "levels", np.int8, labels.shape)
    return aligned(entries), np.column_stack([ends - counts, ends]).astype(np.uint32)


@helper
def pair_key(previous: np.uint64, word: np.uint64, first: np.uint64) -> np.uint64:
    """A word's own key is `scramble(word)`. The first word of a text pairs with the hash 0.

    Given as `first`, it does so wherever it stands. A text that is repeated then gains no pair.
    """
    previous = np.uint64(0) if word == first else previous
    return scramble((previous + np.uint64(1)) * _PAIR_FACTOR + word)


@helper
def reset(weights: Weights, tally: Tally, lane: int) -> None:
    totals = tally.totals[lane]
    if totals.found < _MOST_LISTED:
        for at in range(totals.found):
            tally.seen[lane, tally.found[lane, at] >> np.uint32(6)] = 0
    else:
        for at in range(tally.seen.shape[1]):
            tally.seen[lane, at] = 0
    for label in range(tally.sums.shape[1]):
        tally.sums[lane, label] = 0
    totals.previous, totals.first, totals.found, totals.mass = 0, 0, 0, 0


@helper
def fetch(weights: Weights, tally: Tally, lane: int, words: Hashes, count: int) -> None:
    totals, keys = tally.totals[lane], tally.keys[lane]
    if weights.ignores_repeats and not totals.first:
        totals.first = words[0]
    previous, first = totals.previous, totals.first
    for at in range(count):
        word = words[at]
        keys[2 * at], keys[2 * at + 1] = scramble(word), pair_key(previous, word, first)
        previous = word
    totals.previous = previous
    _locate(weights, keys, tally.slots[lane], 2 * count)


@helper
def _locate(weights: Weights, keys: Hashes, slots: Hashes, count: int) -> None:
    table, row_size = signed(weights.table.ctypes.data), weights.heads.strides[0]
    list_slots(keys, count, weights.pilots, len(weights.heads), slots)
    for at in range(count):
        prefetch(table + signed(slots[at]) * row_size)
    offset = _CACHE_LINE
    while row_size > _CACHE_LINE and offset <= row_size:
        for at in range(count):
            prefetch(table + signed(slots[at]) * row_size + min(offset, row_size - 1))
        offset += _CACHE_LINE


@helper
def absorb_lane(weights: Weights, tally: Tally, lane: int, count: int) -> None:
    """Take in so many keys: two for each word, but for n-grams."""
    totals, seen, found = tally.totals[lane], tally.seen[lane], tally.found[lane]
    keys, slots, total = tally.keys[lane], tally.slots[lane], np.uint64(totals.found)
    for at in range(count):  # List the new features, without a branch to mispredict.
        slot = slots[at]
        is_known = np.uint64(weights.heads[slot].check == np.uint32(keys[at]))
        cell, bit = slot >> np.uint64(6), is_known << (slot & np.uint64(63))
        before = seen[cell]
        seen[cell], found[total] = before | bit, slot
        total += np.uint64(bit & ~before != 0)
    sums, new = tally.sums[lane], found[np.uint64(totals.found) : total]
    totals.mass = _add_rows(weights.entries, weights, sums, new, totals.mass)
    totals.found = min(signed(total), _MOST_LISTED)


@helper
def _add_rows(entries: Array | None, weights: Weights, sums: Floats, slots: Ints, mass: Any) -> Any:
    """Returns the mass with theirs."""
    table, row_size = signed(weights.table.ctypes.data), weights.heads.strides[0]
    if entries is None:
        return add_scaled_rows(sums, table + _CHECK_SIZE, row_size, slots, mass)
    for slot in slots:
        head, row = weights.heads[slot], table + signed(slot) * row_size + _HEAD_SIZE
        for entry in entries[load(row, 0, 32) : load(row, 1, 32)]:
            sums[entry.label] += head.worth * np.float32(entry.level)
        mass += head.mass
    return mass


@helper
def score(weights: Weights, tally: Tally, lane: int, scores: Floats) -> np.float32:
    """Fill in the scores, and return the mass."""
    mass = tally.totals[lane].mass
    scale = np.float32(1) / np.sqrt(mass) if mass > 0 else np.float32(0)
    for label in range(len(scores)):
        scores[label] = tally.sums[lane, label] * scale + weights.bias[label]
    return np.float32(mass)


@helper
def _reset(weights: Weights, state: State, lane: int) -> None:
    reset_scanner(state.scanner, lane)
    reset(weights, state.tally, lane)
    state.spellings[lane].size = 0


@helper
def _scan(
    weights: Weights, state: State, lane: int, text: Span, at: int, wanted: int, is_final: bool
) -> Scanned:
    scanned = next_words(state.scanner, lane, text, at, wanted, is_final)
    if scanned.words:
        fetch(weights, state.tally, lane, state.scanner.words, scanned.words)
    if weights.has_grams is not None:
        own = state.places[lane]
        own.address, own.length, own.width = text
        # A turn ends after the character that finished its last word, and may begin the next.
        own.start, own.end, own.next = own.next if at else 0, scanned.at, scanned.last
        own.is_cut = not (scanned.is_full or scanned.is_over)
    return scanned


@helper
def _absorb(weights: Weights, state: State, counts: Ints) -> None:
    for lane in range(len(counts)):
        is_spelt = counts[lane] or state.places[lane].is_cut
        state.places[lane].keys = (
            _spell_unknown(weights.has_grams, weights, state, lane, counts[lane]) if is_spelt else 0
        )
    for lane in range(len(counts)):  # Meanwhile the n-grams' rows have arrived.
        absorb_lane(weights, state.tally, lane, state.places[lane].keys)


@helper
def _spell_unknown(has_grams: object, weights: Weights, state: State, lane: int, count: int) -> int:
    """Put n-grams in the place of unknown words' keys. Returns the number of keys."""
    if has_grams is None:
        return 2 * count
    own, word, table = state.places[lane], state.spellings[lane], state.scanner.characters
    keys, slots, unknown = state.tally.keys[lane], state.tally.slots[lane], 0
    for index in range(count):
        check = weights.heads[slots[2 * index]].check
        unknown |= signed(check != np.uint32(keys[2 * index])) << index
    if not (unknown or own.is_cut):
        word.size = 0
        return 2 * count
    for index in range(2 * count):
        state.words[index] = keys[index]
    text, at, filled = Span(own.address, own.length, own.width), signed(own.start), 0
    for index in range(count + own.is_cut):
        if unknown >> index or own.is_cut:
            at = read_word(table, text, at, own.end, word)
        if index == count:  # The piece that holds the start of the next word is about to go.
            break
        if unknown >> index & 1:
            filled = list_grams(word, keys, filled)
        else:
            keys[filled], filled = state.words[2 * index], filled + 1
        keys[filled], filled, word.size = state.words[2 * index + 1], filled + 1, 0
    _locate(weights, keys, slots, filled)
    own.is_cut = 0
    return filled


@helper
def _score(weights: Weights, state: State, lane: int, shifts: Floats, scores: Floats) -> Guess:
    mass = score(weights, state.tally, lane, scores)
    add_shifts(scores, shifts)
    choice, lead = best_two(scores)
    return Guess(choice, lead * np.sqrt(mass), mass)


@kernel
def _read(weights: Weights, state: State, job: Job) -> None:
    read_texts(_reset, _scan, _absorb, _score, weights, state, job)
