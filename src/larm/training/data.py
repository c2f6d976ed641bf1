"""A training set, its folds for honest held-out results, and what a fit to it gives."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from larm.arrays import Array, Bools, Floats, Ints
from larm.engine.decisions import Decision
from larm.engine.held_out import HeldOut
from larm.engine.protocol import Reader
from larm.engine.running import whole_text_scores
from larm.labels import LabelSets
from larm.model.sketch import Sketch
from larm.tasks import thread_count
from larm.text.texts import Texts, as_texts, joined
from larm.text.tokenizer import Corpus, find_originals, tokenize
from larm.training.vectors.table import WordVectors

NO_TEXTS = as_texts([])
_FENCE = 3  # Tukey's, in ranges between the quartiles


class TrainingSet(NamedTuple):
    texts: Texts
    corpus: Corpus  # their words
    label_sets: LabelSets  # Of scores, these are bands.
    weights: Floats  # positive
    originals: Ints  # for each row, the first of its copies
    scores: Floats | None = None
    vectors: WordVectors | None = None
    ignores_length: bool = False  # whether the texts were cropped, or the scores adjusted

    @classmethod
    def of(cls, texts: Texts, labels: LabelSets, weights: Floats | None = None) -> Self:
        corpus, weights = tokenize(texts), np.ones(len(texts)) if weights is None else weights
        return cls(texts, corpus, labels, weights, find_originals(corpus))

    @property
    def classes(self) -> Array:
        return self.label_sets.classes

    @property
    def labels(self) -> Ints:
        """Each text's one class."""
        return self.label_sets.single

    @property
    def truth(self) -> Ints:
        return self.label_sets.codes

    @property
    def lengths(self) -> Ints:
        return np.diff(self.corpus.starts)

    def standardised(self, scores: Floats | None) -> Floats:
        """In standard deviations from this set's mean. Empty if there are none.

        A long tail, as of votes, is cut: its few rows would outweigh all others.
        """
        if scores is None or self.scores is None:
            return np.empty(0)
        low, high = np.quantile(np.unique(self.scores), [0.25, 0.75])
        fences = low - _FENCE * (high - low), high + _FENCE * (high - low)
        own = self.scores.clip(*fences)
        return np.asarray((scores.clip(*fences) - own.mean()) / (own.std() or 1))

    def shares(self, rows: Ints | slice = slice(None)) -> Floats:
        """Of these rows' weight, what each class is on."""
        totals = np.zeros(len(self.classes) + 1)  # The last is for NO_LABEL.
        np.add.at(totals, self.truth[rows], self.weights[rows, None])
        return np.minimum(totals[:-1] / (self.weights[rows].sum() or 1), 1)

    def take(self, rows: Ints) -> "TrainingSet":
        """Some rows, each counted as an original."""
        return self.with_texts(self.texts[rows])._replace(
            label_sets=self.label_sets[rows],
            weights=self.weights[rows],
            originals=np.arange(len(rows)),
            scores=None if self.scores is None else self.scores[rows],
        )

    def with_texts(self, texts: Texts) -> "TrainingSet":
        return self._replace(texts=texts, corpus=tokenize(texts))

    def with_labels(self, labels: Ints | Bools, classes: Array) -> "TrainingSet":
        return self._replace(label_sets=LabelSets.from_positions(labels, classes))


class Fit(NamedTuple):
    reader: Reader
    held_out: list[HeldOut]  # rows of the training set
    choices: dict[str, Any]  # the settings that those rows chose
    decision: Decision | None = None  # if the reader brings its own
    sketch: Sketch = Sketch()  # of what it was fitted to beyond the training set
    shares: Floats | None = None  # of the classes, if the training set is only a sample
    # Rows of the unlabelled texts that set the stops in place of the held-out ones.
    for_stopping: Sequence[HeldOut] = ()
    unlabelled: dict[str, Any] | None = None  # what was made of those texts


def held_out_scores(held_out: Sequence[HeldOut], texts: Texts, classes: int) -> tuple[Floats, Ints]:
    """Each whole text's scores from its own reader, and their rows."""
    threads = thread_count(None)
    scores = [whole_text_scores(reader, texts[rows], classes, threads) for reader, rows in held_out]
    return np.concatenate(scores), np.concatenate([rows for _, rows in held_out])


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
        counts = np.append(data.label_sets.counts, np.inf)
        rarest = data.truth[np.arange(len(original)), counts[data.truth].argmin(axis=1)].clip(0)
        dealt = shuffled[np.argsort(rarest[shuffled], kind="stable")]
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
