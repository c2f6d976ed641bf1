"""Probes that change the length of texts, and nothing that should change their class.

They work from texts of any length, so the audit's data may have the training data's gap.
"""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from larm.arrays import Ints
from larm.auditing.splits import Answered
from larm.auditing.statistics import Estimate, mean_share
from larm.auditing.subject import UNANSWERED, Subject
from larm.text.cropping import excerpt, head, repeated

Outcome: TypeAlias = Literal["fail", "suspect", "pass", "truncated", "not_run"]

_LEAST_TEXTS = 10
_EXCERPT_WORDS, _EXCERPTS, _TINY_WORDS = 4, 1000, 16
_LEAST_ERRORS, _FEW_ERRORS = 3, 0.08
_CLEAR_IN_BOTH, _CLEAR_IN_ONE = 0.7, 0.6  # near_gap passes when its interval ends below one
_LEAST_CHANGE = 0.01  # If a new second half changes fewer answers, the model does not read it.


class Limits(NamedTuple):
    suspect: float
    fail: float


# Set on amazon_reviews, with the models of benchmarks/audit.py. Two tests never fail a model:
# cropping also removes evidence, and texts of middling length may simply be harder.
LIMITS = {
    "join": Limits(0.10, 0.25),
    "repeat": Limits(0.25, 0.40),
    "share_shift": Limits(0.10, np.inf),
    "even_mix": Limits(0.55, 0.65),
    "near_gap": Limits(0.67, np.inf),
}


class Pieces(NamedTuple):
    """Texts cropped short, with the model's answers."""

    texts: list[str]
    lengths: Ints
    labels: Ints
    answers: Ints


