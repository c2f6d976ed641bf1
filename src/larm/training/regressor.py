"""Graded scores, as a scikit-learn estimator."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from larm.arrays import Floats
from larm.files import PathLike
from larm.labels.strays import are_usual
from larm.outside.answer_file import IfChanged
from larm.settings import Evidence
from larm.training.estimator import Estimator
from larm.training.scores import as_scores
from larm.training.train import Given


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """Learns a number for each raw text, such as its quality from 0 to 5.

    The parameters are those of `Classifier`, but for these two.

    Args:
        ignore_length: Learn how far a text scores above others of its length.
        teacher: A function from a list of texts to a number for each, which rates the texts that
            have none.

    Attributes:
        model_: The trained `larm.Model`.
    """

    def __init__(
        self,
        reader: str | Evidence = "evidence",
        *,
        ignore_length: bool = False,
        vectors: PathLike | None = None,
        teacher: Any = None,
        max_calls: int | None = None,
        answers: PathLike | None = None,
        concurrency: int | None = None,
        if_changed: IfChanged = "stop",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.reader = reader
        self.ignore_length = ignore_length
        self.vectors = vectors
        self.teacher = teacher
        self.max_calls = max_calls
        self.answers = answers
        self.concurrency = concurrency
        self.if_changed = if_changed
        self.random_state = random_state

    def fit(
        self,
        X: Iterable[str] | None,
        y: Iterable[float] | None = None,
        sample_weight: Any = None,
        *,
        unlabelled: Iterable[str] | None = None,
        validation: tuple[Iterable[str], Iterable[float]] | None = None,
    ) -> Self:
        """As `Classifier.fit`, with a number for each text."""
        given = Given(X, y, sample_weight, unlabelled, validation)
        self.model_ = self._train(given, learns_scores=True)
        return self

    def predict(self, X: Iterable[str]) -> Floats:
        """A score for each text, on the scale of the training scores."""
        check_is_fitted(self)
        return self.model_.scores(X)

    def score(self, X: Iterable[str], y: Iterable[float], sample_weight: Any = None) -> float:
        """R², on the rows that `fit` would take."""
        given, true = self.predict(X), as_scores(y)
        check_consistent_length(given, true, sample_weight)
        rows = np.flatnonzero(~np.isnan(true))
        rows = rows[are_usual(true[rows], self.model_.classes)]
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(r2_score(true[rows], given[rows], sample_weight=weights))
