"""Probes that change the length of texts, and nothing that should change their class.

They work from texts of any length, so the audit's data may have the training data's gap.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from larm.arrays import Ints
from larm.auditing.classifier import UNANSWERED, Classify, Sample
from larm.auditing.driver import Outcome
from larm.auditing.splits import LEAST_TEXTS
from larm.auditing.statistics import Estimate, balanced_quantiles, mean_share, share_of
from larm.labels import Label
from larm.text.cropping import excerpt, head, repeated

# Shares of the cap on calls. The mixes stand in for the gap tests, when those cannot run.
_PIECES, _PER_PROBE, _CONTROL, _MIXES = 0.15, 0.04, 0.02, 0.1
_GAP_RATIO = 1.5  # of two classes' median lengths
_FEWEST = 10  # texts
_EXCERPT_WORDS, _EXCERPTS, _TINY_WORDS = 4, 1000, 16
_LEAST_ERRORS, _FEW_ERRORS = 3, 0.08
_CLEAR_IN_BOTH, _CLEAR_IN_ONE = 0.7, 0.6  # near_gap passes when its interval ends below one
_LEAST_CHANGE = 0.01  # If a new second half changes fewer answers, the model does not read it.

# The shares from which a probe is suspect, and fails. Set on amazon_reviews, with the models of
# benchmarks/audit.py. Some never fail a model: cropping also removes evidence, and texts of
# middling length may simply be harder.
LIMITS = {
    "join": (0.10, 0.25),
    "repeat": (0.25, 0.40),
    "crop": (0.20, np.inf),
    "share_shift": (0.10, np.inf),
    "even_mix": (0.55, 0.65),
    "near_gap": (0.67, np.inf),
}


@dataclass(frozen=True)
class Probe:
    name: str
    words: int
    outcome: Outcome = "not_run"
    share: Estimate | None = None
    label: Label | None = None  # the class that it tells of
    about: Label | None = None  # the label that was asked about, of a text's several


@dataclass
class Prober:
    """A tag, one of a text's several labels, gets no crop, mix or share shift: it rightly applies
    to a text that is half about it, and a sound model gives it to far fewer texts than have it."""

    classify: Classify
    names: Mapping[int, Label]
    errors: Counter[str]  # the model's, as they come
    rng: np.random.Generator
    cap: int
    is_tag: bool = False

    def run(self, real: Sample, has_gap_tests: bool) -> list[Probe]:
        quantiles = balanced_quantiles(real.lengths, real.labels, [0.05, 0.25, 0.9])
        very_short, short, long = (max(1, int(words)) for words in quantiles)
        pieces = self._cropped(real, short, _PIECES)[1]
        # A model that throws on very long texts may still take those as long as the data's.
        for words in (3 * long, long):
            errors, join = self.errors.total(), self._join(pieces, words)
            if join.outcome != "not_run" or self.errors.total() == errors:
                break
        whole, scraps = self._cropped(real, very_short, _PER_PROBE)
        again = self.classify([*map(repeated, scraps.texts, scraps.lengths, [words] * len(whole))])
        # A repeated text says nothing new, so no class should gain.
        probes = [join, self._result("repeat", words, _shift(again, scraps.answers))]
        if not self.is_tag:
            probes += self._share_shift(pieces, words), self._crop(whole, scraps, again, very_short)
        unchanged = []  # on the texts as they are, so truncation does not bear on it
        if not has_gap_tests and (pair := _gap_classes(real)):
            probes += [] if self.is_tag else [self._even_mix(real, *pair, words)]
            # A class may also lack a gap test because it is small. No gap then hides a reliance.
            if (near := self._near_gap(real, *pair)).outcome != "not_run" or _are_apart(
                real, *pair
            ):
                unchanged.append(near)
        # Length that fails a probe may drown all content, which would look like truncation.
        if all(probe.outcome != "fail" for probe in probes) and self._truncates(pieces, words):
            probes = [replace(p, outcome="truncated") if p.outcome == "pass" else p for p in probes]
        return probes + unchanged

    def _calls(self, share: float = _PER_PROBE) -> int:
        return int(share * self.cap)

    def _cropped(self, real: Sample, words: int, share: float) -> tuple[Ints, Sample]:
        """The answers to some whole texts, and those texts' openings with their answers."""
        real = real.take(np.arange(min(self._calls(share), len(real.texts))))
        texts = [head(text, words) for text in real.texts]
        cropped = Sample(texts, real.lengths.clip(max=words), real.labels, self.classify(texts))
        rows = np.flatnonzero((cropped.answers != UNANSWERED) & (real.lengths > 0))
        return real.answers[rows], cropped.take(rows)

    def _answers(self, texts: list[str]) -> Ints:
        answers = self.classify(texts)
        return np.asarray(answers[answers != UNANSWERED])

    def _join(self, pieces: Sample, words: int) -> Probe:
        """Join pieces that are answered rightly into long texts of one class. Count new errors."""
        right = np.where(pieces.answers == pieces.labels, pieces.labels, -1)
        pools = {label: np.flatnonzero(right == label) for label in np.unique(right[right >= 0])}
        pools, found = {label: pool for label, pool in pools.items() if len(pool) >= _FEWEST}, []
        for label, pool in pools.items():
            count = min(len(pool), self._calls() // len(pools))
            answers = self._answers([self._joined(pieces, pool, words) for _ in range(count)])
            if len(answers) >= _FEWEST:
                found.append((share_of(answers != label, len(pools)), label))
        return self._result("join", words, max(found, key=lambda own: own[0].low, default=None))

    def _crop(self, whole: Ints, scraps: Sample, again: Ints, words: int) -> Probe:
        """The share of a class's texts that it loses when they are cropped, and regains when the
        crops are merely repeated: so it was the length that it missed, and not the evidence.

        A sound model falls back from a class that was rare in training. That shows on whole texts
        too, and so much is taken off.
        """
        labels, counts = np.unique(scraps.labels, return_counts=True)
        found = []
        for label, count in zip(
            labels[counts >= LEAST_TEXTS], counts[counts >= LEAST_TEXTS], strict=True
        ):
            own = scraps.labels == label
            before, cropped, after = (
                np.sum(a[own] == label) for a in (whole, scraps.answers, again)
            )
            lost = min(before - max(count - np.sum(whole == label), 0), after) - cropped
            found.append((mean_share([max(lost, 0)], [count], len(labels)), label))
        return self._result("crop", words, max(found, key=lambda own: own[0].low, default=None))

    def _share_shift(self, pieces: Sample, words: int) -> Probe:
        """Join pieces of one class, rightly answered or not. With little to read, a sound model
        falls back on the common class, so a class may gain answers up to its true share."""
        labels, before = pieces.labels[: self._calls()], pieces.answers[: self._calls()]
        pools = {label: np.flatnonzero(pieces.labels == label) for label in np.unique(labels)}
        after = self.classify([self._joined(pieces, pools[label], words) for label in labels])
        return self._result("share_shift", words, _shift(after, before, labels))

    def _even_mix(self, real: Sample, short: int, long: int, words: int) -> Probe:
        """Mix as many words of a short class as of a long one, into tiny texts and into long ones.

        A model that merely favours a class does so at both lengths. One that has learned this gap
        changes sides. The result is the lesser of its two leanings.
        """

        def excerpts(label: int) -> list[str]:
            rows = self.rng.choice(np.flatnonzero(real.labels == label), _EXCERPTS)
            return [excerpt(real.texts[row], _EXCERPT_WORDS, self.rng.random()) for row in rows]

        def mixed(pairs: int) -> str:
            drawn = [pool[at] for pool in pools for at in self.rng.integers(_EXCERPTS, size=pairs)]
            return " ".join(drawn[at] for at in self.rng.permutation(len(drawn)))

        pools, leanings = (excerpts(short), excerpts(long)), []
        for label, length in (short, min(_TINY_WORDS, words // 10)), (long, words):
            pairs = max(1, length // (2 * _EXCERPT_WORDS))
            answers = self._answers([mixed(pairs) for _ in range(self._calls(_MIXES) // 2)])
            if len(answers) < 2 * _FEWEST:
                return Probe("even_mix", words)
            leanings.append(share_of(answers == label))
        return self._result("even_mix", words, (min(leanings), long), by_chance=0.5)

    def _near_gap(self, real: Sample, short: int, long: int) -> Probe:
        """The share of two classes' confusions that lie in the half of each nearer the other.

        A model that follows length errs on the longest short texts and the shortest long ones. One
        that finds long texts harder, or easier, errs near the gap in only one class.
        """
        near, errors, rows_near = [], [], 0
        for label, other, order in (short, long, -1), (long, short, 1):
            rows = np.flatnonzero(real.labels == label)
            rows = rows[np.argsort(order * real.lengths[rows], kind="stable")]
            half, is_confused = len(rows) // 2, real.answers[rows] == other
            near.append(int(is_confused[:half].sum()))
            errors.append(near[-1] + int(is_confused[-half:].sum()))
            rows_near += half
        words = int(real.lengths[real.labels == long].min())
        share = mean_share(near, errors) if min(errors) >= _LEAST_ERRORS else None
        probe = self._result("near_gap", words, (share, long) if share else None, by_chance=0.5)
        if probe.outcome == "suspect":
            return probe
        ends = [mean_share([n], [e]).high for n, e in zip(near, errors, strict=True) if e]
        is_clear = (
            (share is not None and share.high < _CLEAR_IN_BOTH)
            or min(ends, default=1) < _CLEAR_IN_ONE
            or mean_share([sum(near)], [rows_near]).high < _FEW_ERRORS
        )
        return replace(probe, outcome="pass" if is_clear else "not_run")

    def _truncates(self, pieces: Sample, words: int) -> bool:
        """Whether a second half from another class never changes the answer to a long text."""
        pools = [np.flatnonzero(pieces.answers == answer) for answer in np.unique(pieces.answers)]
        same, mixed = [], []
        for _ in range(self._calls(_CONTROL) // 2 * (len(pools) > 1)):
            first, second = (pools[at] for at in self.rng.choice(len(pools), 2, replace=False))
            opening = self._joined(pieces, first, words // 2)
            same.append(f"{opening} {self._joined(pieces, first, words // 2)}")
            mixed.append(f"{opening} {self._joined(pieces, second, words // 2)}")
        before, after = self.classify(same), self.classify(mixed)
        is_changed = (before != after)[(before != UNANSWERED) & (after != UNANSWERED)]
        return bool(len(is_changed) and is_changed.mean() <= _LEAST_CHANGE)

    def _joined(self, pieces: Sample, pool: Ints, words: int) -> str:
        rows = self.rng.choice(pool, max(words, 1))  # Enough, for each has a word.
        needed = pieces.lengths[rows].cumsum().searchsorted(words) + 1
        return " ".join(pieces.texts[row] for row in rows[:needed])

    def _result(
        self, name: str, words: int, worst: tuple[Estimate, int] | None, by_chance: float = 0
    ) -> Probe:
        if worst is None:
            return Probe(name, words)
        share, label = worst
        # A limit counts as passed only if the interval is well clear of chance, too.
        passed = [share.value >= own and share.low >= (by_chance + own) / 2 for own in LIMITS[name]]
        outcome: Outcome = "fail" if passed[1] else "suspect" if passed[0] else "pass"
        return Probe(name, words, outcome, share, self.names[int(label)])


def is_hidden_by_gap(probes: list[Probe]) -> bool:
    """In data with a gap, only the errors near it show a mild reliance, and they were too few."""
    return any(probe.name == "near_gap" and probe.outcome == "not_run" for probe in probes)


def _gap_classes(real: Sample) -> tuple[int, int] | None:
    """The shortest class and the longest, if they are far apart."""
    labels, counts = np.unique(real.labels, return_counts=True)
    medians = sorted(
        (float(np.median(real.lengths[real.labels == label])), label)
        for label in labels[counts >= LEAST_TEXTS].tolist()
    )
    if len(medians) < 2 or medians[-1][0] <= _GAP_RATIO * medians[0][0]:
        return None
    return medians[0][1], medians[-1][1]


def _are_apart(real: Sample, short: int, long: int) -> bool:
    shorter, longer = (real.lengths[real.labels == label] for label in (short, long))
    return bool(np.quantile(shorter, 0.75) < np.quantile(longer, 0.25))


def _shift(after: Ints, *baselines: Ints) -> tuple[Estimate, int] | None:
    """The net share of texts that moved into classes beyond all baselines, and who gained most."""
    is_answered = after != UNANSWERED
    after = after[is_answered]
    if len(after) < 2 * _FEWEST or after.max() < 0:
        return None
    gains = {
        label: np.sum(after == label) - max(np.sum(b[is_answered] == label) for b in baselines)
        for label in np.unique(after[after >= 0])
    }
    moved = sum(max(gain, 0) for gain in gains.values())
    return mean_share([int(moved)], [len(after)]), max(gains, key=gains.__getitem__)
