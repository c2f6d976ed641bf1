"""The LSTM reader's compiled step: equations 1 to 5, without PyTorch."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from larm.arrays import Floats, Hashes, Ints, Tensors, frozen, take
from larm.engine.loop import Job, read_texts
from larm.engine.protocol import Pace
from larm.engine.rule import Guess, add_shifts, best_two
from larm.native.compiler import helper, kernel, signed
from larm.native.simd import BLOCK, add_product, in_blocks, polynomial, prefetch
from larm.text.hashing import scramble, slot_of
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
from larm.text.tokenizer import word_ends

UNKNOWN = 0  # the row of every word that the model lacks
_FOLDED_BYTES = 16 << 20
_LARGEST = (-1e4, 1e4)


class Weights(NamedTuple):
    """Matrices are in blocks of outputs. Gates come in PyTorch's order: i, f, u, o."""

    pilots: Ints
    keys: Hashes  # (slots,)
    rows: Ints  # (slots,): each word's row, the commonest first
    levels: Ints  # (rows, dimensions): word vectors in 8 bits
    worths: Floats  # (rows,): the worth of one level
    folded: Floats  # (common rows, gates): input matrix times word vector, plus the bias
    input: Floats
    gate_bias: Floats
    recurrent: Floats
    heads: Floats  # from the state to the Agent's inner layer, then the Predictor's scores
    head_bias: Floats
    agent: Floats  # (agent hidden + 1,): the Agent's outer layer, then its bias


class State(NamedTuple):
    """A row for each lane."""

    scanner: Scanner
    hidden: Floats
    cell: Floats
    known_words: Ints
    row: Ints  # of the word on its way
    vector: Floats  # scratch, like the rest
    gates: Floats
    heads: Floats


