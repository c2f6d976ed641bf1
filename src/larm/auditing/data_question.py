"""Does length predict the label in this data?"""

from typing import Any

import numpy as np

from larm.arrays import Bools, Floats, Ints
from larm.auditing.label_sets import LabelSets
from larm.auditing.statistics import Estimate, balanced_accuracy, balanced_quantiles, mean_share
from larm.labels import Label

_FOLDS = 5
_LEAST_TEXTS = 10  # in a class that counts
_MOST_BINS, _TEXTS_PER_BIN = 40, 25
GAIN = 0.1  # of the way from chance to perfect: 55% with two classes
ONE_CLASS_ACCURACY = 0.7  # One separable class among many barely moves the mean.
UNSETTLED_GAIN = 0.4
_MATTERING_GAIN, _MATTERING_ONE_CLASS = 0.25, 0.9  # for training's warning
_NO_OVERLAP = 0.02


def examine_data(
    lengths: Floats | Ints, labels: Ints | LabelSets, classes: list[Label], seed: int
) -> dict[str, Any]:
    if isinstance(labels, LabelSets):
        return _examine_sets(lengths, labels, classes, seed)
    counts = np.bincount(labels, minlength=len(classes))
    counted = np.flatnonzero(counts >= _LEAST_TEXTS)
    rows = {at: _row(classes[at], lengths[labels == at]) for at in np.flatnonzero(counts).tolist()}
    if len(counted) < 2:
        return _concluded(len(labels), [*rows.values()])
    is_counted = np.isin(labels, counted)
    lengths, labels = lengths[is_counted], counted.searchsorted(labels[is_counted])
    folds = np.random.default_rng(seed).permutation(len(labels)) % _FOLDS
    for code, at in enumerate(counted.tolist()):
        _tell_from_rest(rows[at], lengths, labels == code, folds, len(counted))
    overall = balanced_accuracy(_length_alone(lengths, labels, folds), labels)
    return _concluded(len(is_counted), [*rows.values()], overall, 1 / len(counted))


def _examine_sets(
    lengths: Floats | Ints, labels: LabelSets, classes: list[Label], seed: int
) -> dict[str, Any]:
    """The overall figure is the mean over the labels, each against its absence."""
    present = filter(labels.count, range(len(classes)))
    rows = {at: _row(classes[at], lengths[labels.have(at)]) for at in present}
    folds = np.random.default_rng(seed).permutation(len(labels)) % _FOLDS
    counted, hits, totals = labels.splitting(_LEAST_TEXTS), [], []
    for at in counted:
        have = labels.have(at)
        is_right = _tell_from_rest(rows[at], lengths, have, folds, len(counted))
        hits += [int(is_right[have].sum()), int(is_right[~have].sum())]
        totals += [int(have.sum()), int((~have).sum())]
    measured = (mean_share(hits, totals), 0.5) if counted else (None, None)
    return _concluded(len(labels), [*rows.values()], *measured) | {"multi_label": True}


def _row(label: Label, lengths: Floats | Ints) -> dict[str, Any]:
    return {"label": label, "rows": len(lengths), **spread(lengths)}


def _tell_from_rest(
    row: dict[str, Any], lengths: Floats | Ints, is_class: Bools, folds: Ints, tests: int
) -> Bools:
    """Fill in a class's row, and return where length alone is right."""
    is_right = _length_alone(lengths, is_class.astype(int), folds)
    alone = balanced_accuracy(is_right, is_class, tests)
    row |= {"overlap": _overlap(lengths, is_class), "against_rest": alone._asdict()}
    return is_right


def _concluded(
    texts: int,
    rows: list[dict[str, Any]],
    overall: Estimate | None = None,
    chance: float | None = None,
) -> dict[str, Any]:
    result = {"finding": "unknown", "rows": texts, "classes": rows}
    result |= {
        "balanced_accuracy": overall and overall._asdict(),
        "chance": chance,
        "overlap": None,
    }
    if overall is None or chance is None:
        return result
    measured = [row for row in rows if row["against_rest"]]
    is_predictive = has_gain(result, GAIN) or any(
        alone["low"] > 0.5 and alone["value"] >= ONE_CLASS_ACCURACY
        for alone in (row["against_rest"] for row in measured)
    )
    is_settled = overall.high < chance + UNSETTLED_GAIN * (1 - chance)
    return result | {
        "finding": "predictive" if is_predictive else "none" if is_settled else "unknown",
        "overlap": min(row["overlap"] for row in measured),
    }


def most_separable(result: dict[str, Any]) -> dict[str, Any]:
    """The class that length alone most surely tells from the rest."""
    measured: list[dict[str, Any]] = [row for row in result["classes"] if row["against_rest"]]
    return max(measured, key=lambda row: row["against_rest"]["low"])


def could_matter(result: dict[str, Any]) -> bool:
    """Whether length predicts so well that a model stands to gain by it."""
    if result["finding"] != "predictive":
        return False
    best = most_separable(result)["against_rest"]
    is_given_away = best["value"] >= _MATTERING_ONE_CLASS and best["low"] >= ONE_CLASS_ACCURACY
    return is_given_away or has_gain(result, _MATTERING_GAIN)


def has_gain(result: dict[str, Any], gain: float) -> bool:
    overall, chance = result["balanced_accuracy"], result["chance"]
    return bool(overall["low"] > chance and overall["value"] >= chance + gain * (1 - chance))


def has_no_overlap(result: dict[str, Any]) -> bool:
    return result["overlap"] is not None and result["overlap"] < _NO_OVERLAP


def spread(lengths: Floats | Ints) -> dict[str, Any]:
    low, median, high = np.quantile(lengths, [0.1, 0.5, 0.9]).tolist()
    return {"p10": low, "median": median, "p90": high, "overlap": None, "against_rest": None}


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
