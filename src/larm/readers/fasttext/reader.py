"""The fastText reader's compiled step.

Reader     sums the rows of the words, of their character n-grams, and of the word n-grams
Predictor  the output layer on the mean of those rows, as if `</s>` came next
Agent      the best class's lead, times the number of words to the power of 3/4
"""

from collections.abc import Callable
from copy import copy
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from larm.arrays import Floats, Hashes, Ints, Tensors, take
from larm.engine.loop import Job, read_texts
from larm.engine.protocol import Pace
from larm.engine.rule import Guess, add_shifts, best_two
from larm.native.compiler import helper, kernel
from larm.native.simd import add_rows, prefetch_item
from larm.readers.fasttext.dictionary import (
    ABSENT,
    Dictionary,
    new_dictionary,
    to_rows,
)
from larm.readers.fasttext.output import LOSSES, Output, new_output, to_scores
from larm.readers.fasttext.state import OF_NGRAMS, OF_SPELLING, OF_WORDS, TURN, State, new_state
from larm.readers.fasttext.words import add_spelt_words, find_words
from larm.text.fasttext_words import END_KEY, WORD, Words, next_words
from larm.text.hashing import list_slots, place, scramble
from larm.text.scanner import Scanned
from larm.text.spans import Span

_NGRAM_FACTOR = np.uint64(116049371)


class Weights(NamedTuple):
    dictionary: Dictionary
    output: Output
    has_line_end: bool = True  # fastText ends each line with the word `</s>`


class FastTextReader:
    name: ClassVar[str] = "fasttext"
    pace = Pace(stride=4, turn=TURN, slows=True)

    def __init__(self, tensors: Tensors, classes: int) -> None:
        self.tensors, self._classes, dictionary = tensors, classes, new_dictionary(tensors)
        if not len(dictionary.groups):
            self.tensors = tensors | {"rows": dictionary.rows}  # One copy is enough.
        self.weights = Weights(dictionary, new_output(tensors, classes, dictionary.rows.shape[1]))
        self.has_prefixes = bool(take(tensors, "has_prefixes", np.int64, (1,))[0])

    @property
    def loop(self) -> Callable[..., None]:
        return _read

    def without_line_end(self) -> Self:
        other = copy(self)
        other.weights = self.weights._replace(has_line_end=False)
        return other

    def new_state(self, lanes: int, is_reused: bool) -> State:
        return new_state(self.weights.dictionary, self._classes, lanes, is_reused)

    def save_lane(self, state: State, lane: int) -> Tensors:
        own, word, spelling = state.lanes[lane], state.open_words[lane], state.spellings[lane]
        counts = own["rows"], own["words"], word["exists"], word["has_prefix"], *spelling.item()
        return {
            "counts": np.array(counts),
            "hashes": np.r_[word["key"], state.recent[lane], state.grams[lane]],
            "sums": state.sums[lane],
        }

    def restore_lane(self, state: State, lane: int, saved: Tensors) -> None:
        own, recent = state.lanes[lane], state.recent[lane]
        counts = take(saved, "counts", np.int64, (6,), within=(0, 2**60)).tolist()
        hashes = take(saved, "hashes", np.uint64, (1 + len(recent) + state.grams.shape[1],))
        own["rows"], own["words"] = counts[:2]
        state.open_words[lane] = hashes[0], bool(counts[2]), bool(counts[3])
        state.spellings[lane] = tuple(counts[4:])
        recent[:], state.grams[lane] = np.split(hashes[1:], [len(recent)])
        state.sums[lane] = take(saved, "sums", np.float64, state.sums.shape[1:], (-1e20, 1e20))

    def word_ends(self, text: str) -> list[int]:
        ends = []
        for word in WORD.finditer(text):
            if word[0] == "</s>":
                break
            ends.append(word.end())
        return ends

    def describe(self) -> dict[str, Any]:
        dictionary = self.weights.dictionary
        return {
            "words": dictionary.words,
            "features": len(dictionary.rows),
            "dimensions": dictionary.rows.shape[1],
            "loss": LOSSES[self.weights.output.loss],
        }


@helper
def _reset(weights: Weights, state: State, lane: int) -> None:
    own, word = state.lanes[lane], state.open_words[lane]
    own.rows = own.words = word.exists = word.has_prefix = word.key = 0
    state.spellings[lane].characters = state.spellings[lane].rows = 0
    for part in (OF_WORDS, OF_NGRAMS, OF_SPELLING):
        for column in range(state.sums.shape[2]):
            state.sums[lane, part, column] = 0


