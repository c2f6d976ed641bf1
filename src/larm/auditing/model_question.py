"""Does this model rely on length?"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from larm.arrays import Bools, Ints
from larm.auditing.probes import Prober, is_hidden_by_gap, near_the_gap
from larm.auditing.splits import LEAST_TEXTS, Answered, gap_test
from larm.auditing.statistics import balanced_quantiles, length_bands
from larm.auditing.subject import UNANSWERED, Subject
from larm.labels import Label
from larm.tasks import Progress

# Shares of the cap on calls. What they and the gap tests leave is for retries.
_REAL, _PIECES, _SCRAPS, _PER_PROBE, _CONTROL = 0.40, 0.15, 0.05, 0.04, 0.02
_MIXES = 0.1  # in place of the gap tests, when those cannot run
_GAP_RATIO = 1.5  # of two classes' median lengths
_NO_TEXTS: Any = np.empty(0, int)


def examine_model(
    subject: Subject,
    texts: list[str],
    lengths: Ints,
    labels: Ints,
    classes: list[Label],
    seed: int,
    progress: Progress,
) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    progress("Asking about the texts", 0, 0)
    rows = sample(len(texts), subject, rng)
    answers = subject.ask([texts[row] for row in rows])
    rows, answers = rows[answers != UNANSWERED], answers[answers != UNANSWERED]
    real = Answered([texts[row] for row in rows], lengths[rows], labels[rows], answers)
    if not real.texts:
        return concluded(subject)
    subject.check_labels(set(real.answers.tolist()))
    progress("Swapping lengths", 0, 0)
    tested = classes if len(classes) > 2 else classes[:1]  # Two classes make one test.
    gap_tests = [
        {"label": label, **test}
        for at, label in enumerate(tested)
        if (test := gap_test(real, at, len(tested), subject))
    ]
    progress("Probing", 0, 0)
    names = dict(enumerate(classes))
    probes = [
        probe | {"label": names.get(probe["label"])}
        for probe in run_probes(subject, real, rng, subject.calls.most, bool(gap_tests))
    ]
    return concluded(subject, real.lengths, real.answers == real.labels, gap_tests, probes)


def concluded(
    subject: Subject,
    lengths: Ints = _NO_TEXTS,
    is_right: Bools = _NO_TEXTS,
    gap_tests: Sequence[dict[str, Any]] = (),
    probes: Sequence[dict[str, Any]] = (),
) -> dict[str, Any]:
    """The results, from the texts that were answered and the tests that ran."""
    bands = length_bands(lengths)
    found = {
        "finding": _finding([*probes], [*gap_tests]),
        "rows": len(lengths),
        "accuracy": float(is_right.mean()) if len(lengths) else None,
        "bands": [band | {"accuracy": float(is_right[rows].mean())} for band, rows in bands],
        "gap_tests": [*gap_tests],
        "probes": [*probes],
        "truncation": subject.pipeline and subject.pipeline.truncation(),
        "other_labels": dict(subject.other_labels.most_common(10)),
    }
    return subject.calls.accounted(found)


def sample(texts: int, subject: Subject, rng: np.random.Generator) -> Ints:
    """The rows that the model is asked about as they are, in random order."""
    return rng.permutation(texts)[: int(_REAL * subject.calls.most)]


def _gap_classes(real: Answered) -> tuple[int, int] | None:
    """The shortest class and the longest, if they are far apart."""
    labels, counts = np.unique(real.labels, return_counts=True)
    medians = sorted(
        (float(np.median(real.lengths[real.labels == label])), label)
        for label in labels[counts >= LEAST_TEXTS].tolist()
    )
    if len(medians) < 2 or medians[-1][0] <= _GAP_RATIO * medians[0][0]:
        return None
    return medians[0][1], medians[-1][1]


def _are_apart(real: Answered, short: int, long: int) -> bool:
    shorter, longer = (real.lengths[real.labels == label] for label in (short, long))
    return bool(np.quantile(shorter, 0.75) < np.quantile(longer, 0.25))


def run_probes(
    subject: Subject,
    real: Answered,
    rng: np.random.Generator,
    cap: int,
    has_gap_tests: bool,
    is_tag: bool = False,
) -> list[dict[str, Any]]:
    """Each probe takes its share of `cap`.

    A tag, one of a text's several labels, gets no even mix and no share shift: it rightly applies
    to a text that is half about it, and a sound model gives it to far fewer texts than have it.
    """

    def cropped(words: int, share: float) -> Any:
        count = int(share * cap)
        return prober.crop(real.texts[:count], real.lengths[:count], real.labels[:count], words)

    prober, calls = Prober(subject, rng), int(_PER_PROBE * cap)
    quantiles = balanced_quantiles(real.lengths, real.labels, [0.05, 0.25, 0.9])
    very_short, short, long = (max(1, int(words)) for words in quantiles)
    pieces, scraps = cropped(short, _PIECES), cropped(very_short, _SCRAPS)
    # A model that throws on very long texts may still take those as long as the data's.
    for words in (3 * long, long):
        errors = subject.calls.errors.total()
        join = prober.join(pieces, words, calls)
        if join["outcome"] != "not_run" or subject.calls.errors.total() == errors:
            break
    probes = [join, prober.repeat(scraps, words, calls)]
    if not is_tag:
        probes.append(prober.share_shift(pieces, words, calls))
    unchanged = []  # on the texts as they are, so truncation does not bear on it
    if not has_gap_tests and (pair := _gap_classes(real)):
        if not is_tag:
            probes.append(prober.even_mix(real, *pair, words, int(_MIXES * cap)))
        # A class may also lack a gap test because it is small. No gap then hides a reliance.
        if (near := near_the_gap(real, *pair))["outcome"] != "not_run" or _are_apart(real, *pair):
            unchanged.append(near)
    # Length that fails a probe may drown all content, which would look like truncation.
    if (
        not any(probe["outcome"] == "fail" for probe in probes)
        and prober.reads_to_the_end(pieces, words, int(_CONTROL * cap)) is False
    ):
        probes = [p | {"outcome": "truncated"} if p["outcome"] == "pass" else p for p in probes]
    return probes + unchanged


def _finding(probes: list[dict[str, Any]], gap_tests: list[dict[str, Any]]) -> str:
    outcomes = {test["outcome"] for test in [*probes, *gap_tests]}
    if "fail" in outcomes:
        return "relies"
    if "suspect" in outcomes:
        return "suspected"
    if is_hidden_by_gap(probes):
        return "unknown"
    return "none" if "pass" in outcomes else "unknown"
