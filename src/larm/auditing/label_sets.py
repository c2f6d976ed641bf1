"""Texts with several labels each. The audit asks about each label against its absence."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from larm.arrays import Array, Bools, Ints
from larm.labels import NO_LABEL, Label


class LabelSets:
    """Some texts' labels, as positions among the classes."""

    def __init__(self, sets: Sequence[frozenset[int]]) -> None:
        self.sets = sets
        self._rows: dict[int, list[int]] = {}
        for row, labels in enumerate(sets):
            for label in labels:
                self._rows.setdefault(label, []).append(row)

    def __len__(self) -> int:
        return len(self.sets)

    def __getitem__(self, rows: Any) -> "LabelSets":
        return LabelSets([self.sets[row] for row in rows])

    def count(self, label: int) -> int:
        return len(self._rows.get(label, ()))

    def have(self, label: int) -> Bools:
        have = np.zeros(len(self), bool)
        have[self._rows.get(label, [])] = True
        return have

    def splitting(self, least: int) -> list[int]:
        """The labels that so many texts have, and so many lack."""
        return [at for at in sorted(self._rows) if least <= self.count(at) <= len(self) - least]


def as_sets(labels: Ints) -> LabelSets:
    return LabelSets([frozenset(row) - {NO_LABEL} for row in labels.tolist()])


def rows_with(labels: Array, label: Label) -> Bools:
    """`labels` holds a label for each text, or a frozenset of them."""
    if isinstance(labels[0], frozenset):
        return np.array([label in own for own in labels])
    return np.asarray(labels == label)
