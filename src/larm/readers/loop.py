"""The one reading loop: scan a few words, let the reader absorb them, ask whether to stop.

A reader supplies three compiled functions over its immutable weights and the caller's state:

    reset(weights, state)                  forget the last text
    absorb(weights, state, words, count)   the Reader: take in so many word hashes
    judge(weights, state, scores)          the Predictor and the Agent: fill in the class scores,
                                           return (best class, stop score, amount of evidence)
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from larm.arrays import Floats, Hashes, Ints
from larm.compiled import template
from larm.words.characters import Characters
from larm.words.memory import Span, code_points_before, span_at
from larm.words.tokenizer import OpenWord, finish, no_word, scan

Step: TypeAlias = Callable[..., Any]

END, SURE, NO_EVIDENCE = range(3)
NO_LIMIT = 2**62


class Rule(NamedTuple):
    """When to stop reading."""

    thresholds: Floats  # (classes,): stop when the stop score exceeds the best class's threshold
    default_class: int  # the answer without evidence
    most_words: int  # a fixed cut, to compare with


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
    words: Hashes  # scratch; the Agent is asked each time this many words have been read


@template
def advance(
    absorb: Step,
    judge: Step,
    weights: Any,
    state: Any,
    job: Job,
    row: int,
    text: Span,
    word: OpenWord,
    words_read: int,
) -> tuple[int, OpenWord, int]:
    """Read a text, or its next piece, from where `state`, `word` and `words_read` left off.

    Returns the unit at which reading stopped, or -1 if the piece ran out, and the new `word` and
    `words_read`. Asking at fixed word positions makes the result independent of the pieces.
    """
    stride, at, stop = len(job.words), np.int64(0), -1
    due = stride - words_read % stride
    while stop < 0 and at < text.length:
        wanted = min(due, job.rule.most_words - words_read)
        count, last, at, word = scan(job.characters, text, at, word, job.words, wanted)
        absorb(weights, state, job.words, count)
        words_read, due = words_read + count, stride
        if count == wanted:
            choice, stop_score, _ = judge(weights, state, job.readings.scores[row])
            if len(job.trace.starts):
                ask = job.trace.starts[row] + (words_read - 1) // stride
                job.trace.stop_scores[ask], job.trace.choices[ask] = stop_score, choice
            if stop_score > job.rule.thresholds[choice] or words_read == job.rule.most_words:
                stop = last
    return stop, word, words_read


@template
def read_batch(reset: Step, absorb: Step, judge: Step, weights: Any, state: Any, job: Job) -> None:
    out = job.readings
    for row in range(len(job.spans)):
        text = span_at(job.spans, row)
        reset(weights, state)
        stop, word, words_read = advance(
            absorb, judge, weights, state, job, row, text, no_word(), np.int64(0)
        )
        reason = SURE
        if stop < 0:
            count = finish(word, job.words)
            absorb(weights, state, job.words, count)
            stop, words_read, reason = text.length, words_read + count, END
        choice, _, evidence = judge(weights, state, out.scores[row])
        if evidence == 0:
            choice, reason = job.rule.default_class, NO_EVIDENCE
        out.choices[row], out.evidence[row], out.reasons[row] = choice, evidence, reason
        out.words_read[row], out.chars_read[row] = words_read, code_points_before(text, stop)
