"""A training set, and its folds for honest held-out results."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from larm.arrays import Array, Bools, Floats, Ints
from larm.engine.decisions import BestClass, Decision
from larm.engine.held_out import HeldOut
from larm.engine.protocol import Reader
from larm.text.texts import Texts, joined
from larm.text.tokenizer import Corpus, find_originals, tokenize
from larm.training.vectors.table import WordVectors


class TrainingSet(NamedTuple):
    texts: Texts
    corpus: Corpus  # their words
    labels: Ints  # positions among the classes
    weights: Floats  # positive, with a mean of 1
    originals: Ints  # for each row, the first of its copies
    classes: Array
    vectors: WordVectors | None
    # (texts, width), padded with NO_LABEL, if a text may have several. `labels` only deals folds.
    label_sets: Ints | None = None
    # Where each row was among the user's, of which some have no weight.
    given_rows: Ints = np.empty(0, np.int64)
    is_cropped: bool = False  # If so, the model will meet longer texts than these.

    @property
    def truth(self) -> Ints:
        return self.labels[:, None] if self.label_sets is None else self.label_sets

    def shares(self, rows: Ints | slice = slice(None)) -> Floats:
        """Of these rows' weight, what each class is on."""
        totals = np.zeros(len(self.classes) + 1)  # The last is for NO_LABEL.
        np.add.at(totals, self.truth[rows], self.weights[rows, None])
        return np.minimum(totals[:-1] / (self.weights[rows].sum() or 1), 1)

    def take(self, rows: Ints) -> "TrainingSet":
        """Some rows, each counted as an original."""
        texts = self.texts[rows]
        columns = tokenize(texts), self.labels[rows], self.weights[rows], np.arange(len(rows))
        sets = None if self.label_sets is None else self.label_sets[rows]
        return TrainingSet(
            texts, *columns, self.classes, self.vectors, sets, is_cropped=self.is_cropped
        )


class Fit(NamedTuple):
    reader: Reader
    held_out: list[HeldOut]
    choices: dict[str, Any]  # the settings that validation chose
    decision: Decision = BestClass()
    # Unlabelled texts, and rows of them that set the stops in place of the held-out ones.
    unlabelled: Texts | None = None
    for_stopping: Sequence[HeldOut] = ()


def new_rows(texts: Texts, *seen: Texts) -> Ints:
    """The rows that are no copy of an earlier one, or of a seen text."""
    originals = find_originals(tokenize(joined(*seen, texts)))
    return np.flatnonzero((originals == np.arange(len(originals)))[len(originals) - len(texts) :])


class Folds:
    """Stratified folds. Copies of a text share a fold, and count once when it is held out."""

    def __init__(self, data: TrainingSet, count: int, rng: np.random.Generator) -> None:
        original = data.originals
        self._is_original = original == np.arange(len(original))
        shuffled = rng.permutation(np.flatnonzero(self._is_original))
        dealt = shuffled[np.argsort(data.labels[shuffled], kind="stable")]
        fold_of = np.empty(len(original), np.int64)
        fold_of[dealt] = np.arange(len(dealt)) % count
        self._fold_of = fold_of[original]
        self.count = min(count, len(dealt))

    def of(self, rows: Ints) -> Self:
        """The folds of another set, whose items come from these rows."""
        folds = copy.copy(self)
        folds._fold_of, folds._is_original = self._fold_of[rows], self._is_original[rows]
        return folds

    def enough_for(self, rows: int) -> range:
        """The first folds, as many as hold about so many rows."""
        return range(min(self.count, max(1, self.count * rows // len(self._fold_of))))

    def held_out(self, *folds: int) -> Ints:
        return np.flatnonzero(self._within(folds) & self._is_original)

    def without(self, *folds: int) -> Ints:
        return np.flatnonzero(~self._within(folds))

    def _within(self, folds: tuple[int, ...]) -> Bools:
        return np.isin(self._fold_of, folds)
