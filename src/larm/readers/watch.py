"""The watching reader's compiled step.

Two windows leapfrog over the text, and an evidence reader scores each as a text of its own. A
watched label's score is its best lead over "other" in any window so far, less its threshold. A
second evidence reader, over the whole text, tells the unwatched classes apart.
"""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from larm.arrays import Floats, Hashes, Ints, Tensors, frozen, prefixed, take, under
from larm.engine.loop import Job, read_texts
from larm.engine.protocol import Pace
from larm.engine.rule import Guess, best_two
from larm.native.compiler import helper, kernel
from larm.readers import evidence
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

HOP = 16  # A window starts every so many words, and is twice as long.
_STRIDE = 4
NO_PEAK = -10.0  # far below any lead


class Weights(NamedTuple):
    windows: evidence.Weights  # its classes are "other", then the watched ones
    whole: evidence.Weights  # its classes are the unwatched ones
    watched: Ints
    unwatched: Ints
    thresholds: Floats  # (watched,)
    jumps: Floats  # (watched,): added on firing, so that the probability is that of an alarm


class State(NamedTuple):
    scanner: Scanner
    windows: evidence.Tally  # two lanes for each lane here
    whole: evidence.Tally
    peaks: Floats  # (lanes, watched)
    words: Ints  # (lanes,)
    has_evidence: Ints  # (lanes,)
    scores: Floats  # scratch


class WatchReader:
    name: ClassVar[str] = "watch"
    pace = Pace(stride=_STRIDE, turn=_STRIDE)

    def __init__(self, tensors: Tensors, classes: int) -> None:
        watched = take(tensors, "watched", np.int64, (None,), within=(0, classes - 1))
        if len(watched) >= classes or np.any(np.diff(watched) <= 0):
            raise ValueError("the watched labels are not some of the classes, in order")
        self.tensors = tensors
        self._windows = evidence.EvidenceReader(under("windows", tensors), 1 + len(watched))
        self._whole = evidence.EvidenceReader(under("whole", tensors), classes - len(watched))
        self.weights = Weights(
            self._windows.weights,
            self._whole.weights,
            watched,
            frozen(np.setdiff1d(np.arange(classes), watched)),
            take(tensors, "thresholds", np.float32, watched.shape, within=(NO_PEAK, 1e5)),
            take(tensors, "jumps", np.float32, watched.shape, within=(0, 1e5)),
        )

    @property
    def loop(self) -> Callable[..., None]:
        return _read

    def new_state(self, lanes: int, is_reused: bool) -> State:
        watched, unwatched = len(self.weights.watched), len(self.weights.unwatched)
        return State(
            new_scanner(lanes, _STRIDE),
            self._windows.new_tally(2 * lanes),
            self._whole.new_tally(lanes),
            np.zeros((lanes, watched), np.float32),
            np.zeros(lanes, np.int64),
            np.zeros(lanes, np.int64),
            np.empty(max(1 + watched, unwatched), np.float32),
        )

    def save_lane(self, state: State, lane: int) -> Tensors:
        return {
            **save_scanner(state.scanner, lane),
            **prefixed("even", self._windows.save_tally(state.windows, 2 * lane)),
            **prefixed("odd", self._windows.save_tally(state.windows, 2 * lane + 1)),
            **prefixed("whole", self._whole.save_tally(state.whole, lane)),
            "peaks": state.peaks[lane],
            "counts": np.array([state.words[lane], state.has_evidence[lane]]),
        }

    def restore_lane(self, state: State, lane: int, saved: Tensors) -> None:
        restore_scanner(state.scanner, lane, saved)
        self._windows.restore_tally(state.windows, 2 * lane, under("even", saved))
        self._windows.restore_tally(state.windows, 2 * lane + 1, under("odd", saved))
        self._whole.restore_tally(state.whole, lane, under("whole", saved))
        state.peaks[lane] = take(saved, "peaks", np.float32, state.peaks.shape[1:], (-1e15, 1e15))
        counts = take(saved, "counts", np.int64, (2,), within=(0, 2**61))
        state.words[lane], state.has_evidence[lane] = counts

    def word_ends(self, text: str) -> list[int]:
        return word_ends(text)

    def describe(self) -> dict[str, int]:
        features = self._windows.describe()["features"] + self._whole.describe()["features"]
        return {"features": features}


