"""The decisions' compiled half: what the loop asks of them at each question, and at the end."""

from typing import NamedTuple

import numpy as np

from larm.arrays import Bools, Floats, Ints, frozen
from larm.engine.long_texts import LengthGuard
from larm.engine.probabilities import Link, sharpness_of, to_probabilities
from larm.labels import NO_LABEL
from larm.native.compiler import helper, signed
from larm.native.simd import larger

END, SURE, NO_EVIDENCE, PENDING, ALARM, UNSURE, ASKED = range(7)  # the reasons
BEST_CLASS, ALARMS, LABEL_SET, KEEP, BETWEEN = range(5)  # the kinds of decision
NO_LIMIT = 2**62
_NEVER = frozen(np.full(1, np.inf, np.float32))
_NO_VALUES = frozen(np.empty(0))
_TINY = 1e-300


class Guess(NamedTuple):
    """What a reader makes of a text so far, besides the classes' scores."""

    choice: int  # the best class
    stop_score: np.float32  # the higher, the less likely that more words change the choice
    evidence: np.float32  # how much it has found. The scores' noise falls with its root


class Cut(NamedTuple):
    """What the probabilities are compared with, by a decision that is not the best class."""

    cutoff: float = -1.0  # the probability that puts a label in the set, or keeps a text; or -1
    may_be_empty: bool = False  # a label set
    label_cutoff: float = np.inf  # without a cutoff, a text is also kept for a label this likely
    values: Floats = _NO_VALUES  # (classes,): a text is kept if their expected value is in range
    lowest: float = -np.inf
    highest: float = np.inf


class Rule(NamedTuple):
    """A decision at one tolerance."""

    kind: int
    link: Link
    marked: Bools  # (classes,): those that are watched, or kept
    default_class: int  # the answer without evidence
    thresholds: Floats = _NEVER  # of the stop score: one for each answer, or one for all
    may_stop: bool = False
    cut: Cut | None = None
    guard: LengthGuard = LengthGuard()
    most_words: int = NO_LIMIT  # a fixed cut, to compare with
    least_sureness: float = -np.inf  # below it, the answer is withheld
    # A text that fits no class may still favour one, but its best score is low.
    low_score: float = 0.0
    score_weight: float = 0.0  # of the best score's shortfall from that, in the sureness

    def stopping_at(self, thresholds: Floats) -> "Rule":
        may_stop = bool(np.isfinite(thresholds).any())
        return self._replace(thresholds=frozen(thresholds), may_stop=may_stop)

    def never_stopping(self) -> "Rule":
        return self.stopping_at(_NEVER)


@helper
def add_shifts(scores: Floats, shifts: Floats) -> None:
    for label in range(len(scores)):
        scores[label] += shifts[label]


@helper
def best_two(scores: Floats) -> tuple[int, np.float32]:
    """The best class, and its lead."""
    best = second = np.float32(-np.inf)
    choice = 0
    if len(scores) < 32:
        for label in range(len(scores)):
            score = scores[label]
            choice = label if score > best else choice
            best, second = max(best, score), max(second, min(best, score))
        return choice, best - second
    for label in range(len(scores)):
        best = larger(best, scores[label])
    first = np.int32(len(scores) - 1)
    for label in range(len(scores)):  # A search that ends early would be mispredicted.
        first = min(first, np.int32(label) if scores[label] == best else np.int32(2**30))
    choice = signed(first)
    scores[choice] = second
    for label in range(len(scores)):
        second = larger(second, scores[label])
    scores[choice] = best
    return choice, best - second


@helper
def consider(
    rule: Rule, guess: Guess, scores: Floats, share_left: float, scratch: Floats, answer: Ints
) -> float:
    """Fill in the answer that stopping now would give, and return the stop score."""
    if rule.kind not in (BEST_CLASS, ALARMS):
        return _consider_cut(rule.cut, rule, guess, scores, share_left, scratch, answer)
    answer[0] = guess.choice if guess.evidence > 0 else rule.default_class
    return float(guess.stop_score) if guess.evidence > 0 else 0.0


@helper
def _consider_cut(
    cut: Cut | None,
    rule: Rule,
    guess: Guess,
    scores: Floats,
    left: float,
    out: Floats,
    answer: Ints,
) -> float:
    if cut is None:
        return 0.0
    if rule.kind == LABEL_SET:
        return _consider_label_set(cut, rule.link, guess, scores, answer)
    if guess.evidence <= 0:
        answer[0] = 0
        return 0.0
    to_probabilities(rule.link, scores, guess.choice, guess.evidence, out)
    if rule.kind == KEEP:
        lead = _lead_of_kept(cut, rule, guess, out, answer)
    else:
        lead = _lead_in_range(cut, out, answer)
    # The less of a text is left, the less it can change.
    return float(abs(lead) * np.sqrt(guess.evidence / max(left, 0.01)))


