"""How much each feature counts: much if it is rare and leans to a class."""

from collections.abc import Iterable, Iterator

import numpy as np

from larm.arrays import Bools, Floats, Ints
from larm.native.compiler import kernel
from larm.training.evidence.features import MIN_TEXTS_PER_PAIR, PAIR, Features

_SMOOTHING = 0.25
# For words, pairs and character n-grams.
_DISCOUNTS, _POWERS_OF_LEAN = np.array([1.0, 0.7, 0.8]), np.array([0.7, 0.7, 0.3])


def count_occurrences(features: Features, rows: Ints) -> Ints:
    counts = np.zeros(len(features.keys), np.int32)
    _count(features, rows, counts, np.empty(len(counts) + 1, np.uint32))
    return counts


def counts_by_class(
    features: Features, rows: Ints, truth: Ints, classes: int
) -> Iterator[tuple[Ints, Ints]]:
    """A class at a time, since a table of all counts would take gigabytes for hundreds of them."""
    at, place = np.nonzero(truth[rows] >= 0)
    labels = truth[rows[at], place]
    order = np.argsort(labels, kind="stable")
    counts, room = (
        np.zeros(len(features.keys), np.int32),
        np.empty(len(features.keys) + 1, np.uint32),
    )
    for members in np.split(rows[at[order]], labels[order].searchsorted(np.arange(1, classes))):
        met = room[: _count(features, members, counts, room)]
        yield met, counts[met]
        counts[met] = 0


def masses_of(
    features: Features, counts: Ints, rows: int, by_class: Iterable[tuple[Ints, Ints]]
) -> Floats:
    """From the features' counts in all rows, and each class's features with their counts.

    Lean is a feature's largest smoothed log share over the classes, less the mean.
    """
    is_known, absent = is_frequent(features, counts), []  # the log share of what a class lacks
    peaks, sums = np.full(len(counts), -np.inf, np.float32), np.zeros(len(counts), np.float32)
    smoothing = 1 + _SMOOTHING * np.count_nonzero(is_known)
    for met, own in by_class:
        absent.append(np.log(_SMOOTHING / (smoothing + own.sum(where=is_known[met]))))
        gains = np.log1p(own / _SMOOTHING, dtype=np.float32)
        peaks[met] = np.maximum(peaks[met], gains + absent[-1])
        sums[met] += gains
    lean = np.maximum(peaks, np.max(absent)) - np.mean(absent) - sums / len(absent)
    idf = np.log((1 + rows) / (1 + counts.clip(max=rows))) + 1
    value = idf**0.5 * (lean + 0.1) ** _POWERS_OF_LEAN[features.kinds] * _DISCOUNTS[features.kinds]
    return np.asarray(value**2, np.float32)


def is_frequent(features: Features, counts: Ints) -> Bools:
    return np.asarray(counts >= np.where(features.kinds == PAIR, MIN_TEXTS_PER_PAIR, 1))


@kernel
def _count(features: Features, rows: Ints, counts: Ints, met: Ints) -> int:
    """Lists each feature that it meets, and returns their number."""
    found = 0
    for row in rows:
        for feature in features.ids[features.bounds[row, 0] : features.bounds[row, -1]]:
            met[found] = feature
            found += counts[feature] == 0
            counts[feature] += 1
    return found
