"""Fit a reader to labelled and unlabelled texts, and keep only what held-out rows approve.

Each fold is taught afresh, so neither the teacher nor the student has seen the rows it is held to.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from larm.arrays import Bools, Ints
from larm.engine.held_out import HeldOut
from larm.readers.evidence import EvidenceReader
from larm.settings import Evidence
from larm.tasks import Progress, map_in_threads, thread_count
from larm.text.texts import Texts, joined
from larm.training.data import Fit, TrainingSet, held_out_scores
from larm.training.evidence.choosing import MOST_THREADS, Plan
from larm.training.evidence.fitter import Method
from larm.training.evidence.trainer import choices_of, cross_fit, new_folds, plan_for
from larm.training.teaching.lengths import filling, length_bands, reweighed
from larm.training.teaching.self_training import class_shares, self_labelled
from larm.training.teaching.student import SoftLabels, Student, certain
from larm.training.validation import Validation

_MOST_HELD_OUT = 10_000
_MOST_FOR_STOPPING = 5000
_COST = 0.5
# Naive Bayes finds topics sooner, but drifts off to them where the classes are something else.
_ROUNDS = {"svm": Method("svm", 0.3), "bayes": Method("naive bayes")}
# Held-out crops flatter a reader that was trained on crops alone, by about so much accuracy.
_FLATTERY = 0.015


class TeachingSet(NamedTuple):
    data: TrainingSet
    labelled: SoftLabels  # its rows, with their weights
    is_checked: Bools  # those of them that may be held out
    unlabelled: Texts
    # Given some of the labelled rows: the teacher's labels for the first unlabelled texts.
    teach: Callable[[SoftLabels], SoftLabels] | None
    taught: int  # how many those are
    uncropped: Texts  # the labelled texts, if `data` holds crops of them


class Choice(NamedTuple):
    fit: Fit
    accuracies: dict[str, float]  # held out: "alone", and with "teacher" or "self-training"
    chosen: str
    learnt: Ints  # the unlabelled texts that the reader was fitted to


def best_fit(
    teaching: TeachingSet,
    validation: Validation | None,
    settings: Evidence,
    rng: np.random.Generator,
    progress: Progress,
) -> Choice:
    data, unlabelled = teaching.data, teaching.unlabelled
    folds, _ = new_folds(data, rng)
    used = range(0) if validation else folds.enough_for(_MOST_HELD_OUT)
    if not teaching.is_checked.all() and not validation:
        used = range(folds.count)
    held = [rows[teaching.is_checked[rows]] for rows in map(folds.held_out, used)]
    plan = plan_for(data, settings, folds, rng, progress)
    final, by_fold, choices = cross_fit(plan, folds, used, rng, progress)
    readers, learnt = {"alone": [final, *by_fold]}, {"alone": np.empty(0, int)}

    spare = rng.permutation(len(unlabelled))[: min(len(unlabelled) // 2, _MOST_FOR_STOPPING)]
    # Cropped texts say little about where to stop in natural ones.
    helps_stopping = used and len(spare) > sum(map(len, held)) * (0.1 if data.ignores_length else 1)
    spares = [spare[fold :: len(used)] if helps_stopping else spare[:0] for fold in used]
    learner = _Learner(teaching, settings, plan)
    jobs = zip(
        [folds.without(), *map(folds.without, used)],
        [spare[:0], *spares],
        rng.spawn(1 + len(used)),
        strict=True,
    )
    stage, threads = "Learning from unlabelled texts", min(thread_count(None), MOST_THREADS)
    progress(stage, 0, 1 + len(used))
    with warnings.catch_warnings():  # To scikit-learn, few rows of many classes look odd.
        warnings.filterwarnings("ignore", module="sklearn")
        for done, found in enumerate(map_in_threads(learner.run, list(jobs), threads), 1):
            progress(stage, done, 1 + len(used))
            for name, (reader, rows) in found.items():
                learnt.setdefault(name, rows)  # The first job is the final one.
                readers.setdefault(name, []).append(reader)

    def held_out(name: str, rows: Sequence[Ints]) -> list[HeldOut]:
        parts = zip(readers[name][1:], rows, strict=True)
        return [HeldOut(reader, own) for reader, own in parts if len(own)]

    def accuracy(name: str) -> float:
        own, parts = data, held_out(name, held)
        if validation:
            own, parts = validation.data, [HeldOut(readers[name][0], validation.rows)]
        scores, rows = held_out_scores(parts, own.texts, len(data.classes))
        return float(np.average(scores.argmax(1) == own.labels[rows], weights=own.weights[rows]))

    accuracies = {name: accuracy(name) for name in readers}
    if tried := [name for name in _ROUNDS if name in accuracies]:
        better = max(tried, key=accuracies.__getitem__)
        accuracies["self-training"], readers["self-training"] = accuracies[better], readers[better]
        learnt["self-training"] = learnt[better]
    accuracies = {name: share for name, share in accuracies.items() if name not in _ROUNDS}
    flattery = _FLATTERY * (data.ignores_length and not validation)
    # More texts win a tie.
    chosen = max(reversed(accuracies), key=lambda n: accuracies[n] - flattery * (n == "alone"))
    if chosen != "alone":
        choices = choices_of(Plan(learner.student.fitter, learner.method))
    best = Fit(
        readers[chosen][0], held_out(chosen, held), choices, for_stopping=held_out(chosen, spares)
    )
    return Choice(best, accuracies, chosen, learnt[chosen])


class _Learner:
    """The student's texts are the labelled ones, the unlabelled, and any that were cropped."""

    def __init__(self, teaching: TeachingSet, settings: Evidence, plan: Plan) -> None:
        self._teaching, data = teaching, teaching.data
        texts = joined(data.texts, teaching.unlabelled, teaching.uncropped)
        self.student = Student(texts, data.classes, settings, data.vectors)
        self.method = plan.method._replace(cost=_COST)
        if plan.method.fit != "naive bayes":
            self.method = self.method._replace(fit="svm")
        rows = np.bincount(data.labels, minlength=len(data.classes))
        self._class_weights = np.bincount(data.labels, data.weights, len(rows)) / rows.clip(1)
        lengths = self.student.lengths
        natural = lengths[len(data.texts) :][: len(teaching.unlabelled)]
        self._bands = (
            length_bands(lengths, natural) if data.ignores_length and len(natural) else 0 * lengths
        )

    def run(
        self, job: tuple[Ints, Ints, np.random.Generator]
    ) -> dict[str, tuple[EvidenceReader, Ints]]:
        """Readers that know only some labelled rows, and never meet some unlabelled ones.

        Each comes with the unlabelled texts that it learnt from.
        """
        rows, spare, rng = job
        data, labelled, is_checked, unlabelled, teach, taught, uncropped = self._teaching
        known, first, readers = labelled.where(np.isin(labelled.rows, rows)), len(data.labels), {}
        typical = rows[is_checked[rows]] if is_checked[rows].any() else rows
        shares = class_shares(data.labels[typical], len(data.classes))
        cropped = rows if len(uncropped) else rows[:0]
        wholes = certain(first + len(unlabelled) + cropped, data.labels[cropped])
        told = teach(known) if teach else known.where(known.rows < 0)
        told = told._replace(rows=first + told.rows).where(~np.isin(told.rows, spare))
        if data.ignores_length:
            told = reweighed(told, self._bands, shares)

        def with_known(found: SoftLabels) -> SoftLabels:
            found = told.then(found)
            if data.ignores_length:
                found = found.then(filling(found, wholes, self._bands, shares))
            weights = self._class_weights[found.labels]
            return known.then(found.weighed(weights).where(weights > 0))

        def fitted(found: SoftLabels) -> tuple[EvidenceReader, Ints]:
            examples = with_known(found)
            learnt = np.intersect1d(examples.rows - first, np.arange(len(unlabelled)))
            return self.student.fit(examples, self.method, rng), learnt

        if teach:
            readers["teacher"] = fitted(certain(rows[:0], rows[:0]))
        if taught < len(unlabelled):
            rest = first + np.setdiff1d(np.arange(taught, len(unlabelled)), spare)
            for name, method in _ROUNDS.items():
                found = self_labelled(
                    self.student, with_known, rest, shares, self._bands, method, rng
                )
                readers[name] = fitted(found)
        return readers
