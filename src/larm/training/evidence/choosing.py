"""Choose how to fit, on held-out rows: characters or not, which fit, its cost, and the vectors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from larm.arrays import Floats, Ints
from larm.engine.held_out import HeldOut
from larm.readers.evidence import EvidenceReader
from larm.tasks import Progress, map_in_threads, thread_count
from larm.training.data import Folds, held_out_scores
from larm.training.evidence.blending import squared_errors
from larm.training.evidence.fitter import Fitter, Method
from larm.training.evidence.quantising import MOST_DENSE_CLASSES

MOST_THREADS = 4  # Each fit holds its own weights in memory.
_VECTOR_SCALES = (0.5, 1.0, 2.0)
_COSTS, _RIDGE_COST = (1.0, 0.3), 0.5
_ROWS_TO_CHOOSE_ON, _MOST_SCORES = 4000, 8_000_000
_MOST_CLASSES_TO_CHOOSE_FOR = 2000  # A fit's time grows with them.


class Plan(NamedTuple):
    fitter: Fitter
    method: Method


def fit_each(
    jobs: Sequence[tuple[Plan, Ints]], rng: np.random.Generator, progress: Progress, stage: str
) -> list[EvidenceReader]:
    """A reader for each job of a plan and rows."""

    def fit(job: tuple[tuple[Plan, Ints], np.random.Generator]) -> EvidenceReader:
        ((fitter, method), rows), own_rng = job
        return fitter.fit(rows, method, own_rng)

    progress(stage, 0, len(jobs))
    readers, seeded = [], list(zip(jobs, rng.spawn(len(jobs)), strict=True))
    for reader in map_in_threads(fit, seeded, min(thread_count(None), MOST_THREADS)):
        readers.append(reader)
        progress(stage, len(readers), len(jobs))
    return readers


def choose(
    fitter: Fitter,
    without_characters: Fitter | None,
    folds: Folds,
    rng: np.random.Generator,
    progress: Progress,
    is_sample: bool = False,
) -> Plan:
    """One setting at a time. Texts that are too long to need characters are slow to choose for.

    On disk, characters take ten times the room, so for a sample of such data they must help.
    """
    data, has_grams = fitter.data, fitter.spellings is not None
    if data.scores is not None:
        search = _Search(Plan(fitter, Method("ridge blend", _RIDGE_COST)), folds, rng, progress)
        if without_characters and is_sample:
            search.try_plans([search.best._replace(fitter=without_characters)], -1)
        if data.vectors is not None:
            search.try_values("vector_scale", _VECTOR_SCALES, errors=0)
        return search.best
    may_use_bayes = not data.label_sets.are_lists and len(data.classes) <= MOST_DENSE_CLASSES
    # Its lean to the common class adds up in a text that is longer than the crops.
    may_use_bayes &= not data.ignores_length
    first = Method("svm and naive bayes" if may_use_bayes else "svm", _COSTS[0])
    search = _Search(Plan(fitter, first if has_grams else Method()), folds, rng, progress)
    if has_grams and len(data.classes) <= _MOST_CLASSES_TO_CHOOSE_FOR:
        if may_use_bayes:
            search.try_values("fit", ["svm", "naive bayes"])
        if search.best.method.fit != "naive bayes":
            search.try_values("cost", _COSTS[1:])
        if without_characters:
            search.try_plans(
                [search.best._replace(fitter=without_characters)], -1 if is_sample else 1
            )
    if data.vectors is not None and search.best.method.fit != "naive bayes":
        search.try_values("vector_scale", _VECTOR_SCALES, errors=0)
    return search.best


class _Search:
    def __init__(
        self, plan: Plan, folds: Folds, rng: np.random.Generator, progress: Progress
    ) -> None:
        self.best = plan
        self._merits: Floats = np.empty(0)
        self._folds, self._rng, self._progress = folds, rng, progress

    def try_values(self, name: str, values: Sequence[object], errors: float = 1) -> None:
        fitter, method = self.best
        self.try_plans([Plan(fitter, method._replace(**{name: v})) for v in values], errors)  # type: ignore[arg-type]

    def try_plans(self, plans: list[Plan], errors: float = 1) -> None:
        """A plan replaces the best if it gains more than so many standard errors."""
        folds, used = self._folds, self._folds.enough_for(_ROWS_TO_CHOOSE_ON)
        plans = plans if len(self._merits) else [self.best, *plans]
        jobs = [(plan, folds.without(fold)) for plan in plans for fold in used]
        readers = iter(fit_each(jobs, self._rng, self._progress, "Choosing the fit"))
        for plan in plans:
            merits = self._judge([HeldOut(next(readers), folds.held_out(fold)) for fold in used])
            gains = merits - self._merits if len(self._merits) else np.ones(1)
            if gains.mean() > errors * gains.std() / np.sqrt(len(gains)):
                self.best, self._merits = plan, merits

    def _judge(self, held_out: list[HeldOut]) -> Floats:
        """Each held-out row's merit."""
        data = self.best.fitter.data
        step = 1 + len(held_out[0].rows) * len(data.classes) // _MOST_SCORES
        if data.scores is not None:
            rows = np.concatenate([rows for _, rows in held_out])
            return np.asarray(-squared_errors(data, held_out) * data.weights[rows])
        thinned = [HeldOut(reader, rows[::step]) for reader, rows in held_out]
        scores, rows = held_out_scores(thinned, data.texts, len(data.classes))
        return np.asarray(_soft_accuracy(scores, data.truth[rows]) * data.weights[rows])


def _soft_accuracy(scores: Floats, truth: Ints) -> Floats:
    """Near misses and near hits count in part, so a small set's choice is less of a lottery."""
    rows, places = np.nonzero(truth >= 0)
    best_true = np.full(len(scores), -np.inf, np.float32)
    np.maximum.at(best_true, rows, scores[rows, truth[rows, places]])
    scores[rows, truth[rows, places]] = -np.inf
    margins = np.nan_to_num(best_true - scores.max(axis=1), posinf=0, neginf=0)
    return np.asarray(np.tanh(margins / (0.1 * np.abs(margins).mean() + 1e-9)))
