"""Numbers to learn, in the place of labels."""

import math
from typing import Any

import numpy as np

from larm.arrays import Floats
from larm.errors import InputError, notice
from larm.labels import LabelSets, one_column
from larm.labels.values import is_missing

_QUARTILES = np.array([-0.67, 0, 0.67])  # of a normal distribution


def as_scores(given: Any) -> Floats:
    """A number for each row, NaN where it is missing."""
    scores = np.array([_number(*row) for row in enumerate(one_column(given, "scores"))], float)
    if missing := np.count_nonzero(np.isnan(scores)):
        notice(f"Skipped {missing:,} rows without a score")
    return scores


def scale_of(scores: Floats) -> Floats:
    """The lowest and the highest."""
    if not len(scores) or scores.min() == scores.max():
        found = f"only one score, {scores[0]:g}" if len(scores) else "no score"
        raise InputError(f"there is {found}: training needs texts with different scores")
    return np.array([scores.min(), scores.max()])


def bands(scores: Floats, like: Floats) -> LabelSets:
    """Up to four classes, from low to high, that each hold some of the scores `like`."""
    values = np.unique(like)
    tops = np.unique(values.searchsorted(like.mean() + like.std() * _QUARTILES, "right") - 1)
    edges = values[tops[(tops >= 0) & (tops < len(values) - 1)]]
    return LabelSets.from_positions(edges.searchsorted(scores), np.arange(len(edges) + 1))


def _number(position: int, value: Any) -> float:
    value = value.as_py() if hasattr(value, "as_py") else value
    try:
        number = math.nan if is_missing(value) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.inf
    if math.isinf(number):
        raise InputError(f"the score at position {position} is {value!r:.40}, not a finite number")
    return number
