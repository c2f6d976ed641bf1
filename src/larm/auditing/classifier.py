"""A classifier under audit: texts in, positions among the data's classes out."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from larm.arrays import Ints
from larm.auditing.models import AuditedModel, as_function, larm_model
from larm.errors import InputError
from larm.labels import Label
from larm.model.request import Request
from larm.outside.answers import LIKELY, Parser
from larm.outside.prose import is_plain

UNANSWERED, OTHER_LABEL = -1, -2
_CONTRACT = (
    "the model must answer a list of texts with one label for each, or one list of them; for a "
    "function of one text f, pass lambda texts: [f(text) for text in texts]"
)

# Each text's class: UNANSWERED where the model failed, or the cap was reached.
Classify: TypeAlias = Callable[[list[str]], Ints]


class Sample(NamedTuple):
    """Texts, with their true classes and the model's."""

    texts: list[str]
    lengths: Ints
    labels: Ints
    answers: Ints

    def take(self, rows: Any) -> "Sample":
        return Sample([self.texts[row] for row in rows], *(column[rows] for column in self[1:]))


class AuditedClassifier:
    def __init__(self, model: AuditedModel, classes: list[Label], are_sets: bool) -> None:
        self.model, self.classes, self._are_sets = model, classes, are_sets
        self._parser, self.other_labels = Parser(classes), Counter[str]()
        model.connect(self._function(), self._read, _CONTRACT)

    def label_sets(self, texts: list[str]) -> dict[int, frozenset[int]]:
        """Of the texts that were answered, by position."""
        return self.model.ask(texts)

    def classify(self, texts: list[str], about: int | None = None) -> Ints:
        """With `about`, a multi-label model as one of two classes: 1 if it gives that label."""
        given, answers = self.label_sets(texts), np.full(len(texts), UNANSWERED)
        answers[list(given)] = [
            min(own) if about is None else about in own for own in given.values()
        ]
        return answers

    def check_labels(self, answered: set[int]) -> None:
        if answered == {OTHER_LABEL}:
            theirs, ours = list(self.other_labels)[:5], map(str, self.classes[:5])
            raise InputError(
                f"the model answers {', '.join(theirs)}, but the data's labels are "
                f"{', '.join(ours)}: wrap it in a function that translates them. If it gives "
                "scores, use larm.audit_scores (--score COLUMN)"
            )

    def _function(self) -> Callable[[list[str]], Any]:
        if own := larm_model(self.model.given):  # Stopping early would hide a text's length.
            own.contents.decision.require("labels")
            field = attrgetter("label_sets" if self._are_sets else "labels")
            request = Request(own.contents, whole=True)
            return lambda texts: field(request.classify(texts, threads=1))
        if pipeline := self.model.pipeline:
            return partial(pipeline.classify, classes=self.classes, are_sets=self._are_sets)
        options = {"k": -1, "threshold": LIKELY} if self._are_sets else {}
        return as_function(self.model.given, **options)

    def _read(self, output: Any) -> frozenset[int] | None:
        """A refusal or an error is no wrong answer, which the probes would put down to length."""
        parser = self._parser
        labels = parser.label_set(output) if self._are_sets else parser.answer(output).labels[:1]
        positions = [*map(parser.finder.matcher.position, labels)]
        unknown = [label for label, at in zip(labels, positions, strict=True) if at is None]
        if not (labels or self._are_sets) or not all(map(is_plain, unknown)):
            return None
        self.other_labels.update(str(label)[:60] for label in unknown)
        return frozenset(OTHER_LABEL if at is None else at for at in positions)
