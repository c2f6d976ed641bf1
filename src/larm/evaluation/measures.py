"""Measure a model on labelled texts: stopping, reading whole, and cutting at one length."""

import warnings
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from larm.arrays import Bools, Floats, Ints
from larm.auditing.statistics import length_bands
from larm.errors import InputError, LarmWarning
from larm.labels import Label, is_list
from larm.model.model import Model
from larm.model.request import Request
from larm.model.verdicts import Verdicts
from larm.tasks import thread_count
from larm.text.texts import as_texts

_TOLERANCES = (0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_PRECISIONS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995)


class _Truth:
    """The right answers. These and a model's are sparse tables of ones: (texts, classes)."""

    def __init__(self, model: Model, labels: Sequence[Any]) -> None:
        self._model_gives_sets, are_lists = (
            model.contents.decision.target == "labels",
            is_list(labels[0]),
        )
        self.are_sets = are_lists or self._model_gives_sets
        sets = labels if are_lists else [(label,) for label in labels]
        self.classes = list(dict.fromkeys(chain(model.classes.tolist(), chain.from_iterable(sets))))
        self._position = {label: at for at, label in enumerate(self.classes)}
        self.table = self._table(sets)

    def best(self, verdicts: Verdicts) -> csr_array:
        return self._table([() if own is None else (own,) for own in verdicts.labels.tolist()])

    def answers(self, verdicts: Verdicts) -> csr_array:
        return self._table(verdicts.label_sets) if self._model_gives_sets else self.best(verdicts)

    def errors(self, answers: csr_array) -> Ints:
        """For each text: labels that are missing, and labels too many."""
        return np.asarray(abs(answers - self.table).sum(axis=1))

    def _table(self, sets: Sequence[Any]) -> csr_array:
        columns = np.array([self._position[label] for own in sets for label in own], np.int64)
        parts = np.ones(len(columns), np.int64), columns, np.cumsum([0, *map(len, sets)])
        table = csr_array(parts, (len(sets), len(self.classes)))
        table.sum_duplicates()
        return table.sign()


def evaluate(
    model: Model,
    given_texts: Iterable[str],
    labels: Sequence[Any],
    tolerance: float | None = None,
    threads: int | None = None,
    precision: float | None = None,
) -> dict[str, Any]:
    """The results of `larm test`, for a label or a tuple of them for each text.

    A label that the model lacks counts as a wrong answer.
    """
    texts, threads = as_texts(given_texts), thread_count(threads)
    if not len(texts):
        raise InputError("there are no rows to test on")
    truth = _Truth(model, labels)
    if truth.are_sets and model.tolerance is None:
        raise InputError("a watching model takes one label for each text, not multi-label data")
    early, whole = (
        model.classify(given_texts, tolerance, threads),
        Request(model.contents, whole=True).classify(texts, threads),
    )
    words_read, words = int(early.words_read.sum()), int(whole.words_read.sum())
    cut_at = _cut_that_reads(words_read, whole.words_read)
    cut = Request(model.contents, whole=True, most_words=cut_at).classify(texts, threads)
    readings = {"": early, "_whole": whole, "_cut": cut}
    answers = {suffix: truth.answers(verdicts) for suffix, verdicts in readings.items()}
    errors = {suffix: truth.errors(table) for suffix, table in answers.items()}
    results = {
        "rows": len(texts),
        "tolerance": model.tolerance if tolerance is None else tolerance,
        **{f"accuracy{suffix}": float(np.mean(own == 0)) for suffix, own in errors.items()},
        "cut_words": cut_at,
        "share_read": words_read / words if words else 1.0,
        "share_read_cut": int(cut.words_read.sum()) / words if words else 1.0,
        "share_lost": float(np.mean(errors[""] > errors["_whole"])),
        "alarms": measure_alarms(model, early, whole.words_read, labels),
        "precision": precision,
    }
    if precision is not None:
        results |= abstaining(model, texts, labels, tolerance, precision, threads)
    for suffix, verdicts in readings.items() if truth.are_sets else ():
        found = _set_measures(truth.table, answers[suffix], truth.best(verdicts))
        results |= {name + suffix: value for name, value in found.items()}
    return results | {"classes": _by_class(truth, answers)}


