"""A user's own held-out rows, which take the place of the folds."""

from typing import Any, NamedTuple

from larm.arrays import Ints
from larm.engine.held_out import Truth
from larm.errors import InputError, InputTypeError, warn
from larm.labels import NO_LABEL, one_column
from larm.model.recalibration import truth_among
from larm.text.texts import Texts, as_texts
from larm.training.data import TrainingSet, new_rows


class Given(NamedTuple):
    texts: Texts
    labels: list[Any]


class Validation(NamedTuple):
    texts: Texts
    truth: Truth
    rows: Ints  # those that count


def check_validation(given: Any) -> Given | None:
    if given is None:
        return None
    if not isinstance(given, tuple | list) or len(given) != 2 or isinstance(given[0], str):
        raise InputTypeError(f"validation must be a pair, (texts, labels), not {given!r:.40}")
    try:
        texts, labels = as_texts(given[0]), one_column(given[1], "labels")
    except InputError as error:
        raise type(error)(f"validation: {error}") from None
    if not len(texts):
        raise InputError("validation has no rows: give some, or leave it out")
    labels = labels.to_pylist() if hasattr(labels, "to_pylist") else list(labels)
    if len(labels) != len(texts):
        raise InputError(f"validation has {len(texts):,} texts but {len(labels):,} labels")
    return Given(texts, labels)


def validation_for(data: TrainingSet, trained_on: Texts, given: Given) -> Validation:
    try:
        truth = truth_among(data.classes, given.labels, len(given.texts))
    except InputError as error:
        raise type(error)(f"validation: {error}") from None
    if data.label_sets is None and (truth.labels.shape[1] > 1 or NO_LABEL in truth.labels):
        raise InputError(
            "some validation texts have several labels or none, but each training text has one"
        )
    rows = new_rows(given.texts, trained_on)
    if not len(rows):
        raise InputError("every validation text is also a training text: give others")
    if copies := len(new_rows(given.texts)) - len(rows):
        warn(f"{copies:,} validation texts are also training texts, and do not count")
    return Validation(given.texts, truth, rows)
