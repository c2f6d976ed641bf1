"""The one reading loop: scan a few words, let the reader absorb them, ask whether to stop.

A reader's table is too big for the processor's cache, so several texts take turns, each in a lane:
while one's rows travel from memory, the others are scanned. Lanes never affect each other.

A reader supplies four compiled functions over its immutable weights and the caller's state:

    reset(weights, state, lane)                  forget the lane's last text
    fetch(weights, state, lane, words, count)    start looking up so many word hashes
    absorb(weights, state, counts)               the Reader: take those words in, in all lanes
    judge(weights, state, lane, scores)          the Predictor and the Agent: fill in the class
                                                 scores; return (best class, stop score, evidence)
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from larm.arrays import Array, Floats, Hashes, Ints
from larm.compiled import helper, template
from larm.simd import prefetch
from larm.tensors import frozen
from larm.words.characters import Characters
from larm.words.memory import code_points_before, span_at
from larm.words.tokenizer import OpenWord, finish, scan

Step: TypeAlias = Callable[..., Any]

END, SURE, NO_EVIDENCE, PENDING = range(4)
NO_LIMIT = 2**62

# Where a lane is. All zeros is an idle lane at the start of a text.
CURSOR = np.dtype(
    [
        ("is_busy", np.int64),
        ("row", np.int64),
        ("at", np.int64),  # the next unit to scan
        ("last", np.int64),  # where the last character scanned starts
        ("is_due", np.int64),  # whether the last scan reached the next question to the Agent
        ("words_read", np.int64),
        *((name, np.uint64) for name in OpenWord._fields),
    ]
)


class Rule(NamedTuple):
    """When to stop reading."""

    thresholds: Floats  # (classes,): stop when the stop score exceeds the best class's threshold
    default_class: int  # the answer without evidence
    most_words: int  # a fixed cut, to compare with


def never_stop(classes: int) -> Rule:
    return Rule(frozen(np.full(classes, np.inf, np.float32)), 0, NO_LIMIT)


class Readings(NamedTuple):
    """Where the loop puts its results, a row for each text."""

    choices: Ints
    scores: Floats  # (texts, classes)
    evidence: Floats
    words_read: Ints
    chars_read: Ints
    reasons: Ints


class Trace(NamedTuple):
    """The Agent's answer each time it was asked. Empty arrays record nothing."""

    stop_scores: Floats
    choices: Ints
    starts: Ints  # (texts,): where each text's asks begin


class Job(NamedTuple):
    characters: Characters
    spans: Ints
    rule: Rule
    readings: Readings
    trace: Trace
    cursors: Array  # (lanes,)
    counts: Ints  # (lanes,): words fetched and not yet absorbed
    words: Hashes  # scratch for one stride
    # False if more of each text is to come. A lane then keeps its state, and the next job resumes.
    is_final: bool


@template
def read_texts(
    reset: Step,
    fetch: Step,
    absorb: Step,
    judge: Step,
    stride: int,
    weights: Any,
    state: Any,
    job: Job,
) -> None:
    """The Agent is asked after every `stride` words, however a text is cut into pieces."""
    started = finished = 0
    while finished < len(job.spans):
        for lane in range(len(job.cursors)):
            cursor = job.cursors[lane]
            if not cursor.is_busy and started < len(job.spans):
                _start(job, cursor, started)
                started += 1
                if cursor.words_read == 0:
                    reset(weights, state, lane)
            job.counts[lane] = _scan_stride(job, cursor, stride) if cursor.is_busy else 0
            if job.counts[lane]:
                fetch(weights, state, lane, job.words, job.counts[lane])
        absorb(weights, state, job.counts)
        for lane in range(len(job.cursors)):
            cursor = job.cursors[lane]
            if cursor.is_busy:
                scores = job.readings.scores[cursor.row]
                choice, stop_score, evidence = judge(weights, state, lane, scores)
                finished += _decide(job, cursor, stride, choice, stop_score, evidence)


@helper
def _start(job: Job, cursor: Any, row: int) -> None:
    cursor.is_busy, cursor.row, cursor.at = 1, row, 0
    upcoming = span_at(job.spans, min(row + 2, len(job.spans) - 1))
    prefetch(upcoming.address)
    prefetch(upcoming.address + 64)


@helper
def _scan_stride(job: Job, cursor: Any, stride: int) -> int:
    text = span_at(job.spans, cursor.row)
    wanted = min(stride - cursor.words_read % stride, job.rule.most_words - cursor.words_read)
    word = OpenWord(cursor.exists, cursor.is_run, cursor.hash)
    count, cursor.last, cursor.at, word = scan(
        job.characters, text, cursor.at, word, job.words, wanted
    )
    prefetch(text.address + cursor.at * max(text.width, 1) + 64)
    cursor.exists, cursor.is_run, cursor.hash = word
    cursor.is_due = count == wanted
    if count < wanted and job.is_final:
        count += finish(word, job.words[count:])
    cursor.words_read += count
    return count


@helper
def _decide(
    job: Job, cursor: Any, stride: int, choice: int, stop_score: float, evidence: float
) -> bool:
    """If the lane is done with its text, record the result and free the lane."""
    rule, out, row = job.rule, job.readings, cursor.row
    if cursor.is_due:
        if len(job.trace.starts):
            ask = job.trace.starts[row] + (cursor.words_read - 1) // stride
            job.trace.stop_scores[ask], job.trace.choices[ask] = stop_score, choice
        if not (stop_score > rule.thresholds[choice] or cursor.words_read == rule.most_words):
            return False
        reason, end = SURE, cursor.last
    else:
        reason, end = END if job.is_final else PENDING, cursor.at
    if evidence == 0:
        choice, reason = rule.default_class, NO_EVIDENCE if reason != PENDING else PENDING
    out.choices[row], out.evidence[row], out.reasons[row] = choice, evidence, reason
    out.words_read[row] = cursor.words_read
    out.chars_read[row] = code_points_before(span_at(job.spans, row), end)
    cursor.is_busy = 0
    if reason != PENDING:
        cursor.words_read, cursor.exists, cursor.is_run, cursor.hash = 0, 0, 0, 0
    return True
