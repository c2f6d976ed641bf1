"""Fit evidence readers to parts on disk, by the steps that fit one in memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from larm.arrays import Floats, Hashes, Ints
from larm.readers.evidence import EvidenceReader
from larm.tasks import Progress
from larm.training.data import TrainingSet
from larm.training.evidence.choosing import Plan
from larm.training.evidence.features import Features, select
from larm.training.evidence.pretrained import attach
from larm.training.evidence.svm import Examples
from larm.training.evidence.weighing import count_occurrences, masses_of
from larm.training.on_disk.counting import Candidates, counts_by_class
from larm.training.on_disk.scratch import Scratch, scratch


class _Listed(NamedTuple):
    """A part's rows."""

    ids: Ints
    bounds: Ints
    truth: Ints
    weights: Floats
    scores: Floats | None
    digests: Hashes


class DiskFitter:
    def __init__(
        self,
        plan: Plan,
        candidates: Candidates,
        parts: Iterable[tuple[TrainingSet, Hashes]],
        disk: Scratch[_Listed],
    ) -> None:
        """Each part comes with its rows' digests."""
        self._disk, self._places, self._method = disk, [], plan.method
        totals, weight, rows = np.zeros(len(plan.fitter.data.classes)), 0.0, 0
        for part, digests in parts:
            listed = _Listed(
                *candidates.features_of(part), part.truth, part.weights, part.scores, digests
            )
            self._places.append(disk.put(listed))
            totals += part.shares() * part.weights.sum()
            weight, rows = weight + part.weights.sum(), rows + len(digests)
        self.shares, self._mean_weight = np.minimum(totals / weight, 1), weight / rows
        features = plan.fitter.features._replace(keys=candidates.keys, kinds=candidates.kinds)
        features, vectors = attach(features, plan.fitter.data.vectors)
        spellings = candidates.spellings(len(features.keys))
        self._fitter = replace(plan.fitter, features=features, vectors=vectors, spellings=spellings)

    def fit(
        self, held_out: range, rng: np.random.Generator, progress: Progress, stage: str
    ) -> EvidenceReader:
        """Without the rows whose digests are in a range."""
        fitter, method, classes = self._fitter, self._method, len(self.shares)

        def parts() -> Iterator[tuple[Features, Ints, _Listed]]:
            for done, place in enumerate(self._places):
                progress(f"{stage}: weighing", done, len(self._places))
                part = self._disk.get(place)
                is_used = (part.digests < held_out.start) | (part.digests >= held_out.stop)
                features = fitter.features._replace(ids=part.ids, bounds=part.bounds)
                yield features, np.flatnonzero(is_used), part

        counts, rows = np.zeros(len(fitter.features.keys), np.int64), 0
        for features, used, _ in parts():
            counts, rows = counts + count_occurrences(features, used), rows + len(used)
        by_class = counts_by_class(
            lambda: ((features, used, part.truth) for features, used, part in parts()),
            len(counts),
            classes,
        )
        masses = masses_of(fitter.features, counts, rows, by_class)
        vocabulary = fitter.most_useful(counts, masses, method)
        with scratch() as disk, scratch() as duals:
            places = []
            for features, used, part in parts():
                kept = select(features, vocabulary.kept)
                kept = kept._replace(bounds=kept.bounds[used])
                truth, weights = part.truth[used], part.weights[used] / self._mean_weight
                scores = None if part.scores is None else part.scores[used]
                places.append(
                    disk.put(fitter.examples(kept, truth, weights, vocabulary, method, scores))
                )
            examples = _OnDisk(disk, places, duals, rng, lambda done: progress(stage, done, 0))
            return fitter.reader(examples, self.shares, vocabulary, method, rng)


@dataclass
class _OnDisk:
    """The SVM's `Parts`."""

    examples: Scratch[Examples]
    places: list[int]
    duals: Scratch[bytearray]
    rng: np.random.Generator
    report: Callable[[int], None]  # is told of the passes so far
    passes_done: int = 0

    def __iter__(self) -> Iterator[Examples]:
        return map(self.examples.get, self.places)

    def passes(self, width: int) -> Iterator[Iterable[tuple[Examples, Floats]]]:
        self.duals.clear()
        duals_at: dict[int, int] = {}

        def one_pass() -> Iterator[tuple[Examples, Floats]]:
            for place in self.rng.permutation(self.places).tolist():
                examples, at = self.examples.get(place), duals_at.get(place)
                size = 4 * width * len(examples.starts)
                duals = bytearray(size) if at is None else self.duals.get(at)
                yield examples, np.frombuffer(duals, np.float32).reshape(-1, width)
                duals_at[place] = self.duals.put(duals, at)

        while True:
            self.report(self.passes_done)
            self.passes_done += 1
            yield one_pass()
