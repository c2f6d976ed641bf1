"""A user's own held-out rows, which take the place of the folds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from larm.arrays import Floats, Ints
from larm.errors import InputError, InputTypeError, notice
from larm.labels import matched, one_column
from larm.labels.strays import are_usual
from larm.text.texts import Texts, as_texts
from larm.training.data import TrainingSet, new_rows
from larm.training.scores import as_scores, bands, scale_of


class Pair(NamedTuple):
    texts: Texts
    answers: list[Any]  # labels or scores, as given


class Validation(NamedTuple):
    data: TrainingSet  # Labels that the model lacks come after its classes.
    rows: Ints  # those that count


@contextmanager
def errors_about(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from None


def check_validation(given: Any) -> Pair | None:
    if given is None:
        return None
    if not isinstance(given, tuple | list) or len(given) != 2 or isinstance(given[0], str):
        raise InputTypeError(f"validation must be a pair, (texts, labels), not {given!r:.40}")
    with errors_about("validation"):
        texts, labels = as_texts(given[0]), one_column(given[1], "labels")
    if not len(texts):
        raise InputError("validation has no rows: give some, or leave it out")
    labels = labels.to_pylist() if hasattr(labels, "to_pylist") else list(labels)
    if len(labels) != len(texts):
        raise InputError(f"validation has {len(texts):,} texts but {len(labels):,} labels")
    return Pair(texts, labels)


def validation_for(data: TrainingSet, trained_on: Texts, given: Pair) -> Validation:
    with errors_about("validation"):
        own = _labelled(data, given) if data.scores is None else _scored(data.scores, given)
    if not len(rows := new_rows(own.texts, trained_on)):
        raise InputError("every validation text is also a training text: give others")
    if copies := len(new_rows(own.texts)) - len(rows):
        notice(f"{copies:,} validation texts are also training texts, and do not count")
    return Validation(own, rows)


def _labelled(data: TrainingSet, given: Pair) -> TrainingSet:
    (labels, kept), are_lists = matched(given.answers, data.classes), data.label_sets.are_lists
    if not labels.counts[: len(data.classes)].any():
        raise InputError(
            f"the model has none of these labels, such as {given.answers[0]!r:.40}; its own are "
            f"like {data.classes.item(0)!r:.40}"
        )
    if not are_lists and (labels.sizes != 1).any():
        raise InputError("some texts have several labels or none, but each training text has one")
    return TrainingSet.of(given.texts[kept], replace(labels, are_lists=are_lists))


def _scored(trained_on: Floats, given: Pair) -> TrainingSet:
    scores = as_scores(given.answers)
    kept = np.flatnonzero(~np.isnan(scores))
    kept = kept[are_usual(scores[kept], scale_of(trained_on))]
    if len(np.unique(scores := scores[kept])) < 2:
        raise InputError("the texts need different scores, to set the model's scale by")
    return TrainingSet.of(given.texts[kept], bands(scores, scores))._replace(scores=scores)
