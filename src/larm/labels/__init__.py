"""Labels: their values, their sets, when two are one, and which are no class."""

from collections import Counter
from itertools import chain
from typing import Any

from larm.arrays import Array, Ints
from larm.errors import InputError, warn
from larm.labels.cleaning import Cleaning, cleaned, listed, matched
from larm.labels.columns import Columns, check_count, one_column
from larm.labels.matching import LABEL_PREFIX, LabelMatcher, match_key
from larm.labels.sets import NO_LABEL, LabelSets
from larm.labels.values import (
    MOST_CLASSES,
    MOST_LABELS_OF_A_TEXT,
    Label,
    as_classes,
    check_class_count,
    from_json,
    is_list,
    of_one_type,
    refuse_indicators,
    to_json,
    without_point,
)

__all__ = [
    "LABEL_PREFIX",
    "MOST_CLASSES",
    "MOST_LABELS_OF_A_TEXT",
    "NO_LABEL",
    "Cleaning",
    "Columns",
    "Label",
    "LabelMatcher",
    "LabelSets",
    "as_classes",
    "check_class_count",
    "check_count",
    "cleaned",
    "from_json",
    "is_list",
    "listed",
    "match_key",
    "matched",
    "of_one_type",
    "one_column",
    "refuse_indicators",
    "to_json",
    "without_point",
]


def encode(given: Any) -> tuple[Array, Ints]:
    classes, labels = encode_any(given)
    return classes, LabelSets(classes, labels.reshape(len(labels), -1), labels.ndim > 1).single


def encode_any(given: Any, are_all_classes: bool = True) -> tuple[Array, Ints]:
    labels = LabelSets.of(given)
    if not labels.are_lists and not labels.sizes.all():
        raise InputError(f"the label at position {labels.sizes.argmin()} is missing")
    if len(labels.classes) and are_all_classes:
        check_class_count(labels.classes.tolist(), int(labels.counts.sum()))
    return labels.classes, labels.codes if labels.are_lists else labels.single


def match_labels(given: list[Any], classes: list[Label]) -> list[Any]:
    """A file's labels, or tuples of them, as a model's own. Those that the model lacks stay."""
    are_lists, matcher = any(map(is_list, given[:1])), LabelMatcher(classes)
    counts = Counter(chain.from_iterable(given) if are_lists else given)
    positions = {label: matcher.position(label) for label in counts}
    if unseen := Counter({label: counts[label] for label, at in positions.items() if at is None}):
        listed = ", ".join(f"{label!r} ({count:,})" for label, count in unseen.most_common(10))
        what = "labels are ones" if are_lists else "rows have labels"
        warn(f"{unseen.total():,} {what} that the model never saw, and count as errors: {listed}")
    own = {label: label if at is None else classes[at] for label, at in positions.items()}
    return [tuple(map(own.get, row)) if are_lists else own[row] for row in given]
