"""What a test found, and what to do next, in words."""

from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binom

from larm.engine.decisions import Alarms
from larm.evaluation.labels import LabelTest
from larm.report.document import Section, percent

_RISK = 0.05  # that a promise which holds is called broken
_WEAKEST_NAMED, _FEWEST_TO_JUDGE = 3, 5
_WEAK = 0.9  # as a share of the typical class's F1
_GRADES = "good", "doubtful", "bad"


class Finding(NamedTuple):
    sentence: str
    grade: str = "good"
    title: str = ""  # if it is not good
    advice: str = ""


def opening(findings: list[Finding], all_well: str) -> list[Section]:
    worst = max(findings, key=lambda finding: _GRADES.index(finding.grade))
    badge = worst.title or all_well, worst.grade
    advice = [finding.advice for finding in findings if finding.advice]
    return [
        Section("What was found", [finding.sentence for finding in findings], finding=badge),
        Section("What to do next", advice or ["Nothing: use the model on texts like these."]),
    ]


def label_findings(test: LabelTest) -> list[Finding]:
    results = test.results
    reading = _alarms(test) if results["alarms"] else _stopping(test)
    precision = [_precision(results)] if results["precision"] else []
    return [
        *training_rows(results),
        _overall(test),
        reading,
        *precision,
        *_recall(test),
        *_weakest(test),
    ]


def score_findings(results: dict[str, Any]) -> list[Finding]:
    rmse, mean, length = results["rmse"], results["mean"]["rmse"], results["length"]["spearman"]
    sentence = (
        f"On {results['rows']:,} rows the score is off by {rmse:.3g} (RMSE), where always "
        f"answering the mean is off by {mean:.3g}."
    )
    advice = "Check that these are the texts and scores that you meant, or train on more rows."
    error = (
        Finding(sentence)
        if rmse < mean
        else Finding(sentence, "bad", "No better than the mean", advice)
    )
    if (spearman := results["spearman"]) is None:
        return [*training_rows(results), error]
    ranking = Finding(
        f"It ranks them at a Spearman of {spearman:.3f}, and length alone at {length or 0:.3f}."
    )
    if length and length >= spearman:
        advice = "Run larm audit to see whether the score just measures length."
        ranking = Finding(ranking.sentence, "doubtful", "Length alone ranks as well", advice)
    return [*training_rows(results), error, ranking]


def training_rows(results: dict[str, Any]) -> list[Finding]:
    if not (met := results["training_rows"]):
        return []
    sentence = f"The model was trained on {met:,} of these {results['rows']:,} rows"
    if met < 0.02 * results["rows"]:
        return [Finding(f"{sentence}, too few to matter.")]
    advice = "Test on texts that the model has not seen."
    return [
        Finding(
            f"{sentence}, which flatters every figure.", "bad", "Tested on training rows", advice
        )
    ]


def f1_of(row: dict[str, Any]) -> float:
    precision, recall = row["precision"] or 0, row["recall"] or 0
    return float(2 * precision * recall / (precision + recall)) if precision + recall else 0.0


def _overall(test: LabelTest) -> Finding:
    results, (main, title) = test.results, next(iter(test.measures.items()))
    sentence = f"On {results['rows']:,} rows, the {title} is {percent(results[main])}"
    if main != "accuracy":
        return Finding(f"{sentence}.")
    commonest = results["commonest_share"]
    sentence += f". Always answering the commonest class would score {percent(commonest)}."
    if results[main] > commonest or test.contents.calibration.recall or commonest == 1:
        return Finding(sentence)
    advice = "Judge the model by its classes' precision and recall, or train on more rows."
    return Finding(sentence, "doubtful", "No more accurate than the commonest class", advice)


def _stopping(test: LabelTest) -> Finding:
    results, (main, title) = test.results, next(iter(test.measures.items()))
    if results["share_read"] == 1:
        is_uncalibrated = test.contents.calibration.reference == "nothing"
        advice = "To stop early, run larm calibrate on texts like these." * is_uncalibrated
        return Finding("It read every text to its end.", advice=advice)
    lost, tolerance = results["share_lost"], results["tolerance"]
    cost = 100 * (results[f"{main}_whole"] - results[main])
    sentence = (
        f"Stopping saved {percent(1 - results['share_read'], 0)} of the words, and "
        f"{'cost' if cost >= 0 else 'gained'} {abs(cost):.1f} points of {title}. It lost "
        f"{percent(lost, 2)} of the texts, against a tolerance of {100 * tolerance:g}%."
    )
    if not _exceeds(lost, tolerance, results["rows"]):
        return Finding(sentence)
    advice = "Run larm calibrate on texts like these, to bring stopping within the tolerance."
    return Finding(sentence, "bad", "Stopping loses more than the tolerance", advice)