class Prober:
    def __init__(self, subject: Subject, rng: np.random.Generator) -> None:
        self._subject, self._rng = subject, rng

    def crop(self, texts: list[str], lengths: Ints, labels: Ints, words: int) -> Pieces:
        cropped = [head(text, words) for text in texts]
        answers = self._subject.ask(cropped)
        rows = np.flatnonzero((answers != UNANSWERED) & (lengths > 0))
        return Pieces(
            [cropped[r] for r in rows], lengths[rows].clip(max=words), labels[rows], answers[rows]
        )

    def join(self, pieces: Pieces, words: int, calls: int) -> dict[str, Any]:
        """Join pieces that are answered rightly into long texts of one class. Count new errors."""
        is_right = pieces.answers == pieces.labels
        pools = {
            label: np.flatnonzero(is_right & (pieces.labels == label))
            for label in np.unique(pieces.labels)
        }
        pools = {label: pool for label, pool in pools.items() if len(pool) >= _LEAST_TEXTS}
        worst = None
        for label, pool in pools.items():
            count = min(len(pool), calls // len(pools))
            answers = self._subject.ask([self._joined(pieces, pool, words) for _ in range(count)])
            answers = answers[answers != UNANSWERED]
            if len(answers) >= _LEAST_TEXTS:
                wrong = mean_share([int(np.sum(answers != label))], [len(answers)], len(pools))
                worst = max(worst or (wrong, label), (wrong, label), key=lambda entry: entry[0].low)
        return _result("join", words, worst)

    def repeat(self, pieces: Pieces, words: int, calls: int) -> dict[str, Any]:
        """Repeat each piece until it is long. It says nothing new, so no class should gain."""
        rows = np.arange(min(calls, len(pieces.texts)))
        long = [repeated(pieces.texts[row], int(pieces.lengths[row]), words) for row in rows]
        return _result("repeat", words, _shift(self._subject.ask(long), pieces.answers[rows]))

    def share_shift(self, pieces: Pieces, words: int, calls: int) -> dict[str, Any]:
        """Join pieces of one class, rightly answered or not. Compare the shares of answers.

        With little to read, a sound model falls back on the common class. So a class may gain, up
        to its true share.
        """
        rows = np.arange(min(calls, len(pieces.texts)))
        pools = {
            label: np.flatnonzero(pieces.labels == label) for label in np.unique(pieces.labels)
        }
        long = [self._joined(pieces, pools[pieces.labels[row]], words) for row in rows]
        after = self._subject.ask(long)
        return _result(
            "share_shift", words, _shift(after, pieces.answers[rows], pieces.labels[rows])
        )

    def even_mix(
        self, real: Answered, short: int, long: int, words: int, calls: int
    ) -> dict[str, Any]:
        """Mix as many words of a short class as of a long one, into tiny texts and into long ones.

        A model that merely favours a class does so at both lengths. One that has learned this gap
        changes sides. The result is the lesser of its two leanings.
        """

        def excerpts(label: int) -> list[str]:
            rows = self._rng.choice(np.flatnonzero(real.labels == label), _EXCERPTS)
            return [excerpt(real.texts[row], _EXCERPT_WORDS, self._rng.random()) for row in rows]

        def mixed(pairs: int) -> str:
            drawn = [pool[at] for pool in pools for at in self._rng.integers(_EXCERPTS, size=pairs)]
            return " ".join(drawn[at] for at in self._rng.permutation(len(drawn)))

        pools, leanings = (excerpts(short), excerpts(long)), []
        for label, length in (short, min(_TINY_WORDS, words // 10)), (long, words):
            pairs = max(1, length // (2 * _EXCERPT_WORDS))
            answers = self._subject.ask([mixed(pairs) for _ in range(calls // 2)])
            answers = answers[answers != UNANSWERED]
            if len(answers) < 2 * _LEAST_TEXTS:
                return _result("even_mix", words, None)
            leanings.append(mean_share([int(np.sum(answers == label))], [len(answers)]))
        return _result("even_mix", words, (min(leanings), long), by_chance=0.5)

    def reads_to_the_end(self, pieces: Pieces, words: int, calls: int) -> bool | None:
        """Whether a second half from another class ever changes the answer to a long text."""
        pools = [np.flatnonzero(pieces.answers == answer) for answer in np.unique(pieces.answers)]
        if len(pools) < 2:
            return None
        same, mixed = [], []
        for _ in range(calls // 2):
            first, second = (pools[at] for at in self._rng.choice(len(pools), 2, replace=False))
            opening = self._joined(pieces, first, words // 2)
            same.append(f"{opening} {self._joined(pieces, first, words // 2)}")
            mixed.append(f"{opening} {self._joined(pieces, second, words // 2)}")
        before, after = self._subject.ask(same), self._subject.ask(mixed)
        is_answered = (before != UNANSWERED) & (after != UNANSWERED)
        return (
            bool(np.mean((before != after)[is_answered]) > _LEAST_CHANGE)
            if is_answered.any()
            else None
        )

    def _joined(self, pieces: Pieces, pool: Ints, words: int) -> str:
        rows = self._rng.choice(pool, max(words, 1))  # Enough, for each has a word.
        needed = pieces.lengths[rows].cumsum().searchsorted(words) + 1
        return " ".join(pieces.texts[row] for row in rows[:needed])


def near_the_gap(real: Answered, short: int, long: int) -> dict[str, Any]:
    """The share of two classes' confusions that lie in the half of each that is nearer the other.

    A model that follows length errs on the longest short texts and the shortest long ones. One that
    finds long texts harder, or easier, errs near the gap in one class and far from it in the other.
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
    result = _result("near_gap", words, share and (share, long), by_chance=0.5)
    if result["outcome"] != "suspect":
        ends = [mean_share([n], [e]).high for n, e in zip(near, errors, strict=True) if e]
        is_clear = (
            (share is not None and share.high < _CLEAR_IN_BOTH)
            or min(ends, default=1) < _CLEAR_IN_ONE
            or mean_share([sum(near)], [rows_near]).high < _FEW_ERRORS
        )
        result["outcome"] = "pass" if is_clear else "not_run"
    return result


def is_hidden_by_gap(probes: list[dict[str, Any]]) -> bool:
    """In data with a gap, only the errors near it show a mild reliance, and they were too few."""
    return any(probe["name"] == "near_gap" and probe["outcome"] == "not_run" for probe in probes)


def _shift(after: Ints, *baselines: Ints) -> tuple[Estimate, int] | None:
    """The net share of texts that moved into classes beyond all baselines, and who gained most."""
    is_answered = after != UNANSWERED
    after = after[is_answered]
    if len(after) < 2 * _LEAST_TEXTS or after.max() < 0:
        return None
    gains = {
        label: np.sum(after == label) - max(np.sum(b[is_answered] == label) for b in baselines)
        for label in np.unique(after[after >= 0])
    }
    gainer = max(gains, key=gains.__getitem__)
    moved = sum(max(gain, 0) for gain in gains.values())
    return mean_share([int(moved)], [len(after)]), gainer


def _result(
    name: str, words: int, worst: tuple[Estimate, int] | None, by_chance: float = 0
) -> dict[str, Any]:
    result = {"name": name, "outcome": "not_run", "words": words, "share": None, "label": None}
    if worst is None:
        return result
    (share, label), limits = worst, LIMITS[name]
    # A limit counts as passed only if the interval is well clear of chance, too.
    passed = [share.value >= limit and share.low >= (by_chance + limit) / 2 for limit in limits]
    outcome: Outcome = "fail" if passed[1] else "suspect" if passed[0] else "pass"
    return result | {"outcome": outcome, "share": share._asdict(), "label": int(label)}
