"""Make a calibration from texts that no reader was fitted to."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from larm.arrays import Floats, Ints, frozen
from larm.engine.calibration import PRECISIONS, Abstention, Calibration, Stops
from larm.engine.decisions.base import Decision, Scored
from larm.engine.loop import (
    BEST_SCORE,
    CHOICE,
    EVIDENCE,
    NO_TRACE,
    SURENESS,
    WORDS_READ,
    Readings,
    Trace,
    count_questions,
    new_trace,
)
from larm.engine.probabilities import Link
from larm.engine.protocol import Reader
from larm.engine.rule import Rule
from larm.engine.running import Runner
from larm.engine.thresholds import first_stops, sureness_cutoffs
from larm.tasks import thread_count
from larm.text.texts import Texts
from larm.text.tokenizer import count_words

# One set of probabilities serves all tolerances, so it is fitted where these three stop.
_TYPICAL_TOLERANCES = (0, 0.01, 0.05)
_SCORES_TO_FIT_TO, _FEWEST_ROWS_TO_FIT_TO, _MOST_SCORES = 500_000, 2000, 10_000_000
_ROWS_FOR_PRECISION, _ROWS_FOR_LENGTHS = 30_000, 2000
# A best score among the lowest 15% costs so much sureness for each standard deviation below.
_LOW_SCORES, _SCORE_WEIGHT = 0.15, 7.0


class HeldOut(NamedTuple):
    """Rows of some texts, and a reader that was not fitted to them."""

    reader: Reader
    rows: Ints


class Truth(NamedTuple):
    """A row for each text."""

    labels: Ints  # (texts, width): positions among the classes, padded with NO_LABEL
    weights: Floats


def stops_from(
    decision: Decision,
    trace: Trace,
    reference: Ints,
    classes: int,
    thresholds: Floats | None = None,
) -> Stops:
    """Where to stop at each tolerance, given each traced text's right answer."""
    entries, ends = np.diff(trace.starts), trace.starts[1:] - 1
    errors = decision.errors(trace.answers, np.repeat(reference, entries, axis=0))
    is_loss = errors > np.repeat(errors[ends], entries)
    if thresholds is None:
        thresholds = decision.thresholds(trace, is_loss, reference, classes)
    accuracies, shares_read = np.empty(len(thresholds)), np.ones(len(thresholds))
    for level, row in enumerate(thresholds):
        stops = first_stops(trace, row)
        accuracies[level] = np.mean(errors[stops] == 0)
        if words := trace.words[ends].sum():
            shares_read[level] = trace.words[stops].sum() / words
    return Stops(decision.tolerances, frozen(thresholds), accuracies, shares_read)


