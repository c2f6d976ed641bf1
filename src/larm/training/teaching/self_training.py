"""Label texts in rounds, each of which learns from the surest answers of the one before."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax
from scipy.stats import chi2

from larm.arrays import Bools, Floats, Ints
from larm.engine.running import whole_text_scores
from larm.training.evidence.fitter import Method
from larm.training.teaching.student import SoftLabels, Student, certain, margins

_SHARES_KEPT = 0.3, 0.5, 0.7, 0.8, 0.9, 0.9
_STEPS, _SHARPNESS = 12, 4


def self_labelled(
    student: Student,
    with_known: Callable[[SoftLabels], SoftLabels],
    rows: Ints,
    shares: Floats,
    bands: Ints,
    method: Method,
    rng: np.random.Generator,
) -> SoftLabels:
    """Labels for most of the rows, in about the given shares of the classes.

    The surest are kept within each class and band, so that no kind of text crowds out another.
    """
    classes, found = len(student.classes), certain(rows[:0], rows[:0])
    for turn, kept in enumerate(_SHARES_KEPT, 1):
        # A reader repeats the labels that it has learnt, so the halves label each other.
        if len(asked := rows if turn == len(_SHARES_KEPT) else rows[turn % 2 :: 2]):
            reader = student.fit(with_known(found), method, rng, will_stop=False)
            scores = _shifted(whole_text_scores(reader, student.texts[asked], classes, 1), shares)
            labels = scores.argmax(axis=1)
            is_kept = _are_surest(margins(scores), bands[asked] * classes + labels, kept)
            found = certain(asked, labels).where(is_kept)
    return found


def class_shares(labels: Ints, classes: int) -> Floats:
    """The labels' own, drawn towards equal shares as far as chance explains the difference."""
    shares = np.bincount(labels, minlength=classes) / len(labels)
    is_present = shares > 0
    equal = is_present / is_present.sum()
    distance = len(labels) * is_present.sum() * ((shares - equal) ** 2).sum()
    pull = min(1, chi2.isf(0.05, max(is_present.sum() - 1, 1)) / max(distance, 1e-9)) ** 2
    return np.asarray(pull * equal + (1 - pull) * shares)


def _shifted(scores: Floats, shares: Floats) -> Floats:
    """Scores that give each class its share. Left alone, a class that leads takes ever more."""
    scores = scores * (_SHARPNESS / (scores.std() + 1e-9))
    odds, factors = softmax(scores, axis=1) + 1e-30, np.ones(len(shares))
    for _ in range(_STEPS):
        factors = (shares + 1e-12) / (odds.T @ (1 / (odds @ factors)) / len(odds))
    return np.asarray(scores + np.log(factors))


def _are_surest(sureness: Floats, groups: Ints, share: float) -> Bools:
    order = np.lexsort((-sureness, groups))
    ranks = np.argsort(order) - groups[order].searchsorted(groups)
    return np.asarray(ranks < share * np.bincount(groups)[groups])
