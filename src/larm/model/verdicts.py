"""What a model says about a text, and about a batch."""

import operator
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, get_args, overload

import numpy as np

from larm.arrays import Array, Floats, Ints, as_row
from larm.engine.decisions import Decision
from larm.engine.loop import CHARS_READ, CHOICE, REASON, WORDS_READ
from larm.engine.rule import UNSURE
from larm.errors import InputError
from larm.labels import Label
from larm.text.texts import Texts

# In the order of the codes in larm.engine.rule.
Reason: TypeAlias = Literal["end", "sure", "no_evidence", "pending", "alarm", "unsure", "asked"]
REASONS: tuple[Reason, ...] = get_args(Reason)
_PROBABILITIES_AT_ONCE = 1 << 20


class _Fields:
    """Gives access to the real dictionary, which a verdict fills before it shows it."""


_fields_of: Callable[[Any], dict[str, Any]] = vars(_Fields)["__dict__"].__get__
_set_fields: Callable[[Any, dict[str, Any]], None] = vars(_Fields)["__dict__"].__set__


@dataclass(frozen=True)
class Verdict(_Fields):
    """The answer for one text."""

    label: Label | None  # the best one; None if the reason is "unsure"
    confidence: float  # the best label's probability where reading stopped
    probabilities: tuple[float, ...]  # in the order of the model's classes
    words_read: int
    chars_read: int  # text[:chars_read] is what was read
    reason: Reason
    labels: tuple[Label, ...]  # all that apply, best first

    if not TYPE_CHECKING:  # The rest of the text is read only if the probabilities are wanted.

        @property
        def __dict__(self) -> dict[str, Any]:
            held = _fields_of(self)
            if source := held.get("_source"):
                verdicts, row = source
                held["probabilities"] = tuple(verdicts._probabilities_at(row).tolist())
                held.pop("_source", None)
            return held

        def __getattr__(self, name: str) -> tuple[float, ...]:
            if name != "probabilities":
                raise AttributeError(f"a Verdict has no {name!r}")
            return vars(self)[name]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)


def new_verdict(
    classes: Array,
    decision: Decision,
    outcome: list[int],
    at_stop: "Floats | array[float]",
    source: tuple["Verdicts", int] | None = None,
) -> Verdict:
    """With a source, the probabilities are fetched from that row when they are wanted."""
    choice, words_read, chars_read, reason = outcome
    if reason == UNSURE:
        label, labels = None, tuple[Label, ...]()
    else:
        label = classes.item(choice)
        labels = (label,)
        if decision.gives_sets:
            labels = decision.label_set(classes, choice, np.asarray(at_stop))
    fields = {
        "label": label,
        "confidence": float(at_stop[choice]),
        "_source" if source else "probabilities": source or tuple(at_stop.tolist()),
        "words_read": words_read,
        "chars_read": chars_read,
        "reason": REASONS[reason],
        "labels": labels,
    }
    verdict = object.__new__(Verdict)  # A frozen class's own constructor takes five times as long.
    _set_fields(verdict, fields)
    return verdict


class Deferred(NamedTuple):
    """Texts that are read again if their probabilities are wanted."""

    texts: Texts | list[str]
    read: Callable[[Any], "Verdicts"]

    def part(self, rows: slice) -> "Deferred":
        return Deferred(self.texts[rows], self.read)

    def verdicts(self) -> "Verdicts":
        return self.read(self.texts)


