"""The one reading loop: the reader scans and absorbs a few words, and the decision may stop it.

A reader's table is too big for the processor's cache, so several texts take turns, each in a lane:
while one's rows travel from memory, the others are scanned. Lanes never affect each other.

A reader supplies four compiled functions over its immutable weights and the caller's state:

    reset(weights, state, lane)              forget the lane's last text
    scan(weights, state, lane, text, at, wanted, is_final) -> Scanned
                                             find up to so many words, and start looking them up
    absorb(weights, state, counts)           the Reader: take those words in, in all lanes
    score(weights, state, lane, shifts, scores) -> Guess
                                             the Predictor and the Agent; it changes nothing
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from larm.arrays import Array, Floats, Ints
from larm.engine.long_texts import margin_for
from larm.engine.protocol import Pace
from larm.engine.rule import END, NO_LIMIT, PENDING, SURE, UNSURE, Guess, Rule, conclude, consider
from larm.native.compiler import helper, signed, template
from larm.native.simd import prefetch
from larm.text.scanner import Scanned
from larm.text.spans import bytes_between, code_points_before, span_at

Step: TypeAlias = Callable[..., Any]

CHOICE, WORDS_READ, CHARS_READ, REASON = range(4)  # the columns of an outcome
CONFIDENCE, EVIDENCE, SURENESS, BEST_SCORE = range(4)  # the columns of the measures
LARGEST_ANSWER = 24  # labels in a set on which reading may stop
_READING, _ASKING, _WAITING, _OVER = range(4)

# Where a lane is. All zeros is an idle lane at the start of a text.
CURSOR = np.dtype(
    [
        ("is_busy", np.int64),
        ("is_begun", np.int64),  # whether the reader holds the start of this text
        ("row", np.int64),
        ("at", np.int64),  # the next unit to scan
        ("last", np.int64),  # where the last word ended; -1 if that was in an earlier piece
        ("words_read", np.int64),
        ("due", np.int64),  # the words after which the next question comes
        ("questions", np.int64),
        ("phase", np.int64),
        ("size", np.int64),  # of the text, in bytes; 0 until the guard needs it
        ("margin", np.float64),  # the guard's, for that size
        ("counted", np.int64),  # the unit up to which the next field is right
        ("size_left", np.int64),
    ]
)


class Readings(NamedTuple):
    """Where the loop puts its results, a row for each text. An array without rows is skipped."""

    outcomes: Ints  # (texts, 4)
    measures: Floats  # (texts, 4)
    probabilities: Floats  # (texts, classes)
    scores: Floats  # (texts, classes)


def new_readings(texts: int, classes: int, probabilities: bool, scores: bool) -> Readings:
    return Readings(
        np.empty((texts, 4), np.int64),
        np.empty((texts, 4), np.float64),
        np.empty((texts * probabilities, classes), np.float64),
        np.empty((texts * scores, classes), np.float32),
    )


class Trace(NamedTuple):
    """Each question while texts were read to their ends. A text's last entry is its end."""

    starts: Ints  # text i's entries are starts[i] : starts[i + 1]
    words: Ints  # read so far
    stop_scores: Floats
    answers: Ints  # (entries, width): what stopping there would have answered


def new_trace(entries: Ints, width: int) -> Trace:
    starts = np.r_[0, np.cumsum(entries)]
    size = starts[-1]
    return Trace(starts, np.zeros(size, "i4"), np.zeros(size, "f4"), np.zeros((size, width), "i4"))


class Job(NamedTuple):
    spans: Ints
    pace: Pace
    rule: Rule
    readings: Readings
    trace: Trace | None
    cursors: Array  # (lanes,)
    counts: Ints  # (lanes,): words scanned and not yet absorbed
    scores: Floats  # scratch, like the next two
    probabilities: Floats
    answer: Ints
    # False if more of each text is to come. A lane then keeps its state, and the next job resumes.
    is_final: bool


def new_job(
    spans: Ints, pace: Pace, rule: Rule, readings: Readings, trace: Trace | None, lanes: int
) -> Job:
    cursors, counts, classes = np.zeros(lanes, CURSOR), np.empty(lanes, np.int64), len(rule.marked)
    scratch = np.empty(classes, np.float32), np.empty(classes), np.empty(LARGEST_ANSWER, np.int32)
    return Job(spans, pace, rule, readings, trace, cursors, counts, *scratch, is_final=True)


def count_questions(pace: Pace, words: Ints) -> Ints:
    """The most questions that texts of so many words get."""
    if not pace.slows:
        return words // pace.stride
    places = [0]
    while places[-1] <= words.max(initial=0):
        places.append(_next_question.py_func(pace, places[-1]))  # type: ignore[attr-defined]
    return np.searchsorted(places[1:], words, side="right")


@template
def read_texts(
    reset: Step, scan: Step, absorb: Step, score: Step, weights: Any, state: Any, job: Job
) -> None:
    started = finished = 0
    while finished < len(job.spans):
        for lane in range(len(job.cursors)):
            cursor, job.counts[lane] = job.cursors[lane], 0
            if not cursor.is_busy and started < len(job.spans):
                if not cursor.is_begun:
                    reset(weights, state, lane)
                _start(job, cursor, started)
                started += 1
            if cursor.is_busy:
                text, turn = span_at(job.spans, cursor.row), job.pace.turn
                wanted = min(
                    turn - (cursor.words_read & (turn - 1)), cursor.due - cursor.words_read
                )
                scanned = scan(weights, state, lane, text, cursor.at, wanted, job.is_final)
                width = max(text.width, 1)  # The next turn is likely to take as much.
                _prefetch_text(
                    text.address + scanned.at * width + 64, (scanned.at - cursor.at) * width
                )
                job.counts[lane] = _advance(cursor, scanned)
        absorb(weights, state, job.counts)
        for lane in range(len(job.cursors)):
            cursor = job.cursors[lane]
            if cursor.is_busy and cursor.phase != _READING:
                guess = score(weights, state, lane, job.rule.link.shifts, job.scores)
                finished += _decide(job, cursor, guess)


