"""Does this classifier rely on length? Each label of several is a question of yes or no."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from larm.arrays import Ints
from larm.auditing.classifier import AuditedClassifier, Sample
from larm.auditing.data_question import splitting
from larm.auditing.driver import Finding, Findings
from larm.auditing.probes import Probe, Prober, is_hidden_by_gap
from larm.auditing.splits import LEAST_TEXTS, SUSPECT_DROP_OF_TAG, GapTest, gap_test
from larm.auditing.statistics import correlation_terms, length_bands
from larm.labels import NO_LABEL, LabelSets
from larm.text.cropping import repeated

_REAL, _GAP_TESTS, _SCOUTING = 0.40, 0.10, 0.04  # of the cap on calls
_MOST_PROBED, _CALLS_PER_PROBED = 5, 4000  # labels of a multi-label model
_MOVING = 0.1  # of the answers
_LEAST_WITHOUT = 500  # texts to probe that lack the label, however few have it


@dataclass(frozen=True)
class Band:
    shortest: int
    longest: int
    rows: int
    accuracy: float


@dataclass(frozen=True)
class ClassifierFindings(Findings):
    accuracy: float | None = None
    bands: list[Band] = field(default_factory=list)
    gap_tests: list[GapTest] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    other_labels: dict[str, int] = field(default_factory=dict)


def examine_classifier(
    model: AuditedClassifier,
    texts: list[str],
    lengths: Ints,
    labels: LabelSets,
    rng: np.random.Generator,
) -> ClassifierFindings:
    rows = rng.permutation(len(texts))[: int(_REAL * model.model.max_calls)]
    given = model.label_sets([texts[row] for row in rows])
    if not given:
        return ClassifierFindings("unknown", 0)
    rows, answers = rows[list(given)], list(given.values())
    texts, lengths, labels = [texts[row] for row in rows], lengths[rows], labels[rows]
    model.check_labels(set().union(*answers))
    if labels.are_lists:
        gap_tests, probes = _test_sets(model, texts, lengths, labels, answers, rng)
    else:
        real = Sample(texts, lengths, labels.single, np.array([*map(min, answers)]))
        gap_tests, probes = _test_classes(model, real, rng)
    truths = (set(row) - {NO_LABEL} for row in labels.codes.tolist())
    is_right = np.array([own == truth for own, truth in zip(answers, truths, strict=True)])
    bands = [
        Band(**band, accuracy=float(is_right[own].mean())) for band, own in length_bands(lengths)
    ]
    finding, others = _finding(probes, gap_tests), dict(model.other_labels.most_common(10))
    return ClassifierFindings(
        finding, len(rows), float(is_right.mean()), bands, gap_tests, probes, others
    )


def _test_classes(
    model: AuditedClassifier, real: Sample, rng: np.random.Generator
) -> tuple[list[GapTest], list[Probe]]:
    classes, cap = model.classes, model.model.max_calls
    tested = classes if len(classes) > 2 else classes[:1]  # Two classes make one test.
    calls = int(_GAP_TESTS * cap / len(tested))
    tests = (
        gap_test(real, at, own, len(tested), model.classify, calls) for at, own in enumerate(tested)
    )
    gap_tests = list(filter(None, tests))
    prober = Prober(model.classify, dict(enumerate(classes)), model.model.errors, rng, cap)
    return gap_tests, prober.run(real, bool(gap_tests))


def _test_sets(
    model: AuditedClassifier,
    texts: list[str],
    lengths: Ints,
    labels: LabelSets,
    answers: list[frozenset[int]],
    rng: np.random.Generator,
) -> tuple[list[GapTest], list[Probe]]:
    def about(label: int) -> tuple[Sample, Any]:
        given = np.array([label in own for own in answers], int)
        sample = Sample(texts, lengths, labels.have(label) * 1, given)
        return sample, partial(model.classify, about=label)

    classes, cap, gap_tests, probes = model.classes, model.model.max_calls, {}, []
    for label in (tested := splitting(labels, 2 * LEAST_TEXTS)):
        (real, classify), calls = about(label), int(_GAP_TESTS * cap / len(tested))
        if test := gap_test(
            real, 1, classes[label], len(tested), classify, calls, SUSPECT_DROP_OF_TAG
        ):
            gap_tests[label] = test
    by_length = sorted(
        splitting(labels, LEAST_TEXTS),
        key=lambda label: -abs(correlation_terms(lengths, labels.have(label) * 1).mean()),
    )
    count = np.clip(cap // _CALLS_PER_PROBED, 1, _MOST_PROBED)
    probed = list(dict.fromkeys(_moving(model, texts, lengths, answers) + by_length))[:count]
    for label in probed:
        (real, classify), names = about(label), {0: f"not {classes[label]}", 1: classes[label]}
        prober = Prober(classify, names, model.model.errors, rng, cap // len(probed), is_tag=True)
        found = prober.run(_balanced(real), label in gap_tests)
        probes += [replace(probe, about=classes[label]) for probe in found]
    return list(gap_tests.values()), probes


def _moving(
    model: AuditedClassifier, texts: list[str], lengths: Ints, answers: list[frozenset[int]]
) -> list[int]:
    """The label that most texts gain or lose when they are repeated, if many do."""
    words, count = 3 * int(np.quantile(lengths, 0.9)), int(_SCOUTING * model.model.max_calls)
    pairs = zip(texts[:count], lengths.tolist(), strict=False)
    long = model.label_sets([repeated(text, length, words) for text, length in pairs])
    gains = np.zeros(len(model.classes))
    for row, after in long.items():
        gains[[at for at in after if at >= 0]] += 1
        gains[[at for at in answers[row] if at >= 0]] -= 1
    return [int(abs(gains).argmax())] if abs(gains).max() > _MOVING * len(long) else []


def _balanced(real: Sample) -> Sample:
    """Texts with the label and without it by turns, for the probes take the first that come."""
    have, lack = np.flatnonzero(real.labels), np.flatnonzero(real.labels == 0)
    lack = lack[: max(len(have), _LEAST_WITHOUT)]
    return real.take(np.r_[have, lack][np.argsort(np.r_[: len(have), : len(lack)], kind="stable")])


def _finding(probes: list[Probe], gap_tests: list[GapTest]) -> Finding:
    outcomes = {probe.outcome for probe in probes} | {test.outcome for test in gap_tests}
    if "fail" in outcomes:
        return "relies"
    if "suspect" in outcomes:
        return "suspected"
    return "none" if "pass" in outcomes and not is_hidden_by_gap(probes) else "unknown"
