"""From labelled texts to a calibrated model."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from larm.arrays import Array, Bools, Floats, Ints, frozen
from larm.engine.calibration import USUAL_TOLERANCE, Reference
from larm.engine.decisions import LabelSet
from larm.engine.held_out import HeldOut, Truth, calibrate
from larm.engine.probabilities import new_link
from larm.engine.thresholds import check_tolerance
from larm.errors import InputError, LarmWarning
from larm.files import PathLike
from larm.labels import (
    NO_LABEL,
    Columns,
    check_count,
    count_rows,
    encode_any,
    warn_if_nothing_was_learnt,
    warn_of_rare_classes,
)
from larm.model.contents import Contents, Notes
from larm.model.model import Model
from larm.model.sketch import Sketch
from larm.settings import (
    LSTM,
    Evidence,
    ReaderSettings,
    Watch,
    check_settings,
    in_bytes,
    settings_for,
)
from larm.tasks import Progress, silent
from larm.text.cropping import crop_to_shared_lengths
from larm.text.texts import Texts, as_texts
from larm.text.tokenizer import find_originals, tokenize
from larm.training import watch
from larm.training.data import Fit, TrainingSet
from larm.training.evidence import trainer as evidence
from larm.training.evidence.balancing import balanced
from larm.training.teaching.pool import sort_out
from larm.training.teaching.teacher import NO_TEACHER, Teacher
from larm.training.validation import Validation, check_validation, validation_for
from larm.training.vectors.loading import load_vectors

ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Any, float] | None


def train(
    given_texts: Any,
    given_labels: Any,
    *,
    reader: str | ReaderSettings = "evidence",
    tolerance: float = USUAL_TOLERANCE,
    ignore_length: bool = False,
    vectors: PathLike | None = None,
    class_weight: ClassWeight = None,
    sample_weight: Any = None,
    unlabelled: Any = None,
    validation: Any = None,
    teacher: Teacher = NO_TEACHER,
    seed: int = 0,
    columns: Columns | None = None,
    progress: Progress = silent,
) -> Model:
    settings, tolerance = settings_for(reader), check_tolerance(tolerance)
    check_settings(settings)
    teacher.check()
    rng, given = np.random.default_rng(seed), check_validation(validation)
    texts, pool = sort_out(given_texts, given_labels, unlabelled, given, teacher)
    prepare = partial(training_set, class_weight=class_weight, ignore_length=ignore_length)
    if len(pool):
        from larm.training.teaching.train import fit_with_unlabelled  # It is slow to import.

        if sample_weight is not None and not len(texts):
            raise InputError("sample_weight is for labelled texts, and there are none")
        labelled = prepare(texts, given_labels, sample_weight=sample_weight) if len(texts) else None
        how = settings, ignore_length, vectors, rng, progress
        data, fit, held, facts = fit_with_unlabelled(
            texts, labelled, pool, given, teacher, prepare, *how
        )
    else:
        data = prepare(
            texts, given_labels, sample_weight=sample_weight, vectors=vectors, progress=progress
        )
        held, facts = given and validation_for(data, texts, given), None
        fit = _fit(settings, data, held is None, rng, progress)
    progress("Calibrating", 0, 0)
    rows = len(data.labels)
    notes = Notes(rows, bool(ignore_length), columns or Columns(), fit.choices, facts)
    reference: Reference = "labels" if held or len(texts) else "teacher"
    sketch = Sketch().adding(texts if len(texts) else pool).adding(data.texts)
    sketch = sketch.within(in_bytes(getattr(settings, "max_size", None)))
    model = calibrated_model(data, fit, data.shares(), tolerance, notes, sketch, held, reference)
    warn_of_rare_classes(data.classes, count_rows(data.truth, len(data.classes)))
    return model


def calibrated_model(
    data: TrainingSet,
    fit: Fit,
    shares: Floats,
    tolerance: float,
    notes: Notes,
    sketch: Sketch,
    validation: Validation | None = None,
    reference: Reference = "labels",
) -> Model:
    link = new_link(shares, is_exclusive=data.label_sets is None)
    texts, truth, thresholds = data.texts, Truth(data.truth, data.weights), None
    if validation:
        texts, truth, rows = validation
        fit = fit._replace(held_out=[HeldOut(fit.reader, rows)])
    fit = balanced(fit, data, texts, truth)
    if fit.unlabelled is not None:
        stops = calibrate(fit.decision, link, 0, fit.unlabelled, fit.for_stopping, None).stops
        thresholds = stops.thresholds
    calibration = calibrate(fit.decision, link, tolerance, texts, fit.held_out, truth, thresholds)
    calibration = replace(calibration, reference=reference)
    if (why := fit.decision.refusals.get("tolerance")) and tolerance != USUAL_TOLERANCE:
        warnings.warn(f"the tolerance is ignored: {why}", LarmWarning, stacklevel=4)
    if reason := calibration.why_whole(calibration.tolerance):
        warnings.warn(reason, LarmWarning, stacklevel=4)
    if data.label_sets is None:
        warn_if_nothing_was_learnt(shares, calibration.accuracy_whole)
    return Model(Contents(frozen(data.classes), fit.reader, calibration, notes, sketch))


def _fit(
    settings: ReaderSettings,
    data: TrainingSet,
    holds_out: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> Fit:
    if data.label_sets is not None:
        if not isinstance(settings, Evidence):
            raise InputError(
                f"the {type(settings).__name__} reader takes one label for each text, not "
                "multi-label data: use the default reader"
            )
        decision = LabelSet(may_be_empty=NO_LABEL in data.label_sets[:, 0])
        return evidence.fit(data, settings, rng, progress, holds_out)._replace(decision=decision)
    match settings:
        case Evidence():
            return evidence.fit(data, settings, rng, progress, holds_out)
        case Watch():
            return watch.fit(data, settings, rng, progress)
    from larm.training.lstm import trainer as lstm  # PyTorch is optional, and slow to import.

    assert isinstance(settings, LSTM)
    return lstm.fit(data, settings, rng, progress)


def training_set(
    given_texts: Any,
    given_labels: Any,
    class_weight: ClassWeight = None,
    sample_weight: Any = None,
    ignore_length: bool = False,
    vectors: PathLike | None = None,
    progress: Progress = silent,
) -> TrainingSet:
    """The rows that have weight, checked and tokenised."""
    texts, (classes, labels) = as_texts(given_texts), encode_any(given_labels)
    check_count(len(labels), len(texts))
    if not len(texts):
        raise InputError("there are no rows to train on: give texts of two or more classes")
    weights = _sample_weights(sample_weight, len(labels))
    weights = weights * _weights_by_class(class_weight, classes, labels, weights)
    counted = np.flatnonzero(weights)
    texts, labels, weights = texts[counted], labels[counted], weights[counted]
    check_variety(classes, count_rows(labels, len(classes)), len(labels))
    data = prepared(texts, classes, labels, weights, ignore_length, vectors, progress)
    return data._replace(given_rows=counted)


def prepared(
    texts: Texts,
    classes: Array,
    labels: Ints,
    weights: Floats,
    ignore_length: bool,
    vectors: PathLike | None,
    progress: Progress,
) -> TrainingSet:
    sets = labels if labels.ndim > 1 else None
    if sets is not None:
        if ignore_length:
            raise InputError(
                "ignore_length (--ignore-length) does not go with multi-label data: cropping a "
                "text could cut out all that one of its labels stands for"
            )
        rarest = np.append(count_rows(sets, len(classes)), np.inf)[sets].argmin(axis=1)
        labels = sets[np.arange(len(sets)), rarest].clip(0)
    weights = weights / weights.max()  # The sum of huge weights could overflow.
    corpus = tokenize(texts)
    if not len(corpus.words):
        raise InputError("every text is empty: check that these are the texts to train on")
    originals, pretrained = find_originals(corpus), None
    if ignore_length:
        texts = as_texts(crop_to_shared_lengths(texts.strings(), np.diff(corpus.starts), labels))
        corpus = tokenize(texts)
    if vectors is not None:
        progress("Reading vectors", 0, 0)
        pretrained = load_vectors(vectors, texts, corpus)
    weights /= weights.mean()
    data = TrainingSet(texts, corpus, labels, weights, originals, classes, pretrained, sets)
    return data._replace(is_cropped=bool(ignore_length))


def check_variety(classes: Array, counts: Ints, rows: int) -> None:
    present = classes[counts > 0].tolist()
    if len(present) < 2:
        nothing = "no label" if rows else "no row with a weight above 0"
        found = f"only one class, {present[0]!r}" if present else nothing
        hint = ". Give the texts without it a label too" if 0 < counts.sum() < rows else ""
        raise InputError(f"there is {found}: training needs texts of two or more classes{hint}")
    if (counts[counts > 0] == rows).all():
        raise InputError(f"every text has the same labels, {present!r:.80}: nothing can be learnt")


def _sample_weights(given: Any, rows: int) -> Floats:
    weights = _as_weights(1 if given is None else given, "sample_weight")
    if weights.shape not in ((), (rows,)):
        raise InputError(
            f"sample_weight has the shape {weights.shape}: give one number for each of the "
            f"{rows:,} texts"
        )
    return np.broadcast_to(weights, rows)


def _weights_by_class(given: ClassWeight, classes: Array, labels: Ints, weights: Floats) -> Floats:
    sets = labels.reshape(len(labels), -1)
    totals = np.zeros(len(classes) + 1)
    np.add.at(totals, sets, weights[:, None] * _weighed(sets))
    return row_weights(class_weights(given, classes, totals), sets)


def row_weights(by_class: Floats, sets: Ints) -> Floats:
    """A text with several labels gets the mean of theirs."""
    return np.asarray(by_class[sets].mean(axis=1, where=_weighed(sets)))


def _weighed(sets: Ints) -> Bools:
    return np.asarray((sets != NO_LABEL) | (np.arange(sets.shape[1]) == 0))


def class_weights(given: ClassWeight, classes: Array, totals: Floats) -> Floats:
    """Having no label is like another class, the last."""
    if given is None:
        return np.ones(len(totals))
    if isinstance(given, str) and given == "balanced":
        return 1 / np.where(totals > 0, totals, 1)
    if not isinstance(given, Mapping):
        raise InputError(f'class_weight must be None, "balanced" or a dict, not {given!r}')
    names = classes.tolist()
    # A fold of a cross-validation may lack a class. Then every class that it has is named.
    if (unknown := set(given) - set(names)) and set(names) - set(given):
        raise InputError(
            f"class_weight names {min(map(repr, unknown))}, which is not among the labels {names}"
        )
    return _as_weights([*(given.get(name, 1) for name in names), 1], "class_weight")


def _as_weights(given: Any, what: str) -> Floats:
    try:
        weights = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers: {error}") from None
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise InputError(f"{what} must hold finite numbers, none of them negative")
    return weights
