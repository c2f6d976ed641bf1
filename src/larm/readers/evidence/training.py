"""Train the evidence reader by cross-fitting: the stop is calibrated on many rows, and the final
reader still learns from them all."""

from collections.abc import Iterator

import numpy as np

from larm.arrays import Floats, Ints
from larm.errors import InputError
from larm.progress import Progress
from larm.readers.batch import read
from larm.readers.evidence.features import extract
from larm.readers.evidence.fitter import Fitter
from larm.readers.evidence.pretrained import attach
from larm.readers.evidence.reader import EvidenceReader
from larm.readers.folds import Folds
from larm.readers.loop import never_stop
from larm.readers.protocol import Fit, HeldOut, TrainingSet
from larm.threads import map_in_threads, thread_count

_FOLDS = 5
_MOST_HELD_OUT = 100_000  # More rows would barely tighten the calibration.
_DEFAULT_FEATURES = 200_000
_MOST_THREADS = 4  # Each fit holds its own weights in memory.
_VECTOR_SCALES = (0.0, 0.5, 1.0, 2.0)
_ROWS_TO_CHOOSE_ON = 4000


def fit(
    data: TrainingSet, max_size: int | None, rng: np.random.Generator, progress: Progress
) -> Fit:
    budget = _DEFAULT_FEATURES if max_size is None else _features_within(max_size, data.classes)
    progress("Counting words", 0, 0)
    fitter = Fitter(data, *attach(extract(data.corpus), data.vectors), budget)
    rows = len(data.labels)
    folds = Folds(data, max(_FOLDS, -(-rows // _MOST_HELD_OUT)), rng)
    scale = _choose_vector_scale(fitter, folds, rng, progress) if data.vectors else 0.0
    used = folds.enough_for(_MOST_HELD_OUT)
    jobs = [(np.arange(rows), scale), *((folds.without(fold), scale) for fold in used)]
    final, *others = _fit_each(fitter, jobs, rng, progress, "Training")
    held_out = [HeldOut(others[fold], folds.held_out(fold)) for fold in used]
    return Fit(final, held_out, {"vector_scale": scale} if data.vectors else {})


def _fit_each(
    fitter: Fitter,
    jobs: list[tuple[Ints, float]],
    rng: np.random.Generator,
    progress: Progress,
    stage: str,
) -> Iterator[EvidenceReader]:
    """A reader for each job of rows and vector scale."""
    progress(stage, 0, len(jobs))
    seeded = list(zip(jobs, rng.spawn(len(jobs)), strict=True))
    threads = min(thread_count(None), _MOST_THREADS)
    for done, reader in enumerate(
        map_in_threads(lambda job: fitter.fit(*job[0], job[1]), seeded, threads), 1
    ):
        progress(stage, done, len(jobs))
        yield reader


def _choose_vector_scale(
    fitter: Fitter, folds: Folds, rng: np.random.Generator, progress: Progress
) -> float:
    data, used = fitter.data, folds.enough_for(_ROWS_TO_CHOOSE_ON)
    trials = [(fold, scale) for scale in _VECTOR_SCALES for fold in used]
    jobs = [(folds.without(fold), scale) for fold, scale in trials]
    merit = dict.fromkeys(_VECTOR_SCALES, 0.0)
    readers = _fit_each(fitter, jobs, rng, progress, "Weighing the vectors")
    for (fold, scale), reader in zip(trials, readers, strict=True):
        rows = folds.held_out(fold)
        scores = read(reader, data.texts[rows], never_stop(data.classes), threads=1).scores
        merit[scale] += float(_soft_accuracy(scores, data.labels[rows]) @ data.weights[rows])
    return max(merit, key=merit.__getitem__)


def _soft_accuracy(scores: Floats, labels: Ints) -> Floats:
    """Near misses and near hits count in part, which makes a small set's choice less of a lottery."""
    is_label = np.arange(scores.shape[1]) == labels[:, None]
    margins = scores[is_label] - np.where(is_label, -np.inf, scores).max(axis=1)
    return np.tanh(margins / (0.2 * np.abs(margins).mean() + 1e-9))


def _features_within(max_size: int, classes: int) -> int:
    per_feature = 1.035 * (8 + 2 + 2 + classes) + 2 / 3  # spare slots, a row, a pilot
    rest_of_file = 8000 + 600 * classes  # the header, the labels and the calibration
    features = int((max_size - rest_of_file) / per_feature)
    if features < 100:
        raise InputError(
            f"a max_size of {max_size:,} bytes is too small: a model with {classes} classes needs "
            f"{int(rest_of_file + 101 * per_feature):,} or more"
        )
    return features
