"""Do the true scores go with length? Does a score move when only the length changes?

A move is measured in rank among the texts' own scores, so that every scale has the same limits.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from larm.arrays import Floats, Ints
from larm.auditing.driver import Finding, Findings, Outcome
from larm.auditing.statistics import Estimate, correlation_terms, length_bands, mean_of
from larm.text.cropping import head, repeated

_LEAST_TEXTS = 20
_REAL, _PER_PROBE, _FILLERS = 0.36, 0.14, 16  # shares of the cap on calls, and texts
_PREDICTIVE, _UNSETTLED, _STRONG, _SUSPECT_LEAN = 0.2, 0.4, 0.5, 0.15  # correlations
# The shifts from which a probe is suspect, and fails. Set with the scorers of benchmarks/audit.py.
# Padding and cropping also thin out or remove some content, so they never fail a scorer.
LIMITS = {
    "repeat": (0.04, 0.08),
    "join": (0.06, 0.12),
    "pad": (0.08, np.inf),
    "crop": (0.12, np.inf),
}
_FILLER = (
    "This is the end of the text above.",
    "What was said there is as it was said.",
    "The lines here add nothing to it, and take nothing away.",
    "They are here only so that there are some more words.",
)


@dataclass(frozen=True)
class TrueScoreFindings(Findings):
    correlation: Estimate | None = None  # Spearman's, with length
    top_tenth_words: float | None = None  # the share of all words that the best tenth holds


@dataclass(frozen=True)
class ScoreProbe:
    name: str
    outcome: Outcome = "not_run"
    shift: Estimate | None = None  # in rank, from 0 to 1: of the longer form over the shorter


@dataclass(frozen=True)
class ScoreBand:
    shortest: int
    longest: int
    rows: int
    median: float


@dataclass(frozen=True)
class ScorerFindings(TrueScoreFindings):
    bands: list[ScoreBand] = field(default_factory=list)
    probes: list[ScoreProbe] = field(default_factory=list)
    true_correlation: Estimate | None = None  # with length, on the same texts
    lean: Estimate | None = None  # the scorer's correlation with length, less the true scores'
    leans_further: bool = False


def examine_scores(scores: Floats, lengths: Ints, words: Ints) -> TrueScoreFindings:
    if len(scores) < _LEAST_TEXTS:
        return TrueScoreFindings("unknown", len(scores))
    own = mean_of(correlation_terms(scores, lengths))
    finding: Finding = "none" if max(-own.low, own.high) < _UNSETTLED else "unknown"
    if abs(own.value) >= _PREDICTIVE and own.clearance() > 0:
        finding = "predictive"
    # Texts that tie at the cut share what is left of the tenth.
    cut = np.quantile(scores, 0.9, method="higher")
    tied = (len(scores) / 10 - np.sum(scores > cut)) / np.sum(scores == cut)
    top = words[scores > cut].sum() + tied * words[scores == cut].sum()
    return TrueScoreFindings(finding, len(scores), own, float(top / max(words.sum(), 1)))


class ScoreProber:
    """`score` gives NaN where the scorer failed."""

    def __init__(
        self, score: Callable[[list[str]], Floats], cap: int, rng: np.random.Generator
    ) -> None:
        self._score, self._cap, self._rng = score, cap, rng

    def examine(
        self, texts: list[str], lengths: Ints, words: Ints, truth: Floats | None
    ) -> tuple[ScorerFindings, Ints, Floats]:
        """Also gives the rows that were scored, and their scores."""
        rows = self._rng.permutation(len(texts))[: int(_REAL * self._cap)]
        scores = self._score([texts[row] for row in rows])
        rows, scores = rows[~np.isnan(scores)], scores[~np.isnan(scores)]
        if len(rows) < _LEAST_TEXTS:
            return ScorerFindings("unknown", len(rows)), rows, scores
        lengths, words, true, lean = lengths[rows], words[rows], None, None
        plain = examine_scores(scores, lengths, words)
        if truth is not None:
            terms = correlation_terms(truth[rows], lengths)
            true, lean = mean_of(terms), mean_of(correlation_terms(scores, lengths) - terms)
        # Noise only brings a sound scorer's correlation nearer to 0.
        own = plain.correlation.value if plain.correlation else 0
        further = bool(
            lean
            and lean.clearance() > 0
            and min(abs(lean.value), own * np.sign(lean.value)) >= _SUSPECT_LEAN
        )
        bands = [
            ScoreBand(**band, median=float(np.median(scores[at])))
            for band, at in length_bands(lengths)
        ]
        probes = self._probes([texts[row] for row in rows], words, scores)
        finding = _finding(probes, own, further, is_flat=np.ptp(scores) == 0)
        figures = plain.correlation, plain.top_tenth_words, bands, probes, true, lean, further
        return ScorerFindings(finding, len(rows), *figures), rows, scores

    def _probes(self, texts: list[str], words: Ints, scores: Floats) -> list[ScoreProbe]:
        """Each doubles or halves the length."""

        def rank(own: Floats) -> Floats:
            below, through = (ordered.searchsorted(own + sign * blur) for sign in (-1, 1))
            return np.where(np.isnan(own), np.nan, (below + through) / 2 / len(ordered))

        def ranked(changed: list[str]) -> Floats:
            return rank(self._score(changed))

        # Scores that differ only by rounding tie. Probabilities near 1 differ by little more.
        ordered, finite = np.sort(scores), np.abs(scores[np.isfinite(scores)]).clip(max=1e30)
        is_single = np.array_equal(finite, finite.astype(np.float32))
        blur = (1e-6 if is_single else 1e-13) * np.median(finite) + 1e-300
        rows = np.flatnonzero(words > 1)[: int(_PER_PROBE * self._cap)]
        before, own = rank(scores[rows]), [(texts[row], int(words[row])) for row in rows]
        # Each text is joined to the next by score, so that the two are of one quality.
        order = np.argsort(before, kind="stable")
        pairs = self._rng.permuted(order[: len(order) // 2 * 2].reshape(-1, 2), axis=1)
        joined = ranked([f"{own[first][0]} {own[second][0]}" for first, second in pairs])
        padded = ranked([f"{text} {_filler(count)}" for text, count in own]) - before
        # A sound score may move towards that of the padding itself.
        alone = ranked([_filler(count) for _, count in own[:_FILLERS]]) - before[:_FILLERS]
        pull = np.nansum(alone) / max(len(alone), 1)
        mean = np.nansum(padded) / max(np.sum(~np.isnan(padded)), 1)
        shifts = {
            "repeat": ranked([f"{text} {text}" for text, _ in own]) - before,
            "join": joined - before[pairs].mean(axis=1),
            "pad": padded - np.clip(mean, min(pull, 0), max(pull, 0)),
            "crop": before - ranked([head(text, count // 2) for text, count in own]),
        }
        return [_probe(name, moves[~np.isnan(moves)]) for name, moves in shifts.items()]


def _filler(words: int) -> str:
    sentences = " ".join(_FILLER)
    return head(repeated(sentences, len(sentences.split()), words), words)


def _probe(name: str, moves: Floats) -> ScoreProbe:
    if len(moves) < _LEAST_TEXTS // 2:
        return ScoreProbe(name)
    shift = mean_of(moves)
    passed = [abs(shift.value) >= own and shift.clearance() >= own / 2 for own in LIMITS[name]]
    return ScoreProbe(name, "fail" if passed[1] else "suspect" if passed[0] else "pass", shift)


def _finding(
    probes: list[ScoreProbe], correlation: float, leans_further: bool, is_flat: bool
) -> Finding:
    """Reliance shows in a second probe too, or in a strong correlation. A join also adds content,
    so it counts only if the texts' own scores go the same way."""
    alarms = [(p, np.sign(p.shift.value)) for p in probes if p.shift and p.outcome != "pass"]
    for probe, direction in alarms:
        is_sure = probe.name == "repeat" or direction * correlation >= _PREDICTIVE
        witnesses = sum(sign == direction for _, sign in alarms) + (
            direction * correlation >= _STRONG
        )
        if probe.outcome == "fail" and is_sure and witnesses > 1:
            return "relies"
    # A judge of quality is right to dislike a text that repeats itself.
    if leans_further or any(probe.name != "repeat" or sign > 0 for probe, sign in alarms):
        return "suspected"
    shifts = [probe.shift for probe in probes if probe.shift and probe.name in ("repeat", "join")]
    is_settled = any(max(-own.low, own.high) < LIMITS["join"][1] for own in shifts)
    return "none" if is_settled and not is_flat else "unknown"
