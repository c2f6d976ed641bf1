"""larm as a scikit-learn estimator."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from larm.arrays import Array, Floats
from larm.engine.calibration import USUAL_TOLERANCE
from larm.files import PathLike
from larm.labels import LabelSets, matched, one_column
from larm.model.model import Model
from larm.model.request import Request
from larm.model.verdicts import Verdicts
from larm.outside.answer_file import IfChanged
from larm.settings import ReaderSettings
from larm.training.estimator import Estimator
from larm.training.options import ClassWeight, IgnoreLength
from larm.training.train import Given


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """A classifier of raw texts that stops reading once it is sure.

    Args:
        reader: A reader's name, or its settings, such as `larm.Evidence(max_size="2MB")`.
        tolerance: The largest share of texts that stopping may answer wrongly when the whole text
            would have been answered rightly. None reads whole texts, and leaves `model_` with
            0.01. A change needs no new `fit`.
        ignore_length: Train on texts cropped so that length says nothing about the class. "auto"
            does so where a model would rely on length. False is for a length that is a real signal.
        classes: The exact classes. Rows with other labels are skipped. By default, spellings of
            one label are merged, and placeholders such as "#N/A" skipped.
        recall: For some labels, the share of their texts to find, as in `{"spam": 0.95}`.
        vectors: Pretrained word vectors: a GloVe or word2vec text file, or a Hugging Face model's
            name or folder. They help most when there are few rows.
        class_weight: None, "balanced", or a weight for each label.
        teacher: What labels the unlabelled texts: a sentence-transformers model, its name or its
            folder; or a function from a list of texts to a label or probabilities for each.
        max_calls: The most texts sent to the teacher: by default 10,000 to a sentence-transformers
            model, and all to a function.
        answers: The file that keeps a function's answers; by default, one in the user's cache.
        concurrency: How many calls a function gets at once, with one text in each.
        if_changed: "stop", "reuse" or "ask", if the function has changed since it gave its answers.
        random_state: The same seed and data give the same model.

    Attributes:
        model_: The trained `larm.Model`.
        classes_: The labels, in the order of `predict_proba`'s columns.
    """

    def __init__(
        self,
        reader: str | ReaderSettings = "evidence",
        *,
        tolerance: float | None = None,
        ignore_length: IgnoreLength = "auto",
        classes: Iterable[Any] | None = None,
        recall: Mapping[Any, float] | None = None,
        vectors: PathLike | None = None,
        class_weight: ClassWeight = None,
        teacher: Any = None,
        max_calls: int | None = None,
        answers: PathLike | None = None,
        concurrency: int | None = None,
        if_changed: IfChanged = "stop",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.reader = reader
        self.tolerance = tolerance
        self.ignore_length = ignore_length
        self.classes = classes
        self.recall = recall
        self.vectors = vectors
        self.class_weight = class_weight
        self.teacher = teacher
        self.max_calls = max_calls
        self.answers = answers
        self.concurrency = concurrency
        self.if_changed = if_changed
        self.random_state = random_state

    def fit(
        self,
        X: Iterable[str] | None,
        y: Iterable[Any] | None = None,
        sample_weight: Any = None,
        *,
        unlabelled: Iterable[str] | None = None,
        validation: tuple[Iterable[str], Iterable[Any]] | None = None,
    ) -> Self:
        """Train on texts, with a label for each or a list of labels for each.

        Args:
            X: The texts.
            y: Their labels. None has a teacher that is a function label them.
            sample_weight: Only the ratios of the weights matter.
            unlabelled: More texts, for the teacher or the model itself to label.
            validation: Texts and labels to measure and calibrate on, which are not trained on.
        """
        self.model_ = self._train(
            Given(X, y, sample_weight, unlabelled, validation),
            self.classes,
            tolerance=self._own_tolerance(),
            recall=self.recall,
            class_weight=self.class_weight,
        )
        self.classes_ = self.model_.classes.copy()
        return self

    def predict(self, X: Iterable[str]) -> Array:
        """A label for each text. From a multi-label model, a tuple of them, best first."""
        verdicts = self._classify(X)
        if self.model_.contents.decision.target == "labels":
            return np.fromiter(verdicts.label_sets, object, len(verdicts))
        return verdicts.labels

    def score(self, X: Iterable[str], y: Iterable[Any], sample_weight: Any = None) -> float:
        """The share of texts that get the right label, or exactly the right set of labels."""
        answers, labels = self.predict(X), one_column(y, "labels")
        labels = labels if hasattr(labels, "__len__") else list(labels)
        check_consistent_length(answers, labels, sample_weight)
        truth, rows = matched(labels, self.classes_)
        is_right = truth.errors(LabelSets.of(answers[rows]).among(truth.classes)) == 0
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(np.average(is_right, weights=weights))

    def predict_proba(self, X: Iterable[str]) -> Floats:
        return self._classify(X).probabilities

    def decision_function(self, X: Iterable[str]) -> Floats:
        """The log-odds of each class. With two that exclude each other, those of the second."""
        probabilities = self.predict_proba(X).clip(1e-300, 1 - 1e-16)
        if len(self.classes_) == 2 and self.model_.contents.decision.target == "label":
            return np.asarray(np.log(probabilities[:, 1]) - np.log(probabilities[:, 0]))
        return np.asarray(np.log(probabilities) - np.log1p(-probabilities))

    def save(self, path: PathLike) -> None:
        """Write the model, with the present tolerance, for `larm.load`."""
        check_is_fitted(self)
        calibration = self.model_.contents.calibration.with_tolerance(self._own_tolerance())
        Model(replace(self.model_.contents, calibration=calibration)).save(path)

    def _classify(self, texts: Iterable[str]) -> Verdicts:
        check_is_fitted(self)
        contents = self.model_.contents
        tolerance = None if "tolerance" in contents.decision.refusals else self.tolerance
        return Request.for_numbers(contents, tolerance).announced().classify(texts)

    def _own_tolerance(self) -> float:
        return USUAL_TOLERANCE if self.tolerance is None else self.tolerance