@helper
def conclude(
    rule: Rule, guess: Guess, scores: Floats, reason: int, probabilities: Floats
) -> tuple[int, int, float]:
    """Fill in the probabilities. Returns the best class, the reason, and the sureness."""
    choice, sureness = guess.choice, -1e30
    if guess.evidence > 0:
        to_probabilities(rule.link, scores, choice, guess.evidence, probabilities)
        if not rule.link.is_exclusive:  # Each label has an offset of its own.
            for label in range(len(scores)):
                choice = label if probabilities[label] > probabilities[choice] else choice
        if rule.least_sureness > -np.inf:
            odds = probabilities[choice] / (1 + 1e-12 - probabilities[choice])
            shortfall = max(rule.low_score - scores[choice], 0.0)
            # Rounded as the cutoffs are, so that a tie with one passes.
            sureness = float(np.float32(np.log(odds + _TINY) - rule.score_weight * shortfall))
    else:
        choice = rule.default_class
        for label in range(len(scores)):
            probabilities[label] = rule.link.priors[label]
    if reason == PENDING:
        return choice, reason, sureness
    if sureness < rule.least_sureness:
        return choice, UNSURE, sureness
    if rule.kind == ALARMS and rule.marked[choice]:
        return choice, ALARM, sureness
    return choice, reason if guess.evidence > 0 else NO_EVIDENCE, sureness


@helper
def _consider_label_set(cut: Cut, link: Link, guess: Guess, scores: Floats, answer: Ints) -> float:
    """The set is safe when no label is near the cutoff. A set too large to record is not."""
    has_evidence = guess.evidence > 0
    sharpness = sharpness_of(link, guess.evidence) if has_evidence else 1.0
    cutoff = np.log(cut.cutoff / (1 - cut.cutoff))
    straightened = max(cutoff, link.bend.knee + (cutoff - link.bend.knee) / link.bend.damping)
    choice, best, second, margin, size = 0, -np.inf, -np.inf, np.inf, 0
    for label in range(len(scores)):
        if has_evidence:
            lead = scores[label] * sharpness + link.offsets[label] - straightened
        else:
            lead = np.log((link.priors[label] + _TINY) / (1 + _TINY - link.priors[label])) - cutoff
        choice = label if lead > best else choice
        best, second = max(best, lead), max(second, min(best, lead))
        margin = min(margin, abs(lead))
        if lead >= 0:
            answer[min(size, len(answer) - 1)] = label
            size += 1
    if second < 0 and not cut.may_be_empty:  # The best label stands even below the cutoff.
        answer[0], size, margin = choice, 1, min(-second, max(best, best - second))
    for at in range(size, len(answer)):
        answer[at] = NO_LABEL
    return margin / sharpness * np.sqrt(guess.evidence) if size <= len(answer) else 0.0


@helper
def _lead_of_kept(cut: Cut, rule: Rule, guess: Guess, probabilities: Floats, answer: Ints) -> float:
    kept = other = _TINY
    for label in range(len(probabilities)):
        share = probabilities[label]
        if rule.marked[label]:
            kept = kept + share if cut.cutoff >= 0 else max(kept, share)
        else:
            other = other + share if cut.cutoff >= 0 else max(other, share)
    if cut.cutoff < 0 and cut.label_cutoff < 1:
        needed = cut.label_cutoff if cut.may_be_empty else min(cut.label_cutoff, other)
        odds = kept * (1 - needed) / (needed * (1 + 1e-12 - kept))
        answer[0], lead = kept >= needed, np.log(odds)
    elif cut.cutoff < 0:
        answer[0], lead = rule.marked[guess.choice], np.log(kept / other)
    else:
        other = other if rule.link.is_exclusive else max(1 - kept, 1e-12)
        needed = (cut.cutoff + _TINY) / (1 + 1e-12 - cut.cutoff)
        answer[0], lead = kept >= cut.cutoff, np.log(kept / other) - np.log(needed)
    return float(lead)


@helper
def _lead_in_range(cut: Cut, probabilities: Floats, answer: Ints) -> float:
    value = 0.0
    for label in range(len(probabilities)):
        value += probabilities[label] * cut.values[label]
    lead = min(value - cut.lowest, cut.highest - value)
    answer[0] = lead >= 0
    return float(lead)
