"""Choose what to do about length."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from larm.arrays import Floats
from larm.errors import InputError, notice
from larm.settings import Evidence, Watch
from larm.tasks import Progress
from larm.training.data import TrainingSet
from larm.training.length.cropping import cropped, grouped
from larm.training.length.reliance import Trial, how_far_apart
from larm.training.options import Options
from larm.training.scores import bands

# It is chosen on one training set, and then applies to any part of the same data.
Remedy: TypeAlias = Callable[[TrainingSet], TrainingSet]

# How far a class's lengths lie from the rest's, from 0 to 1. From the first two, on average or for
# one class, a trial decides. From the third, on average, too few texts are left to show reliance.
_APART, _ONE_APART, _FAR_APART = 0.3, 0.75, 0.7
_TREND_BANDS = 10


def choose_remedy(data: TrainingSet, options: Options, progress: Progress) -> Remedy:
    is_auto, are_lists = options.ignore_length == "auto", data.label_sets.are_lists
    if not is_auto and options.ignore_length:
        if are_lists:
            raise InputError(
                "ignore_length (--ignore-length) does not go with multi-label data, whose labels "
                "cannot all be given the same lengths. The default crops for the one label that "
                "length gives away, if there is one"
            )
        return cropped if data.scores is None else _without_trend(data)
    # A watcher judges windows of one length, and a crop could lose the passage that it watches for.
    if not is_auto or data.scores is not None or isinstance(options.reader, Watch):
        return _unchanged
    apart = how_far_apart(data.lengths, data.label_sets)
    if not _has_gap(apart, data):
        return _unchanged
    label = int(apart.argmax()) if are_lists else None
    # The LSTM would take minutes to try, and learns to count words wherever that pays.
    is_evident = _mean(apart, data) >= _FAR_APART or not isinstance(options.reader, Evidence)
    if not is_evident or len(data.classes) > 2:
        trial = Trial(grouped(data, label), options.seed, progress)
        if not (is_evident or trial.shows_reliance()) or trial.shows_harm():
            return _unchanged
    notice(
        "Length gives the labels away here, and a model would rely on it, so it learns from texts "
        "cropped to the same lengths. If length is a real signal, say ignore_length=False "
        "(--no-ignore-length)"
    )
    return partial(cropped, label=label)


def for_validation(remedy: Remedy, data: TrainingSet) -> TrainingSet:
    """A user's own held-out texts are cropped only if they have a gap too."""
    has_gap = data.scores is None and _has_gap(how_far_apart(data.lengths, data.label_sets), data)
    return remedy(data) if has_gap else data


def _has_gap(apart: Floats, data: TrainingSet) -> bool:
    return bool(_mean(apart, data) >= _APART or apart.max() >= _ONE_APART)


def _mean(apart: Floats, data: TrainingSet) -> float:
    """A text with more labels is longer by right, so there only a single label's lengths count."""
    labels = data.label_sets
    return 0.0 if labels.are_lists else float(np.average(apart, weights=labels.counts))


def _unchanged(data: TrainingSet) -> TrainingSet:
    return data


def _without_trend(sample: TrainingSet) -> Remedy:
    """A text's score becomes how far it lies above those of other texts of its length."""
    assert sample.scores is not None
    order = np.argsort(sample.lengths, kind="stable")
    parts = np.array_split(order, min(_TREND_BANDS, len(order) // 2))
    lengths, scores = ([own[at].mean() for at in parts] for own in (sample.lengths, sample.scores))
    like = sample.scores - np.interp(sample.lengths, lengths, scores)

    def adjusted(data: TrainingSet) -> TrainingSet:
        own = data.scores - np.interp(data.lengths, lengths, scores)
        return data._replace(label_sets=bands(own, like), scores=own, ignores_length=True)

    return adjusted
