"""Train the watching reader, and set its thresholds on texts that it was not fitted to."""

from dataclasses import replace

import numpy as np

from larm.arrays import Floats, Ints, prefixed
from larm.engine.decisions import Alarms
from larm.engine.held_out import HeldOut
from larm.engine.probabilities import fit_temperature
from larm.engine.thresholds import alarm_thresholds, rows_needed
from larm.errors import InputError, warn
from larm.labels import LabelMatcher
from larm.readers.evidence import EvidenceReader
from larm.readers.watch import HOP, WatchReader
from larm.settings import Watch, options
from larm.tasks import Progress
from larm.training.data import Fit, Folds, TrainingSet, held_out_scores
from larm.training.evidence.choosing import choose
from larm.training.evidence.fitter import Fitter, blank_reader
from larm.training.evidence.trainer import CrossFit, cross_fit, new_fitter, new_folds
from larm.training.windows import choose_windows

_WEAKEST = 0.01


def fit(data: TrainingSet, settings: Watch, rng: np.random.Generator, progress: Progress) -> Fit:
    alarms = Alarms(_watched(data, settings), float(settings.false_alarms))
    progress("Counting words", 0, 0)
    watched, (folds, used) = np.array(alarms.watched), new_folds(data, rng)
    if not data.lengths[~np.isin(data.labels, watched)].any():
        raise InputError("every unwatched text is empty: add texts that should raise no alarm")
    windows = choose_windows(data, alarms.watched, folds, rng, progress)
    final, by_fold, choices = _cross_fit(
        windows.fitter, folds.of(windows.texts), used, rng, progress
    )
    wholes = _fit_unwatched(data, watched, folds, used, rng, progress)
    pairs = list(zip([final, *by_fold], wholes, strict=True))

    def readers(thresholds: Floats, jumps: Floats) -> tuple[WatchReader, list[HeldOut]]:
        own = {"watched": watched, "jumps": jumps, "thresholds": thresholds}
        final, *by_fold = (
            WatchReader(
                own | prefixed("windows", first.tensors) | prefixed("whole", second.tensors),
                len(data.classes),
            )
            for first, second in pairs
        )
        return final, [HeldOut(by_fold[fold], folds.held_out(fold)) for fold in used]

    zeros = np.zeros(len(watched), np.float32)
    scores, rows = held_out_scores(readers(zeros, zeros)[1], data.texts, len(data.classes))
    lengths = data.lengths[rows]
    thresholds, stretch = _thresholds(scores[:, watched], data.labels[rows], lengths, alarms)
    scores[:, watched] -= thresholds
    jumps = _jumps(scores, data.labels[rows], data.weights[rows], watched)
    return Fit(*readers(thresholds, jumps), choices, replace(alarms, stretch=stretch))


def _cross_fit(
    fitter: Fitter, folds: Folds, used: range, rng: np.random.Generator, progress: Progress
) -> CrossFit:
    return cross_fit(choose(fitter, None, folds, rng, progress), folds, used, rng, progress)


def _watched(data: TrainingSet, settings: Watch) -> tuple[int, ...]:
    classes = data.classes.tolist()
    matcher, present, watched = LabelMatcher(classes), set(data.labels.tolist()), set()
    for label in options(settings.labels):
        if (position := matcher.position(label)) is None or position not in present:
            listed = ", ".join(f"{classes[at]!r:.40}" for at in sorted(present)[:30])
            raise InputError(f"no text has the watched label {label!r}: choose from {listed}")
        watched.add(position)
    if watched == present:
        raise InputError("every label is watched: add texts that should raise no alarm")
    return tuple(sorted(watched))


def _fit_unwatched(
    data: TrainingSet,
    watched: Ints,
    folds: Folds,
    used: range,
    rng: np.random.Generator,
    progress: Progress,
) -> list[EvidenceReader]:
    """The final reader of whole texts, then one for each fold."""
    unwatched = np.setdiff1d(np.arange(len(data.classes)), watched)
    if len(unwatched) == 1:
        return [blank_reader()] * (1 + len(used))
    rows = np.flatnonzero(np.isin(data.labels, unwatched))
    others = data.take(rows).with_labels(
        unwatched.searchsorted(data.labels[rows]), data.classes[unwatched]
    )
    final, by_fold, _ = _cross_fit(new_fitter(others), folds.of(rows), used, rng, progress)
    return [final, *by_fold]


def _thresholds(peaks: Floats, labels: Ints, lengths: Ints, alarms: Alarms) -> tuple[Floats, int]:
    """Those that keep the false alarms in a stretch of a usual text's words, and that stretch."""
    is_other, lengths = ~np.isin(labels, alarms.watched), lengths.clip(min=2 * HOP)
    if not is_other.any():
        _warn_if_few(0, alarms.false_alarms, alarms)
        return np.zeros(peaks.shape[1], np.float32), 2 * HOP
    usual = lengths[is_other].mean()
    stretch = max(usual, np.median(lengths[~is_other])) if not is_other.all() else usual
    share = float(alarms.false_alarms * usual / stretch)  # Shorter texts had fewer chances.
    _warn_if_few(int(is_other.sum()), share, alarms)
    lowest = alarm_thresholds(peaks[is_other], share)  # It keeps half of a share back.
    return _clear_of_neutral(lowest, peaks, labels, alarms), round(stretch)


def _warn_if_few(others: int, share: float, alarms: Alarms) -> None:
    if others < (needed := rows_needed(share)):
        warn(
            f"false alarms may exceed {alarms.false_alarms:g}: that share takes {needed:,} "
            f"distinct unwatched texts to check, and training had {others:,}. "
            "Train on more of them."
        )


def _clear_of_neutral(lowest: Floats, peaks: Floats, labels: Ints, alarms: Alarms) -> Floats:
    """Where the classes lie far apart, a threshold that hugs the other texts would let any neutral
    text fire. Half-way to the weakest watched texts costs next to no recall."""
    thresholds = lowest.copy()
    for at, label in enumerate(alarms.watched):
        found = peaks[(labels == label) & (peaks[:, at] > thresholds[at]), at]
        if len(found):
            halfway = (thresholds[at] + np.quantile(found, _WEAKEST)) / 2
            thresholds[at] = max(thresholds[at], min(halfway, 0))
    return thresholds


def _jumps(scores: Floats, labels: Ints, weights: Floats, watched: Ints) -> Floats:
    """An alarm comes just over its threshold, where the odds are even. Lift it to its precision."""
    choices = scores.argmax(axis=1)
    quiet = np.flatnonzero(~np.isin(choices, watched))
    truth = scores[quiet, labels[quiet]]
    level = fit_temperature(scores[quiet], np.ones(len(quiet)), truth, weights[quiet]).level
    right, wrong = (
        np.bincount(choices, weights * is_counted, scores.shape[1])[watched] + 1
        for is_counted in (choices == labels, choices != labels)
    )
    return np.asarray(np.log(right / wrong).clip(0) / np.exp(level), np.float32)
