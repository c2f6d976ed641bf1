"""The one parser of what a user's model gives for a text: a label, a set of them, or a number."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

from larm.labels import Label, is_list, match_key, refuse_indicators
from larm.outside.prose import ERROR, LABEL_KEYS, SCORE_KEYS, ClassFinder, content, number_in

LIKELY = 0.5  # Where a model gives scores, a text has the labels that reach this.
_MOST_LABELS = 3  # that an answer keeps


class Answer(NamedTuple):
    labels: list[Label]  # the likeliest first; none if the call failed
    probabilities: list[float]
    error: str | None = None


class Parser:
    """Labels come out as the classes that they name, and otherwise as they were said.

    A row of probabilities is in the order of `classes`. Without those, they are 0, 1 and so on.
    """

    def __init__(self, classes: Sequence[Label] = ()) -> None:
        self.finder = ClassFinder(classes)

    def answer(self, output: Any) -> Answer:
        shares = self.shares(output)
        best = sorted((n for n in shares if shares[n] > 0), key=lambda n: -shares[n])[:_MOST_LABELS]
        # Two flags that are both set name two classes.
        if not best or sum(isinstance(shares[n], int) for n in best) > 1:
            return Answer([], [], f"{output!r:.80} is neither a label nor each class's probability")
        return Answer([*map(self._class_of, best)], [min(float(shares[n]), 1) for n in best])

    def label_set(self, output: Any) -> list[Label]:
        shares = self._shares(output, is_set=True)
        return [self._class_of(label) for label, share in shares.items() if share >= LIKELY]

    def shares(self, output: Any) -> dict[Label, float]:
        """Every label that the output gives a probability, as it was said."""
        return self._shares(output, is_set=False)

    def _class_of(self, label: Label) -> Label:
        position = self.finder.position(label) if self.finder.classes else None
        return label if position is None else self.finder.classes[position]

    def _shares(self, output: Any, is_set: bool) -> dict[Label, float]:
        given = _plain(output)
        if isinstance(given, str) and self.finder.matcher.position(given) is None:
            if ERROR.match(given) and self.finder.matcher.position("error") is None:
                return {}
            given = content(given)
            if (
                not is_set
                and isinstance(given, list)
                and len(given) > 1
                and str in map(type, given)
            ):
                return {}  # A reply's list is no ranking, as fastText's is.
        if isinstance(given, Mapping):
            return self._shares_by_name({_plain(k): _plain(v) for k, v in given.items()}, is_set)
        if not is_list(given):
            return {given: 1} if _is_label(given) else {}
        entries = [*map(_plain, given)]
        names = self.finder.classes or range(len(entries))
        is_row = len(entries) == len(names) > 1 and all(map(_is_share, entries))
        # Among several labels, 0 and 1 may be labels themselves.
        may_be_labels = is_set and all(isinstance(entry, int) for entry in entries)
        if is_row and not (may_be_labels and len(set(entries)) == len(entries)):
            return dict(zip(names, entries, strict=True))
        if is_set:
            refuse_indicators(entries, "the model's answers")
        elif len(entries) > 1 and any(isinstance(entry, float) for entry in entries):
            is_pair = isinstance(entries[0], str) and len(entries) == 2  # a label, and its score
            return self._shares(entries[0], is_set) if is_pair else {}
        elif entries and not isinstance(entries[0], Mapping):  # fastText's, the best first
            entries = entries[:1]
        return {n: own for entry in entries for n, own in self._shares(entry, is_set).items()}

    def _shares_by_name(self, fields: dict[Any, Any], is_set: bool) -> dict[Label, float]:
        named = {str(key).casefold(): value for key, value in fields.items()}
        if is_list(named.get("labels")):
            if not is_list(named.get("scores")):
                return self._shares(named["labels"], is_set)
            # A zero-shot pipeline's.
            fields, named = dict(zip(named["labels"], named["scores"], strict=False)), {}
        are_shares = all(map(_is_share, fields.values())) and all(map(_is_label, fields))
        for key in (key for key in LABEL_KEYS if key in named):
            may_be_class = key != "label" and (
                isinstance(named[key], float) or self.finder.matcher.position(key) is not None
            )
            if not (are_shares and may_be_class):
                share = named["score"] if key == "label" and _is_share(named.get("score")) else 1
                return {n: share * own for n, own in self._shares(named[key], is_set).items()}
        if are_shares:
            return fields
        if _has_failed(named):
            return {}
        if isinstance(named.get("content"), str):  # a chat message
            return self._shares(named["content"], is_set)
        if len(fields) == 1:
            return self._shares(next(iter(fields.values())), is_set)
        position = self.finder.matcher.position
        classes = {own for own in fields.values() if _is_label(own) and position(own) is not None}
        return dict.fromkeys(classes, 1) if len(classes) == 1 else {}


def read_number(output: Any) -> float | None:
    """A number, a reply or a field that states one, or the mean of a distribution over numbers."""
    given = _plain(output)
    if isinstance(given, str):
        given = None if ERROR.match(given) else content(given)
    if isinstance(given, str):
        return number_in(given)
    if isinstance(given, int | float):
        return None if math.isnan(given) else float(given)
    if is_list(given) and len(given) == 1:
        return read_number(*given)
    if isinstance(given, Mapping):
        named = {str(key).casefold(): value for key, value in given.items()}
        # A classifier's score is only its confidence in the label.
        if "label" in named and (number := read_number(named["label"])) is not None:
            return number
        for key in sorted(named, key=lambda key: key not in SCORE_KEYS):
            if key.endswith(SCORE_KEYS) and "confidence" not in key:
                return read_number(named[key])
        if _has_failed(named):
            return None
        if isinstance(named.get("content"), str):
            return read_number(named["content"])
        if len(named) == 1 and number_in(match_key(*named)) is None:
            return read_number(*named.values())
    shares = Parser().shares(given) if _holds_names(given) else {}
    values = [number_in(match_key(label)) for label in shares]
    if None in values or not (total := sum(shares.values())):
        return None
    return sum((value or 0) * p for value, p in zip(values, shares.values(), strict=True)) / total


def _has_failed(fields: dict[str, Any]) -> bool:
    return bool(fields.get("error") or fields.get("refusal"))


def _holds_names(given: Any) -> bool:
    entries = given if is_list(given) else [given]
    return all(isinstance(entry, Mapping) for entry in entries)


def _is_label(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, str | int) and value != ""


def _is_share(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1 + 1e-6


def _plain(value: Any) -> Any:
    """As Python's own types, from NumPy's, PyTorch's, pydantic's, a dataclass or an enumeration."""
    if isinstance(value, Enum):
        return value.value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    for method in "tolist", "model_dump", "_asdict":
        if hasattr(value, method):
            return getattr(value, method)()
    return value
