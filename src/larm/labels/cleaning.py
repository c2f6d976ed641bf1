"""From labels as people saved them to classes: spellings are merged, and placeholders skipped."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from larm.arrays import Array, Ints
from larm.errors import notice, warn
from larm.labels.matching import LabelMatcher, bare, match_key
from larm.labels.placeholders import find_placeholders
from larm.labels.sets import LabelSets
from larm.labels.values import Label, as_classes, of_one_type

_MOST_NAMED = 5


class Cleaning(NamedTuple):
    """It rests on the labels' counts alone, so it serves rows that the memory cannot hold."""

    classes: Array
    class_of: dict[Label, Label | None]  # None for what is no label

    @classmethod
    def of(cls, counts: Counter[Label]) -> Self:
        """The classes are what is left, each under its commonest spelling."""
        skipped = set(find_placeholders(counts).sure)
        spellings = defaultdict[str, Counter[Label]](Counter)
        typed = dict(zip(counts, of_one_type([*counts]), strict=True))
        keys = {label: match_key(own) for label, own in typed.items()}
        for label in counts.keys() - skipped:
            spellings[keys[label]][typed[label]] += counts[label]
        names = {key: _commonest(own) for key, own in spellings.items()}
        class_of = {label: names.get(key) for label, key in keys.items()}
        return cls(as_classes(sorted(names.values())), class_of)

    @classmethod
    def stated(cls, counts: Counter[Label], classes: Array) -> Self:
        """Rows with any other label are skipped."""
        names, matcher = [*classes.tolist(), None], LabelMatcher(classes.tolist())
        found = {label: matcher.position(label) for label in counts}
        return cls(classes, {label: names[-1 if at is None else at] for label, at in found.items()})

    def apply(self, labels: LabelSets) -> tuple[LabelSets, Ints]:
        """The sets of the rows that have a label, and which those are. A list may be empty."""
        classes = self.classes
        if labels.classes.dtype != object and {*map(repr, classes.tolist())} <= {
            *map(repr, labels.classes.tolist())
        }:
            classes = classes.astype(labels.classes.dtype)  # An array's numbers keep their width.
        cleaned = labels.among(classes, self.class_of)
        rows = np.flatnonzero((cleaned.sizes > 0) | (labels.are_lists & (labels.sizes == 0)))
        return cleaned[rows], rows

    def announce(self, counts: Counter[Label], missing: int = 0) -> None:
        """One line on what was merged or skipped, if anything."""
        skipped = Counter({repr(n): c for n, c in counts.items() if self.class_of[n] is None})
        skipped["missing"] = missing
        merged = Counter[str]()
        for label, count in counts.items():
            if (name := self.class_of[label]) is not None and str(name) != str(label):
                merged[f"{label!r:.40} as {name!r:.40}"] = count
        parts = [
            sentence.format(own.total(), listed(own))
            for sentence, own in (
                ("merged {:,} in other spellings: {}", merged),
                ("skipped {:,} that name no class: {}", +skipped),
            )
            if own
        ]
        if parts:
            notice(f"Among the labels, {'; and '.join(parts)}")


def cleaned(labels: LabelSets, classes: Array | None = None) -> tuple[LabelSets, Ints]:
    """The clean sets of the rows that have a label, and which rows those are."""
    counts = labels.counter()
    cleaning = Cleaning.of(counts) if classes is None else Cleaning.stated(counts, classes)
    cleaning.announce(counts, labels.missing)
    return cleaning.apply(labels)


def matched(given: Any, classes: Array) -> tuple[LabelSets, Ints]:
    """True labels among a model's classes, and the rows that have one.

    Labels that the model lacks become further classes, after its own.
    """
    labels, known = LabelSets.of(given), classes.tolist()
    counts = labels.counter()
    class_of = Cleaning.stated(counts, classes).class_of
    unseen = Counter({label: counts[label] for label, own in class_of.items() if own is None})
    sure, doubtful = find_placeholders({*known, *unseen})
    for label in (*sure, *doubtful):
        del unseen[label]
    if unseen:
        what = "labels are ones" if labels.are_lists else "rows have labels"
        named = listed({repr(label): count for label, count in unseen.items()})
        warn(f"{unseen.total():,} {what} that the model never saw, and count as errors: {named}")
        classes = np.array([*known, *unseen], object)
    cleaning = Cleaning(classes, class_of | {label: label for label in unseen})
    cleaning.announce(
        Counter({n: c for n, c in counts.items() if class_of[n] is None}), labels.missing
    )
    return cleaning.apply(labels)


def listed(counts: Mapping[str, int]) -> str:
    named = [f"{name:.90} ({count:,})" for name, count in Counter(counts).most_common(_MOST_NAMED)]
    return ", ".join(named) + f" and {len(counts) - _MOST_NAMED:,} more" * (
        len(counts) > _MOST_NAMED
    )


def _commonest(spellings: Counter[Label]) -> Label:
    """A tie goes to the plainest, so that the order of the rows does not matter."""
    return max(spellings, key=lambda n: (spellings[n], bare(str(n)) == n, -len(str(n)), str(n)))