@helper
def _scan(
    weights: Weights, state: State, lane: int, text: Span, at: int, wanted: int, is_final: bool
) -> Scanned:
    own, word, dictionary = state.lanes[lane], state.open_words[lane], weights.dictionary
    words = Words(state.keys[lane], state.ends[lane], state.has_prefix[lane])
    scanned = next_words(word, words, text, at, wanted, is_final)
    own.address, own.length, own.width = text
    own.start, own.is_cut = at, word.exists != 0 and not scanned.is_over
    slots = state.rows[lane, OF_WORDS]
    if dictionary.longest:
        for index in range(scanned.words):
            slots[index] = slot = place(scramble(words.keys[index]), len(state.cached))
            prefetch_item(state.cached, slot)
            prefetch_item(state.cached_sums, slot)
    else:
        scrambled, entries = state.rows[lane, OF_NGRAMS], dictionary.entries
        for index in range(scanned.words):
            scrambled[index] = scramble(words.keys[index])
        list_slots(scrambled, scanned.words, dictionary.pilots, len(entries), slots)
        for index in range(scanned.words):
            prefetch_item(entries, slots[index])
    return scanned


@helper
def _absorb(weights: Weights, state: State, counts: Ints) -> None:
    dictionary = weights.dictionary
    for lane in range(len(counts)):
        own, keys = state.lanes[lane], state.keys[lane]
        if dictionary.longest:
            count, own.word_rows = add_spelt_words(dictionary, state, lane, counts[lane]), 0
        else:
            count = find_words(dictionary, state, lane, counts[lane])
        rows, depth = state.rows[lane, OF_NGRAMS], min(own.words, dictionary.word_ngrams - 1)
        grams = _list_ngrams(dictionary, state.recent[lane], depth, keys[:count], rows)
        own.ngram_rows = to_rows(dictionary, rows, grams)
        own.words += count
    for lane in range(len(counts)):  # Meanwhile the rows have arrived.
        own, rows, sums = state.lanes[lane], state.rows[lane], state.sums[lane]
        add_rows(sums[OF_WORDS], dictionary.rows, rows[OF_WORDS], own.word_rows)
        add_rows(sums[OF_NGRAMS], dictionary.rows, rows[OF_NGRAMS], own.ngram_rows)
        own.rows += own.word_rows + own.ngram_rows


@helper
def _list_ngrams(
    dictionary: Dictionary, recent: Hashes, depth: int, keys: Hashes, grams: Hashes
) -> int:
    """The hashes of the word n-grams that end in these words. Unknown words count in them."""
    count = 0
    if dictionary.word_ngrams == 2:  # The usual case, with the last word in a register.
        last = recent[0]
        for key in keys:
            word = np.uint64(np.int32(key))
            grams[np.uint64(count)] = last * _NGRAM_FACTOR + word
            count, last, depth = count + depth, word, 1
        recent[0] = last
    elif dictionary.word_ngrams > 2:
        for key in keys:
            word = np.uint64(np.int32(key))  # fastText widens it as a signed number.
            for size in range(depth, 0, -1):
                recent[np.uint64(size)] = gram = recent[np.uint64(size - 1)] * _NGRAM_FACTOR + word
                grams[np.uint64(count)], count = gram, count + 1
            recent[0], depth = word, min(depth + 1, dictionary.word_ngrams - 1)
    return count


@helper
def _score(weights: Weights, state: State, lane: int, shifts: Floats, scores: Floats) -> Guess:
    dictionary, own, hidden = weights.dictionary, state.lanes[lane], state.scratch.hidden
    rows, end = state.few_rows, np.uint64(np.int32(END_KEY))
    depth = min(own.words, dictionary.word_ngrams - 1) * weights.has_line_end
    for at in range(depth):
        rows[at] = state.recent[lane, at] * _NGRAM_FACTOR + end
    count = to_rows(dictionary, rows, depth)
    evidence = np.float32(own.rows + count)
    rows[count] = dictionary.end_row
    count += weights.has_line_end and dictionary.end_row != ABSENT
    share = 1 / max(own.rows + count, 1)
    for column in range(len(hidden)):
        total = state.sums[lane, OF_WORDS, column] + state.sums[lane, OF_NGRAMS, column]
        for at in range(count):
            total += dictionary.rows[rows[at], column]
        hidden[column] = total * share
    to_scores(weights.output, state.scratch, scores)
    add_shifts(scores, shifts)
    choice, lead = best_two(scores)
    # Rows would favour scripts with long words. A root alone trusts a page's menu too much.
    words = np.float32(own.words)
    return Guess(choice, lead * np.sqrt(words * np.sqrt(words)), evidence)


@kernel
def _read(weights: Weights, state: State, job: Job) -> None:
    read_texts(_reset, _scan, _absorb, _score, weights, state, job)
