"""Train the evidence reader by cross-fitting: the stop is calibrated on many rows, and the final
reader still learns from them all."""

import json
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from larm.arrays import Array
from larm.engine.held_out import HeldOut
from larm.errors import InputError
from larm.model.sketch import SHARE_OF_FILE
from larm.readers.evidence import EvidenceReader
from larm.settings import Evidence, in_bytes
from larm.tasks import Progress
from larm.training.data import Fit, Folds, TrainingSet
from larm.training.evidence.choosing import Plan, choose, fit_each
from larm.training.evidence.features import extract
from larm.training.evidence.fitter import Budget, Fitter, Method
from larm.training.evidence.grams import add_grams
from larm.training.evidence.pretrained import attach
from larm.training.evidence.quantising import MOST_DENSE_CLASSES

FOLDS = 5
# More rows would barely tighten the calibration. With many classes, each further fit is slow.
_MOST_HELD_OUT, _MOST_HELD_OUT_IF_SPARSE = 100_000, 20_000
_MOST_FEATURES, _MOST_BYTES = 200_000, 50_000_000  # by default
_ENTRIES_PER_CLASS = 2500  # of sparse rows. Only large training sets gain from more.
# At a fixed cost, many rows outweigh the penalty that keeps wrong labels from being learnt. Beyond
# these the SVM's cost falls with the root of the rows, and from five times as many, in proportion:
# the features grow no further, so more rows then only make the same fit more exact.
_MANY_ROWS, _MANY_ROWS_OF_A_CLASS, _FAR_MORE = 100_000, 1000, 5
_OPENINGS, WHOLE_TEXTS = (0.2, 0.4, 1.0), (0.0, 0.0, 1.0)
# In words. The opening of a short text misleads, and longer texts need characters only if few.
_SHORT_TEXT, _MEDIUM_TEXT, _FEW_WORDS = 30, 100, 300_000
_WORDS_FOR_STYLE = 4_000_000  # With more, characters take gigabytes.


class CrossFit(NamedTuple):
    final: EvidenceReader
    by_fold: list[EvidenceReader]  # each fitted without that fold
    choices: dict[str, Any]


def fit(
    data: TrainingSet,
    settings: Evidence,
    rng: np.random.Generator,
    progress: Progress,
    holds_out: bool = True,
    are_hard: bool = False,
) -> Fit:
    folds, used = new_folds(data, rng)
    used = used if holds_out else range(0)
    plan = _for_hard(data, settings) if are_hard else plan_for(data, settings, folds, rng, progress)
    final, by_fold, choices = cross_fit(plan, folds, used, rng, progress)
    return Fit(final, [HeldOut(by_fold[fold], folds.held_out(fold)) for fold in used], choices)


def _for_hard(data: TrainingSet, settings: Evidence) -> Plan:
    """Doubted texts have noisy labels, and their openings mislead. Folds of them choose badly."""
    fitter = replace(usual_fitter(data, settings), openings=WHOLE_TEXTS)
    uses_bayes = fitter.spellings is not None and len(data.classes) <= MOST_DENSE_CLASSES
    return Plan(fitter, Method("svm and naive bayes" if uses_bayes else "svm", cost=0.3))


def plan_for(
    data: TrainingSet,
    settings: Evidence,
    folds: Folds,
    rng: np.random.Generator,
    progress: Progress,
    rows: int | None = None,
) -> Plan:
    """If the data is only a sample, `rows` is the number in all."""
    rows = rows or len(data.texts)
    progress("Counting words", 0, 0)
    fitter, other = usual_fitter(data, settings, rows), None
    if settings.characters == "auto" and fitter.spellings is not None:
        other = new_fitter(data, in_bytes(settings.max_size), fitter.openings, False, rows)
    fitter, method = choose(fitter, other, folds, rng, progress, is_sample=rows > len(data.texts))
    excess = max(1, rows / max(_MANY_ROWS, _MANY_ROWS_OF_A_CLASS * len(data.classes)))
    cost = method.cost / (excess * max(1, excess / _FAR_MORE)) ** 0.5
    return Plan(fitter, method._replace(cost=float(f"{cost:.3g}")))


