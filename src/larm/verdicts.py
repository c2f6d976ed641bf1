"""What a model says about a text, and about a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias, get_args, overload

import numpy as np

from larm.arrays import Array, Floats, Ints
from larm.labels import Label

# In the order of the codes in larm.readers.loop.
Reason: TypeAlias = Literal["end", "sure", "no_evidence", "pending"]
_REASONS = np.array(get_args(Reason), object)


@dataclass(frozen=True)
class Verdict:
    """The answer for one text."""

    label: Label
    confidence: float  # the label's probability
    probabilities: tuple[float, ...]  # in the order of the model's classes
    words_read: int
    chars_read: int  # text[:chars_read] is what was read
    reason: Reason


class Verdicts(Sequence[Verdict]):
    """The answers for a batch: an array for each field, or a `Verdict` for each index."""

    def __init__(
        self,
        classes: Array,
        choices: Ints,
        probabilities: Floats,
        words_read: Ints,
        chars_read: Ints,
        reason_codes: Ints,
    ) -> None:
        self._classes, self._choices, self._reason_codes = classes, choices, reason_codes
        self.probabilities = probabilities
        self.words_read = words_read
        self.chars_read = chars_read

    @cached_property
    def labels(self) -> Array:
        return self._classes[self._choices]

    @cached_property
    def confidences(self) -> Floats:
        return self.probabilities[np.arange(len(self)), self._choices]

    @cached_property
    def reasons(self) -> Array:
        return _REASONS[self._reason_codes]

    def __len__(self) -> int:
        return len(self._choices)

    @overload
    def __getitem__(self, index: int) -> Verdict: ...
    @overload
    def __getitem__(self, index: slice) -> "Verdicts": ...
    def __getitem__(self, index: int | slice) -> "Verdict | Verdicts":
        if isinstance(index, slice):
            return Verdicts(
                self._classes,
                self._choices[index],
                self.probabilities[index],
                self.words_read[index],
                self.chars_read[index],
                self._reason_codes[index],
            )
        choice = self._choices.item(index)
        probabilities = tuple(self.probabilities[index].tolist())
        return Verdict(
            self._classes.item(choice),
            probabilities[choice],
            probabilities,
            self.words_read.item(index),
            self.chars_read.item(index),
            _REASONS[self._reason_codes[index]],
        )

    def __repr__(self) -> str:
        return f"<Verdicts for {len(self):,} texts: {np.array2string(self.labels, threshold=8)}>"
