"""The labels of some texts, as positions among classes. A single label is a set of width 1."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from larm.arrays import Array, Bools, Ints
from larm.errors import InputError, InputTypeError
from larm.labels.columns import one_column
from larm.labels.values import (
    MOST_LABELS_OF_A_TEXT,
    Label,
    as_classes,
    checked,
    is_list,
    of_one_type,
    refuse_indicators,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NO_LABEL = -1  # pads a text's positions


@dataclass(frozen=True, eq=False)
class LabelSets:
    classes: Array
    codes: Ints  # (texts, width): each row descends without repeats, and is padded with NO_LABEL
    are_lists: bool = False  # whether a text may have several labels, or none

    @classmethod
    def of(cls, given: Any) -> Self:
        """A label for each text, or a list for each, spelt as they are. The classes are sorted.

        A missing value in the place of a single label, such as None or NaN, gives an empty set.
        """
        column = one_column(given, "labels")
        # An array keeps its type; any other iterable may be good for one pass only.
        rows: Any = np.asarray(column) if hasattr(column, "__array__") else list(column)
        if isinstance(rows, np.ndarray) and rows.dtype.kind == "f" and np.isnan(rows).any():
            # Integers beside a missing value would have become floats.
            rows = column.to_pylist() if hasattr(column, "to_pylist") else list(column)
        dtype = rows.dtype if isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf" else None
        are_lists = dtype is None and any(map(is_list, rows))
        sizes = np.fromiter(map(_size, range(len(rows)), rows), int) if are_lists else 1
        places = np.arange(len(rows)).repeat(sizes).tolist()
        labels = list(map(checked, places, chain.from_iterable(rows) if are_lists else rows))
        if are_lists and None in labels:
            raise InputError(f"a label at position {places[labels.index(None)]} is missing")
        present = [label for label in labels if label is not None]
        typed = dict(zip(present, of_one_type(present), strict=True))
        position = {label: at for at, label in enumerate(sorted(set(typed.values())))}
        code = {None: NO_LABEL} | {label: position[own] for label, own in typed.items()}
        flat = np.fromiter(map(code.__getitem__, labels), np.int32, len(labels))
        codes = _padded(flat, np.asarray(sizes)) if are_lists else flat[:, None]
        return cls(as_classes([*position], dtype), codes, are_lists)

    @classmethod
    def from_positions(cls, positions: Ints | Bools, classes: Array) -> Self:
        """One label for each text."""
        return cls(classes, positions.astype(np.int32)[:, None])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, codes=self.codes[rows])

    @property
    def single(self) -> Ints:
        """Each text's one label."""
        if self.are_lists:
            raise InputTypeError("this takes one label for each text, not multi-label data")
        return self.codes[:, 0].astype(np.int64)

    @property
    def sizes(self) -> Ints:
        """How many labels each text has."""
        return np.asarray((self.codes != NO_LABEL).sum(axis=1))

    @property
    def missing(self) -> int:
        """How many texts lack the one label that each should have."""
        return 0 if self.are_lists else int(np.count_nonzero(self.sizes == 0))

    @cached_property
    def counts(self) -> Ints:
        """How many texts have each class."""
        return np.bincount(self.codes[self.codes != NO_LABEL], minlength=len(self.classes))

    def counter(self) -> Counter[Label]:
        return +Counter(dict(zip(self.classes.tolist(), self.counts.tolist(), strict=True)))

    def have(self, label: int) -> Bools:
        return np.asarray((self.codes == label).any(axis=1))

    def table(self) -> "csr_array":
        """Ones and zeros: (texts, classes)."""
        from scipy.sparse import csr_array

        columns = self.codes[self.codes != NO_LABEL]
        parts = np.ones(len(columns), np.int64), columns, np.r_[0, self.sizes.cumsum()]
        return csr_array(parts, (len(self), len(self.classes)))

    def errors(self, other: "LabelSets") -> Ints:
        """For each text, the labels that only one of the two gives it. They share their classes."""
        return np.asarray(abs(self.table() - other.table()).sum(axis=1))

    def tolist(self) -> list[Any]:
        """A label or None for each text, or a tuple of them."""
        names = [*self.classes.tolist(), None]
        if not self.are_lists:
            return [names[at] for at in self.codes[:, 0].tolist()]
        return [tuple(names[at] for at in row[::-1] if at >= 0) for row in self.codes.tolist()]

    def among(self, classes: Array, renamed: Mapping[Label, Label | None] | None = None) -> Self:
        """The same sets as positions among other classes. A label that is not there is dropped."""
        position, own = (
            {label: at for at, label in enumerate(classes.tolist())},
            self.classes.tolist(),
        )
        names: Iterable[Label | None] = own if renamed is None else map(renamed.get, own)
        code = np.array([*(position.get(name, NO_LABEL) for name in names), NO_LABEL], np.int32)
        return replace(self, classes=classes, codes=_in_order(code[self.codes]))


def _size(position: int, labels: Any) -> int:
    if not is_list(labels):
        raise InputTypeError(
            f"some texts have a list of labels, but position {position} holds "
            f"{labels!r:.40}: give a list for each, and an empty one for none"
        )
    refuse_indicators(labels, f"the labels at position {position}")
    if len(labels) > MOST_LABELS_OF_A_TEXT:
        raise InputError(
            f"the text at position {position} has {len(labels):,} labels, and larm takes up to "
            f"{MOST_LABELS_OF_A_TEXT}: check that these are labels"
        )
    return len(labels)


def _padded(flat: Ints, sizes: Ints) -> Ints:
    """Lists that were laid end to end, as rows."""
    codes = np.full((len(sizes), sizes.max(initial=1)), NO_LABEL, np.int32)
    codes[np.arange(codes.shape[1]) < sizes[:, None]] = flat
    return _in_order(codes)


def _in_order(codes: Ints) -> Ints:
    codes.sort(axis=1)
    codes[:, 1:][codes[:, 1:] == codes[:, :-1]] = NO_LABEL
    return -np.sort(-codes, axis=1)