class Verdicts(Sequence[Verdict]):
    """The answers for a batch: an array for each field, or a `Verdict` for each index.

    The probabilities are those of whole texts, unless the call named a tolerance. The other fields
    describe the stop.
    """

    _whole: "Deferred | Verdicts | None" = None
    _confidences: Floats | None = None
    _asked = 0  # how many single verdicts have fetched their probabilities

    def __init__(
        self,
        classes: Array,
        decision: Decision,
        outcomes: Ints,
        at_stop: Floats | Deferred,  # the probabilities, deferred if they would fill the memory
        whole: "Deferred | Verdicts | None" = None,  # where they come from, if not from the stop
        confidences: Floats | None = None,
    ) -> None:
        self._classes, self._decision, self._outcomes = classes, decision, outcomes
        self._probabilities, self._whole, self._confidences = at_stop, whole, confidences
        self._labels: Array | None = None

    @property
    def labels(self) -> Array:
        if self._labels is None:  # Before Python 3.12, cached_property takes a lock.
            labels, reasons = (
                self._classes.take(self._outcomes[:, CHOICE]),
                self._outcomes[:, REASON],
            )
            has_unsure = reasons.item() == UNSURE if len(reasons) == 1 else UNSURE in reasons
            if has_unsure:
                labels = labels.astype(object)
                labels[reasons == UNSURE] = None
            self._labels = labels
        return self._labels

    @cached_property
    def label_sets(self) -> list[tuple[Label, ...]]:
        """All the labels of each text, best first."""
        classes, label_set = self._classes, self._decision.label_set
        return [
            () if reason == UNSURE else label_set(classes, choice, probabilities)
            for block in blocks(self)
            for (choice, reason), probabilities in zip(
                block._outcomes[:, [CHOICE, REASON]].tolist(), block._stopped(), strict=True
            )
        ]

    @property
    def confidences(self) -> Floats:
        if self._confidences is None:
            self._confidences = self._stopped()[np.arange(len(self)), self._outcomes[:, CHOICE]]
        return self._confidences

    @property
    def probabilities(self) -> Floats:
        """(texts, classes), in the order of the model's classes."""
        return self._finished()._stopped()

    @property
    def words_read(self) -> Ints:
        return self._outcomes[:, WORDS_READ]

    @property
    def chars_read(self) -> Ints:
        return self._outcomes[:, CHARS_READ]

    @cached_property
    def reasons(self) -> Array:
        return np.array(REASONS, object)[self._outcomes[:, REASON]]

    def top(self, k: int) -> tuple[Array, Floats]:
        """Each text's k best labels and their probabilities: (texts, k), best first.

        A model with fewer classes gives them all.
        """
        if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
            raise InputError(f"k must be a whole number, 1 or more, not {k!r}")
        k, whole = min(k, len(self._classes)), self._finished()
        if k == 1:
            return self._classes[whole._outcomes[:, [CHOICE]]], whole.confidences[:, None]
        positions, shares, done = np.empty((len(self), k), int), np.empty((len(self), k)), 0
        for block in blocks(whole):
            rows, done = slice(done, done + len(block)), done + len(block)
            positions[rows] = best_first(block.probabilities, block._outcomes[:, CHOICE], k)
            shares[rows] = np.take_along_axis(block.probabilities, positions[rows], axis=1)
        return self._classes[positions], shares

    def __len__(self) -> int:
        return len(self._outcomes)

    @overload
    def __getitem__(self, index: int) -> Verdict: ...
    @overload
    def __getitem__(self, index: slice) -> "Verdicts": ...
    def __getitem__(self, index: int | slice) -> "Verdict | Verdicts":
        if isinstance(index, slice):
            parts = (
                held.part(index)
                if isinstance(held, Deferred)
                else held
                if held is None
                else held[index]
                for held in (self._probabilities, self._whole, self._confidences)
            )
            return Verdicts(self._classes, self._decision, self._outcomes[index], *parts)  # type: ignore[arg-type]
        outcome, at_stop = self._outcomes[index].tolist(), self._probabilities
        row = self._only(index)._stopped()[0] if isinstance(at_stop, Deferred) else at_stop[index]
        source = None if self._whole is None else (self, index)
        return new_verdict(self._classes, self._decision, outcome, row, source)

    def __iter__(self) -> Iterator[Verdict]:
        for block in blocks(self):
            rows = zip(block._outcomes.tolist(), block._stopped(), strict=True)
            for at, (outcome, row) in enumerate(rows):
                source = None if self._whole is None else (block, at)
                yield new_verdict(self._classes, self._decision, outcome, row, source)

    def __getstate__(self) -> dict[str, Any]:
        self._stopped(), self._finished()  # The texts stay behind.
        return vars(self)

    def __repr__(self) -> str:
        return f"<Verdicts for {len(self):,} texts: {np.array2string(self.labels, threshold=8)}>"

    def _stopped(self) -> Floats:
        if isinstance(found := self._probabilities, Deferred):
            self._probabilities = found = found.verdicts()._stopped()
        return found

    def _finished(self) -> "Verdicts":
        if isinstance(found := self._whole, Deferred):
            self._whole = found = found.verdicts()
        return self if found is None else found

    def _only(self, index: int) -> "Verdicts":
        return self[index : index + 1 or None]

    def _probabilities_at(self, index: int) -> Floats:
        """One text is read alone. Whoever asks for a second is likely to ask for all."""
        self._asked += 1
        is_alone = self._asked == 1 or len(self) * len(self._classes) > _PROBABILITIES_AT_ONCE
        row: Floats = self._only(index).probabilities[0] if is_alone else self.probabilities[index]
        return row


class OneVerdict(Verdicts):
    """A batch of one text. It makes arrays only if they are wanted, for each outlasts reading."""

    _labels = None

    def __init__(
        self,
        about: tuple[Array, Decision, Callable[[Any], Verdicts] | None],  # the last reads whole
        text: str,
        reading: tuple[list[int], "array[float]"],
    ) -> None:
        self._classes, self._decision, self._read_whole = about
        self._text, (self._outcome, self._at_stop) = text, reading

    @cached_property
    def _probabilities(self) -> Floats:  # type: ignore[override]
        return as_row(self._at_stop)

    @cached_property
    def _outcomes(self) -> Ints:  # type: ignore[override]
        return np.array([self._outcome])

    @cached_property
    def _whole(self) -> Deferred | None:  # type: ignore[override]
        return self._read_whole and Deferred([self._text], self._read_whole)

    @property
    def labels(self) -> Array:
        if self._outcome[REASON] == UNSURE:
            return super().labels
        return self._classes[(choice := self._outcome[CHOICE]) : choice + 1].copy()

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: Any) -> Any:
        if type(index) is not int or index:
            return super().__getitem__(index)
        return new_verdict(self._classes, self._decision, self._outcome, self._at_stop, (self, 0))

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self[:], slice(None))


def blocks(verdicts: Verdicts) -> Iterator[Verdicts]:
    """Parts whose probabilities fit in memory."""
    size = max(1, _PROBABILITIES_AT_ONCE // len(verdicts._classes))
    return (verdicts[start : start + size] for start in range(0, len(verdicts), size))


def best_first(probabilities: Floats, choices: Ints, k: int) -> Ints:
    """Each row's k likeliest classes. The choice comes first, also in a tie or without evidence."""
    ranks = -probabilities
    ranks[np.arange(len(ranks)), choices] = -np.inf
    best = np.sort(np.argpartition(ranks, k - 1, axis=1)[:, :k], axis=1)
    order = np.argsort(np.take_along_axis(ranks, best, axis=1), axis=1, kind="stable")
    return np.take_along_axis(best, order, axis=1)
