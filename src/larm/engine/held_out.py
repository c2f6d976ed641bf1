"""Make a calibration from texts that no reader was fitted to."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from larm.arrays import Array, Floats, Ints, frozen
from larm.engine.boundary import is_uneven
from larm.engine.calibration import (
    LEAST_SAVING,
    PRECISIONS,
    USUAL_TOLERANCE,
    Abstention,
    Calibration,
    Stops,
    loosest_within,
)
from larm.engine.decisions.base import Decision, Scored
from larm.engine.long_texts import LengthGuard, fit_guard
from larm.engine.loop import (
    BEST_SCORE,
    CHOICE,
    EVIDENCE,
    SURENESS,
    WORDS_READ,
    Readings,
    count_questions,
    new_trace,
)
from larm.engine.probabilities import Link
from larm.engine.protocol import Reader
from larm.engine.recall import RecallTarget, check_rows, fit_lifts, within_targets
from larm.engine.replay import Replay
from larm.engine.rule import Rule
from larm.engine.running import Runner
from larm.engine.thresholds import sureness_cutoffs
from larm.errors import InputError
from larm.tasks import thread_count
from larm.text.spans import utf8_sizes
from larm.text.texts import Texts, as_texts

# One set of probabilities serves all tolerances, so it is fitted where these three stop.
_TYPICAL_TOLERANCES = (0, 0.01, 0.05)
_SCORES_TO_FIT_TO, _FEWEST_ROWS_TO_FIT_TO, _MOST_SCORES = 500_000, 2000, 10_000_000
_ROWS_FOR_PRECISION = 30_000
_SPENT_ON_PAIRS = 0.8  # of the tolerance
_PAIRS, _BYTES_OF_PAIRS = 5000, 20_000_000  # of the doubled texts
# A best score among the lowest 15% costs so much sureness for each standard deviation below.
_LOW_SCORES, _SCORE_WEIGHT = 0.15, 7.0


class HeldOut(NamedTuple):
    """Rows of some texts, and a reader that was not fitted to them."""

    reader: Reader
    rows: Ints


class Truth(NamedTuple):
    """A row for each text."""

    # (texts, width): positions among the classes, padded with NO_LABEL; or (texts, 1): scores
    labels: Array
    weights: Floats


def calibrate(
    decision: Decision,
    link: Link,
    tolerance: float,
    texts: Texts,
    held_out: Sequence[HeldOut],
    truth: Truth | None,
    *,
    classes: Array | None = None,
    recall: Mapping[int, float] | None = None,
    sets_boundary: bool | None = None,
    slope: float | None = None,
    unlabelled: tuple[Texts, Sequence[HeldOut]] | None = None,
) -> Calibration:
    """Without a truth, each whole text's answer is the reference, and the link stays.

    Args:
        classes: Needed for a score, and with `recall`.
        recall: Targets, by position among the classes.
        sets_boundary: False keeps the link's shifts. None fits them if the classes are uneven.
        slope: The temperature's, if it is not to be fitted.
        unlabelled: Texts that set the stops in place of the others, which only measure them.
    """
    if recall:
        decision.require("recall")
    if decision.target == "score":
        assert truth and classes is not None
        return _for_scores(decision, link, texts, held_out, truth, classes)
    sample = _Sample(texts, held_out, truth)
    if truth and sets_boundary is None:
        given = truth.labels[sample.rows, 0]
        sets_boundary = is_uneven(link.priors) or is_uneven(np.bincount(given[given >= 0]))
    if truth and sets_boundary:
        link = decision.fit_boundary(link, partial(sample.scored, [decision.rule(link)]))
    if truth:
        whole = partial(sample.scored, [decision.rule(link)])
        decision, link = decision.fit_before_stopping(link, whole)

    def with_stopping(link: Link, targets: tuple[RecallTarget, ...] = ()) -> Calibration:
        given = None
        if unlabelled:
            given = _with_stopping(decision, link, 0, _Sample(*unlabelled, None)).stops.thresholds
        return _with_stopping(decision, link, tolerance, sample, given, targets)

    calibration = with_stopping(link)
    if not truth:
        return calibration
    rules = [decision.rule(link)._replace(most_words=words) for words in decision.openings]
    rules += [calibration.rule(tolerance) for tolerance in _TYPICAL_TOLERANCES]
    link = decision.fit_after_stopping(
        link, partial(sample.scored, rules, _SCORES_TO_FIT_TO), slope
    )
    calibration = replace(calibration, link=link)
    if recall:  # Last, since a lifted class's probabilities are too high on purpose.
        assert classes is not None
        calibration = with_stopping(*_lifted(calibration, sample, recall, classes))
    if "precision" in decision.refusals:
        return calibration
    return replace(calibration, abstention=_abstention(calibration, sample))


class _Sample:
    """The held-out texts, each read by its own reader."""

    def __init__(self, texts: Texts, held_out: Sequence[HeldOut], truth: Truth | None) -> None:
        self._texts, self.truth, self._pace = texts, truth, held_out[0].reader.pace
        self._parts = [(Runner(reader), rows) for reader, rows in held_out]
        self.rows = np.concatenate([rows for _, rows in held_out])
        self._held_out = held_out

    def read(
        self, rule: Rule, chosen: slice | Array = slice(None), **wanted: bool
    ) -> tuple[Readings, Ints]:
        """A slice of each reader's rows, or those that a mask of all texts chooses."""
        parts = [
            (runner, rows[chosen if isinstance(chosen, slice) else chosen[rows]])
            for runner, rows in self._parts
        ]
        readings = [
            runner.read(self._texts[rows], rule, thread_count(None), None, **wanted)
            for runner, rows in parts
        ]
        joined = Readings(*map(np.concatenate, zip(*readings, strict=True)))
        return joined, np.concatenate([rows for _, rows in parts])

    def replay(self, decision: Decision, link: Link) -> Replay:
        rule, width = decision.rule(link), decision.width(len(link.priors))
        words = self.read(rule)[0].outcomes[:, WORDS_READ]
        trace, first = new_trace(count_questions(self._pace, words) + 1, width), 0
        for runner, rows in self._parts:
            part = trace._replace(starts=trace.starts[first:])
            runner.read(self._texts[rows], rule, thread_count(None), part)
            first += len(rows)
        at_end = trace.answers[trace.starts[1:] - 1]
        reference = self.truth.labels[self.rows] if self.truth else at_end
        errors = decision.errors(trace.answers, np.repeat(reference, np.diff(trace.starts), axis=0))
        return Replay(trace, utf8_sizes(self._texts.spans[self.rows]), reference, errors)

    def doubled(self, replay: Replay) -> "_Sample":
        """Texts twice as long: each is followed by another that has the same answer."""
        answers = np.unique(replay.reference, axis=0, return_inverse=True)[1].ravel()
        share = min(_PAIRS / len(answers), _BYTES_OF_PAIRS / (2 * replay.sizes.sum() + 1), 1)
        firsts, seconds, held_out = list[int](), list[int](), []
        ends = np.cumsum([len(rows) for _, rows in self._parts])
        for (reader, rows), own in zip(self._held_out, np.split(answers, ends[:-1]), strict=True):
            order = np.argsort(own, kind="stable")
            at = np.linspace(0, len(rows) - 1, int(np.ceil(share * len(rows))), dtype=int)
            following = np.minimum(at + 1, len(rows) - 1)
            following = np.where(own[order[at]] == own[order[following]], following, at)
            held_out.append(HeldOut(reader, len(firsts) + np.arange(len(at))))
            firsts += rows[order[at]].tolist()
            seconds += rows[order[following]].tolist()
        pairs = zip(
            *(self._texts[np.array(own)].strings() for own in (firsts, seconds)), strict=True
        )
        truth = self.truth and Truth(*(column[firsts] for column in self.truth))
        return _Sample(as_texts([*map(" ".join, pairs)]), held_out, truth)

    def scored(self, rules: list[Rule], most_scores: int = _MOST_SCORES) -> Scored:
        classes = len(rules[0].marked)
        most_rows = min(
            max(most_scores // classes, _FEWEST_ROWS_TO_FIT_TO), _MOST_SCORES // classes
        )
        step = 1 + len(rules) * len(self.rows) // most_rows
        parts = [
            self.scored_rows(rule, slice(at % step, None, step)) for at, rule in enumerate(rules)
        ]
        return Scored(*map(np.concatenate, zip(*parts, strict=True)))

    def scored_rows(self, rule: Rule, chosen: slice | Array) -> Scored:
        assert self.truth
        readings, rows = self.read(rule, chosen, scores=True)
        evidence = readings.measures[:, EVIDENCE]
        return Scored(readings.scores, evidence, self.truth.labels[rows], self.truth.weights[rows])


def _with_stopping(
    decision: Decision,
    link: Link,
    tolerance: float,
    sample: _Sample,
    thresholds: Floats | None = None,
    targets: tuple[RecallTarget, ...] = (),
) -> Calibration:
    classes, replay = len(link.priors), sample.replay(decision, link)
    trace, _, reference, errors = replay
    if thresholds is None:  # They are set without the guard, which a stream cannot use.
        is_loss = errors > replay.for_entries(errors[replay.ends])
        thresholds = decision.thresholds(trace, is_loss, reference, classes)
    if targets:
        thresholds = within_targets(thresholds, trace, reference, targets)
    guard = LengthGuard()
    if decision.guards_length:
        usual = tolerance or USUAL_TOLERANCE
        own = thresholds[loosest_within(decision.tolerances, usual)]
        doubled, unguarded = sample.doubled(replay).replay(decision, link), replay.figures(own)
        guard = fit_guard(
            replay.sizes,
            lambda tried: replay.guarded(tried).figures(own).share_read - unguarded.share_read,
            lambda tried: doubled.guarded(tried).figures(own).share_lost <= _SPENT_ON_PAIRS * usual,
        )
    accuracies, _, shares_read = np.transpose([*map(replay.guarded(guard).figures, thresholds)])
    return Calibration(
        decision,
        link,
        decision.own_tolerance(tolerance),
        Stops(decision.tolerances, frozen(thresholds), accuracies, shares_read),
        "labels" if sample.truth else "whole texts",
        len(sample.rows),
        float(np.mean(errors[replay.ends] == 0)),
        guard=guard,
        least_saving=LEAST_SAVING,
        recall=targets,
        counts=_counts(trace.answers[replay.ends], reference, classes) if sample.truth else None,
    )


def _counts(answers: Ints, reference: Ints, classes: int) -> Ints:
    """For each class: the texts that have it, that were given it, and both."""
    is_right = (answers[:, :, None] == reference[:, None, :]).any(axis=2)
    parts = reference, answers, answers[is_right]
    counts = [np.bincount(own[(own >= 0) & (own < classes)], minlength=classes) for own in parts]
    return np.array(counts, np.int32).T


def _lifted(
    calibration: Calibration, sample: _Sample, recall: Mapping[int, float], classes: Array
) -> tuple[Link, tuple[RecallTarget, ...]]:
    assert sample.truth and calibration.counts is not None
    decision, link, labels = calibration.decision, calibration.link, list(recall)
    rows, given, hits = calibration.counts.T.tolist()
    for label in labels:
        check_rows(classes.item(label), recall[label], rows[label])
    targets = [
        RecallTarget(at, float(recall[at]), 0.0, hits[at] / given[at] if given[at] else None)
        for at in labels
    ]
    rule = decision.rule(link)
    scored = sample.scored_rows(rule, np.asarray(np.isin(sample.truth.labels, labels).any(axis=1)))

    def by_class(lifts: Floats) -> Floats:
        return np.bincount(labels, lifts, len(classes)).astype(np.float32)

    def shortfalls(lifts: Floats) -> Floats:
        found = decision.shortfalls(link, scored.scores + by_class(lifts), labels)
        without_evidence = np.where(np.equal(labels, rule.default_class), -np.inf, np.inf)
        return np.where(scored.evidence[:, None] > 0, found, without_evidence)

    is_true = (scored.reference[:, :, None] == labels).any(axis=1)
    if (lifts := fit_lifts(targets, is_true, shortfalls)) is None:
        asked = ", ".join(f"{recall[at]:g} for {classes.item(at)!r}" for at in labels)
        cause = (
            "one is met only at the cost of another"
            if len(labels) > 1
            else "too many of its texts have no word that the model knows"
        )
        raise InputError(f"a recall of {asked} cannot be met, since {cause}: ask for less")
    lifted = tuple(t._replace(lift=lift) for t, lift in zip(targets, lifts.tolist(), strict=True))
    return link._replace(shifts=frozen(link.shifts + by_class(lifts))), lifted


def _for_scores(
    decision: Decision,
    link: Link,
    texts: Texts,
    held_out: Sequence[HeldOut],
    truth: Truth,
    classes: Array,
) -> Calibration:
    (low, high), true = classes.tolist(), truth.labels[:, 0]
    sample = _Sample(texts, held_out, truth._replace(labels=(truth.labels - low) / (high - low)))
    _, link = decision.fit_before_stopping(link, partial(sample.scored, [decision.rule(link)]))
    readings, rows = sample.read(decision.rule(link), probabilities=True)
    measures = decision.measure(true[rows], readings.probabilities @ classes)
    uncalibrated = Calibration.none(link, decision)
    return replace(uncalibrated, reference="labels", rows=len(rows), measures=measures)


def _abstention(calibration: Calibration, sample: _Sample) -> Abstention:
    assert sample.truth
    tolerances = np.unique([*_TYPICAL_TOLERANCES, calibration.tolerance or 0])
    levels, chosen = [], slice(None, None, 1 + len(sample.rows) // _ROWS_FOR_PRECISION)
    whole = None
    for tolerance in tolerances:  # The first is 0.
        # Measure the sureness, but let none be too little.
        readings, rows = sample.read(
            calibration.rule(tolerance)._replace(least_sureness=-1e20), chosen
        )
        whole, measures = whole or readings, readings.measures
        best = measures[measures[:, EVIDENCE] > 0, BEST_SCORE]
        low, spread = (np.quantile(best, _LOW_SCORES), best.std()) if len(best) else (0, 1)
        low_score, weight = np.array([low, _SCORE_WEIGHT / max(spread, 0.1)], np.float32).tolist()
        both = np.array([measures, whole.measures])
        sureness = both[..., SURENESS] - weight * (low_score - both[..., BEST_SCORE]).clip(0)
        choices = np.array([readings.outcomes, whole.outcomes])[..., CHOICE]
        is_right = choices == sample.truth.labels[rows, 0]
        cutoffs = sureness_cutoffs(sureness.astype(np.float32), is_right, PRECISIONS)
        levels.append((cutoffs, low_score, weight))
    return Abstention(tolerances, *(np.array(p, np.float32) for p in zip(*levels, strict=True)))