def calibrate(
    decision: Decision,
    link: Link,
    tolerance: float,
    texts: Texts,
    held_out: Sequence[HeldOut],
    truth: Truth | None,
    thresholds: Floats | None = None,
) -> Calibration:
    """Without a truth, each whole text's answer is the reference, and the link stays.

    Thresholds that are given are only measured.
    """
    sample, classes = _Sample(texts, held_out, truth), len(link.priors)
    if truth:
        whole = partial(sample.scored, [decision.rule(link)], _MOST_SCORES)
        decision, link = decision.fit_before_stopping(link, whole)
    trace = sample.trace(decision.rule(link), decision.width(classes))
    at_end = trace.answers[trace.starts[1:] - 1]
    reference = truth.labels[sample.rows] if truth else at_end
    words = count_words(texts[sample.rows[:: 1 + len(sample.rows) // _ROWS_FOR_LENGTHS]])
    calibration = Calibration(
        decision,
        link,
        decision.own_tolerance(tolerance),
        stops_from(decision, trace, reference, classes, thresholds),
        "labels" if truth else "whole texts",
        len(sample.rows),
        float(np.mean(decision.errors(at_end, reference) == 0)),
        tuple(np.percentile(words, [5, 50, 95]).round().astype(int).tolist()),
    )
    if not truth:
        return calibration
    rules = [decision.rule(link)._replace(most_words=words) for words in decision.openings]
    rules += [calibration.rule(tolerance) for tolerance in _TYPICAL_TOLERANCES]
    link = decision.fit_after_stopping(link, partial(sample.scored, rules, _SCORES_TO_FIT_TO))
    calibration = replace(calibration, link=link)
    if "precision" in decision.refusals:
        return calibration
    return replace(calibration, abstention=_abstention(calibration, sample, truth))


class _Sample:
    """The held-out texts, each read by its own reader."""

    def __init__(self, texts: Texts, held_out: Sequence[HeldOut], truth: Truth | None) -> None:
        self._texts, self._truth, self._pace = texts, truth, held_out[0].reader.pace
        self._parts = [(Runner(reader), rows) for reader, rows in held_out]
        self.rows = np.concatenate([rows for _, rows in held_out])

    def read(
        self, rule: Rule, step: int = 1, first: int = 0, scores: bool = False
    ) -> tuple[Readings, Ints]:
        """Every so many of the texts, and their rows."""
        parts = [(runner, rows[first % step :: step]) for runner, rows in self._parts]
        readings = [
            runner.read(self._texts[rows], rule, thread_count(None), NO_TRACE, scores=scores)
            for runner, rows in parts
        ]
        joined = Readings(*map(np.concatenate, zip(*readings, strict=True)))
        return joined, np.concatenate([rows for _, rows in parts])

    def trace(self, rule: Rule, width: int) -> Trace:
        words = self.read(rule)[0].outcomes[:, WORDS_READ]
        trace, first = new_trace(count_questions(self._pace, words) + 1, width), 0
        for runner, rows in self._parts:
            part = trace._replace(starts=trace.starts[first:])
            runner.read(self._texts[rows], rule, thread_count(None), part)
            first += len(rows)
        return trace

    def scored(self, rules: list[Rule], most_scores: int) -> Scored:
        assert self._truth
        classes = len(rules[0].marked)
        most_rows = min(
            max(most_scores // classes, _FEWEST_ROWS_TO_FIT_TO), _MOST_SCORES // classes
        )
        step = 1 + len(rules) * len(self.rows) // most_rows
        parts = [self.read(rule, step, at, scores=True) for at, rule in enumerate(rules)]
        rows = np.concatenate([rows for _, rows in parts])
        return Scored(
            np.concatenate([readings.scores for readings, _ in parts]),
            np.concatenate([readings.measures[:, EVIDENCE] for readings, _ in parts]),
            self._truth.labels[rows],
            self._truth.weights[rows],
        )


def _abstention(calibration: Calibration, sample: _Sample, truth: Truth) -> Abstention:
    tolerances = np.unique([*_TYPICAL_TOLERANCES, calibration.tolerance or 0])
    levels, step = [], 1 + len(sample.rows) // _ROWS_FOR_PRECISION
    whole = None
    for tolerance in tolerances:  # The first is 0.
        # Measure the sureness, but let none be too little.
        readings, rows = sample.read(
            calibration.rule(tolerance)._replace(least_sureness=-1e20), step
        )
        whole, measures = whole or readings, readings.measures
        best = measures[measures[:, EVIDENCE] > 0, BEST_SCORE]
        low, spread = (np.quantile(best, _LOW_SCORES), best.std()) if len(best) else (0, 1)
        low_score, weight = np.array([low, _SCORE_WEIGHT / max(spread, 0.1)], np.float32).tolist()
        both = np.array([measures, whole.measures])
        sureness = both[..., SURENESS] - weight * (low_score - both[..., BEST_SCORE]).clip(0)
        is_right = (
            np.array([readings.outcomes, whole.outcomes])[..., CHOICE] == truth.labels[rows, 0]
        )
        cutoffs = sureness_cutoffs(sureness.astype(np.float32), is_right, PRECISIONS)
        levels.append((cutoffs, low_score, weight))
    return Abstention(tolerances, *(np.array(p, np.float32) for p in zip(*levels, strict=True)))
