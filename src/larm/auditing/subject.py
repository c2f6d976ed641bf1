"""The classifier under audit, whatever its kind: texts in, positions among the classes out."""

import copy
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from itertools import repeat
from operator import attrgetter
from typing import Any

import numpy as np

from larm.arrays import Ints
from larm.auditing.calls import Calls
from larm.auditing.huggingface import Pipeline, is_instance
from larm.errors import InputError, InputTypeError
from larm.labels import Label, LabelMatcher, is_list, refuse_indicators
from larm.model.model import Model
from larm.model.request import Request
from larm.text.fasttext_words import LABEL_PREFIX

UNANSWERED, OTHER_LABEL = -1, -2
_LIKELY = 0.5  # Where a model gives scores, a text has the labels that reach this.
_PIPELINES = "TextClassificationPipeline", "ZeroShotClassificationPipeline"
_CONTRACT = (
    "the model must answer a list of texts with one label for each, or one list of them; for a "
    "function of one text f, pass lambda texts: [f(text) for text in texts]"
)


class Subject:
    def __init__(self, model: Any, classes: list[Label], calls: Calls, as_sets: bool) -> None:
        self.calls, self._classes = calls, classes
        self._matcher = LabelMatcher(classes, ignore_case=True)
        self.other_labels: Counter[str] = Counter()
        self.pipeline = Pipeline(model) if any(is_instance(model, n) for n in _PIPELINES) else None
        self._predict = (
            partial(self.pipeline.classify, classes=classes, as_sets=as_sets)
            if self.pipeline
            else _as_function(model, as_sets)
        )
        self._about: int | None = None

    def about(self, label: int) -> "Subject":
        """A multi-label model as one of two classes: 1 if it gives this label, and else 0."""
        narrowed = copy.copy(self)
        narrowed._about = label
        return narrowed

    def ask(self, texts: list[str]) -> Ints:
        """Each text's class; UNANSWERED where the model threw or the cap was reached."""
        if self._about is None:
            given = {at: self._class_of(_label_in(out)) for at, out in self._ask(texts).items()}
        else:
            given = {at: self._about in labels for at, labels in self.ask_sets(texts).items()}
        answers = np.full(len(texts), UNANSWERED)
        answers[list(given)] = list(given.values())
        return answers

    def ask_sets(self, texts: list[str]) -> dict[int, frozenset[int]]:
        """The classes of the texts that were answered, by position."""
        outputs = self._ask(texts).items()
        return {at: frozenset(map(self._class_of, _labels_in(output))) for at, output in outputs}

    def check_labels(self, answered: set[int]) -> None:
        if answered == {OTHER_LABEL}:
            theirs, ours = list(self.other_labels)[:5], map(str, self._classes[:5])
            raise InputError(
                f"the model answers {', '.join(theirs)}, but the data's labels are "
                f"{', '.join(ours)}: wrap it in a function that translates them"
            )

    def _ask(self, texts: list[str]) -> dict[int, Any]:
        return self.calls.ask(self._predict, texts, [*map(len, texts)], _CONTRACT)

    def _class_of(self, label: Any) -> int:
        position = self._matcher.position(label)
        if position is None:
            position = self._matcher.position(str(label).removeprefix(LABEL_PREFIX))
        if position is None:
            self.other_labels[str(label)[:60]] += 1
        return OTHER_LABEL if position is None else position


def _as_function(model: Any, as_sets: bool) -> Callable[[list[str]], Any]:
    larm_model = getattr(model, "model_", model)
    if isinstance(larm_model, Model):  # Stopping early would hide a text's length from it.
        field = attrgetter("label_sets" if as_sets else "labels")
        request = Request(larm_model.contents, whole=True)
        return lambda texts: field(request.classify(texts, threads=1))
    if "fasttext" in type(model).__module__.lower() and hasattr(model, "get_labels"):
        # fastText's own, or larm.fasttext's. They refuse line breaks.
        options = {"k": -1, "threshold": _LIKELY} if as_sets else {}
        return lambda texts: model.predict([" ".join(t.split()) for t in texts], **options)[0]
    function = getattr(model, "predict", model)
    if not callable(function):
        raise InputTypeError(
            "the model must be a larm model, have a predict method, or be a function from a list "
            f"of texts to their labels, not {model!r:.60}"
        )
    return function  # type: ignore[no-any-return]


def _label_in(output: Any) -> Any:
    """fastText gives a list of labels. Hugging Face gives {"label", "score"}, a list of those, or,
    for zero-shot, {"labels", "scores"} with the best first."""
    if isinstance(output, Mapping):
        return _label_in(output["labels"]) if "labels" in output else output.get("label")
    if not isinstance(output, list | tuple | np.ndarray) or not len(output):
        return output
    if isinstance(output[0], Mapping):
        return max(output, key=lambda entry: entry.get("score", 0)).get("label")
    return output[0]


def _labels_in(output: Any) -> list[Any]:
    """A list of labels, one label, None, or any of Hugging Face's forms."""
    if isinstance(output, Mapping) and "labels" in output:
        scored = zip(output["labels"], output.get("scores", repeat(1)), strict=False)
        return [label for label, score in scored if score >= _LIKELY]
    entries = list(output) if is_list(output) else [] if output is None else [output]
    refuse_indicators(entries, "the model's answers")
    return [
        _label_in(entry)
        for entry in entries
        if not isinstance(entry, Mapping) or entry.get("score", 1) >= _LIKELY
    ]