def abstaining(
    model: Model,
    texts: Any,
    labels: Sequence[Any],
    tolerance: float | None,
    precision: float,
    threads: int | None = None,
) -> dict[str, Any]:
    verdicts = model.classify(texts, tolerance, threads, precision=precision)
    truth, is_answered = _Truth(model, labels), verdicts.reasons != "unsure"
    is_right = (truth.table * truth.best(verdicts)).sum(axis=1) > 0
    return {
        "share_answered": _share(is_answered),
        "precision_reached": _share(is_right[is_answered]),
    }


def precision_curve(
    model: Model, texts: Any, labels: Sequence[Any], tolerance: float | None
) -> list[tuple[float, ...]]:
    """Points (precision asked, share answered, precision reached), while any text is answered."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LarmWarning)
        found = {p: abstaining(model, texts, labels, tolerance, p) for p in _PRECISIONS}
    return [(p, *own.values()) for p, own in found.items() if own["share_answered"]]


def headline(results: dict[str, Any]) -> str:
    """The one measure to compare readings by."""
    return "micro_f1" if "micro_f1" in results else "accuracy"


def trade_off(
    model: Model, given_texts: Iterable[str], labels: Sequence[Any]
) -> dict[str, list[tuple[float, float]]]:
    """Points (share read, headline) over a range of tolerances, and of cuts that read as much."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LarmWarning)  # An unsupported tolerance reads whole texts.
        results = [evaluate(model, given_texts, labels, tolerance) for tolerance in _TOLERANCES]
    name = headline(results[0])
    return {
        "stopping early": [(r["share_read"], r[name]) for r in results],
        "cut at one length": [(r["share_read_cut"], r[f"{name}_cut"]) for r in results],
    }


def confusion(
    model: Model, texts: Iterable[str], labels: Sequence[Label], tolerance: float | None
) -> tuple[list[Label], csr_array]:
    """The classes, and the counts (label, answer)."""
    truth = _Truth(model, labels)
    return truth.classes, csr_array(truth.table.T @ truth.best(model.classify(texts, tolerance)))


def _set_measures(truth: csr_array, answers: csr_array, best: csr_array) -> dict[str, float]:
    """Macro-F1 is over the labels that occur or were given; precision at 1 over labelled texts."""
    hits, totals = (truth * answers).sum(axis=0), (truth + answers).sum(axis=0)
    labelled, counted = np.count_nonzero(truth.sum(axis=1)), np.count_nonzero(totals)
    return {
        "micro_f1": float(2 * hits.sum() / max(totals.sum(), 1)),
        "macro_f1": float((2 * hits / totals.clip(1)).sum() / max(counted, 1)),
        "precision_at_1": float((truth * best).sum() / max(labelled, 1)),
    }


def _by_class(truth: _Truth, answers: dict[str, csr_array]) -> list[dict[str, Any]]:
    rows = truth.table.sum(axis=0)
    columns = {"label": truth.classes, "rows": rows.tolist()}
    for suffix in "", "_whole":
        hits = (truth.table * answers[suffix]).sum(axis=0)
        columns[f"precision{suffix}"] = _ratios(hits, answers[suffix].sum(axis=0))
        columns[f"recall{suffix}"] = _ratios(hits, rows)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _ratios(parts: Floats, wholes: Floats) -> list[float | None]:
    return [float(a / b) if b else None for a, b in zip(parts, wholes, strict=True)]


def _cut_that_reads(words_read: int, lengths: Ints) -> int:
    """The shortest cut that reads at least as much, so that rounding favours the cut."""
    cuts = range(1, max(1, int(lengths.max())) + 1)
    return cuts[bisect_left(cuts, words_read, key=lambda cut: np.minimum(lengths, cut).sum())]


def measure_alarms(
    model: Model, verdicts: Verdicts, lengths: Ints, truth: Iterable[Label]
) -> dict[str, Any] | None:
    if not (watched := set(model.info()["watch"])):
        return None
    is_watched = np.array([label in watched for label in truth])
    has_fired = verdicts.reasons == "alarm"
    found, others = is_watched & has_fired, ~is_watched
    words = verdicts.words_read[found]
    return {
        "recall": _share(has_fired[is_watched]),
        "false_alarms": _share(has_fired[others]),
        "median_words_read": float(np.median(words)) if found.any() else None,
        "share_read": float(words.sum() / lengths[found].sum()) if found.any() else None,
        "false_alarms_by_length": [
            band | {"false_alarms": _share(has_fired[others][rows])}
            for band, rows in length_bands(lengths[others])
        ],
    }


def _share(is_counted: Bools) -> float | None:
    return float(is_counted.mean()) if len(is_counted) else None
