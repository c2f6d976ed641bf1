"""How much each row counts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from larm.arrays import Array, Bools, Floats, Ints
from larm.errors import InputError
from larm.labels import NO_LABEL, LabelMatcher, LabelSets
from larm.training.options import ClassWeight


def sample_weights(given: Any, rows: int) -> Floats:
    weights = _as_weights(1 if given is None else given, "sample_weight")
    if weights.shape not in ((), (rows,)):
        raise InputError(
            f"sample_weight has the shape {weights.shape}: give one number for each of the "
            f"{rows:,} texts"
        )
    return np.broadcast_to(weights, rows)


def with_class_weights(weights: Floats, given: ClassWeight, labels: LabelSets) -> Floats:
    totals = np.zeros(len(labels.classes) + 1)
    np.add.at(totals, labels.codes, weights[:, None] * _weighed(labels.codes))
    return weights * row_weights(class_weights(given, labels.classes, totals), labels.codes)


def row_weights(by_class: Floats, sets: Ints) -> Floats:
    """A text with several labels gets the mean of theirs."""
    return np.asarray(by_class[sets].mean(axis=1, where=_weighed(sets)))


def _weighed(sets: Ints) -> Bools:
    return np.asarray((sets != NO_LABEL) | (np.arange(sets.shape[1]) == 0))


def class_weights(given: ClassWeight, classes: Array, totals: Floats) -> Floats:
    """Having no label is like another class, the last."""
    if given is None:
        return np.ones(len(totals))
    if isinstance(given, str) and given == "balanced":
        return 1 / np.where(totals > 0, totals, 1)
    if not isinstance(given, Mapping):
        raise InputError(f'class_weight must be None, "balanced" or a dict, not {given!r}')
    names, matcher = classes.tolist(), LabelMatcher(classes.tolist())
    by_position = {matcher.position(label): weight for label, weight in given.items()}
    # A fold of a cross-validation may lack a class. Then every class that it has is named.
    if None in by_position and len(by_position) <= len(names):
        unknown = next(label for label in given if matcher.position(label) is None)
        raise InputError(f"class_weight names {unknown!r}, which is not among the labels {names}")
    return _as_weights([by_position.get(at, 1) for at in range(len(names) + 1)], "class_weight")


def normalised(weights: Floats) -> Floats:
    """With a mean of 1."""
    weights = weights / weights.max()  # The sum of huge weights could overflow.
    return np.asarray(weights / weights.mean())


def _as_weights(given: Any, what: str) -> Floats:
    try:
        weights = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers: {error}") from None
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise InputError(f"{what} must hold finite numbers, none of them negative")
    return weights
