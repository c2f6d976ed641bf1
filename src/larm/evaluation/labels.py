"""Measure a model on labelled texts: stopping, reading whole, and cutting at one length."""

from bisect import bisect_left
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from larm.arrays import Bools, Floats, Ints
from larm.auditing.statistics import length_bands
from larm.engine.decisions import Alarms, LabelSet
from larm.errors import InputError
from larm.labels import LabelSets, check_count, matched, one_column
from larm.model.contents import Contents
from larm.model.request import Request
from larm.model.verdicts import Verdicts
from larm.text.texts import Texts

_TOLERANCES = (0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_PRECISIONS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995)


class LabelTest:
    """A label that the model lacks counts as a wrong answer."""

    def __init__(
        self,
        contents: Contents,
        texts: Texts,
        labels: Any,
        tolerance: float | None,
        threads: int | None,
        precision: float | None,
    ) -> None:
        check_count(len(labels := one_column(labels, "labels")), len(texts))
        self.truth, rows = matched(labels, contents.classes)
        if not len(rows):
            raise InputError("no row has a label to test on")
        self.contents, self._texts, self._threads = contents, texts[rows], threads
        self._tolerance, self._precision = tolerance, precision
        self.decision = contents.decision
        if self.truth.are_lists and isinstance(self.decision, Alarms):
            raise InputError("a watching model takes one label for each text, not multi-label data")
        # Several true labels are measured as sets, also if the model gives one.
        self._measured_as = LabelSet(False) if self.truth.are_lists else self.decision
        self.measures = self._measured_as.measures
        self._early, self._whole = self._read(tolerance), self._read(whole=True)

    @cached_property
    def results(self) -> dict[str, Any]:
        cut_at, cut = self._cut_like(self._early)
        readings = {"": self._early, "_whole": self._whole, "_cut": cut}
        answers = {suffix: self._answers(verdicts) for suffix, verdicts in readings.items()}
        errors = {suffix: self.truth.errors(answers[suffix]) for suffix in ("", "_whole")}
        own = self.contents.calibration.tolerance
        return {
            "rows": len(self._texts),
            "training_rows": self.contents.sketch.count_among(self._texts),
            "tolerance": own if self._tolerance is None else self._tolerance,
            **{
                name + suffix: value
                for suffix, verdicts in readings.items()
                for name, value in self._measure(verdicts, answers[suffix]).items()
            },
            "commonest_share": float(self.truth.counts.max() / len(self._texts)),
            "cut_words": cut_at,
            "share_read": self._share_read(self._early),
            "share_read_cut": self._share_read(cut),
            "share_lost": float(np.mean(errors[""] > errors["_whole"])),
            "alarms": self._alarms(),
            "precision": self._precision,
            **(self.abstaining(self._precision) if self._precision else {}),
            "classes": self._by_class(answers),
        }

    def abstaining(self, precision: float) -> dict[str, Any]:
        verdicts = self._read(self._tolerance, precision)
        is_answered = verdicts.reasons != "unsure"
        is_right = (self.truth.table() * self._best(verdicts).table()).sum(axis=1) > 0
        return {
            "share_answered": _share(is_answered),
            "precision_reached": _share(is_right[is_answered]),
        }

    def precision_curve(self) -> list[tuple[float, ...]]:
        """Points (precision asked, share answered, precision reached), while any is answered."""
        found = {precision: self.abstaining(precision) for precision in _PRECISIONS}
        # Of those that answer the same texts, the highest says the most.
        points = {own["share_answered"]: (p, *own.values()) for p, own in found.items()}
        return [point for answered, point in points.items() if answered]

    def trade_off(self) -> dict[float, list[tuple[float, float]]]:
        """For each tolerance, (share read, main measure): stopping, and a cut as long."""
        main, points = next(iter(self.measures)), {}
        for tolerance in _TOLERANCES:
            early = self._read(tolerance)
            points[tolerance] = [
                (self._share_read(own), self._measure(own, self._answers(own))[main] or 0)
                for own in (early, self._cut_like(early)[1])
            ]
        return points

    @cached_property
    def confusion(self) -> csr_array:
        """The counts (true label, best answer)."""
        return csr_array(self.truth.table().T @ self._best(self._early).table())

    def _read(self, *how: Any, **named: Any) -> Verdicts:
        return Request(self.contents, *how, **named).classify(self._texts, self._threads)

    def _cut_like(self, early: Verdicts) -> tuple[int, Verdicts]:
        """The shortest cut that reads at least as much, so that rounding favours the cut."""
        lengths, words = self._whole.words_read, early.words_read.sum()
        cuts = range(1, max(1, int(lengths.max())) + 1)
        cut = cuts[bisect_left(cuts, words, key=lambda at: np.minimum(lengths, at).sum())]
        return cut, self._read(whole=True, most_words=cut)

    def _share_read(self, verdicts: Verdicts) -> float:
        words = int(self._whole.words_read.sum())
        return int(verdicts.words_read.sum()) / words if words else 1.0

    def _best(self, verdicts: Verdicts) -> LabelSets:
        return LabelSets.of(verdicts.labels).among(self.truth.classes)

    def _answers(self, verdicts: Verdicts) -> LabelSets:
        if self.decision.target == "label":
            return self._best(verdicts)
        return LabelSets.of(verdicts.label_sets).among(self.truth.classes)

    def _measure(self, verdicts: Verdicts, answers: LabelSets) -> dict[str, float | None]:
        best = answers if self.decision.target == "label" else self._best(verdicts)
        return self._measured_as.measure(self.truth, answers, best)

    def _by_class(self, answers: dict[str, LabelSets]) -> list[dict[str, Any]]:
        truth = self.truth
        columns = {"label": truth.classes.tolist(), "rows": truth.counts.tolist()}
        for suffix in "", "_whole":
            hits = (truth.table() * answers[suffix].table()).sum(axis=0)
            columns[f"precision{suffix}"] = _ratios(hits, answers[suffix].counts)
            columns[f"recall{suffix}"] = _ratios(hits, truth.counts)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _alarms(self) -> dict[str, Any] | None:
        if not isinstance(self.decision, Alarms):
            return None
        is_watched = np.isin(self.truth.single, self.decision.watched)
        has_fired, lengths = self._early.reasons == "alarm", self._whole.words_read
        found, others = is_watched & has_fired, np.flatnonzero(~is_watched)
        words = self._early.words_read
        stretch = self.decision.stretch or max(1, round(lengths.mean()))

        def false_alarms(rows: Ints) -> float | None:
            """The chance of one in a stretch. What follows an alarm was never at risk."""
            stretches = words[rows].sum() / stretch
            return float(-np.expm1(-has_fired[rows].sum() / stretches)) if stretches else None

        return {
            "recall": _share(has_fired[is_watched]),
            "false_alarms": false_alarms(others),
            "stretch": stretch,
            "median_words_read": float(np.median(words[found])) if found.any() else None,
            "share_read": float(words[found].sum() / lengths[found].sum()) if found.any() else None,
            "false_alarms_by_length": [
                band | {"false_alarms": false_alarms(others[rows])}
                for band, rows in length_bands(lengths[others])
            ],
        }


def _ratios(parts: Floats, wholes: Ints) -> list[float | None]:
    return [float(a / b) if b else None for a, b in zip(parts, wholes, strict=True)]


def _share(is_counted: Bools) -> float | None:
    return float(is_counted.mean()) if len(is_counted) else None
