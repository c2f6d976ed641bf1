"""What a model read of a text, and what each word did to the answer."""

import html
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from larm.arrays import Ints
from larm.engine.loop import CHOICE, EVIDENCE, Readings
from larm.engine.running import Lane
from larm.labels import Label
from larm.model.request import Request
from larm.model.verdicts import Verdict, Verdicts, best_first
from larm.text.texts import as_texts

_MOVERS = 5
_UNREAD_SHOWN = 600  # characters
_WHY = {
    "sure": "It stopped after {words}: it was sure enough for the tolerance.",
    "alarm": "The alarm fired after {words}.",
    "end": "It read to the end, {words}.",
    "unsure": "It read {words}, and is too doubtful for the precision.",
    "no_evidence": "It knows no word of the text, so it answered as it does without one.",
}


@dataclass(frozen=True)
class Word:
    """One word that was read."""

    text: str
    start: int  # as indices into the whole text
    end: int
    probabilities: tuple[float, ...]  # after this word, in the order of the classes
    # What it adds to a score, or to the log-odds: of the label against the rival, or of the labels.
    effect: float


@dataclass(frozen=True, repr=False)
class Explanation:
    """From `Model.explain`. It prints as a summary, and shows in a notebook as coloured text."""

    text: str
    verdict: Verdict  # Like a stream's, it has the probabilities of what was read.
    classes: tuple[Label, ...]
    rival: Label | None  # the runner-up when reading stopped; None if labels do not compete
    words: tuple[Word, ...]
    score: float | None = None  # a score model's, whose verdict has no label

    @property
    def _before(self) -> float:
        """The base that a score's effects add to."""
        return (self.score or 0) - sum(word.effect for word in self.words)

    def to_dict(self) -> dict[str, Any]:
        """All but the text, as `larm explain --json` prints it."""
        return {
            "verdict": asdict(self.verdict),
            "classes": list(self.classes),
            "rival": self.rival,
            **({} if self.score is None else {"score": self.score, "score_before": self._before}),
            "words": [vars(word) | {"text": _writable(word.text)} for word in self.words],
            "summary": _writable(repr(self)),
        }

    def __repr__(self) -> str:
        verdict, by_effect = self.verdict, sorted(self.words, key=lambda word: -word.effect)
        words = f"{verdict.words_read:,} word{'s' * (verdict.words_read != 1)}"
        why, least, digits = _WHY[verdict.reason].format(words=words), 0.05, ".1f"
        label = "Unsure" if verdict.label is None else verdict.label
        lines = [f"{label} ({verdict.confidence:.1%}). {why}"]
        sides = (
            f"Towards {'the likeliest class' if verdict.label is None else label}",
            f"Towards {self.rival}",
        )
        if self.score is not None:
            lines, sides = [f"Score {self.score:.4g}. {why}"], ("Raised by", "Lowered by")
            least, digits = 0.05 * _largest_effect(self), ".3g"
        elif self.rival is None:
            given = ", ".join(map(str, verdict.labels))
            lines.append(f"Labels: {given or 'none is likely enough'}")
            sides = f"Towards {given or verdict.label}", "Against"
        for side, sign, ranked in (sides[0], 1, by_effect), (sides[1], -1, by_effect[::-1]):
            if movers := [word for word in ranked[:_MOVERS] if sign * word.effect >= least]:
                listed = ", ".join(f"{word.text[:40]} ({word.effect:+{digits}})" for word in movers)
                lines.append(f"{side}: {listed}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        spans = []
        for piece, strength in pieces(self):
            if strength is None:
                style = "opacity:.45"
            else:
                colour = "13,148,136" if strength > 0 else "234,88,12"
                style = f"background:rgba({colour},{0.55 * abs(strength):.2f});border-radius:3px"
            spans.append(f'<span style="{style}">{html.escape(piece)}</span>')
        paragraphs = html.escape(repr(self)), "".join(spans)
        page = "".join(f'<p style="white-space:pre-wrap">{p}</p>' for p in paragraphs)
        return str(_writable(page))


class Explainer:
    """Reads a text for its verdict, and then again a word at a time.

    With `top_k`, only the best classes are shown, and every label that was given.
    """

    def __init__(self, request: Request, text: str, top_k: int | None = None) -> None:
        self._contents, self._text = request.contents, text
        classes, decision = request.contents.classes, request.contents.decision
        outcomes, probabilities = (
            np.array([found]) for found in request.contents.runner.read_one(text, request.rule)
        )
        self.verdicts = Verdicts(classes, decision, outcomes, probabilities)
        verdict = self.verdicts[0]
        ranked = best_first(probabilities, outcomes[:, CHOICE], len(classes))[0]
        self._given = ranked[: len(verdict.labels) or 1].tolist()
        self._rivals = ranked[1:2].tolist() if decision.target == "label" else []
        self._shown: Ints = np.sort(ranked[: top_k and max(top_k, len(self._given))])
        score = None
        if decision.target == "score":
            score, self._shown = float(probabilities[0] @ classes), self._shown[:0]
            verdict = replace(verdict, label=None, confidence=1.0, probabilities=(), labels=())
        rival = classes.item(self._rivals[0]) if self._rivals else None
        shown = tuple(classes[self._shown].tolist())
        self.outline = Explanation(text, verdict, shown, rival, (), score)  # without the words

    @property
    def score_fields(self) -> dict[str, float]:
        """As in `Explanation.to_dict`, also if only some words are explained."""
        score = self.outline.score
        return {} if score is None else {"score": score, "score_before": self._value(None)}

    def explanation(self) -> Explanation:
        return replace(self.outline, words=tuple(self.words()))

    def words(self, most_chars: int | None = None) -> Iterator[Word]:
        """All that were read. Of more than `most_chars`, the first, or those before an alarm."""
        contents, text, verdict = self._contents, self._text, self.outline.verdict
        reader, rule = contents.reader, contents.calibration.rule(0).never_stopping()
        lane = Lane(reader, rule, reader.new_state(1, is_reused=False))
        start, stop, value = 0, verdict.chars_read, self._value(None)
        if most_chars is None or stop <= most_chars:
            ends = reader.word_ends(text[:stop])
        elif verdict.reason == "alarm":
            first = stop - most_chars  # It may lie inside a word, which is left out.
            start, *ends = [first + end for end in reader.word_ends(text[first:stop])]
            lane.read(text[:start] + " ", is_final=False)
            value = self._value(lane.readings)
        else:
            ends = [end for end in reader.word_ends(text[: most_chars + 1]) if end <= most_chars]
        for end in ends:
            piece, before = text[start:end], value
            lane.read(piece + " ", is_final=False)
            value, word = self._value(lane.readings), piece.lstrip() or piece[-1]
            probabilities = tuple(lane.readings.probabilities[0, self._shown].tolist())
            yield Word(word, end - len(word), end, probabilities, value - before)
            start = end

    def _value(self, readings: Readings | None) -> float:
        """What the effects are changes of."""
        link, sides = self._contents.calibration.link, self._given + self._rivals
        evidence = readings.measures.item(EVIDENCE) if readings else 0
        if self.outline.score is not None:
            return self._part_of_score(readings, evidence)
        if readings and evidence > 0:
            # Not from the probabilities, whose doubt would hide what follows a strong start.
            level, slope, _ = link.temperature
            own = (
                readings.scores[0, sides] * (np.exp(level) * evidence**slope) + link.offsets[sides]
            )
            own = own if self._rivals else link.bend.of(own)
        else:
            priors = link.priors[sides] + 1e-12
            own = np.log(priors if self._rivals else priors / (1 + 2e-12 - priors))
        return float(own[0] - own[1] if self._rivals else own.sum())

    def _part_of_score(self, readings: Readings | None, mass: float) -> float:
        """The base, and what the words so far add in the whole text: their weights over the root
        of its mass. The score of an opening alone would give the first word all the credit."""
        link, classes = self._contents.calibration.link, self._contents.classes
        if self._whole_mass <= 0:
            return float(link.priors @ classes)
        place = np.diff(self._contents.reader.tensors["bias"]) * np.exp(link.temperature.level)
        base = classes[0] + np.ptp(classes) * float(place[0] + link.offsets[1])
        score = readings.probabilities[0] @ classes if readings else base
        return float(base + (score - base) * (mass / self._whole_mass) ** 0.5)

    @cached_property
    def _whole_mass(self) -> float:
        rule = self._contents.calibration.rule(0)
        readings = self._contents.runner.read(as_texts([self._text]), rule, 1)
        return float(readings.measures.item(EVIDENCE))


def _writable(value: Any) -> Any:
    """A lone surrogate cannot be written as UTF-8."""
    return re.sub("[\ud800-\udfff]", "\ufffd", value) if isinstance(value, str) else value


def _largest_effect(explanation: Explanation) -> float:
    """Small log-odds stay faint. A score has no natural unit."""
    least = 1.0 if explanation.score is None else 1e-300
    return max([least, *(abs(word.effect) for word in explanation.words)])


def pieces(explanation: Explanation) -> Iterator[tuple[str, float | None]]:
    """The text to show, with each piece's effect from -1 to 1, or None if it was not read."""
    at, largest = 0, _largest_effect(explanation)
    for word in explanation.words:
        if word.start > at:
            yield explanation.text[at : word.start], 0.0
        yield word.text, word.effect / largest
        at = word.end
    if unread := explanation.text[at : at + _UNREAD_SHOWN + 1]:
        yield unread[:_UNREAD_SHOWN] + "…" * (len(unread) > _UNREAD_SHOWN), None
