"""`larm.audit`: the audit of labelled texts, and of classifiers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from larm.arrays import Ints
from larm.auditing.classifier import AuditedClassifier
from larm.auditing.data_question import LabelFindings, examine_labels
from larm.auditing.driver import (
    MAX_CALLS,
    Audit,
    Telling,
    checked_numbers,
    counted_lengths,
    interval,
    run_audit,
)
from larm.auditing.model_question import ClassifierFindings, examine_classifier
from larm.auditing.models import AuditedModel
from larm.auditing.wording import TERMS, tell_classifier, tell_labels
from larm.errors import InputError
from larm.labels import LabelSets, check_class_count, check_count, cleaned
from larm.report.document import percent
from larm.text.texts import as_texts
from larm.text.tokenizer import count_words


def audit(
    texts: Iterable[str],
    labels: Iterable[Any],
    model: Any = None,
    *,
    length: str | Iterable[float] = "words",
    by: Iterable[Any] | None = None,
    max_calls: int = MAX_CALLS,
    random_state: int = 0,
) -> Audit:
    """Ask whether length predicts the label in this data, and whether a model relies on length.

    Args:
        texts: Texts that the model was not trained on.
        labels: One for each text, or a list of them for each.
        model: A larm model, a scikit-learn estimator, a fastText model, a Hugging Face
            classifier, or a function from a list of texts to their labels. None audits the
            data alone.
        length: For the data: "words", "characters", or a number for each text.
        by: A group for each text. The data question is then also answered within each group.
        max_calls: The most texts that the model is given.
        random_state: The same seed gives the same audit.
    """
    unit = length if isinstance(length, str) else str(getattr(length, "name", None) or "length")
    numbers = None if isinstance(length, str) else length
    examiner = LabelExaminer(texts, labels, unit, numbers, random_state)
    return run_audit(examiner, model, by, max_calls, random_state)


class LabelExaminer:
    """Rows without a label are given, and are in `rows`, but count for nothing."""

    row, kind, terms = "text", "model", TERMS
    target: str | None = "label"

    def __init__(self, given: Any, labels: Any, unit: str, numbers: Any, seed: int) -> None:
        texts, sets = as_texts(given), LabelSets.of(labels)
        check_count(len(sets), len(texts))
        self.rows, self.unit, self._seed = len(texts), unit, seed
        self._labels, self._kept = cleaned(sets)
        classes = self._labels.classes.tolist()
        if len(classes) < 2 - sets.are_lists:
            what = (
                f"only one class, {classes[0]!r}"
                if classes
                else "no label"
                if len(sets)
                else "no row"
            )
            raise InputError(f"there is {what}: an audit needs texts of two or more classes")
        check_class_count(classes, int(self._labels.counts.sum()))
        is_counted = numbers is None
        lengths = (
            counted_lengths(unit, texts)
            if is_counted
            else checked_numbers(numbers, len(texts), "length")
        )
        self._texts, self._lengths = texts[self._kept], lengths[self._kept]

    def examine_data(self, rows: Ints) -> LabelFindings:
        is_in = np.isin(self._kept, rows)
        return examine_labels(self._lengths[is_in], self._labels[is_in], self._seed)

    def examine_model(self, model: AuditedModel, rng: np.random.Generator) -> ClassifierFindings:
        texts, labels = self._texts, self._labels
        classifier = AuditedClassifier(model, labels.classes.tolist(), labels.are_lists)
        return examine_classifier(classifier, texts.strings(), count_words(texts), labels, rng)

    def tell_data(self, found: LabelFindings, model: Any) -> Telling:
        return tell_labels(found, model, self._lengths, self._labels, self.unit)

    def tell_model(self, found: ClassifierFindings, model: Any) -> Telling:
        return tell_classifier(found, model, count_words(self._texts), self._labels)

    def figure_of(self, found: LabelFindings) -> tuple[str, str]:
        return (
            "length alone; chance",
            f"{interval(found.balanced_accuracy)}; {percent(found.chance, 0)}",
        )
