"""From a user's rows to a calibrated model. Every way to train comes through `train`."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from larm.arrays import Array, frozen
from larm.engine.calibration import USUAL_TOLERANCE, Calibration
from larm.engine.decisions import Alarms, BestClass
from larm.engine.held_out import HeldOut, Truth, calibrate
from larm.engine.probabilities import new_link
from larm.engine.recall import check_rows
from larm.errors import InputError, warn
from larm.labels import Columns, LabelMatcher
from larm.labels.values import FEW_CLASSES
from larm.model.contents import Contents, Notes
from larm.model.model import Model
from larm.settings import Evidence, Watch, in_bytes
from larm.tables.reading import Labelled, joined
from larm.tasks import Progress, silent
from larm.text.texts import joined as joined_texts
from larm.text.tokenizer import tokenize
from larm.training.classes import warn_of_rare_classes
from larm.training.data import Fit, TrainingSet
from larm.training.evidence.blending import blended
from larm.training.length.cropping import neutral_slope, texts_to_hold_out
from larm.training.length.remedy import choose_remedy, for_validation
from larm.training.on_disk.rows import RowsOnDisk, read_if_small
from larm.training.options import Options
from larm.training.rows import TrainingRows, training_set
from larm.training.validation import Pair, Validation, check_validation, validation_for
from larm.training.vectors.loading import load_vectors


class Given(NamedTuple):
    """A user's data, unchecked."""

    texts: Any
    answers: Any  # labels or scores. None leaves them to the teacher.
    weights: Any = None
    unlabelled: Any = None
    validation: Any = None  # texts and answers
    columns: Columns = Columns()
    rest: Iterator[Labelled] | None = None  # of a file, whose first batch the texts are


def train(given: Given, options: Options, progress: Progress = silent) -> Model:
    rng, held = np.random.default_rng(options.seed), check_validation(given.validation)
    with ExitStack() as files:
        rows = _checked_rows(given, held, options, files, rng, progress)
        validation = held and validation_for(rows.data, rows.trained_on, held)
        recall = _recall_targets(rows, validation)
        remedy = choose_remedy(rows.data, options, progress)
        data = _with_vectors(remedy(rows.data), rows, progress)
        fit = rows.fit(data, remedy, validation, rng, progress)
    progress("Calibrating", 0, 0)
    if data.scores is not None:
        fit = blended(fit, data)
    whole, held_out = rows.data, fit.held_out
    if validation:
        whole, held_out = validation.data, [HeldOut(fit.reader, validation.rows)]
    mended = for_validation(remedy, whole) if validation else data
    calibration = _calibration(fit._replace(held_out=held_out), whole, mended, rows, recall)
    calibration = replace(calibration, reference="labels" if validation else rows.reference)
    _check_outcome(calibration, rows)
    notes = Notes(rows.count, data.ignores_length, given.columns, fit.choices, fit.unlabelled)
    max_size = in_bytes(getattr(options.reader, "max_size", None))
    sketch = fit.sketch.adding(rows.data.texts).within(max_size)
    return Model(Contents(frozen(rows.classes), fit.reader, calibration, notes, sketch))


def _checked_rows(
    given: Given,
    held: Pair | None,
    options: Options,
    files: ExitStack,
    rng: np.random.Generator,
    progress: Progress,
) -> TrainingRows:
    is_taught = given.unlabelled is not None or options.teacher.source is not None
    if given.rest is not None:
        first = Labelled(given.texts, given.answers, given.columns, {})
        if isinstance(options.reader, Evidence) and not is_taught:
            found = read_if_small(first, given.rest)
        else:
            found = joined([first, *given.rest])
        if not isinstance(found, Labelled):
            return RowsOnDisk(found, held, options, files, rng, progress)
        given = given._replace(texts=found.texts, answers=found.labels)
    if is_taught:
        from larm.training.teaching.rows import with_unlabelled  # It is slow to import.

        return with_unlabelled(*given[:4], held, options, rng, progress)
    data, _ = training_set(given.texts, given.answers, options, given.weights)
    return TrainingRows(data, options)


def _with_vectors(data: TrainingSet, rows: TrainingRows, progress: Progress) -> TrainingSet:
    if rows.options.vectors is None:
        return data
    progress("Reading vectors", 0, 0)
    every = joined_texts(data.texts, rows.unlabelled)
    return data._replace(vectors=load_vectors(rows.options.vectors, every, tokenize(every)))


def _recall_targets(rows: TrainingRows, validation: Validation | None) -> dict[int, float]:
    """By position among the classes. One that cannot be shown is refused before the slow work."""
    if not rows.options.recall:
        return {}
    if isinstance(rows.options.reader, Watch):
        raise InputError(f"a recall does not go with watching: {Alarms.refusals['recall']}")
    rows.decision.require("recall")
    matcher, targets = LabelMatcher(rows.classes.tolist()), {}
    held = validation.data.truth[validation.rows] if validation else rows.data.truth
    for label, share in rows.options.recall.items():
        if (at := matcher.require(label, "recall names no class with")) in targets:
            raise InputError(f"recall names the class {label!r} twice: give it one share")
        targets[at] = share
        check_rows(label, share, int(np.count_nonzero(held == at)))
    return targets


def _calibration(
    fit: Fit, whole: TrainingSet, mended: TrainingSet, rows: TrainingRows, recall: dict[int, float]
) -> Calibration:
    """The fit's held-out rows are in both sets, before and after the remedy for length."""
    data, classes, decision = rows.data, len(rows.classes), fit.decision or rows.decision
    truth: Array = whole.truth.clip(max=classes)  # A label that the model lacks is always an error.
    priors = data.shares() if fit.shares is None else fit.shares
    if whole.scores is not None and data.scores is not None:
        # A text without evidence gets the mean: its place between the ends of the scale.
        place = np.interp(np.average(data.scores, weights=data.weights), rows.classes, [0, 1])
        truth, priors = whole.scores[:, None], np.array([1 - place, place])
    texts, slope, is_published = mended.texts, None, rows.options.as_published
    if mended.ignores_length and not is_published:
        texts = texts_to_hold_out(whole, mended)
        if decision == BestClass():
            slope = neutral_slope(whole, mended, fit.held_out, classes)
    return calibrate(
        decision,
        new_link(priors, is_exclusive=not data.label_sets.are_lists),
        rows.options.tolerance,
        texts,
        fit.held_out,
        Truth(truth, whole.weights),
        classes=rows.classes,
        recall=recall,
        slope=slope,
        sets_boundary=False if is_published else True if np.ptp(data.weights) else None,
        unlabelled=(rows.unlabelled, fit.for_stopping) if fit.for_stopping else None,
    )


def _check_outcome(calibration: Calibration, rows: TrainingRows) -> None:
    shares, options = calibration.link.priors, rows.options
    # An id that has several rows each passes the check of the labels' number.
    is_suspect = rows.decision == BestClass() and len(shares) > FEW_CLASSES
    is_guessing = is_suspect and calibration.accuracy_whole < min(2 * shares.max() + 0.002, 0.02)
    if is_guessing and options.classes is None:
        raise InputError(
            f"the texts say next to nothing about these {len(shares):,} labels: is that column an "
            "id? On the command line, see --label. To train all the same, state the classes"
        )
    if rows.data.scores is None:
        warn_of_rare_classes(rows.classes, rows.class_counts)
    why = calibration.decision.refusals.get("tolerance")
    if why and options.tolerance != USUAL_TOLERANCE:
        warn(f"the tolerance is ignored: {why}")
    if reason := calibration.why_whole(calibration.tolerance):
        warn(reason)
