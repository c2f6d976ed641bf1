"""Does length predict the label in this data?"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from larm.arrays import Bools, Floats, Ints
from larm.auditing.driver import Findings
from larm.auditing.statistics import Estimate, balanced_accuracy, balanced_quantiles, mean_share
from larm.labels import Label, LabelSets

_FOLDS = 5
_LEAST_TEXTS = 10  # in a class that counts
_MOST_BINS, _TEXTS_PER_BIN = 40, 25
GAIN = 0.1  # of the way from chance to perfect: 55% with two classes
ONE_CLASS_ACCURACY = 0.7  # One separable class among many barely moves the mean.
UNSETTLED_GAIN = 0.4


@dataclass(frozen=True)
class ClassLengths:
    label: Label
    rows: int
    p10: float
    median: float
    p90: float
    overlap: float | None = None  # with the rest
    against_rest: Estimate | None = None  # the balanced accuracy of length alone

    @classmethod
    def of(cls, label: Label, lengths: Floats | Ints) -> Self:
        return cls(label, len(lengths), *np.quantile(lengths, [0.1, 0.5, 0.9]).tolist())


@dataclass(frozen=True)
class LabelFindings(Findings):
    classes: list[ClassLengths]
    multi_label: bool
    balanced_accuracy: Estimate | None = None  # for lists: the mean, each label against its absence
    chance: float | None = None
    overlap: float | None = None

    def has_gain(self) -> bool:
        overall, chance = self.balanced_accuracy, self.chance or 0
        return bool(
            overall and overall.low > chance and overall.value >= chance + GAIN * (1 - chance)
        )


def examine_labels(lengths: Floats | Ints, labels: LabelSets, seed: int) -> LabelFindings:
    names, are_lists = labels.classes.tolist(), labels.are_lists
    present = np.flatnonzero(labels.counts).tolist()
    classes = {at: ClassLengths.of(names[at], lengths[labels.have(at)]) for at in present}
    found, counted = (
        LabelFindings("unknown", len(labels), [], are_lists),
        splitting(labels, _LEAST_TEXTS),
    )
    if len(counted) < 2 - are_lists:
        return replace(found, classes=[*classes.values()])
    if not are_lists:
        rows = np.isin(labels.single, counted)
        lengths, labels = lengths[rows], labels[rows]
    folds = np.random.default_rng(seed).permutation(len(labels)) % _FOLDS
    hits, totals, overlaps, is_given_away = [], [], [], False
    for at in counted:
        have = labels.have(at)
        is_right = _length_alone(lengths, have.astype(int), folds)
        alone = balanced_accuracy(is_right, have, len(counted))
        overlaps.append(_overlap(lengths, have))
        classes[at] = replace(classes[at], overlap=overlaps[-1], against_rest=alone)
        is_given_away |= alone.low > 0.5 and alone.value >= ONE_CLASS_ACCURACY
        hits += [int(is_right[have].sum()), int(is_right[~have].sum())]
        totals += [int(have.sum()), int((~have).sum())]
    overall, chance = mean_share(hits, totals), 0.5
    if not are_lists:
        codes, chance = np.searchsorted(counted, labels.single), 1 / len(counted)
        overall = balanced_accuracy(_length_alone(lengths, codes, folds), codes)
    found = LabelFindings(
        "unknown", found.rows, [*classes.values()], are_lists, overall, chance, min(overlaps)
    )
    if is_given_away or found.has_gain():
        return replace(found, finding="predictive")
    is_settled = overall.high < chance + UNSETTLED_GAIN * (1 - chance)
    return replace(found, finding="none") if is_settled else found


def splitting(labels: LabelSets, least: int) -> list[int]:
    """The labels that so many texts have, and so many lack."""
    counts = labels.counts
    return np.flatnonzero((least <= counts) & (counts <= len(labels) - least)).tolist()


def _bins(lengths: Floats | Ints, labels: Ints | Bools) -> Ints:
    """Bins that each hold as much of the balanced data. One edge is at the median."""
    smallest = np.unique(labels, return_counts=True)[1]
    count = 2 * int(np.clip(smallest.min() * len(smallest) // _TEXTS_PER_BIN, 2, _MOST_BINS) // 2)
    return np.unique(balanced_quantiles(lengths, labels, np.arange(1, count) / count)).searchsorted(
        lengths
    )


def _length_alone(lengths: Floats | Ints, labels: Ints, folds: Ints) -> Bools:
    """Where a cross-validated rule is right: each bin goes to the class most at home in it."""
    bins = _bins(lengths, labels)
    counts = np.zeros((_FOLDS, bins.max() + 1, labels.max() + 1))
    np.add.at(counts, (folds, bins, labels), 1)
    others = counts.sum(axis=0) - counts
    rules = (others / others.sum(axis=1, keepdims=True).clip(1)).argmax(axis=2)
    return np.asarray(rules[folds, bins] == labels)


def _overlap(lengths: Floats | Ints, is_class: Bools) -> float:
    """The area that two histograms share. Coarse bins overstate it; the best single cut caps it."""

    def differences(bins: Ints) -> Floats:
        shares = np.where(is_class, 1 / is_class.sum(), -1 / (~is_class).sum())
        return np.asarray(np.bincount(bins, shares), float)

    binned = np.abs(differences(_bins(lengths, is_class))).sum() / 2
    cut = np.abs(differences(np.unique(lengths, return_inverse=True)[1]).cumsum()).max()
    return round(float(np.clip(1 - max(binned, cut), 0, 1)), 6)
