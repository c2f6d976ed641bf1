"""From texts to scores, and from scores to what is kept."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from larm.arrays import Array, Bools
from larm.corpus.batch import BAD, BLANK_LINE, EMPTY, MARK, NO_EVIDENCE, PARTIAL, WHOLE, Parsed
from larm.model.criterion import Criterion
from larm.text.texts import Texts, as_texts

BINS = 10
_CHECK_EVERY = 100  # Of so many texts, one is also read whole.


class Scored(NamedTuple):
    marks: Array
    is_kept: Bools
    counts: Counter[str]
    bad_rows: list[str]  # what is wrong with each


class Scorer(NamedTuple):
    criterion: Criterion

    def score(self, parsed: Parsed, first: int = 0) -> Scored:
        """`first` is the number of the first row in its shard."""
        texts = as_texts(parsed.texts)
        judged = self.criterion.judge(texts, threads=1)
        is_empty = np.array([not text or text.isspace() for text in parsed.texts], bool)
        is_partial = judged.is_stopped & (judged.chars_read < texts.lengths)
        marks = np.empty(len(texts), MARK)
        marks["score"] = scores = np.where(is_empty, np.nan, judged.scores)
        marks["status"] = np.select(
            [is_empty, np.isnan(scores), is_partial], [EMPTY, NO_EVIDENCE, PARTIAL], WHOLE
        )
        for row, problem in parsed.problems.items():
            marks["status"][row] = BAD if problem else BLANK_LINE
        is_kept = judged.is_kept & ~is_empty
        if self.criterion.min_score == 0:
            is_kept = marks["status"] < BAD
        counts = count_marks(marks)
        counts["characters"] = int(texts.lengths.sum())
        counts["unread"] = int((texts.lengths - judged.chars_read)[is_partial].sum())
        if self.criterion.stops:
            rows = np.arange(-first % _CHECK_EVERY, len(texts), _CHECK_EVERY)
            rows = rows[~is_empty[rows]]
            counts.update(self._check(texts[rows], is_kept[rows]))
        return Scored(marks, is_kept, counts, [*filter(None, parsed.problems.values())])

    def _check(self, texts: Texts, is_kept: Bools) -> dict[str, int]:
        should_be = self.criterion.judge(texts, threads=1, whole=True).is_kept
        return {
            "checked": len(texts),
            "differing": int((is_kept != should_be).sum()),
            "kept_whole": int(should_be.sum()),
            "lost": int((should_be & ~is_kept).sum()),
        }


def count_marks(marks: Array) -> Counter[str]:
    statuses = np.bincount(marks["status"], minlength=BLANK_LINE + 1).tolist()
    scores = marks["score"][marks["status"] <= PARTIAL]
    bins = np.bincount(np.minimum(scores * BINS, BINS - 1).astype(int), minlength=BINS)
    counts: dict[str, Any] = {f"bin {at}": count for at, count in enumerate(bins.tolist())}
    return Counter(
        rows=len(marks) - statuses[BLANK_LINE],
        partial=statuses[PARTIAL],
        empty=statuses[EMPTY],
        no_evidence=statuses[NO_EVIDENCE],
        bad=statuses[BAD],
        **counts,
    )
