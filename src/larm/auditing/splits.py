"""The paper's gap, reverse and reverse* tests."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from larm.arrays import Bools
from larm.auditing.classifier import UNANSWERED, Classify, Sample
from larm.auditing.driver import Outcome
from larm.auditing.statistics import Estimate, balanced_accuracy, balanced_quantiles
from larm.labels import Label
from larm.text.cropping import head, repeated

LEAST_TEXTS = 20  # of the class and of the rest, on each side of the cut
_SUSPECT_DROP, _FAIL_DROP = 0.15, 0.25  # from gap to reverse, in balanced accuracy
# A tag is mostly told by one word, which rightly counts for less in a long text.
SUSPECT_DROP_OF_TAG = 0.20


@dataclass(frozen=True)
class GapTest:
    label: Label
    outcome: Outcome
    cut: int  # in words
    gap_side: Literal["long", "short"]
    gap: Estimate
    reverse: Estimate
    reverse_star: Estimate | None


def gap_test(
    real: Sample,
    label: int,
    name: Label,
    tests: int,
    classify: Classify,
    calls: int,
    suspect_drop: float = _SUSPECT_DROP,
) -> GapTest | None:
    """One class against the rest. None if either side of the cut lacks one of them."""
    is_class = real.labels == label
    if min(is_class.sum(), (~is_class).sum()) < 2 * LEAST_TEXTS:
        return None
    cut = int(balanced_quantiles(real.lengths, is_class, [0.5])[0])
    is_long, is_right = real.lengths > cut, (real.answers == label) == is_class
    if np.bincount(2 * is_class + is_long, minlength=4).min() < LEAST_TEXTS:
        return None

    def accuracy(rows: Bools) -> Estimate:
        return balanced_accuracy(is_right[rows], is_class[rows], tests)

    # The model may have learned its gap from other data, so both directions are tried.
    if_long, if_short = accuracy(is_long == is_class), accuracy(is_long != is_class)
    expects_long = if_long.value >= if_short.value
    gap, opposite = (if_long, if_short) if expects_long else (if_short, if_long)
    reverse = np.flatnonzero((is_long == is_class) != expects_long)
    rows = np.concatenate([reverse[is_class[reverse] == side][: calls // 2] for side in (0, 1)])
    answers = classify(
        [moved_across(real.texts[r], int(real.lengths[r]), cut, cut + 1) for r in rows]
    )
    answers, sides, moved = (
        answers[answers != UNANSWERED],
        is_class[rows][answers != UNANSWERED],
        None,
    )
    if np.bincount(sides, minlength=2).min() >= LEAST_TEXTS:
        moved = balanced_accuracy((answers == label) == sides, sides, tests)
    side: Literal["long", "short"] = "long" if expects_long else "short"
    return GapTest(name, _outcome(gap, opposite, suspect_drop), cut, side, gap, opposite, moved)


def _outcome(gap: Estimate, reverse: Estimate, suspect_drop: float) -> Outcome:
    drop, least_drop = gap.value - reverse.value, gap.low - reverse.high
    if drop >= _FAIL_DROP and least_drop >= _SUSPECT_DROP:
        return "fail"
    return "suspect" if drop >= suspect_drop and least_drop > 0 else "pass"


def moved_across(text: str, length: int, short: int, long: int) -> str:
    """Reverse*: a text above `short` words is cut to that; any other is repeated to `long`."""
    return head(text, short) if length > short else repeated(text, length, long)
