"""The features that stand a chance of being kept, and each part's texts as lists of them."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from larm.arrays import Hashes, Ints
from larm.native.compiler import kernel
from larm.training.data import TrainingSet
from larm.training.evidence.features import Features, list_all, renumbered
from larm.training.evidence.grams import add_grams
from larm.training.evidence.weighing import count_occurrences

_MOST_COUNTS = 32_000_000  # of features in classes, held at once


class FeatureCounts(NamedTuple):
    keys: Hashes  # ascending
    kinds: Ints
    counts: Ints


def commonest(parts: Iterable[TrainingSet], characters: bool, most: int) -> FeatureCounts:
    """The parts are random, so what is rare in the first ones can be forgotten on the way."""
    counted = []
    for part in parts:
        features, _ = _listed(part, characters)
        counts = count_occurrences(features, np.arange(len(part.texts)))
        order = np.argsort(features.keys)
        counted.append(FeatureCounts(features.keys[order], features.kinds[order], counts[order]))
        if sum(len(found.keys) for found in counted) > 6 * most:
            counted = [_merged(counted, 3 * most)]
    return _merged(counted, most)


def _merged(counted: list[FeatureCounts], most: int) -> FeatureCounts:
    keys, kinds, counts = map(np.concatenate, zip(*counted, strict=True))
    order = np.argsort(keys, kind="stable")  # That sort merges ascending runs.
    keys = keys[order]
    firsts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
    counts = np.add.reduceat(counts[order], firsts)
    kept = np.sort(np.argsort(-counts, kind="stable")[:most])
    return FeatureCounts(keys[firsts[kept]], kinds[order[firsts[kept]]], counts[kept])


def _listed(part: TrainingSet, characters: bool) -> tuple[Features, csr_array | None]:
    features = list_all(part.corpus, ignores_repeats=part.scores is not None)
    return add_grams(features, part.texts, part.corpus) if characters else (features, None)


class Candidates:
    """Numbered from the commonest down, which keeps the busy weights in the cache."""

    def __init__(self, found: FeatureCounts, characters: bool) -> None:
        order = np.argsort(-found.counts, kind="stable")
        self.keys, self.kinds = found.keys[order], found.kinds[order]
        self._ascending, self._ids = found.keys, np.argsort(order).astype(np.int32)
        self._characters, self._is_spelt = characters, np.zeros(len(order), bool)
        self._spellings: list[Ints] = []  # rows of a word and one of its n-grams

    def features_of(self, part: TrainingSet) -> tuple[Ints, Ints]:
        """The ids and bounds of its texts."""
        features, spellings = _listed(part, self._characters)
        order, new_id = np.argsort(features.keys), np.empty(len(features.keys), np.int32)
        keys = features.keys[order]
        nearest = self._ascending.searchsorted(keys).clip(max=len(self.keys) - 1)
        new_id[order] = np.where(self._ascending[nearest] == keys, self._ids[nearest], -1)
        if spellings is not None:
            pairs = new_id[np.column_stack(spellings.tocoo().coords)]
            pairs = pairs[(pairs >= 0).all(axis=1) & ~self._is_spelt[pairs[:, 0]]]
            self._is_spelt[pairs[:, 0]] = True
            self._spellings.append(pairs)
        return renumbered(features.ids, features.bounds, new_id)

    def spellings(self, features: int) -> csr_array | None:
        """Each word's character n-grams, in the parts that were listed."""
        if not self._characters:
            return None
        words, grams = np.concatenate(self._spellings).T
        return csr_array((np.ones(len(words), np.float32), (words, grams)), (features, features))


def counts_by_class(
    parts: Callable[[], Iterable[tuple[Features, Ints, Ints]]], features: int, classes: int
) -> Iterator[tuple[Ints, Ints]]:
    """Each class's features, with their counts. A part is features, rows to count, and labels."""
    step = max(1, _MOST_COUNTS // features)
    for first in range(0, classes, step):
        counts = np.zeros((min(step, classes - first), features), np.int32)
        for listed, rows, truth in parts():
            _count(listed, rows, truth, first, counts)
        for own in counts:
            yield (met := np.flatnonzero(own)), own[met]


@kernel
def _count(features: Features, rows: Ints, truth: Ints, first: int, counts: Ints) -> None:
    for row in rows:
        for label in truth[row]:
            if 0 <= label - first < len(counts):
                for feature in features.ids[features.bounds[row, 0] : features.bounds[row, -1]]:
                    counts[label - first, feature] += 1
