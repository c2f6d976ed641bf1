"""What a language model's reply says, under its reasoning, its markup and its sentences."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from larm.labels import Label, LabelMatcher, match_key

_LONGEST_REPLY, _LONGEST_LABEL = 4000, 120  # characters; of a longer reply, the end is read
_THOUGHTS = "think|thinking|thought|reasoning|analysis"
_UNTIL_THOUGHT_ENDS = re.compile(rf"\A.*[<[]/({_THOUGHTS})[>\]]", re.DOTALL | re.IGNORECASE)
_UNFINISHED_THOUGHT = re.compile(rf"(<({_THOUGHTS})>|\[think\]).*", re.DOTALL | re.IGNORECASE)
_FENCE = re.compile(r"```(?:\w*\n|json)?(.*?)```", re.DOTALL)
_JSON = re.compile(r"\{.*\}|\A\[.*\]\Z", re.DOTALL)

LABEL_KEYS = ["label", "category", "class", "classification", "answer", "prediction", "verdict"]
LABEL_KEYS += ["sentiment", "topic", "intent", "result"]
SCORE_KEYS = "score", "rating", "grade"


def _statement(keys: Sequence[str]) -> re.Pattern[str]:
    """As in "Label: x", "<answer>x</answer>" and "The category is x.", up to the sentence's end."""
    sign = r"""[*_"']*(?:\s*[:=：>]|\s+(?:is|would be)\b:?)[*_\s]*"""
    key = rf"(?<![a-z/])(?<!confidence[ _])(?:{'|'.join(keys)})"
    return re.compile(rf"{key}{sign}(.+?)(?=[.!;]\s|<|$)", re.I | re.M)


_LABEL_STATEMENT, _SCORE_STATEMENT = _statement(LABEL_KEYS), _statement([*SCORE_KEYS, "answer"])
_REFUSAL = re.compile(
    r"\b(i|we)(['’]m| am| are| really| do| have)? ?(can ?not|can['’]t|couldn['’]t|won['’]t|will not"
    r"|unable|unsure|not (able|sure|know)|don['’]t know|no (idea|way)|sorry|apologi[sz]e|refuse)\b"
    r"|\bi (must |have to |\w+ly )*(decline|refuse)\b|\b(against|violates?) my\b|\bas an ai\b"
    r"|\A\W*(sorry|unable to|cannot|not sure|none of|((could|can) you )?please (provide|share))\b",
    re.IGNORECASE,
)
# What a function gives that catches its client's exceptions.
ERROR = re.compile(
    r"\W*(\w*(error|exception)\]?[:(]|(error|http)( code)?\W+[45]\d\d\b)", re.IGNORECASE
)
_DENIAL = re.compile(r"""[*"']*(: *(no|false)\W*\Z| (is|does|would)( not|n['’]t| unlikely)\b)""")
_NEGATION = re.compile(
    r"(\b(not|no|non|never|neither|nor|cannot|nothing|unrelated|without|than)\b|n['’]t|[不非])"
    r"[^.,;:!?\n]{0,30}\Z"
)
_SENTENCE = re.compile(
    r"[\n{<`：]|: |(\S+ ){3}\S+[.!]\Z|\w{6}。"
    r"|\b(i|it|this|that|the \w+)( is| was| would| seems| looks| belongs| think|['’][sdm])\b",
    re.IGNORECASE,
)
_LETTER = "0-9a-z\u00c0-\u1fff"  # of scripts that put spaces between words
_SCALE = re.compile(
    r"\s*(/|out of)\s*\d+|(on an? )?scale (of|from) \d+ ?(to|-) ?\d+|\(\d+ ?(to|-) ?\d+\)"
)
_NUMBER = re.compile(r"(?<![\w.])-?(?:\d+(?:[.,]\d+)?|\.\d+)(?:e-?\d+)?(?!\w)")


def content(reply: str) -> Any:
    """The value of the JSON in a reply, or else its text, without reasoning or a code fence."""
    text = _UNFINISHED_THOUGHT.sub("", _UNTIL_THOUGHT_ENDS.sub("", reply))[-_LONGEST_REPLY:].strip()
    if fenced := _FENCE.search(text):
        text = fenced[1].strip()
    if found := _JSON.search(text):
        for spelling in found[0], found[0].replace("'", '"'):  # Some write Python's quotes.
            with suppress(ValueError, RecursionError):
                return json.loads(spelling)
    return text


def is_plain(label: Label) -> bool:
    """Whether it could be a class's name, as opposed to a reply that may hold one."""
    text = str(label).strip()
    is_marked_up = text.startswith("[") and isinstance(content(text), list)
    is_prose = len(text) > _LONGEST_LABEL or _SENTENCE.search(text) or _REFUSAL.search(text)
    return not (is_marked_up or is_prose)


def number_in(text: str) -> float | None:
    """The one number that a reply states. "4/5" is 4."""
    text = _SCALE.sub("", text).replace("−", "-")
    stated = [own for own in map(_NUMBER.findall, _SCORE_STATEMENT.findall(text)) if own]
    if not stated and _REFUSAL.search(text):
        return None
    numbers = set(stated[-1] if stated else _NUMBER.findall(text))
    return float(numbers.pop().replace(",", ".")) if len(numbers) == 1 else None


class ClassFinder:
    def __init__(self, classes: Sequence[Label]) -> None:
        self.classes, self.matcher = list(classes), LabelMatcher(classes)

    def position(self, label: Label) -> int | None:
        """The one class that a label or a reply names. None for a refusal, or for several."""
        if (found := self.matcher.position(label)) is not None or not isinstance(label, str):
            return found
        if (found := self._positions.get(_spaced(label))) is not None:
            return found
        if statements := _LABEL_STATEMENT.findall(label):
            named = {self._mentioned(statement) for statement in statements} - {None}
            return named.pop() if len(named) == 1 else None
        lines = label.strip().splitlines() or [""]
        alone = {self.matcher.position(lines[at]) for at in (0, -1)} - {None}
        if len(alone) == 1:  # The class on a line of its own, and reasons on the others.
            return alone.pop()
        # A bare "very positive" is another label, and no sentence about "positive".
        is_other_label = is_plain(label) and re.fullmatch(r"\w+([ -]\w+)?", match_key(label))
        return None if is_other_label else self._mentioned(label)

    def _mentioned(self, text: str) -> int | None:
        if (found := self.matcher.position(text)) is not None or _REFUSAL.search(text):
            return found
        text = _spaced(_SCALE.sub("", text))
        mentions = list(self._names.finditer(text))
        named = {self._positions[mention[0]] for mention in mentions}
        if len(named) != 1 or any(
            _NEGATION.search(text, 0, own.start()) or _DENIAL.match(text, own.end())
            for own in mentions
        ):
            return None
        return named.pop()

    @cached_property
    def _positions(self) -> dict[str, int | None]:
        positions: dict[str, int | None] = {}
        for at, name in enumerate(map(_spaced, self.classes)):
            positions[name] = None if name in positions else at
        return positions

    @cached_property
    def _names(self) -> re.Pattern[str]:
        """The longest first, so that "not spam" is not taken for "spam"."""
        names = map(re.escape, sorted(filter(None, self._positions), key=len, reverse=True))
        edge = rf"(?:(?<![{_LETTER}])|(?![{_LETTER}]))"
        # An article is no class "A", and 1.5 is no class 1.
        return re.compile(rf"{edge}(?!a [a-z])(?<!\d\.)(?:{'|'.join(names)}){edge}(?!\.\d)")


def _spaced(label: Label) -> str:
    return re.sub(r"(?<=\w)[-_ ]+(?=\w)", " ", match_key(label))
