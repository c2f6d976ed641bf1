"""Rows from a stream, in bounded memory. A sample of them chooses the fit, and calibrates it."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice

import numpy as np

from larm.arrays import Bools, Floats, Hashes, Ints
from larm.engine.decisions import LabelSet
from larm.engine.held_out import HeldOut
from larm.labels import MOST_CLASSES, Cleaning, Label, LabelSets, is_list
from larm.labels.strays import announce_strays, limits_of
from larm.model.sketch import Sketch
from larm.settings import Evidence
from larm.tables.reading import Labelled, joined
from larm.tasks import Progress
from larm.text.texts import Texts, as_texts
from larm.text.tokenizer import count_words, digests_of, tokenize
from larm.training.classes import check_variety, settle_classes
from larm.training.data import NO_TEXTS, Fit, TrainingSet
from larm.training.evidence.trainer import FOLDS, choices_of, new_folds, plan_for
from larm.training.length.remedy import Remedy
from larm.training.on_disk.buckets import ROW_WORDS, Buckets, Row
from larm.training.on_disk.counting import Candidates, commonest
from larm.training.on_disk.fitting import DiskFitter
from larm.training.on_disk.scratch import scratch
from larm.training.options import Options
from larm.training.rows import TrainingRows
from larm.training.scores import bands, scale_of
from larm.training.validation import Pair, Validation
from larm.training.weights import class_weights, normalised, row_weights

MOST_IN_MEMORY = 16_000_000  # words, and ROW_WORDS for each row
_PARTS_TO_COUNT = 60  # A feature that is missing from so many is too rare to keep.
_CANDIDATES_PER_FEATURE, _FEWEST_CANDIDATES = 4, 800_000


def read_if_small(first: Labelled, rest: Iterator[Labelled]) -> Labelled | Iterator[Labelled]:
    """All the rows at once if they can be trained on in memory, and else all the batches."""
    head, size = [], 0
    for batch in chain([first], rest):
        head.append(batch)
        size += count_words(as_texts(batch.texts)).sum() + ROW_WORDS * len(batch.texts)
        if size > MOST_IN_MEMORY:
            return chain((head.pop(0) for _ in range(len(head))), rest)
    return joined(head)


class RowsOnDisk(TrainingRows):
    """Its `data` is the sample."""

    def __init__(
        self,
        batches: Iterable[Labelled],
        held: Pair | None,
        options: Options,
        files: ExitStack,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.options, self._disk = options, files.enter_context(scratch())
        self._buckets, self._are_lists = Buckets(self._disk, rng), False
        validation = held.texts if held else NO_TEXTS
        wanted, is_met = digests_of(tokenize(validation)), np.zeros(len(validation), bool)
        uses, ends, read, empty = Counter[Label](), np.empty(0), 0, 0
        for texts, answers, *_ in batches:
            corpus = tokenize(as_texts(texts))
            digests, read = digests_of(corpus), read + len(texts)
            self._buckets.add([*zip(texts, answers, strict=True)], digests, np.diff(corpus.starts))
            is_met |= np.isin(wanted, digests)
            if options.learns_scores:
                ends = np.sort(np.r_[ends, answers])[[0, -1]]
            else:
                self._are_lists, empty = is_list(answers[0]), empty + answers.count(())
                uses.update(chain.from_iterable(answers) if self._are_lists else answers)
                if len(uses) > 2 * MOST_CLASSES and options.classes is None:
                    break  # These are refused, however they are spelt.
            progress("Reading", read, 0)
        sampled, digests = self._buckets.finish()
        if options.learns_scores:
            classes = self._settle_scale(np.array([own for _, own in sampled]), ends)
            counts, count = np.array([read]), read
        else:
            classes, counts = self._settle(uses, empty)
            count = read if self._are_lists else int(counts.sum())
            check_variety(classes, counts, count)
        sample, kept = self._training_set(sampled)
        super().__init__(sample._replace(weights=normalised(sample.weights)), options)
        self.classes, self.count, self.class_counts = classes, count, counts
        self._digests, self._met = digests[kept], validation[np.flatnonzero(is_met)]
        if self._are_lists:
            self.decision = LabelSet(may_be_empty=bool(empty))

    @property
    def trained_on(self) -> Texts:
        return self._met

    def fit(
        self,
        data: TrainingSet,
        remedy: Remedy,
        validation: Validation | None,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Fit:
        assert isinstance(self.options.reader, Evidence)
        sketch = Sketch()

        def parts(stage: str, most: int) -> Iterator[tuple[TrainingSet, Hashes]]:
            nonlocal sketch
            for done, rows in enumerate(islice(self._buckets, most)):
                progress(stage, done, min(most, len(self._buckets)))
                if len((part := self._training_set(rows)[0]).texts):
                    # Copies are known by their whole texts, which may be cropped differently.
                    sketch = sketch.adding(part.texts)
                    yield remedy(part), digests_of(part.corpus)

        plan = plan_for(
            data, self.options.reader, new_folds(data, rng)[0], rng, progress, self.count
        )
        characters = plan.fitter.spellings is not None
        most = max(_FEWEST_CANDIDATES, _CANDIDATES_PER_FEATURE * plan.fitter.budget.features)
        first_parts = (part for part, _ in parts("Counting words", _PARTS_TO_COUNT))
        candidates = Candidates(commonest(first_parts, characters, most), characters)
        with scratch() as disk:
            fitter = DiskFitter(plan, candidates, parts("Listing words", len(self._buckets)), disk)
            self._disk.clear()
            final, held_out = fitter.fit(range(0), rng, progress, "Training"), []
            folds = [] if validation and data.scores is None else self._folds()
            for at, fold in enumerate(folds, 1):
                left_out = range(int(self._digests[fold[0]]), int(self._digests[fold[-1]]) + 1)
                stage = f"Training without fold {at} of {len(folds)}"
                held_out.append(HeldOut(fitter.fit(left_out, rng, progress, stage), fold))
        return Fit(final, held_out, choices_of(plan), sketch=sketch, shares=fitter.shares)

    def _folds(self) -> list[Ints]:
        """The sample may be most of the distinct texts. No fit lacks over a fifth of them."""
        count = math.ceil(FOLDS * self._buckets.highest_digest / 2**64)
        return np.array_split(np.arange(len(self._digests)), min(count, len(self._digests)))

    def _settle(self, uses: Counter[Label], empty: int) -> tuple[Floats, Ints]:
        """The classes, and how many rows have each."""
        classes, class_of = settle_classes(uses, self.options.classes, self._are_lists)
        by_name = Counter[Label | None]()
        for label, count in uses.items():
            by_name[class_of[label]] += count
        counts = np.array([by_name[name] for name in classes.tolist()], np.int64)
        self._by_class = class_weights(self.options.class_weight, classes, np.r_[counts, empty])
        self.classes = classes
        return classes, counts

    def _settle_scale(self, sampled: Floats, ends: Floats) -> Floats:
        """The sample tells which scores are strays."""
        self._limits = limits_of(sampled)
        is_usual = self._are_usual(sampled)
        announce_strays(sampled[~is_usual], "sampled rows, and all like them,")
        self._sampled_scores = sampled[is_usual]
        return scale_of(np.r_[self._sampled_scores, ends[self._are_usual(ends)]])

    def _are_usual(self, scores: Floats) -> Bools:
        return np.asarray(scores.clip(*self._limits) == scores)

    def _training_set(self, rows: list[Row]) -> tuple[TrainingSet, Ints]:
        """Of those rows that have a label, and which they are."""
        texts, answers = as_texts([text for text, _ in rows]), [answer for _, answer in rows]
        if self.options.learns_scores:
            usual = np.flatnonzero(self._are_usual(scores := np.array(answers)))
            data = TrainingSet.of(texts[usual], bands(scores[usual], self._sampled_scores))
            return data._replace(scores=scores[usual]), usual
        if self._are_lists:  # The first rows may have come before any list.
            answers = [own if is_list(own) else (own,) for own in answers]
        given = LabelSets.of(answers)
        labels, kept = Cleaning.stated(given.counter(), self.classes).apply(given)
        return TrainingSet.of(texts[kept], labels, row_weights(self._by_class, labels.codes)), kept
