"""Fit one evidence reader to some rows: weigh the features, keep the best, solve, quantise."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from larm.arrays import Floats, Hashes, Ints
from larm.readers.evidence import STRIDES, EvidenceReader
from larm.training.data import TrainingSet
from larm.training.evidence import bayes, blending, svm
from larm.training.evidence.features import GRAM, Features, select
from larm.training.evidence.pretrained import FeatureVectors
from larm.training.evidence.quantising import MOST_DENSE_CLASSES, dense_rows, sparse_rows
from larm.training.evidence.weighing import (
    count_occurrences,
    counts_by_class,
    is_frequent,
    masses_of,
)

# From so many words, the next stride is taken: asking less often saves more than the words cost.
_LONGER_TEXTS = 40, 150
_SHARE_FOR_VECTORS = 0.25  # of the budget: the commonest pretrained words, trained on or not
_HALF = np.full(1, 0.5)  # the share that starts a bias at 0
_BLEND = 0.05  # of naive Bayes in the SVM's weights, for features of mass 1


class Method(NamedTuple):
    fit: Literal["svm", "svm and naive bayes", "naive bayes", "ridge blend"] = "svm"
    cost: float = 0.7  # the SVM's C
    vector_scale: float = 0.0


class Budget(NamedTuple):
    features: int
    entries: int  # of sparse rows


class Vocabulary(NamedTuple):
    """The features that one reader keeps."""

    kept: Ints  # among the fitter's
    keys: Hashes
    masses: Floats
    usual_mass: float  # of a feature in a text
    vectors: FeatureVectors
    spellings: csr_array | None  # each word's character n-grams


@dataclass(frozen=True)
class Fitter:
    data: TrainingSet
    features: Features
    vectors: FeatureVectors
    spellings: csr_array | None
    budget: Budget
    openings: tuple[float, ...]  # the weight of each opening in training

    def fit(self, rows: Ints, method: Method, rng: np.random.Generator) -> EvidenceReader:
        vocabulary, data = self.vocabulary(rows, method), self.data
        features = select(self.features, vocabulary.kept)
        features = features._replace(bounds=features.bounds[rows])
        scores = None if data.scores is None else data.scores[rows]
        examples = self.examples(
            features, data.truth[rows], data.weights[rows], vocabulary, method, scores
        )
        return self.reader(svm.InMemory(examples), data.shares(rows), vocabulary, method, rng)

    def vocabulary(self, rows: Ints, method: Method) -> Vocabulary:
        features, data = self.features, self.data
        counts = count_occurrences(features, rows)
        by_class = counts_by_class(features, rows, data.truth, len(data.classes))
        return self.most_useful(counts, masses_of(features, counts, len(rows), by_class), method)

    def most_useful(self, counts: Ints, masses: Floats, method: Method) -> Vocabulary:
        features = self.features
        vectors = self.vectors if method.vector_scale else self.vectors.emptied()
        masses *= is_frequent(features, counts) | (vectors.rows >= 0)
        is_reserved = (vectors.rows >= 0) & (
            vectors.rows < _SHARE_FOR_VECTORS * self.budget.features
        )
        usefulness = np.where(is_reserved, np.inf, (counts + 1e-3) * masses)
        ranked = np.argsort(-usefulness, kind="stable")
        ranked = ranked[: np.count_nonzero(masses)]
        takes_room = (features.kinds[ranked] != GRAM) | (method.fit != "ridge blend")
        kept = np.sort(ranked[takes_room.cumsum() <= self.budget.features])
        masses = np.ones(len(kept), np.float32) if method.fit == "naive bayes" else masses[kept]
        return Vocabulary(
            kept,
            features.keys[kept],
            masses,
            float(masses @ counts[kept] / max(counts[kept].sum(), 1)),
            vectors.select(kept, method.vector_scale * np.sqrt(masses)),
            None if self.spellings is None else self.spellings[kept][:, kept],
        )

    def examples(
        self,
        features: Features,
        truth: Ints,
        weights: Floats,
        vocabulary: Vocabulary,
        method: Method,
        scores: Floats | None = None,
    ) -> svm.Examples:
        """For texts whose features are numbered as in the vocabulary."""
        costs = method.cost * np.array(self.openings)
        used, masses = np.flatnonzero(costs), vocabulary.masses
        starts = np.repeat(features.bounds[:, 0], len(used))
        ends = features.bounds[:, 1 + used].ravel()
        return svm.Examples(
            features.ids,
            starts,
            ends,
            labels=np.repeat(truth.astype(np.int32), len(used), axis=0),
            scores=np.repeat(self.data.standardised(scores), len(used)).astype(np.float32),
            costs=np.outer(weights, costs[used]).ravel().astype(np.float32),
            dense=vocabulary.vectors.sums(features.ids, starts, ends, masses),
            norms=svm.norms_of(features.ids, starts, ends, masses),
        )

    def reader(
        self,
        parts: svm.Parts,
        shares: Floats,
        vocabulary: Vocabulary,
        method: Method,
        rng: np.random.Generator,
    ) -> EvidenceReader:
        kept, keys, masses, usual_mass, vectors, spellings = vocabulary
        classes, bias = len(shares), np.zeros(len(shares), np.float32)
        # Of two classes, one against the rest is the other against the rest, negated.
        is_mirrored = classes == 2 and not self.data.label_sets.are_lists

        def solved() -> Iterator[Floats]:
            for first in range(is_mirrored, classes, svm.BLOCK):
                block = range(first, min(first + svm.BLOCK, classes))
                weights, bias[block], dense_weights = svm.solve(
                    parts, masses, block, shares[block], vectors.units.shape[1], rng
                )
                vectors.fold(dense_weights, into=weights)
                if is_mirrored:
                    weights, bias[0] = np.hstack([-weights, weights]), -bias[1]
                yield weights

        def folded(values: Floats) -> Floats:
            return values if spellings is None else values + spellings @ values

        if method.fit == "ridge blend":
            ridge, _, dense = svm.solve(parts, masses, range(1), _HALF, vectors.units.shape[1], rng)
            vectors.fold(dense, into=ridge)
            kinds, classes = self.features.kinds[kept], blending.COMPONENTS
            weights = blending.components(ridge[:, 0], masses, kinds, parts, method.cost)
            # The words carry their n-grams. Spelling out unknown ones would halve the speed.
            is_stored, bias = kinds != GRAM, np.zeros(classes, np.float32)
            tensors = dense_rows(
                *(own[is_stored] for own in (keys, folded(masses), folded(weights)))
            )
        elif classes > MOST_DENSE_CLASSES:
            most_per_class = self.budget.entries / classes
            tensors = sparse_rows(keys, folded(masses), map(folded, solved()), most_per_class)
        else:
            if method.fit == "svm":
                weights = np.zeros((len(keys), classes), np.float32)
            else:
                weights = bayes.log_odds(parts, len(keys), classes, method.cost)
            if method.fit != "naive bayes":
                weights *= _BLEND * usual_mass**0.5
                for at, block in enumerate(solved()):
                    weights[:, at * svm.BLOCK :][:, : svm.BLOCK] += block
            tensors = dense_rows(keys, folded(masses), folded(weights))
        if spellings is not None and method.fit != "ridge blend":
            tensors["has_grams"] = np.ones(1, np.uint8)
        if self.data.scores is not None:
            tensors["ignores_repeats"] = np.ones(1, np.uint8)
        length = np.median(self.data.lengths)
        stride = np.array([STRIDES[np.searchsorted(_LONGER_TEXTS, length, side="right")]])
        return EvidenceReader(tensors | {"bias": bias, "stride": stride}, classes)


def blank_reader() -> EvidenceReader:
    """Of one class, without features."""
    keys, masses = np.empty(0, np.uint64), np.empty(0, np.float32)
    rest = {"bias": np.zeros(1, np.float32), "stride": np.array(STRIDES[:1])}
    return EvidenceReader(dense_rows(keys, masses, masses[:, None]) | rest, 1)
