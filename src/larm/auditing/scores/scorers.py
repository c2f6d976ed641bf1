"""A number for each text, from a model of any make."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from larm.arrays import Floats
from larm.auditing.models import AuditedModel, as_function, larm_model
from larm.labels import Label, LabelMatcher, is_list, match_key
from larm.model.criterion import Criterion
from larm.outside.answers import Parser, read_number
from larm.outside.caller import Caller, Failure
from larm.outside.huggingface import evaluating
from larm.outside.pipelines import Pipeline
from larm.outside.prose import number_in

_TRIAL_TEXTS = 4
_NUMBER = re.compile(r"-?[\d.]+(e[-+]?\d+)?")
_CONTRACT = (
    "the model must answer a list of texts with a number for each; or with probabilities, if keep "
    "(--keep) names the labels to score by"
)


class AuditedScorer:
    def __init__(self, model: AuditedModel, keep: list[Any] | None) -> None:
        self._model, self._keep, self._named = model, keep or [], dict[Label, None]()
        if own := larm_model(model.given):
            model.connect(Criterion.of(own.contents, keep).scores, read_number, _CONTRACT)
        else:
            model.connect(self._function(), self._kept_share if keep else read_number, _CONTRACT)

    def score(self, texts: list[str]) -> Floats:
        """NaN where the model failed."""
        given, scores = self._model.ask(texts), np.full(len(texts), np.nan)
        scores[list(given)] = list(given.values())
        for label in self._keep if self._named else ():  # One answer may leave out unlikely labels.
            LabelMatcher(self._named).require(label)
        return scores

    def _function(self) -> Callable[[list[str]], Any]:
        given = self._model.given
        if pipeline := self._model.pipeline:
            is_graded = len(pipeline.labels) > 1 and None not in map(number_in, pipeline.labels)
            if self._keep or is_graded:
                return partial(pipeline.classify, classes=self._keep, are_sets=True)
            pipeline.check_scores("name the labels to score by, with keep (--keep)")
            return pipeline.score
        if hasattr(given, "classes_") and hasattr(given, "predict_proba"):
            names = [*map(str, given.classes_)]
            return lambda texts: [
                dict(zip(names, p, strict=True)) for p in given.predict_proba(texts)
            ]
        return as_function(given, k=-1)

    def _kept_share(self, output: Any) -> float | None:
        shares, kept = Parser().shares(output), {*map(match_key, self._keep)}
        self._named |= dict.fromkeys(shares)
        return sum(p for label, p in shares.items() if match_key(label) in kept) if shares else None


def gives_scores(given: Any, rows: Sequence[Mapping[str, Any]] = ()) -> bool:
    """Whether a model answers with numbers, which are no labels in these first rows of a table."""
    own, pipeline = larm_model(given), Pipeline.of(given)
    if own and own.contents.decision.target != "label":
        return own.contents.decision.target == "score"
    if pipeline and len(pipeline.labels) == 1:
        return True
    said = own.classes.tolist() if own else pipeline.labels if pipeline else _tried(given, rows)
    answers = {*map(match_key, said)}
    if not answers or not all(map(_NUMBER.fullmatch, answers)):
        return False
    for name in rows[0] if rows else ():
        column: list[Any] = [row.get(name) for row in rows]
        cells = {match_key(n) for cell in column for n in (cell if is_list(cell) else [cell])}
        # Rows that are sorted by label begin with only one.
        may_be_labels = 1 < len(cells) <= len(rows) / 2 or "label" in name.casefold()
        if may_be_labels and 2 * len(cells & answers) >= min(len(cells), len(answers)):
            return False
    return True


def _tried(given: Any, rows: Sequence[Mapping[str, Any]]) -> list[Label]:
    """A row's longest cell is taken for its text."""
    texts, outputs = [max(map(str, row.values()), key=len) for row in rows[:_TRIAL_TEXTS]], []
    caller = Caller(as_function(given), "the model must give a list with an answer for each text")
    with evaluating(given):
        caller.call(texts, lambda _, found: outputs.extend(found))
    return [n for own in outputs if not isinstance(own, Failure) for n in Parser().shares(own)]
