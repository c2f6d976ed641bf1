"""Keep a model from judging by length: see whether it would, and give the remedy."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.stats import rankdata

from larm.arrays import Bools, Floats, Ints
from larm.engine.decisions import BestClass
from larm.engine.held_out import HeldOut
from larm.engine.loop import EVIDENCE
from larm.engine.probabilities import new_link
from larm.engine.running import Runner
from larm.errors import InputError, notice
from larm.labels import LabelSets
from larm.settings import Evidence, Watch
from larm.tasks import Progress, thread_count
from larm.text.cropping import crop_to_shared_lengths, excerpt, head
from larm.text.texts import Texts, as_texts, joined
from larm.training.data import Folds, TrainingSet, held_out_scores
from larm.training.evidence.choosing import Plan, fit_each
from larm.training.evidence.fitter import Method
from larm.training.evidence.trainer import usual_fitter
from larm.training.options import Options
from larm.training.scores import bands

# It is chosen on one training set, and then applies to any part of the same data.
Remedy: TypeAlias = Callable[[TrainingSet], TrainingSet]

# How far a class's lengths lie from the rest's, from 0 to 1. From the first two, on average or for
# one class, a trial decides. From the third, on average, no text is left to hold a trial on.
_APART, _ONE_APART, _FAR_APART, _LEAST_TEXTS = 0.3, 0.75, 0.7, 10
_MOST_ROWS, _MOST_WORDS, _FOLDS = 10_000, 3_000_000, 3  # of the trial
_UNTYPICAL = 0.1  # the share of each class whose length is most like the other classes'
_GAIN, _ERRORS_MENDED = 0.03, 0.3
_LONG, _ROWS_FOR_SLOPE = 0.8, 100  # A long class keeps less than this share of its words.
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
        return _cropped if data.scores is None else _without_trend(data)
    # A watcher judges windows of one length, and a crop could lose the passage that it watches for.
    if not is_auto or data.scores is not None or isinstance(options.reader, Watch):
        return _unchanged
    apart = _how_far_apart(data.lengths, data.label_sets)
    # A text with more labels is longer by right, so there only a single label's lengths count.
    label = int(apart.argmax()) if are_lists else None
    mean = 0 if are_lists else np.average(apart, weights=data.label_sets.counts)
    if mean < _APART and apart.max() < _ONE_APART:
        return _unchanged
    # The LSTM would take minutes to try, and learns to count words wherever that pays.
    is_tried = mean < _FAR_APART and isinstance(options.reader, Evidence)
    if is_tried and not _relies(
        _grouped(data, label), np.random.default_rng(options.seed), progress
    ):
        return _unchanged
    notice(
        "Length gives the labels away here, and a model would rely on it, so it learns from texts "
        "cropped to the same lengths. If length is a real signal, say ignore_length=False "
        "(--no-ignore-length)"
    )
    return partial(_cropped, label=label)


def texts_to_hold_out(whole: TrainingSet, data: TrainingSet) -> Texts:
    """They have the crops' lengths, so no shortcut helps on them.

    The crops themselves keep the very sentences that the reader learnt from, and flatter it. So
    two in three give way to the text's opening, or to a run of words from anywhere in it.
    """
    cropped = np.flatnonzero(data.lengths < whole.lengths)
    if not len(rows := np.delete(cropped, np.s_[::3])):
        return data.texts
    places = np.random.default_rng(0).random(len(rows)) * (np.arange(len(rows)) % 2)
    runs = map(excerpt, whole.texts[rows].strings(), data.lengths[rows].tolist(), places)
    order = np.arange(len(data.texts))
    order[rows] = len(order) + np.arange(len(rows))
    return joined(data.texts, as_texts([*runs]))[order]


def neutral_slope(whole: TrainingSet, data: TrainingSet, held_out: list[HeldOut]) -> float | None:
    """Probabilities sharpen with a power of the evidence read, which grows with length.

    This is the power under which, among the held-out texts of a long class, the longer get no
    higher or lower odds than the shorter. None if too few texts were cropped to tell.
    """
    if (
        not data.ignores_length
        or data.label_sets.are_lists
        or data.scores is not None
        or not held_out
    ):
        return None
    kept, written = (np.bincount(data.labels, own.lengths) for own in (data, whole))
    parts, classes, is_long = [], len(data.classes), kept < _LONG * written
    rule = BestClass().rule(new_link(np.full(classes, 1 / classes)))
    for reader, rows in held_out:
        rows = rows[is_long[data.labels[rows]]][: _MOST_ROWS // len(held_out)]
        read = Runner(reader).read(whole.texts[rows], rule, thread_count(None), scores=True)
        own = read.scores[np.arange(len(rows)), data.labels[rows]]
        read.scores[np.arange(len(rows)), data.labels[rows]] = -np.inf
        parts.append((rows, own - read.scores.max(axis=1), read.measures[:, EVIDENCE].clip(1)))
    rows, margins, evidence = map(np.concatenate, zip(*parts, strict=True))
    if len(rows) < _ROWS_FOR_SLOPE:
        return None
    words, labels = whole.lengths[rows], data.labels[rows]
    ranks = rankdata(words)
    ranks -= (np.bincount(labels, ranks) / np.bincount(labels).clip(1))[labels]

    def lean(slope: float) -> float:
        """Over all the texts, and in the tenth with the lowest odds, which a filter would keep."""
        places = rankdata(margins * evidence**slope) / len(rows) - 0.5
        overall = places @ ranks / (len(rows) * places.std() * ranks.std() + 1e-9)
        lowest = words[np.argsort(places)[: len(rows) // 10]]
        return float(overall**2 + (np.log((1 + lowest.mean()) / (1 + words.mean())) / 2) ** 2)

    return float(min(np.linspace(-0.5, 1, 31), key=lean))


def _unchanged(data: TrainingSet) -> TrainingSet:
    return data


def _cropped(data: TrainingSet, label: int | None = None) -> TrainingSet:
    texts = crop_to_shared_lengths(data.texts.strings(), data.lengths, _grouped(data, label).labels)
    return data.with_texts(as_texts(texts))._replace(ignores_length=True)


def _grouped(data: TrainingSet, label: int | None) -> TrainingSet:
    """Of several labels for a text, one is set against its absence."""
    return data if label is None else data.with_labels(data.label_sets.have(label), np.arange(2))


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


def _how_far_apart(lengths: Ints, labels: LabelSets) -> Floats:
    """For each class against the rest: Kuiper's distance, less what chance gives."""
    steps = np.unique((8 * np.log2(1 + lengths)).astype(int), return_inverse=True)[1]
    table = np.zeros((len(labels.classes) + 1, steps.max() + 1), np.float32)
    np.add.at(table, (labels.codes, steps[:, None]), 1)
    own = table[:-1].cumsum(axis=1)
    rest = np.bincount(steps).cumsum() - own
    sizes = np.array([own[:, -1], rest[:, -1]]).clip(1)
    distances = np.ptp(own / sizes[0, :, None] - rest / sizes[1, :, None], axis=1)
    chance = 1.2 * np.sqrt((1 / sizes).sum(axis=0))
    return np.where(sizes.min(axis=0) < _LEAST_TEXTS, 0, (distances - chance).clip(0))


