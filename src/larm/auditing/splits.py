"""The paper's gap, reverse and reverse* tests."""

from typing import Any, NamedTuple

import numpy as np

from larm.arrays import Bools, Ints
from larm.auditing.statistics import Estimate, balanced_accuracy, balanced_quantiles
from larm.auditing.subject import UNANSWERED, Subject
from larm.text.cropping import head, repeated

LEAST_TEXTS = 20  # of the class and of the rest, on each side of the cut
_MOVED = 0.10  # of the cap on calls, for all gap tests together
_SUSPECT_DROP, _FAIL_DROP = 0.15, 0.25  # from gap to reverse, in balanced accuracy


class Answered(NamedTuple):
    """Texts as they are, with the model's answers."""

    texts: list[str]
    lengths: Ints
    labels: Ints
    answers: Ints


def gap_test(real: Answered, label: int, tests: int, subject: Subject) -> dict[str, Any] | None:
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
    calls = int(_MOVED * subject.calls.most / tests)
    rows = np.concatenate([reverse[is_class[reverse] == side][: calls // 2] for side in (0, 1)])
    answers = subject.ask(
        [moved_across(real.texts[r], int(real.lengths[r]), cut, cut + 1) for r in rows]
    )
    moved_right, moved_class = (answers == label) == is_class[rows], is_class[rows]
    is_answered = answers != UNANSWERED
    is_measured = np.bincount(moved_class[is_answered], minlength=2).min() >= LEAST_TEXTS
    moved = (
        balanced_accuracy(moved_right[is_answered], moved_class[is_answered], tests)
        if is_measured
        else None
    )
    return {
        "outcome": _outcome(gap, opposite),
        "cut": cut,
        "gap_side": "long" if expects_long else "short",
        "gap": gap._asdict(),
        "reverse": opposite._asdict(),
        "reverse_star": moved and moved._asdict(),
    }


def _outcome(gap: Estimate, reverse: Estimate) -> str:
    drop, least_drop = gap.value - reverse.value, gap.low - reverse.high
    if drop >= _FAIL_DROP and least_drop >= _SUSPECT_DROP:
        return "fail"
    return "suspect" if drop >= _SUSPECT_DROP and least_drop > 0 else "pass"


def moved_across(text: str, length: int, short: int, long: int) -> str:
    """Reverse*: a text above `short` words is cut to that; any other is repeated to `long`."""
    return head(text, short) if length > short else repeated(text, length, long)
