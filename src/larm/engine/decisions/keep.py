from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from larm.arrays import Array, Floats, Ints, frozen
from larm.engine.decisions.base import Decision, marked
from larm.engine.decisions.best_class import BestClass
from larm.engine.decisions.label_set import LabelSet
from larm.engine.loop import Trace
from larm.engine.probabilities import Link
from larm.engine.rule import BETWEEN, KEEP, Cut, Rule
from larm.engine.thresholds import CLASS_TOLERANCES, allowed_losses, first_stops, rows_needed


class _KeepOrDrop(Decision):
    """The answer is 1 to keep a text and 0 to drop it. It looks at how much text is left."""

    guards_length = False
    refusals = {"precision": "it was calibrated to keep or drop"}

    def thresholds(self, trace: Trace, is_loss: Array, reference: Ints, classes: int) -> Floats:
        """With too few kept texts to bound the loss among them, none is dropped early."""
        thresholds = super().thresholds(trace, is_loss, reference, 2)
        is_kept = reference[:, 0] == 1
        for level, tolerance in enumerate(self.tolerances[1:], 1):
            if rows_needed(CLASS_TOLERANCES * tolerance) > is_kept.sum():
                thresholds[level, 0] = np.inf
            # A text that is not dropped early reads on, and may then be kept in error.
            is_lost = is_loss[first_stops(trace, thresholds[level])]
            if any(
                lost.sum() > max(0, int(allowed_losses(np.array(len(lost)), min(share, 1))))
                for lost, share in (
                    (is_lost, tolerance),
                    (is_lost[is_kept], CLASS_TOLERANCES * tolerance),
                )
            ):
                thresholds[level] = thresholds[level - 1]
        return thresholds


@dataclass(frozen=True)
class Keep(_KeepOrDrop):
    """A text is kept for having one of some labels, or for their probability."""

    kept: tuple[int, ...]  # positions among the classes
    min_score: float | None  # of their summed probability. None keeps if one of them is given
    among: LabelSet | None = None  # a multi-label model's own decision

    name = "keep"
    kind = KEEP
    gives_sets = True

    def rule(self, link: Link) -> Rule:
        cut = Cut(-1.0 if self.min_score is None else float(self.min_score))
        if self.among:
            cut = cut._replace(label_cutoff=self.among.cutoff, may_be_empty=self.among.may_be_empty)
        return super().rule(link)._replace(marked=marked(self.kept, link), cut=cut)

    def label_set(self, classes: Array, choice: int, probabilities: Floats) -> tuple[Any, ...]:
        return (self.among or BestClass()).label_set(classes, choice, probabilities)

    def to_stored(self) -> dict[str, Any]:
        among = self.among and self.among.to_stored()
        return {"kept": self.kept, "min_score": self.min_score, "among": among}

    @classmethod
    def from_stored(cls, classes: int, kept: Any, min_score: Any, among: Any = None) -> Self:
        if not set(kept) <= set(range(classes)) or not 0 <= (min_score or 0) <= 1:
            raise ValueError("what it keeps is out of range")
        among = None if among is None else LabelSet.from_stored(classes, **among)
        return cls(tuple(map(int, kept)), min_score, among)


@dataclass(frozen=True)
class Between(_KeepOrDrop):
    """A text is kept if the expected value of its classes lies in a range."""

    values: tuple[float, ...]  # one for each class
    min_score: float | None
    max_score: float | None

    name = "between"
    kind = BETWEEN

    def rule(self, link: Link) -> Rule:
        cut = Cut(
            values=frozen(np.array(self.values, np.float64)),
            lowest=-np.inf if self.min_score is None else float(self.min_score),
            highest=np.inf if self.max_score is None else float(self.max_score),
        )
        return super().rule(link)._replace(cut=cut)

    def to_stored(self) -> dict[str, Any]:
        return {"values": self.values, "min_score": self.min_score, "max_score": self.max_score}

    @classmethod
    def from_stored(cls, classes: int, values: Any, min_score: Any, max_score: Any) -> Self:
        if len(values) != classes:
            raise ValueError("its values do not fit its classes")
        return cls(tuple(map(float, values)), min_score, max_score)
