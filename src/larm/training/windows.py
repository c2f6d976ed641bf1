"""Learn from windows when only whole texts have labels.

No window of an unwatched text may fire, and some window of a watched text should. Which one is
found by turns: fit, take each watched text's best window, and fit again.
"""

from typing import NamedTuple

import numpy as np

from larm.arrays import Floats, Ints
from larm.engine.running import whole_text_scores
from larm.labels import LabelSets
from larm.readers.watch import HOP
from larm.tasks import Progress, thread_count
from larm.text.tokenizer import all_word_ends
from larm.training.data import Folds, TrainingSet
from larm.training.evidence.choosing import Plan, fit_each
from larm.training.evidence.fitter import Fitter, Method
from larm.training.evidence.trainer import new_fitter

_ROUNDS = 2
_OPENINGS = (0.0, 0.0, 3.0)  # The window that is judged is always at least half full.


class Windows(NamedTuple):
    fitter: Fitter  # of the windows to train on; class 0 is "other"
    texts: Ints  # the row that each comes from


def choose_windows(
    data: TrainingSet,
    watched: tuple[int, ...],
    folds: Folds,
    rng: np.random.Generator,
    progress: Progress,
) -> Windows:
    windows, texts = _all_windows(data, watched)
    plan = Plan(new_fitter(windows._replace(vectors=None), None, _OPENINGS), Method())
    labels = windows.labels
    is_odd = np.isin(texts, folds.without(*range(0, folds.count, 2)))
    is_kept, candidates = np.ones(len(texts), bool), np.flatnonzero(labels)
    for turn in range(_ROUNDS):
        # Each half is scored by the other's fit, which has not learned its windows by heart.
        jobs = [(plan, np.flatnonzero(is_kept & (is_odd != half))) for half in (False, True)]
        readers = fit_each(jobs, rng, progress, f"Finding windows, round {turn + 1}")
        leads = np.zeros(len(texts))
        for half, reader in zip((False, True), readers, strict=True):
            rows = candidates[is_odd[candidates] == half]
            scores = whole_text_scores(
                reader, windows.texts[rows], len(windows.classes), thread_count(None)
            )
            leads[rows] = scores[np.arange(len(rows)), labels[rows]] - scores[:, 0]
        is_kept = labels == 0
        is_kept[candidates[_best_of_each(texts[candidates], leads[candidates])]] = True
    kept = np.flatnonzero(is_kept)
    return Windows(new_fitter(windows.take(kept), None, _OPENINGS), texts[kept])


def _all_windows(data: TrainingSet, watched: tuple[int, ...]) -> tuple[TrainingSet, Ints]:
    words, starts = data.corpus
    lengths = np.diff(starts)
    counts = np.maximum((lengths - 1) // HOP, lengths > 0)
    rows = np.repeat(np.arange(len(lengths)), counts)
    first = HOP * (np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts))
    last = np.minimum(first + 2 * HOP, lengths[rows]) - 1
    ends = all_word_ends(data.texts, len(words))
    texts = data.texts[rows].between(
        np.where(first > 0, ends[starts[rows] + first - 1], 0), ends[starts[rows] + last]
    )
    class_of = np.zeros(len(data.classes), np.int64)
    class_of[list(watched)] = 1 + np.arange(len(watched))
    labels = LabelSets.from_positions(class_of[data.labels[rows]], np.arange(1 + len(watched)))
    windows = TrainingSet.of(texts, labels, data.weights[rows])
    return windows._replace(vectors=data.vectors), rows


def _best_of_each(groups: Ints, values: Floats) -> Ints:
    order = np.lexsort((-values, groups))
    return order[np.unique(groups[order], return_index=True)[1]]