def _relies(data: TrainingSet, rng: np.random.Generator, progress: Progress) -> bool:
    """Whether a reader of crops beats one of whole texts, on rows that length does not give away.

    Cropping throws words away, so it is left undone where three such tests show no gain.
    """
    distinct = rng.permutation(np.unique(data.originals))[:_MOST_ROWS]
    whole = data.take(distinct[: 2 + data.lengths[distinct].cumsum().searchsorted(_MOST_WORDS)])
    whole = whole._replace(weights=np.ones(len(whole.texts)))
    crops, folds = _cropped(whole), Folds(whole, _FOLDS, rng)
    plans = [
        Plan(usual_fitter(own, Evidence(characters=False)), Method()) for own in (whole, crops)
    ]
    jobs = [(plan, folds.without(fold)) for plan in plans for fold in range(folds.count)]
    readers = iter(fit_each(jobs, rng, progress, "Testing for a length shortcut"))
    both = [[HeldOut(next(readers), folds.held_out(f)) for f in range(folds.count)] for _ in plans]

    def gain(texts: Texts, is_counted: Bools | None = None) -> tuple[float, float]:
        """The most that it may be, and the errors that there were to mend."""
        results = [held_out_scores(own, texts, len(whole.classes)) for own in both]
        before, after = (scores.argmax(axis=1) == whole.labels[rows] for scores, rows in results)
        gains = (after.astype(int) - before)[
            ... if is_counted is None else is_counted[results[0][1]]
        ]
        return gains.mean() + gains.std() / np.sqrt(len(gains)), 1 - before.mean()

    on_crops, errors = gain(crops.texts)  # These flatter the reader of crops, so the bar is high.
    heads = as_texts([*map(head, whole.texts.strings(), crops.lengths.tolist())])
    return (
        on_crops >= _ERRORS_MENDED * errors
        or gain(heads)[0] >= _GAIN
        or gain(whole.texts, _are_untypical(whole))[0] >= _GAIN
    )


def _are_untypical(data: TrainingSet) -> Bools:
    """The longest texts of the short classes, and the shortest of the long."""
    logs, labels, found = np.log1p(data.lengths), data.labels, np.zeros(len(data.texts), bool)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    means = [logs[rows].mean() for rows in members]
    for rows, mean in zip(members, means, strict=True):
        leans = logs[rows] * np.sign((min(means) + max(means)) / 2 - mean)
        found[rows] = leans >= np.quantile(leans, 1 - _UNTYPICAL)
    return found