def _alarms(test: LabelTest) -> Finding:
    assert isinstance(test.decision, Alarms)
    alarms, allowed = test.results["alarms"], test.decision.false_alarms
    sentence = (
        f"It fired on {percent(alarms['recall'])} of the watched texts. The chance of a false "
        f"alarm in {alarms['stretch']:,} words was {percent(alarms['false_alarms'], 2)}, against "
        f"the {100 * allowed:g}% that was asked for."
    )
    others = int((~np.isin(test.truth.single, test.decision.watched)).sum())
    if not _exceeds(alarms["false_alarms"] or 0, allowed, others):
        return Finding(sentence)
    return Finding(sentence, "bad", "Too many false alarms", "Train it again on texts like these.")


def _precision(results: dict[str, Any]) -> Finding:
    asked, reached = results["precision"], results["precision_reached"]
    if reached is None:
        sentence = f"At a precision of {100 * asked:g}%, it answered no text."
        return Finding(sentence, "doubtful", "No text was answered", "Ask for a lower precision.")
    answered = results["share_answered"]
    sentence = (
        f"The precision of {100 * asked:g}% was {'met' if reached >= asked else 'missed'}: it "
        f"answered {percent(answered)} of the texts, and {percent(reached)} of those rightly."
    )
    if reached >= asked:
        return Finding(sentence)
    is_clear = _exceeds(1 - reached, 1 - asked, round(answered * results["rows"]))
    advice = "Run larm calibrate with --label on texts like these, to set the precision again."
    return Finding(sentence, "bad" if is_clear else "doubtful", "The precision was missed", advice)


def _recall(test: LabelTest) -> list[Finding]:
    findings = []
    for target in test.contents.calibration.recall:
        row = test.results["classes"][target.label]
        if row["recall"] is None:
            continue
        sentence = (
            f"The recall of {row['label']} is {percent(row['recall'])}, against a target of "
            f"{100 * target.recall:g}%, at a precision of {percent(row['precision'])}."
        )
        advice = "Run larm calibrate with --label on texts like these, to meet the recall again."
        missed = "bad", "A recall was missed", advice
        is_missed = _exceeds(1 - row["recall"], 1 - target.recall, row["rows"])
        findings.append(Finding(sentence, *missed) if is_missed else Finding(sentence))
    return findings


def _weakest(test: LabelTest) -> list[Finding]:
    classes = test.results["classes"]
    judged = [at for at, row in enumerate(classes) if row["rows"] >= _FEWEST_TO_JUDGE]
    by_f1 = sorted(judged, key=lambda at: f1_of(classes[at]))
    weakest = [at for at in by_f1[: min(_WEAKEST_NAMED, len(by_f1) - 1)] if f1_of(classes[at]) < 1]
    if not weakest:
        return []
    parts = []
    for at in weakest:
        row = classes[at]
        # A class may be weak because it takes others' texts, though it finds its own.
        is_greedy = row["precision"] is not None and row["precision"] < _WEAK * row["recall"]
        counts = (test.confusion.T if is_greedy else test.confusion)[[at]].toarray()[0]
        counts[at], measure = 0, "precision" if is_greedy else "recall"
        part = f"{row['label']}, with a {measure} of {percent(row[measure])}"
        rival, count = classes[counts.argmax()]["label"], counts.max()
        if count and is_greedy:
            part += f", given to {count:,} rows of {rival}"
        elif count:
            part += f", taken for {rival} in {count:,} of its {row['rows']:,} rows"
        parts.append(part)
    sentence = f"The weakest class{'es are' if len(parts) > 1 else ' is'} {'; '.join(parts)}."
    typical = np.quantile([f1_of(classes[at]) for at in by_f1], 0.5, method="higher")
    advice = (
        "Give the weakest classes more rows, and look for wrong labels with larm train --doubts. "
        "If one must not be missed, train with --recall."
    )
    return [Finding(sentence, advice=advice * bool(f1_of(classes[weakest[0]]) < _WEAK * typical))]


def _exceeds(share: float, limit: float, rows: int) -> bool:
    """By more than chance."""
    return bool(binom.sf(round(share * rows) - 1, rows, limit) < _RISK)
