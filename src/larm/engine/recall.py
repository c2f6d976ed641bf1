"""Meet a target for a class's recall on held-out texts, with 95% confidence, stopping included."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from larm.arrays import Bools, Floats, Ints
from larm.engine.loop import Trace
from larm.engine.thresholds import first_stops, passing_losses, rows_needed
from larm.errors import InputError

_SHARE_FOR_WHOLE_TEXTS = 0.8  # of the misses that a target allows. The rest is for stopping.
_ROUNDS = 20  # Lifting one class takes texts from another.
_PAST_A_TIE = 1e-4


class RecallTarget(NamedTuple):
    label: int  # a position among the classes
    recall: float
    lift: float = 0.0  # what it adds to that class's score
    precision_without: float | None = None  # on whole held-out texts


def check_recall(recall: Mapping[object, object]) -> None:
    if not isinstance(recall, Mapping):
        raise InputError(
            f'recall takes a share for a label, as in {{"spam": 0.95}}, not {recall!r}'
        )
    for label, share in recall.items():
        if isinstance(share, bool) or not isinstance(share, Real) or not 0 < float(share) < 1:
            raise InputError(
                f"the recall of {label!r} must be a share above 0 and below 1, not {share!r}: "
                "0.95 finds 95 of a hundred such texts"
            )


def check_rows(label: object, recall: float, rows: int) -> None:
    if rows < (needed := rows_needed(1 - recall)):
        raise InputError(
            f"a recall of {recall:g} for {label!r} takes {needed:,} distinct held-out texts of "
            f"that class to show, and there are {rows:,}: give more of them, or ask for less"
        )


def fit_lifts(
    targets: Sequence[RecallTarget],
    is_true: Bools,
    shortfalls: Callable[[Floats], Floats],
) -> Floats | None:
    """The least lifts under which whole texts meet every target, or None if there are none.

    `is_true` and `shortfalls(lifts)` are (texts, targets): whether a text has that label, and how
    much higher the label would have to score to be given.
    """
    lifts = np.zeros(len(targets))
    for _ in range(_ROUNDS):
        missing, needed = shortfalls(lifts), np.zeros(len(targets))
        for at, target in enumerate(targets):
            descending = -np.sort(-missing[is_true[:, at], at])
            allowed = int(
                _SHARE_FOR_WHOLE_TEXTS * passing_losses(len(descending), 1 - target.recall)
            )
            needed[at] = descending[allowed] + 2 * _PAST_A_TIE * (descending[allowed] >= 0)
        if (needed <= 0).all():
            return lifts
        if np.isinf(needed).any():
            break
        lifts += needed.clip(0)
    return None


def within_targets(
    thresholds: Floats, trace: Trace, reference: Ints, targets: Sequence[RecallTarget]
) -> Floats:
    """A tolerance under which stopping would miss a target stops as the one before it does."""
    thresholds = thresholds.copy()
    is_true = [(reference == target.label).any(axis=1) for target in targets]

    def misses_a_target(row: Floats) -> bool:
        answers = trace.answers[first_stops(trace, row)]
        return any(
            (answers[rows] != target.label).all(axis=1).sum()
            > passing_losses(int(rows.sum()), 1 - target.recall)
            for target, rows in zip(targets, is_true, strict=True)
        )

    for level in range(1, len(thresholds)):
        if misses_a_target(thresholds[level]):
            thresholds[level] = thresholds[level - 1]
    return thresholds
