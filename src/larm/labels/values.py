"""What a label may be. It keeps its value and its type through training and a save."""

import math
import re
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np

from larm.arrays import Array
from larm.errors import InputError, InputTypeError

Label: TypeAlias = str | int | float | bool
MOST_CLASSES, MOST_LABELS_OF_A_TEXT = 50_000, 250
FEW_CLASSES, _MANY_CLASSES, _LONG_LABEL = 100, 2000, 150
_TYPES = str, int, float, bool
_LISTS = list, tuple, set, frozenset, np.ndarray
_MISSING = "None", "nan", "<NA>", "NaT"


def checked(position: int, label: Any) -> Label | None:
    """A plain value, or None for any library's missing one."""
    if isinstance(label, np.generic) and label.dtype.kind in "biufU":
        label = label.item()
    if type(label) in _TYPES and (type(label) is not float or math.isfinite(label)):
        return label  # type: ignore[no-any-return]
    if is_missing(label):
        return None
    raise InputTypeError(
        f"the label at position {position} is {label!r:.40}: labels must be plain strings, finite "
        "numbers or booleans"
    )


def is_missing(value: Any) -> bool:
    return not isinstance(value, str) and str(value) in _MISSING


def is_list(labels: Any) -> bool:
    return isinstance(labels, _LISTS)


def of_one_type(labels: list[Label]) -> list[Label]:
    """Numbers stay numbers unless strings stand among them. Of 1 and 1.0, the integer stays."""
    if len(types := set(map(type, labels))) < 2:
        return labels
    if str in types:
        return [label if isinstance(label, str) else without_point(str(label)) for label in labels]
    is_whole = all(not isinstance(label, float) or label.is_integer() for label in labels)
    return list(map(int if is_whole else float, labels))


def without_point(name: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", name)


def as_classes(values: list[Label], dtype: np.dtype[Any] | None = None) -> Array:
    if dtype is not None:
        return np.array(values, dtype)
    # NumPy would trim some strings, and turn integers beyond 64 bits into floats.
    inexact = any(type(v) is str or (type(v) is int and abs(v) >= 2**63) for v in values)
    return np.array(values, object if inexact else None)


def check_class_count(labels: Collection[Label], uses: int) -> None:
    """Few rows for each label are the mark of a mistaken column, and so are many long labels."""
    classes, example = len(labels), next(iter(labels))
    most = max(FEW_CLASSES, min(0.8 * uses, _MANY_CLASSES), 0.5 * uses)
    if classes > min(most, MOST_CLASSES) or (
        classes > _MANY_CLASSES and sum(len(str(label)) for label in labels) > _LONG_LABEL * classes
    ):
        raise InputError(
            f"there are {classes:,} different labels among {uses:,}, such as {example!r:.40}: is "
            f"that column the text, or an id? larm takes up to {MOST_CLASSES:,} classes, with "
            "several rows each. On the command line, see --label."
        )


def refuse_indicators(labels: Any, what: str) -> None:
    """A row of an indicator matrix would pass for the labels 0 and 1."""
    are_bits = all(np.isscalar(label) and label in (0, 1) for label in labels)
    if are_bits and len(set(labels)) < len(labels):
        raise InputError(
            f"{what} are a row of zeros and ones: give the labels' names, as "
            "MultiLabelBinarizer.inverse_transform does"
        )


def to_json(classes: Array) -> dict[str, Any]:
    return {"dtype": classes.dtype.name, "values": classes.tolist()}


def from_json(stored: dict[str, Any]) -> Array:
    values, dtype = stored["values"], np.dtype(str(stored["dtype"]))
    if not isinstance(values, list) or dtype.kind not in "biufO":
        raise ValueError("the classes are not a list of labels")
    if None in map(checked, range(len(values)), values):
        raise ValueError("a class is missing")
    classes = as_classes(values, dtype)
    if len(values) < 2 or classes.tolist() != sorted(set(values)):
        raise ValueError("the classes are not two or more sorted, distinct labels")
    return classes
