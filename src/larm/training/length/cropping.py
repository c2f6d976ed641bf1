"""Training sets whose classes have the same lengths, and how to calibrate on them."""

import numpy as np
from scipy.stats import rankdata

from larm.engine.decisions import BestClass
from larm.engine.held_out import HeldOut
from larm.engine.loop import EVIDENCE
from larm.engine.probabilities import new_link
from larm.engine.running import Runner
from larm.tasks import thread_count
from larm.text.cropping import crop_to_shared_lengths, excerpt
from larm.text.texts import Texts, as_texts, joined
from larm.training.data import TrainingSet

_LONG, _ROWS_FOR_SLOPE = 0.8, 100  # A long class keeps less than this share of its words.
_MOST_ROWS = 10_000


def cropped(data: TrainingSet, label: int | None = None) -> TrainingSet:
    texts = crop_to_shared_lengths(data.texts.strings(), data.lengths, grouped(data, label).labels)
    return data.with_texts(as_texts(texts))._replace(ignores_length=True)


def grouped(data: TrainingSet, label: int | None) -> TrainingSet:
    """Of several labels for a text, one is set against its absence."""
    return data if label is None else data.with_labels(data.label_sets.have(label), np.arange(2))


def texts_to_hold_out(whole: TrainingSet, data: TrainingSet) -> Texts:
    """They have the crops' lengths, so no shortcut helps on them.

    The crops themselves keep the very sentences that the reader learnt from, and flatter it. So
    two in three give way to the text's opening, or to a run of words from anywhere in it.
    """
    shortened = np.flatnonzero(data.lengths < whole.lengths)
    if not len(rows := np.delete(shortened, np.s_[::3])):
        return data.texts
    places = np.random.default_rng(0).random(len(rows)) * (np.arange(len(rows)) % 2)
    runs = map(excerpt, whole.texts[rows].strings(), data.lengths[rows].tolist(), places)
    order = np.arange(len(data.texts))
    order[rows] = len(order) + np.arange(len(rows))
    return joined(data.texts, as_texts([*runs]))[order]


def neutral_slope(
    whole: TrainingSet, data: TrainingSet, held_out: list[HeldOut], classes: int
) -> float | None:
    """Probabilities sharpen with a power of the evidence read, which grows with length.

    This is the power under which, among the held-out texts of a long class, the longer get no
    higher or lower odds than the shorter. None if too few texts were cropped to tell.
    """
    kept, written = (np.bincount(data.labels, own.lengths) for own in (data, whole))
    parts, is_long = [], (kept < _LONG * written) & (np.arange(len(kept)) < classes)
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
