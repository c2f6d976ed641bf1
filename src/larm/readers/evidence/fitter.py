"""Fit one evidence reader to some rows: weigh the features, keep the best, solve, quantise."""

from dataclasses import dataclass

import numpy as np

from larm.arrays import Bools, Floats, Hashes, Ints
from larm.compiled import kernel
from larm.readers.evidence import svm
from larm.readers.evidence.features import Features, select
from larm.readers.evidence.pretrained import FeatureVectors
from larm.readers.evidence.reader import LEVELS, EvidenceReader
from larm.readers.protocol import TrainingSet
from larm.words.vocabulary import spread_over_slots

_COST = 0.7 * np.array([0.2, 0.4, 1.0])  # the SVM's C for each opening
_SMOOTHING = 0.25
_PAIR_DISCOUNT = 0.7
_SHARE_FOR_VECTORS = 0.25  # of the budget: the commonest pretrained words, trained on or not


@dataclass(frozen=True)
class Fitter:
    data: TrainingSet
    features: Features
    vectors: FeatureVectors
    budget: int  # the most features that a reader may keep

    def fit(self, rows: Ints, vector_scale: float, rng: np.random.Generator) -> EvidenceReader:
        vectors = self.vectors if vector_scale else self.vectors.emptied()
        masses, texts_with = self._weigh(rows, vectors.rows >= 0)
        is_reserved = (vectors.rows >= 0) & (vectors.rows < _SHARE_FOR_VECTORS * self.budget)
        usefulness = np.where(is_reserved, np.inf, (texts_with + 1e-3) * masses)
        ranked = np.argsort(-usefulness, kind="stable")
        kept = np.sort(ranked[: min(self.budget, np.count_nonzero(masses))])
        features, masses = select(self.features, kept), masses[kept]
        vectors = vectors.select(kept, vector_scale * np.sqrt(masses))
        starts = np.repeat(features.bounds[rows, 0], len(_COST))
        ends = features.bounds[rows, 1:].ravel()
        examples = svm.Examples(
            features.ids,
            starts,
            ends,
            labels=np.repeat(self.data.labels[rows], len(_COST)),
            costs=np.outer(self.data.weights[rows], _COST).ravel(),
            dense=vectors.sums(features.ids, starts, ends, masses),
        )
        weights, bias, dense_weights, _ = svm.solve(examples, masses, self.data.classes, rng)
        vectors.fold(dense_weights, into=weights)
        return _quantise(features.keys, masses, weights, bias)

    def _weigh(self, rows: Ints, has_vector: Bools) -> tuple[Floats, Ints]:
        """Each feature's mass, which is large if it is rare and leans to a class, and its texts."""
        is_pair = self.features.is_pair
        counts = np.zeros((len(is_pair), self.data.classes), np.float32)
        texts_with = np.zeros(len(is_pair), np.int64)
        _count(self.features, rows, self.data.labels, counts, texts_with)
        is_known = texts_with > is_pair  # A pair needs two texts.
        counts += _SMOOTHING
        counts /= counts.sum(axis=0, where=is_known[:, None], dtype=np.float64, initial=1)
        log_shares = np.log(counts, out=counts)
        lean = log_shares.max(axis=1) - log_shares.mean(axis=1)
        idf = np.log((1 + len(rows)) / (1 + texts_with)) + 1
        value = idf**0.5 * (lean + 0.1) ** 0.7 * np.where(is_pair, _PAIR_DISCOUNT, 1)
        return (value**2 * (is_known | has_vector)).astype(np.float32), texts_with


@kernel
def _count(features: Features, rows: Ints, labels: Ints, counts: Floats, texts_with: Ints) -> None:
    for row in rows:
        for feature in features.ids[features.bounds[row, 0] : features.bounds[row, -1]]:
            counts[feature, labels[row]] += 1
            texts_with[feature] += 1


def _quantise(keys: Hashes, masses: Floats, weights: Floats, bias: Floats) -> EvidenceReader:
    weights -= weights.mean(axis=1, keepdims=True)  # Only differences between classes matter.
    peaks = np.abs(weights).max(axis=1)
    weights *= LEVELS / np.maximum(peaks, 1e-12)[:, None]
    columns = {
        "peaks": peaks.astype(np.float16),
        "masses": masses.astype(np.float16),
        "levels": np.rint(weights).astype(np.int8),
    }
    return EvidenceReader({**spread_over_slots(keys, columns), "bias": bias}, len(bias))
