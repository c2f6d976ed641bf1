"""What a model read of a text, and what each word did to the verdict."""

import html
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from larm.arrays import Ints
from larm.engine.loop import EVIDENCE
from larm.engine.running import Lane
from larm.labels import Label
from larm.model.contents import Contents
from larm.model.request import Request
from larm.model.verdicts import Verdict, best_first, new_verdict

_MOVERS = 5
_UNREAD_SHOWN = 600  # characters
_WHY = {
    "sure": "It stopped after {words}: it was sure enough for the tolerance.",
    "alarm": "The alarm fired after {words}.",
    "end": "It read to the end, {words}.",
    "no_evidence": "It knows no word of the text, so it answered with the classes' shares.",
}


@dataclass(frozen=True)
class Word:
    """One word that was read."""

    text: str
    start: int  # as indices into the whole text
    end: int
    probabilities: tuple[float, ...]  # after this word, in the order of the classes
    effect: float  # how far it moved the log-odds of the label against the rival, or of the labels


@dataclass(frozen=True, repr=False)
class Explanation:
    """From `Model.explain`. It prints as a summary, and shows in a notebook as coloured text."""

    text: str
    verdict: Verdict
    classes: tuple[Label, ...]
    rival: Label | None  # the runner-up when reading stopped; None if labels do not compete
    words: tuple[Word, ...]

    def to_dict(self) -> dict[str, Any]:
        """All but the text, as `larm explain --json` prints it."""
        return {
            "verdict": asdict(self.verdict),
            "classes": list(self.classes),
            "rival": self.rival,
            "words": [vars(word) | {"text": _writable(word.text)} for word in self.words],
            "summary": _writable(repr(self)),
        }

    def __repr__(self) -> str:
        verdict, by_effect = self.verdict, sorted(self.words, key=lambda word: -word.effect)
        words = f"{verdict.words_read:,} word{'s' * (verdict.words_read != 1)}"
        why = _WHY[verdict.reason].format(words=words)
        lines = [f"{verdict.label} ({verdict.confidence:.1%}). {why}"]
        sides = f"Towards {verdict.label}", f"Towards {self.rival}"
        if self.rival is None:
            given = ", ".join(map(str, verdict.labels))
            lines.append(f"Labels: {given or 'none is likely enough'}")
            sides = f"Towards {given or verdict.label}", "Against"
        for side, sign, ranked in (sides[0], 1, by_effect), (sides[1], -1, by_effect[::-1]):
            movers = [word for word in ranked[:_MOVERS] if sign * word.effect >= 0.05]
            if movers:
                listed = ", ".join(f"{word.text[:40]} ({word.effect:+.1f})" for word in movers)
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


def explain(
    request: Request, text: str, top_k: int | None = None, most_chars: int | None = None
) -> Explanation:
    """Like a stream's, its verdict has the probabilities of what was read."""
    contents = request.contents
    outcomes, probabilities = contents.runner.read_one(text, request.rule)
    verdict = new_verdict(
        contents.classes, contents.decision, outcomes[0].tolist(), probabilities[0]
    )
    shown, _, rivals = _classes_of(contents, verdict, top_k)
    words = tuple(read_again(contents, text, verdict, top_k, most_chars))
    classes = contents.classes
    rival = classes.item(rivals[0]) if rivals else None
    return Explanation(text, verdict, tuple(classes[shown].tolist()), rival, words)


def read_again(
    contents: Contents, text: str, verdict: Verdict, top_k: int | None, most_chars: int | None
) -> Iterator[Word]:
    """The verdict's words, a word at a time."""
    reader, rule = contents.reader, contents.calibration.rule(0).never_stopping()
    shown, given, rivals = _classes_of(contents, verdict, top_k)
    lane = Lane(reader, rule, reader.new_state(1, is_reused=False))
    out, start, link = lane.readings, 0, rule.link
    (level, slope, _), sides = link.temperature, np.array(given + rivals)
    signs, priors = np.repeat([1.0, -1.0], [len(given), len(rivals)]), link.priors[sides] + 1e-12
    log_odds = float(signs @ np.log(priors if rivals else priors / (1 + 2e-12 - priors)))
    offsets = link.offsets[sides]
    is_cut = most_chars is not None and most_chars < verdict.chars_read
    ends = reader.word_ends(text[: most_chars + 1 if is_cut else verdict.chars_read])  # type: ignore[operator]
    for end in ends:
        if is_cut and end > most_chars:  # type: ignore[operator]
            break
        piece, before = text[start:end], log_odds
        lane.read(piece + " ", is_final=False)
        if (evidence := out.measures.item(EVIDENCE)) > 0:
            # Not from the probabilities, whose floor would hide what follows a strong start.
            own = out.scores[0].take(sides) * (np.exp(level) * evidence**slope) + offsets
            log_odds = float(signs.dot(own if rivals else link.bend.of(own)))
        word, probabilities = piece.lstrip() or piece[-1], out.probabilities[0, shown].tolist()
        yield Word(word, end - len(word), end, tuple(probabilities), log_odds - before)
        start = end


def _classes_of(
    contents: Contents, verdict: Verdict, top_k: int | None
) -> tuple[Ints, list[int], list[int]]:
    """The positions of the classes to show, in order; of the answer; and of its rival, if any."""
    labels, probabilities = contents.classes.tolist(), np.array([verdict.probabilities])
    ranked = best_first(probabilities, np.array([labels.index(verdict.label)]), len(labels))[0]
    rivals = [] if contents.decision.target == "labels" else ranked[1:2].tolist()
    return np.sort(ranked[:top_k]), ranked[: len(verdict.labels) or 1].tolist(), rivals


def _writable(value: Any) -> Any:
    """A lone surrogate cannot be written as UTF-8."""
    return re.sub("[\ud800-\udfff]", "\ufffd", value) if isinstance(value, str) else value


def pieces(explanation: Explanation) -> Iterator[tuple[str, float | None]]:
    """The text to show, with each piece's effect from -1 to 1, or None if it was not read."""
    at, largest = 0, max([1.0, *(abs(word.effect) for word in explanation.words)])
    for word in explanation.words:
        if word.start > at:
            yield explanation.text[at : word.start], 0.0
        yield word.text, word.effect / largest
        at = word.end
    if unread := explanation.text[at : at + _UNREAD_SHOWN + 1]:
        yield unread[:_UNREAD_SHOWN] + "…" * (len(unread) > _UNREAD_SHOWN), None
