"""From a stream of labelled rows to a calibrated model, in bounded memory."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from larm.arrays import Hashes
from larm.engine.decisions import BestClass, LabelSet
from larm.engine.held_out import HeldOut
from larm.labels import NO_LABEL, warn_of_rare_classes
from larm.model.contents import Notes
from larm.model.model import Model
from larm.model.sketch import Sketch
from larm.settings import Evidence, in_bytes
from larm.tables.reading import Labelled, joined
from larm.tasks import Progress
from larm.text.texts import as_texts
from larm.text.tokenizer import count_words, digests_of, tokenize
from larm.training import train
from larm.training.data import Fit, TrainingSet
from larm.training.evidence.trainer import FOLDS, choices_of, new_folds, plan_for
from larm.training.on_disk.counting import Candidates, commonest
from larm.training.on_disk.fitting import DiskFitter
from larm.training.on_disk.rows import ROW_WORDS, Part, Rows
from larm.training.on_disk.scratch import scratch
from larm.training.validation import check_validation, validation_for

MOST_IN_MEMORY = 16_000_000  # words, and ROW_WORDS for each row
_PARTS_TO_COUNT = 60  # A feature that is missing from so many is too rare to keep.
_CANDIDATES_PER_FEATURE, _FEWEST_CANDIDATES = 4, 800_000


def read_if_small(batches: Iterator[Labelled]) -> Labelled | Iterator[Labelled]:
    """All the rows at once if they can be trained on in memory, and else all the batches."""
    head, size = [], 0
    for batch in batches:
        head.append(batch)
        size += count_words(as_texts(batch.texts)).sum() + ROW_WORDS * len(batch.texts)
        if size > MOST_IN_MEMORY:
            return chain((head.pop(0) for _ in range(len(head))), batches)
    return joined(head)


def train_streamed(
    batches: Iterable[Labelled],
    *,
    reader: Evidence,
    tolerance: float,
    ignore_length: bool,
    vectors: str | None,
    class_weight: train.ClassWeight = None,
    validation: Any = None,
    seed: int,
    progress: Progress,
) -> tuple[Model, Labelled]:
    """The model, and a sample of the rows. The sample chooses the fit, and calibrates."""
    rng, given = np.random.default_rng(seed), check_validation(validation)
    wanted = digests_of(tokenize(given.texts if given else as_texts([])))
    is_met = np.zeros(len(wanted), bool)  # among the training texts
    with scratch() as texts_disk, scratch() as features_disk:
        rows, sketch = Rows(texts_disk, rng), Sketch()
        for batch in batches:
            rows.add(batch)
            sketch = sketch.adding(as_texts(batch.texts))
            if given:
                is_met |= np.isin(wanted, digests_of(tokenize(as_texts(batch.texts))))
            progress("Reading", rows.count, 0)
        classes, counts = rows.finish()
        train.check_variety(classes, counts[:-1], rows.count)
        by_class = train.class_weights(class_weight, classes, counts.astype(float))

        def prepared(part: Part, vectors: str | None = None) -> TrainingSet:
            texts, weights = as_texts(part.texts), train.row_weights(by_class, part.truth)
            labels = part.truth if rows.are_lists else part.truth[:, 0].astype(np.int64)
            return train.prepared(texts, classes, labels, weights, ignore_length, vectors, progress)

        def parts(stage: str, most: int) -> Iterator[tuple[TrainingSet, Hashes]]:
            for done, part in enumerate(islice(rows, most)):
                progress(stage, done, min(most, len(rows)))
                data = prepared(part)._replace(weights=train.row_weights(by_class, part.truth))
                # Copies are known by their whole texts, although they may be cropped differently.
                yield (
                    data,
                    digests_of(tokenize(as_texts(part.texts)) if ignore_length else data.corpus),
                )

        sampled, digests = rows.sample()
        sample = prepared(sampled, vectors)
        held = given and validation_for(sample, given.texts[np.flatnonzero(is_met)], given)
        plan = plan_for(sample, reader, new_folds(sample, rng)[0], rng, progress, rows.count)
        characters = plan.fitter.spellings is not None
        most = max(_FEWEST_CANDIDATES, _CANDIDATES_PER_FEATURE * plan.fitter.budget.features)
        first_parts = (part for part, _ in parts("Counting words", _PARTS_TO_COUNT))
        candidates = Candidates(commonest(first_parts, characters, most), characters)
        fitter = DiskFitter(plan, candidates, parts("Listing words", len(rows)), features_disk)
        texts_disk.clear()
        final = fitter.fit(range(0), rng, progress, "Training")
        held_out = []
        # The sample may be most of the distinct texts. No fit does without over a fifth of them.
        folds = min(len(digests), math.ceil(FOLDS * rows.highest_digest / 2**64))
        for at, fold in enumerate(
            [] if held else np.array_split(np.arange(len(digests)), folds), 1
        ):
            left_out = range(int(digests[fold[0]]), int(digests[fold[-1]]) + 1)
            stage = f"Training without fold {at} of {folds}"
            held_out.append(HeldOut(fitter.fit(left_out, rng, progress, stage), fold))
    progress("Calibrating", 0, 0)
    decision = LabelSet(may_be_empty=bool(counts[NO_LABEL])) if rows.are_lists else BestClass()
    fit = Fit(final, held_out, choices_of(plan), decision)
    notes = Notes(rows.count, ignore_length, rows.columns, fit.choices)
    sketch = sketch.within(in_bytes(reader.max_size))
    model = train.calibrated_model(sample, fit, fitter.shares, tolerance, notes, sketch, held)
    warn_of_rare_classes(classes, counts[:-1])
    sets = [classes[own[own != NO_LABEL]].tolist() for own in sampled.truth]
    labels = sets if rows.are_lists else [own for [own] in sets]
    return model, Labelled(sampled.texts, labels, rows.columns, {})
