"""Labels: their values, their sets, when two are one, and which are no class."""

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
