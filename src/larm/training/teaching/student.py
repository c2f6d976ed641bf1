"""An evidence reader that is fitted again and again to the same texts, with changing labels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from larm.arrays import Array, Bools, Floats, Ints
from larm.labels import LabelSets
from larm.readers.evidence import EvidenceReader
from larm.settings import Evidence
from larm.text.texts import Texts
from larm.training.data import TrainingSet
from larm.training.evidence import svm
from larm.training.evidence.features import select
from larm.training.evidence.fitter import Method
from larm.training.evidence.trainer import WHOLE_TEXTS, usual_fitter
from larm.training.vectors.table import WordVectors

MOST_LABELS, _LEAST_PROBABILITY = 3, 0.1  # that a text is taught with


class SoftLabels(NamedTuple):
    """A text whose label is in doubt comes once for each candidate, the likeliest first."""

    rows: Ints
    labels: Ints
    weights: Floats

    def where(self, is_kept: Bools) -> "SoftLabels":
        return SoftLabels._make(column[is_kept] for column in self)

    def weighed(self, factors: Floats) -> "SoftLabels":
        return self._replace(weights=self.weights * factors)

    def likely(self) -> "SoftLabels":
        """Without the faint candidates, which would only cost time."""
        is_first = np.diff(self.rows, prepend=-1) != 0
        return self.where(is_first | (self.weights >= _LEAST_PROBABILITY))

    def then(self, more: "SoftLabels") -> "SoftLabels":
        return SoftLabels._make(map(np.concatenate, zip(self, more, strict=True)))


def certain(rows: Ints, labels: Ints) -> SoftLabels:
    return SoftLabels(rows, labels, np.ones(len(rows)))


class Student:
    def __init__(
        self, texts: Texts, classes: Array, settings: Evidence, vectors: WordVectors | None = None
    ) -> None:
        data = TrainingSet.of(texts, LabelSets.from_positions(np.zeros(len(texts), int), classes))
        self.texts, self.classes, self.lengths = texts, classes, data.lengths
        self.fitter = usual_fitter(data._replace(vectors=vectors), settings)

    def fit(
        self, examples: SoftLabels, method: Method, rng: np.random.Generator, will_stop: bool = True
    ) -> EvidenceReader:
        """A reader that will only label whole texts need not learn their openings."""
        rows, firsts = np.unique(examples.rows, return_index=True)
        likeliest = np.zeros(len(self.texts), np.int64)
        likeliest[rows] = examples.labels[firsts]
        fitter = replace(
            self.fitter,
            data=self.fitter.data.with_labels(likeliest, self.classes),
            openings=self.fitter.openings if will_stop else WHOLE_TEXTS,
        )
        vocabulary = fitter.vocabulary(rows, method)
        features = select(fitter.features, vocabulary.kept)
        features = features._replace(bounds=features.bounds[examples.rows])
        labels, weights = examples.labels, examples.weights
        part = fitter.examples(features, labels[:, None], weights, vocabulary, method)
        shares = np.bincount(labels, weights, len(self.classes)) / weights.sum()
        return fitter.reader(svm.InMemory(part), shares, vocabulary, method, rng)


def margins(scores: Floats) -> Floats:
    """How far each text's best score leads."""
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    return np.asarray(best - second)