@helper
def _reset(weights: Weights, state: State, lane: int) -> None:
    for window in range(2 * lane, 2 * lane + 2):
        evidence.reset(weights.windows, state.windows, window)
    evidence.reset(weights.whole, state.whole, lane)
    for label in range(len(weights.watched)):
        state.peaks[lane, label] = NO_PEAK
    state.words[lane] = state.has_evidence[lane] = 0
    reset_scanner(state.scanner, lane)


@helper
def _scan(
    weights: Weights, state: State, lane: int, text: Span, at: int, wanted: int, is_final: bool
) -> Scanned:
    scanned = next_words(state.scanner, lane, text, at, wanted, is_final)
    if scanned.words:
        _fetch(weights, state, lane, state.scanner.words, scanned.words)
    return scanned


@helper
def _fetch(weights: Weights, state: State, lane: int, words: Hashes, count: int) -> None:
    if state.words[lane] % HOP == 0:
        evidence.reset(weights.windows, state.windows, 2 * lane + state.words[lane] // HOP % 2)
    for window in range(2 * lane, 2 * lane + 2):
        evidence.fetch(weights.windows, state.windows, window, words, count)
    if len(weights.unwatched) > 1:
        evidence.fetch(weights.whole, state.whole, lane, words, count)


@helper
def _absorb(weights: Weights, state: State, counts: Ints) -> None:
    for lane in range(len(counts)):
        for window in range(2 * lane, 2 * lane + 2):
            evidence.absorb_lane(weights.windows, state.windows, window, 2 * counts[lane])
        if len(weights.unwatched) > 1:
            evidence.absorb_lane(weights.whole, state.whole, lane, 2 * counts[lane])
        state.words[lane] += counts[lane]
        # Only at a stride's end: where a piece happens to end must leave no trace.
        if counts[lane] and state.words[lane] % _STRIDE == 0:
            _raise_peaks(weights, state, lane)


@helper
def _score_window(weights: Weights, state: State, lane: int) -> tuple[Floats, np.float32]:
    """The older window's scores, and its mass."""
    scores = state.scores[: 1 + len(weights.watched)]
    older = 2 * lane + (state.words[lane] - 1 + HOP) // HOP % 2
    return scores, evidence.score(weights.windows, state.windows, older, scores)


@helper
def _raise_peaks(weights: Weights, state: State, lane: int) -> None:
    scores, mass = _score_window(weights, state, lane)
    if mass <= 0:
        return
    state.has_evidence[lane] = 1
    # A text's first few words are noisy, so they count in full only if no more follow.
    trust, bias = np.sqrt(np.float32(min(state.words[lane], HOP) / HOP)), weights.windows.bias
    for at in range(len(weights.watched)):
        lead, prior = scores[1 + at] - scores[0], bias[1 + at] - bias[0]
        lasting = min(lead, prior + trust * (lead - prior))
        state.peaks[lane, at] = max(state.peaks[lane, at], lasting)


@helper
def _score(weights: Weights, state: State, lane: int, shifts: Floats, scores: Floats) -> Guess:
    """The best unwatched class scores 0, so a watched label that fires is the best of all."""
    others = state.scores[: len(weights.unwatched)]
    whole_mass = evidence.score(weights.whole, state.whole, lane, others)
    best = best_two(others)[0]
    for at in range(len(others)):
        scores[weights.unwatched[at]] = others[at] - others[best]
    choice, stop_score, best_score = weights.unwatched[best], np.float32(0), np.float32(0)
    window, mass = _score_window(weights, state, lane)
    for at in range(len(weights.watched)):
        peak = state.peaks[lane, at]
        stop_score = max(stop_score, peak - weights.thresholds[at])
        if mass > 0:
            peak = max(peak, window[1 + at] - window[0])
        score = peak - weights.thresholds[at]
        score += weights.jumps[at] * (score > 0)
        scores[weights.watched[at]] = score
        if score > best_score:
            choice, best_score = weights.watched[at], score
    return Guess(choice, stop_score, np.float32(state.has_evidence[lane] or mass + whole_mass > 0))


@kernel
def _read(weights: Weights, state: State, job: Job) -> None:
    read_texts(_reset, _scan, _absorb, _score, weights, state, job)
