"""Train the evidence reader: weigh the features, keep the best, fit, quantise."""

import re
from numbers import Integral

import numpy as np

from larm.arrays import Floats, Hashes, Ints
from larm.compiled import kernel
from larm.errors import InputError
from larm.progress import Progress
from larm.readers.evidence import svm
from larm.readers.evidence.features import Features, extract, select
from larm.readers.evidence.reader import LEVELS, EvidenceReader
from larm.readers.folds import Folds
from larm.readers.protocol import Fit, HeldOut, TrainingSet
from larm.threads import map_in_threads, thread_count
from larm.words.vocabulary import assign_slots

_FOLDS = 5
_MOST_HELD_OUT = 100_000  # More rows would barely tighten the calibration.
_DEFAULT_FEATURES = 200_000
_COST = 0.7 * np.array([0.2, 0.4, 1.0])  # the SVM's C for each opening
_SMOOTHING = 0.25
_PAIR_DISCOUNT = 0.7
_MOST_THREADS = 4  # Each fit holds its own weights in memory.


def fit(
    data: TrainingSet, max_size: int | str | None, rng: np.random.Generator, progress: Progress
) -> Fit:
    """Cross-fit, so that the stop is calibrated on many rows and the reader still sees them all."""
    budget = _DEFAULT_FEATURES if max_size is None else _features_within(max_size, data)
    rows = len(data.labels)
    folds = Folds(data, max(_FOLDS, -(-rows // _MOST_HELD_OUT)), rng)
    used = range(min(folds.count, max(1, folds.count * _MOST_HELD_OUT // rows)))
    subsets = [np.arange(rows), *(folds.without(fold) for fold in used)]
    progress("Training", 0, len(subsets))
    features = extract(data.corpus)
    readers = []
    for reader in map_in_threads(
        lambda job: _fit_rows(data, features, job[0], budget, job[1]),
        list(zip(subsets, rng.spawn(len(subsets)), strict=True)),
        min(thread_count(None), _MOST_THREADS),
    ):
        readers.append(reader)
        progress("Training", len(readers), len(subsets))
    return Fit(readers[0], [HeldOut(readers[1 + fold], folds.held_out(fold)) for fold in used])


def _fit_rows(
    data: TrainingSet, features: Features, rows: Ints, budget: int, rng: np.random.Generator
) -> EvidenceReader:
    masses, texts_with = _weigh(data, features, rows)
    usefulness = masses * texts_with
    kept = np.sort(np.argsort(-usefulness, kind="stable")[: min(budget, np.count_nonzero(masses))])
    features, masses = select(features, kept), masses[kept]
    examples = svm.Examples(
        features.ids,
        starts=np.repeat(features.bounds[rows, 0], len(_COST)),
        ends=features.bounds[rows, 1:].ravel(),
        labels=np.repeat(data.labels[rows], len(_COST)),
        costs=np.outer(data.weights[rows], _COST).ravel(),
    )
    weights, bias, _ = svm.solve(examples, masses, data.classes, rng)
    return _quantise(features.keys, masses, weights, bias)


def _weigh(data: TrainingSet, features: Features, rows: Ints) -> tuple[Floats, Ints]:
    """Each feature's mass, which is large if it is rare and leans to a class, and its texts."""
    counts = np.zeros((len(features.keys), data.classes), np.float32)
    texts_with = np.zeros(len(features.keys), np.int64)
    _count(features, rows, data.labels, counts, texts_with)
    is_known = texts_with > features.is_pair  # A pair needs two texts.
    counts += _SMOOTHING
    counts /= counts.sum(axis=0, where=is_known[:, None], dtype=np.float64, initial=1)
    log_shares = np.log(counts, out=counts)
    lean = log_shares.max(axis=1) - log_shares.mean(axis=1)
    idf = np.log((1 + len(rows)) / (1 + texts_with)) + 1
    value = idf**0.5 * (lean + 0.1) ** 0.7 * np.where(features.is_pair, _PAIR_DISCOUNT, 1)
    return (value**2 * is_known).astype(np.float32), texts_with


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
    pilots, slots, size = assign_slots(keys)
    tensors = {"pilots": pilots, "bias": bias}
    for name, values in {
        "keys": keys,
        "peaks": peaks.astype(np.float16),
        "masses": masses.astype(np.float16),
        "levels": np.rint(weights).astype(np.int8),
    }.items():
        tensors[name] = np.zeros((size, *values.shape[1:]), values.dtype)
        tensors[name][slots] = values
    return EvidenceReader(tensors, len(bias))


def _features_within(max_size: int | str, data: TrainingSet) -> int:
    per_feature = 1.035 * (8 + 2 + 2 + data.classes) + 2 / 3  # spare slots, a row, a pilot
    rest_of_file = 8000 + 600 * data.classes  # the header, the labels and the calibration
    features = int((_in_bytes(max_size) - rest_of_file) / per_feature)
    if features < 100:
        raise InputError(
            f"max_size={max_size!r} is too small: a model with {data.classes} classes needs "
            f"{int(rest_of_file + 101 * per_feature):,} bytes or more"
        )
    return features


def _in_bytes(size: int | str) -> int:
    if isinstance(size, Integral):
        return int(size)
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmg]?)b?\s*", str(size).lower())
    if not match:
        raise InputError(f'max_size must be a number of bytes or a size like "2MB", not {size!r}')
    return int(float(match[1]) * {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}[match[2]])