@helper
def _next_question(pace: Pace, words_read: int) -> int:
    stride = pace.stride
    while pace.slows and 8 * stride <= words_read:
        stride *= 2
    return (words_read | (stride - 1)) + 1


@helper
def _schedule(job: Job, cursor: Any) -> None:
    is_asked = job.rule.may_stop or job.trace is not None
    due = _next_question(job.pace, cursor.words_read) if is_asked else NO_LIMIT
    cursor.due = min(due, job.rule.most_words)


@helper
def _start(job: Job, cursor: Any, row: int) -> None:
    cursor.is_busy, cursor.is_begun, cursor.row, cursor.at, cursor.last = 1, 1, row, 0, -1
    cursor.questions = cursor.size = 0
    _schedule(job, cursor)
    upcoming = span_at(job.spans, min(row + 2, len(job.spans) - 1))
    _prefetch_text(upcoming.address, signed(128))


@helper
def _prefetch_text(address: int, size: int) -> None:
    for line in range(min(size >> 6, 15) + 1):
        prefetch(address + 64 * line)


@helper
def _advance(cursor: Any, scanned: Scanned) -> int:
    cursor.at, cursor.last = scanned.at, max(cursor.last, scanned.last)
    cursor.words_read += scanned.words
    if scanned.is_full:
        cursor.phase = _ASKING if cursor.words_read == cursor.due else _READING
    else:
        cursor.phase = _OVER if scanned.is_over else _WAITING
    return scanned.words


@helper
def _decide(job: Job, cursor: Any, guess: Guess) -> bool:
    """If the lane is done with its text, record the result and free the lane."""
    rule, is_traced = job.rule, job.trace is not None
    reason = PENDING if cursor.phase == _WAITING else END
    if cursor.phase == _ASKING or is_traced:
        share_left = 1 - cursor.at / max(job.spans[cursor.row, 1], 1) if job.is_final else 1.0
        stop_score = np.float32(
            consider(rule, guess, job.scores, share_left, job.probabilities, job.answer)
        )
        _trace(job.trace, job.answer, cursor, stop_score)
        if cursor.phase == _ASKING:
            threshold = rule.thresholds[min(max(job.answer[0], 0), len(rule.thresholds) - 1)]
            is_sure = stop_score > threshold and stop_score > threshold * _caution(job, cursor)
            if not (is_sure or cursor.words_read == rule.most_words):
                _schedule(job, cursor)
                return False
            reason = SURE
    if _record(job, cursor, guess, reason) == UNSURE and cursor.phase == _ASKING:
        cursor.due = NO_LIMIT  # The rest of the text may yet make the answer sure.
        return False
    cursor.is_busy = 0
    if reason != PENDING:
        cursor.is_begun = cursor.words_read = 0
    return True


@helper
def _caution(job: Job, cursor: Any) -> float:
    """In bytes, not units: a string and its UTF-8 must get the same verdict."""
    text, guard, last = span_at(job.spans, cursor.row), job.rule.guard, max(cursor.last, 0)
    if text.length * (text.width + 1) <= guard.usual:
        return 1.0
    if not cursor.size:
        longest = signed(guard.very_long)
        cursor.size = min(bytes_between(text, signed(0), min(text.length, longest)), longest)
        cursor.counted, cursor.size_left = 0, cursor.size
        cursor.margin = margin_for(guard, cursor.size)
    if not cursor.margin:
        return 1.0
    cursor.size_left = max(cursor.size_left - bytes_between(text, cursor.counted, last), 0)
    cursor.counted = last
    return float(1 + cursor.margin * cursor.size_left / max(cursor.size, 1))


@helper
def _trace(trace: Trace | None, answer: Ints, cursor: Any, stop_score: np.float32) -> None:
    """The end fills all of a text's entries that are left."""
    if trace is None:
        return
    is_end = cursor.phase != _ASKING
    first, end = trace.starts[cursor.row] + cursor.questions, trace.starts[cursor.row + 1]
    for entry in range(first, end if is_end else min(first + 1, end)):
        trace.words[entry] = cursor.words_read
        trace.stop_scores[entry] = 0 if is_end else stop_score
        for at in range(trace.answers.shape[1]):
            trace.answers[entry, at] = answer[at]
    cursor.questions += 1


@helper
def _record(job: Job, cursor: Any, guess: Guess, reason: int) -> int:
    out, row = job.readings, cursor.row
    probabilities = out.probabilities[row] if len(out.probabilities) else job.probabilities
    choice, reason, sureness = conclude(job.rule, guess, job.scores, reason, probabilities)
    if len(out.scores):
        for label in range(len(job.scores)):
            out.scores[row, label] = job.scores[label]
    outcome, measures = out.outcomes[row], out.measures[row]
    outcome[CHOICE], outcome[REASON], outcome[WORDS_READ] = choice, reason, cursor.words_read
    outcome[CHARS_READ] = code_points_before(span_at(job.spans, row), cursor.last)
    measures[CONFIDENCE], measures[EVIDENCE] = probabilities[choice], guess.evidence
    measures[SURENESS], measures[BEST_SCORE] = sureness, job.scores[choice]
    return reason