class LstmReader:
    name: ClassVar[str] = "lstm"
    pace = Pace(stride=1, turn=1)

    def __init__(self, tensors: Tensors, classes: int) -> None:
        def floats(name: str, *shape: int | None) -> Floats:
            return take(tensors, name, np.float32, shape, within=_LARGEST)

        self.tensors = tensors
        keys = take(tensors, "keys", np.uint64, (None,))
        levels = take(tensors, "levels", np.int8, (None, None))
        agent_hidden, hidden = floats("agent_inner", None, None).shape
        heads = [floats("agent_inner", None, hidden), floats("predictor", classes, hidden)]
        head_bias = [floats("agent_inner_bias", agent_hidden), floats("predictor_bias", classes)]
        gate_bias = in_blocks(floats("gate_bias", 4 * hidden)[:, None]).ravel()
        # Folding pays for the commonest words. For all, it would take hundreds of megabytes.
        common = min(len(levels), max(1, _FOLDED_BYTES // gate_bias.nbytes))
        self.weights = Weights(
            pilots=take(tensors, "pilots", np.uint16, (None,)),
            keys=keys,
            rows=take(tensors, "rows", np.uint32, keys.shape, within=(0, len(levels) - 1)),
            levels=levels,
            worths=floats("worths", len(levels)),
            folded=np.empty((common, len(gate_bias)), np.float32),
            input=in_blocks(floats("input", 4 * hidden, levels.shape[1])),
            gate_bias=frozen(gate_bias),
            recurrent=in_blocks(floats("recurrent", 4 * hidden, hidden)),
            heads=in_blocks(np.vstack(heads)),
            head_bias=in_blocks(np.concatenate(head_bias)[:, None]).ravel(),
            agent=floats("agent_outer", agent_hidden + 1),
        )
        _fold(self.weights, np.empty(levels.shape[1], np.float32))

    @property
    def loop(self) -> Callable[..., None]:
        return _read

    def new_state(self, lanes: int, is_reused: bool) -> State:
        weights = self.weights
        return State(
            scanner=new_scanner(lanes, 1),
            hidden=np.zeros((lanes, weights.recurrent.shape[1]), np.float32),
            cell=np.zeros((lanes, weights.recurrent.shape[1]), np.float32),
            known_words=np.zeros(lanes, np.int64),
            row=np.zeros(lanes, np.int64),
            vector=np.empty(weights.levels.shape[1], np.float32),
            gates=np.empty((lanes, len(weights.gate_bias)), np.float32),
            heads=np.empty(len(weights.head_bias), np.float32),
        )

    def save_lane(self, state: State, lane: int) -> Tensors:
        return {
            **save_scanner(state.scanner, lane),
            "hidden": state.hidden[lane],
            "cell": state.cell[lane],
            "known_words": state.known_words[[lane]],
        }

    def restore_lane(self, state: State, lane: int, saved: Tensors) -> None:
        restore_scanner(state.scanner, lane, saved)
        shape = state.hidden.shape[1:]
        state.hidden[lane] = take(saved, "hidden", np.float32, shape, within=(-2, 2))
        state.cell[lane] = take(saved, "cell", np.float32, shape, within=(-1e15, 1e15))
        state.known_words[lane] = take(saved, "known_words", np.int64, (1,), (0, 2**61))[0]

    def word_ends(self, text: str) -> list[int]:
        return word_ends(text)

    def describe(self) -> dict[str, int]:
        words, dimensions = self.weights.levels.shape
        return {
            "words": words - 1,
            "dimensions": dimensions,
            "hidden": self.weights.heads.shape[1],
        }


@helper
def _reset(weights: Weights, state: State, lane: int) -> None:
    for unit in range(state.hidden.shape[1]):
        state.hidden[lane, unit] = state.cell[lane, unit] = 0
    state.known_words[lane] = 0
    reset_scanner(state.scanner, lane)


@helper
def _scan(
    weights: Weights, state: State, lane: int, text: Span, at: int, wanted: int, is_final: bool
) -> Scanned:
    scanned = next_words(state.scanner, lane, text, at, wanted, is_final)
    if scanned.words:
        _fetch(weights, state, lane, state.scanner.words[0])
    return scanned


@helper
def _fetch(weights: Weights, state: State, lane: int, word: np.uint64) -> None:
    key = scramble(word)
    slot = slot_of(key, weights.pilots, len(weights.keys))
    state.row[lane] = row = signed(weights.rows[slot]) if weights.keys[slot] == key else UNKNOWN
    if row < len(weights.folded):
        start = signed(weights.folded[row].ctypes.data)
        for address in range(start, start + weights.folded.strides[0], 64):
            prefetch(address)
    else:
        prefetch(signed(weights.levels[row].ctypes.data))


@helper
def _absorb(weights: Weights, state: State, counts: Ints) -> None:
    """Equation 1. Each block of the matrix serves all lanes while it is in the cache."""
    for lane in range(len(counts)):
        if counts[lane]:
            row, gates = state.row[lane], state.gates[lane]
            state.known_words[lane] += row != UNKNOWN
            if row < len(weights.folded):
                _copy(weights.folded[row], gates)
            else:
                _project(weights, row, state.vector, gates)
    for block in range(len(weights.recurrent)):
        for lane in range(len(counts)):
            if counts[lane]:
                gates = state.gates[lane, block * BLOCK :]
                add_product(gates, weights.recurrent[block], state.hidden[lane])
    for lane in range(len(counts)):
        if counts[lane]:
            _apply_gates(state.gates[lane], state.cell[lane], state.hidden[lane])


@helper
def _apply_gates(gates: Floats, cell: Floats, hidden: Floats) -> None:
    size = len(cell)
    keep, forget, update, show = gates, gates[size:], gates[2 * size :], gates[3 * size :]
    for unit in range(size):
        cell[unit] = (
            _sigmoid(keep[unit]) * _tanh(update[unit]) + _sigmoid(forget[unit]) * cell[unit]
        )
    for unit in range(size):
        hidden[unit] = _sigmoid(show[unit]) * _tanh(cell[unit])


@helper
def _score(weights: Weights, state: State, lane: int, shifts: Floats, scores: Floats) -> Guess:
    """Equations 4 and 5. The stop score is the Agent's odds, which rank as its probability does."""
    heads, inner = state.heads, len(weights.agent) - 1
    _copy(weights.head_bias, heads)
    _multiply(weights.heads, state.hidden[lane], heads)
    for unit in range(inner):
        heads[unit] = _tanh(heads[unit]) * weights.agent[unit]
    logit = weights.agent[inner]
    for unit in range(inner):
        logit += heads[unit]
    _copy(heads[inner : inner + len(scores)], scores)
    add_shifts(scores, shifts)
    known_words = np.float32(state.known_words[lane])
    odds = np.exp(min(logit, np.float32(80))) if known_words else np.float32(0)
    return Guess(best_two(scores)[0], odds, known_words)


@helper
def _project(weights: Weights, row: int, vector: Floats, gates: Floats) -> None:
    for at in range(len(vector)):
        vector[at] = weights.worths[row] * np.float32(weights.levels[row, at])
    _copy(weights.gate_bias, gates)
    _multiply(weights.input, vector, gates)


@helper
def _multiply(matrix: Floats, vector: Floats, sums: Floats) -> None:
    for block in range(len(matrix)):
        add_product(sums[block * BLOCK :], matrix[block], vector)


@helper
def _copy(source: Floats, target: Floats) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@helper
def _tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction, to within 2e-6. Unlike the library's, it vectorises."""
    limit = np.float32(7)
    x = limit if x > limit else -limit if x < -limit else x
    return np.float32(x * polynomial(x * x, _ABOVE) / polynomial(x * x, _BELOW))


@helper
def _sigmoid(x: np.float32) -> np.float32:
    half = np.float32(0.5)
    return half + half * _tanh(half * x)


# tanh(x) / x as a ratio of polynomials in x², from the highest power down.
_ABOVE = tuple(map(np.float32, (78, 75075, 18378360, 1571349780, 45831035250, 316234143225)))
_BELOW = tuple(
    map(np.float32, (1, 3003, 1351350, 192972780, 9820936125, 151242416325, 316234143225))
)


@kernel
def _fold(weights: Weights, vector: Floats) -> None:
    for row in range(len(weights.folded)):
        _project(weights, row, vector, weights.folded[row])


@kernel
def _read(weights: Weights, state: State, job: Job) -> None:
    read_texts(_reset, _scan, _absorb, _score, weights, state, job)
