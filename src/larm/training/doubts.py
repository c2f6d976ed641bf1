"""The rows whose label is disputed by a reader that never saw them."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from larm.arrays import Array, Floats, Ints
from larm.engine.probabilities import fit_temperature
from larm.engine.running import whole_text_scores
from larm.errors import InputError, LarmNotice
from larm.labels import is_list
from larm.settings import Evidence
from larm.tasks import Progress, silent, thread_count
from larm.training.data import Folds
from larm.training.evidence.choosing import fit_each
from larm.training.evidence.trainer import FOLDS, plan_for
from larm.training.options import Options
from larm.training.rows import training_set

_MOST_SCORES = 2_000_000  # at a time


class Doubts(NamedTuple):
    """The most doubtful first."""

    rows: Ints
    suggestions: Array
    label_probabilities: Floats
    suggestion_probabilities: Floats


def find_doubts(
    texts: list[str],
    labels: list[Any],
    seed: int = 0,
    progress: Progress = silent,
    classes: Any = None,
) -> Doubts:
    if any(map(is_list, labels[:1])):
        raise InputError("--doubts takes one label for each text, not multi-label data")
    with warnings.catch_warnings():  # Training says what it makes of the labels.
        warnings.simplefilter("ignore", LarmNotice)
        data, given_rows = training_set(texts, labels, Options(classes=classes))
    rng, labelled = np.random.default_rng(seed), data.labels
    folds, classes = Folds(data, FOLDS, rng), len(data.classes)
    plan = plan_for(data, Evidence(), folds, rng, progress)
    jobs = [(plan, folds.without(fold)) for fold in range(folds.count)]
    best, shares = labelled.copy(), np.ones((len(labelled), 2))
    for reader, (_, seen) in zip(fit_each(jobs, rng, progress, "Doubting"), jobs, strict=True):
        unseen = np.setdiff1d(np.arange(len(labelled)), seen)  # Copies may differ in their labels.
        for rows in np.array_split(unseen, 1 + len(unseen) * classes // _MOST_SCORES):
            scores = whole_text_scores(reader, data.texts[rows], classes, thread_count(None))
            at, own, ones = np.arange(len(rows)), labelled[rows], np.ones(len(rows))
            level = fit_temperature(scores, ones, scores[at, own], ones).level
            probabilities = softmax(scores.astype(float) * np.exp(level), axis=1)
            best[rows] = scores.argmax(axis=1)
            shares[rows] = np.c_[probabilities[at, own], probabilities.max(axis=1)]
    rows = np.flatnonzero(shares[:, 0] < shares[:, 1])
    rows = rows[np.argsort(shares[rows, 0], kind="stable")]
    return Doubts(given_rows[rows], data.classes[best[rows]], *shares[rows].T)