def usual_fitter(data: TrainingSet, settings: Evidence, rows: int | None = None) -> Fitter:
    """For texts of this length and number."""
    length, is_auto = np.median(data.lengths), settings.characters == "auto"
    may_need_them = length <= (_MEDIUM_TEXT if len(data.corpus.words) < _FEW_WORDS else _SHORT_TEXT)
    openings = WHOLE_TEXTS if length <= _SHORT_TEXT else _OPENINGS
    if data.scores is not None:  # A score often lies in style, which characters show at any length.
        openings = WHOLE_TEXTS
        may_need_them |= len(data.corpus.words) < _WORDS_FOR_STYLE
    characters = bool(may_need_them if is_auto else settings.characters)
    return new_fitter(data, in_bytes(settings.max_size), openings, characters, rows)


def new_fitter(
    data: TrainingSet,
    max_size: int | None = None,
    openings: tuple[float, ...] = _OPENINGS,
    characters: bool = False,
    rows: int | None = None,
) -> Fitter:
    budget = _budget_within(_MOST_BYTES if max_size is None else max_size, data.classes)
    if max_size is None:
        words = len(data.corpus.words) * (rows or len(data.texts)) // len(data.texts)
        entries = max(_ENTRIES_PER_CLASS * len(data.classes), 2 * words)
        budget = Budget(min(budget.features, _MOST_FEATURES), min(budget.entries, entries))
    features = extract(data.corpus, ignores_repeats=data.scores is not None)
    (features, vectors), spellings = attach(features, data.vectors), None
    if characters:
        features, spellings = add_grams(features, data.texts, data.corpus)
        vectors = vectors.padded(len(features.keys))
    return Fitter(data, features, vectors, spellings, budget, openings)


def new_folds(data: TrainingSet, rng: np.random.Generator) -> tuple[Folds, range]:
    """The folds, and those of them that are held out in turn."""
    most = _MOST_HELD_OUT if len(data.classes) <= MOST_DENSE_CLASSES else _MOST_HELD_OUT_IF_SPARSE
    folds = Folds(data, max(FOLDS, -(-len(data.texts) // most)), rng)
    return folds, folds.enough_for(most)


def cross_fit(
    plan: Plan, folds: Folds, used: range, rng: np.random.Generator, progress: Progress
) -> CrossFit:
    jobs = [(plan, folds.without()), *((plan, folds.without(fold)) for fold in used)]
    final, *by_fold = fit_each(jobs, rng, progress, "Training")
    return CrossFit(final, by_fold, choices_of(plan))


def choices_of(plan: Plan) -> dict[str, Any]:
    choices = {"characters": plan.fitter.spellings is not None, **plan.method._asdict()}
    if plan.fitter.data.vectors is None:
        del choices["vector_scale"]
    if plan.method.fit == "naive bayes":
        del choices["cost"]
    return choices


def _budget_within(max_size: int, labels: Array) -> Budget:
    classes = len(labels)
    is_sparse = classes > MOST_DENSE_CLASSES
    row = 8 + 2 + 2 + (2 if is_sparse else classes)  # a key, a peak, a mass, and a count or levels
    per_feature = 1.035 * row + 2 / 3  # with spare slots, and its share of a pilot
    per_feature *= 1 + 2 * is_sparse  # Two thirds are for the entries.
    # The header, the calibration, and the labels as JSON inside JSON.
    rest_of_file = 10_000 + 400 * classes + len(json.dumps(json.dumps(labels.tolist())))
    room = max_size * (1 - SHARE_OF_FILE) - rest_of_file  # That share is for the sketch.
    features = int(room / per_feature)
    if features < 100:
        raise InputError(
            f"a max_size of {max_size:,} bytes is too small: a model with {classes} classes needs "
            f"{int((rest_of_file + 101 * per_feature) / (1 - SHARE_OF_FILE)):,} or more"
        )
    return Budget(features, entries=int(room * 2 / 3) // 3)
