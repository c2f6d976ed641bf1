"""From a batch to a mark for each row and step: its score, and whether it is kept."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from larm.arrays import Array, Bools, Ints
from larm.corpus.recipe import Step
from larm.model.criterion import Criterion
from larm.tables.batches import Batch, Problems, as_list
from larm.tables.misplaced import misplaced_texts
from larm.text.texts import as_texts

# What became of a row in a step. Only WHOLE and PARTIAL have a score.
UNSEEN, WHOLE, PARTIAL, EMPTY, NO_EVIDENCE, MISPLACED, BAD = range(7)
# How a row that was also read whole fared.
UNCHECKED, BOTH_DROP, GAINED, LOST, BOTH_KEEP = range(5)
MARK = np.dtype(
    [
        *(("score", "<f8"), ("length", "<u4"), ("unread", "<u4"), ("label", "<i4")),
        *(("status", "u1"), ("check", "u1"), ("is_kept", "?")),
    ]
)
_CHECK_EVERY = 100  # Of so many texts, one is also read whole.


def has_score(marks: Array) -> Bools:
    return np.asarray((marks["status"] == WHOLE) | (marks["status"] == PARTIAL))


class Scorer(NamedTuple):
    """A step, with its model loaded and its text found."""

    step: Step
    criterion: Criterion
    text: tuple[str, ...]

    def mark(self, strings: list[str], numbers: Ints) -> Array:
        """`numbers` are those of the texts' rows in their shard."""
        texts, marks = as_texts(strings), np.zeros(len(strings), MARK)
        judged = self.criterion.judge(texts, threads=1)
        is_empty = np.array([not text or text.isspace() for text in strings], bool)
        is_partial = judged.is_stopped & (judged.chars_read < texts.lengths)
        marks["score"], marks["length"] = judged.scores, texts.lengths
        marks["unread"] = np.where(is_partial, texts.lengths - judged.chars_read, 0)
        marks["status"] = np.select(
            [is_empty, np.isnan(judged.scores), is_partial], [EMPTY, NO_EVIDENCE, PARTIAL], WHOLE
        )
        marks["is_kept"] = self.step.keeps_all or judged.is_kept & ~is_empty
        if self.step.label_field:
            labels, classes = (
                self.criterion.likeliest(judged.verdicts),
                self.criterion.contents.classes,
            )
            order = np.argsort(classes)
            marks["label"] = order[np.searchsorted(classes, labels, sorter=order)]
        if self.criterion.stops:
            rows = np.flatnonzero((numbers % _CHECK_EVERY == 0) & ~is_empty)
            should_be = self.criterion.judge(texts[rows], threads=1, whole=True).is_kept
            marks["check"][rows] = BOTH_DROP + marks["is_kept"][rows] + 2 * should_be
        return marks


def mark_batch(batch: Batch, scorers: Sequence[Scorer]) -> tuple[Array, list[str]]:
    """The marks, (rows, steps), and what is wrong with bad rows. A step sees only survivors."""
    marks, problems = np.zeros((len(batch), len(scorers)), MARK), Problems()
    rows, numbers = np.arange(len(batch)), np.asarray(batch.numbers, int)
    found = {paths: _texts_of(batch, paths) for paths in {scorer.text for scorer in scorers}}
    for own, scorer in zip(marks.T, scorers, strict=True):
        texts, faults = found[scorer.text]
        own[rows] = scorer.mark([texts[row] for row in rows.tolist()], numbers[rows])
        for row, (status, problem) in faults.items():
            if own["status"][row] != UNSEEN:
                own["status"][row], own["is_kept"][row], problems[row] = status, False, problem
        rows = np.flatnonzero(own["is_kept"])
    return marks, [problems[row] for row in sorted(problems)]


def _texts_of(batch: Batch, paths: Sequence[str]) -> tuple[list[str], dict[int, tuple[int, str]]]:
    """The texts; and for each bad row its status, and what is wrong."""
    found, problems = batch.texts(paths)
    texts, faults = as_list(found), {row: (BAD, problem) for row, problem in problems.items()}
    if rows := [row for row, text in enumerate(texts) if not text and row not in faults]:
        faults |= {row: (MISPLACED, why) for row, why in misplaced_texts(batch, paths, texts, rows)}
    return texts, faults


def field_values(marks: Array, step: Step, classes: Array) -> dict[str, list[Any]]:
    """What a step adds to rows."""

    def of_scored(values: Array) -> list[Any]:
        return np.ma.masked_array(values, ~has_score(marks)).tolist()  # type: ignore[no-any-return]

    fields = {step.score_field: of_scored(marks["score"])}
    if step.partial_field:
        fields[step.partial_field] = (marks["status"] == PARTIAL).tolist()
    if step.label_field:
        fields[step.label_field] = of_scored(classes[marks["label"]])
    return fields
