"""`larm.audit_scores`: does a score just measure length?"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from larm.arrays import Floats, Ints
from larm.auditing.driver import (
    MAX_CALLS,
    Audit,
    Telling,
    checked_numbers,
    counted_lengths,
    interval,
    run_audit,
)
from larm.auditing.models import AuditedModel, as_function, larm_model
from larm.auditing.scores.questions import (
    ScoreProber,
    ScorerFindings,
    TrueScoreFindings,
    examine_scores,
)
from larm.auditing.scores.wording import CORRELATION, TERMS, tell_scorer, tell_scores
from larm.errors import InputError
from larm.labels import LabelMatcher, is_list
from larm.model.criterion import Criterion
from larm.outside.answers import Parser, read_number
from larm.outside.prose import number_in
from larm.text.texts import as_texts
from larm.text.tokenizer import count_words

_CONTRACT = (
    "the model must answer a list of texts with a number for each; or with probabilities, if keep "
    "(--keep) names the labels to score by"
)


def audit_scores(
    texts: Iterable[str],
    model: Any,
    scores: Iterable[float] | None = None,
    *,
    keep: Any = None,
    length: str = "words",
    by: Iterable[Any] | None = None,
    max_calls: int = MAX_CALLS,
    random_state: int = 0,
) -> Audit:
    """Ask whether a scorer relies on length, or only goes with it. It needs no labels.

    Args:
        texts: Texts like those that it will score.
        model: A larm, fastText, scikit-learn or Hugging Face model, or a function from a list of
            texts to a number for each. None audits the true scores alone.
        scores: The true scores, if there are any, to compare its lean with theirs.
        keep: For a classifier, a label or several, whose probabilities are summed. Without it,
            classes that are numbers give their expected value.
        length: "words" or "characters".
        by: A group for each text. The question about the true scores is then answered for each.
        max_calls: The most texts that the model is given.
        random_state: The same seed gives the same audit.
    """
    if model is None and scores is None:
        raise InputError("there is nothing to audit: give a model, or true scores")
    return run_audit(ScoreExaminer(texts, scores, keep, length), model, by, max_calls, random_state)


class ScoreExaminer:
    row, kind, terms = "text", "scorer", TERMS

    def __init__(self, given: Any, truth: Any, keep: Any, unit: str) -> None:
        texts = as_texts(given)
        if not len(texts):
            raise InputError("there are no texts: an audit needs some to score")
        self._texts, self._words = texts, count_words(texts)
        self._lengths, self.rows, self.unit = counted_lengths(unit, texts), len(texts), unit
        self._truth = None if truth is None else checked_numbers(truth, len(texts), "score")
        self._keep = None if keep is None else list(keep) if is_list(keep) else [keep]
        self.target = None if truth is None else "score"

    def examine_data(self, rows: Ints) -> TrueScoreFindings:
        assert self._truth is not None
        return examine_scores(self._truth[rows], self._lengths[rows], self._words[rows])

    def examine_model(self, model: AuditedModel, rng: np.random.Generator) -> ScorerFindings:
        def score(texts: list[str]) -> Floats:
            given, scores = model.ask(texts), np.full(len(texts), np.nan)
            scores[list(given)] = list(given.values())
            return scores

        _connect(model, self._keep)
        found, self._scored, self._scores = ScoreProber(score, model.max_calls, rng).examine(
            self._texts.strings(), self._lengths, self._words, self._truth
        )
        return found

    def tell_data(self, found: TrueScoreFindings, model: Any) -> Telling:
        assert self._truth is not None
        return tell_scores(found, self._lengths, self._truth, self.unit)

    def tell_model(self, found: ScorerFindings, model: Any) -> Telling:
        return tell_scorer(found, model, self._lengths[self._scored], self._scores, self.unit)

    def figure_of(self, found: TrueScoreFindings) -> tuple[str, str]:
        return "correlation", interval(found.correlation, CORRELATION)


def _connect(model: AuditedModel, keep: list[Any] | None) -> None:
    given, pipeline, function = model.given, model.pipeline, None
    if own := larm_model(given):
        return model.connect(Criterion.of(own.contents, keep).scores, read_number, _CONTRACT)
    classes = [*map(str, getattr(given, "classes_", []))]
    if pipeline and (keep or (len(pipeline.labels) > 1 and None not in map(number_in, pipeline.labels))):
        function = partial(pipeline.classify, classes=keep or [], are_sets=True)
    elif pipeline:
        pipeline.check_scores("name the labels to score by, with keep (--keep)")
        function = pipeline.score
    elif classes and hasattr(given, "predict_proba"):

        def function(texts: list[str]) -> Any:
            return [dict(zip(classes, row, strict=True)) for row in given.predict_proba(texts)]

    read = partial(_kept_share, keep) if keep else read_number
    return model.connect(function or as_function(given, k=-1), read, _CONTRACT)


def _kept_share(keep: list[Any], output: Any) -> float | None:
    shares = Parser().shares(output)
    matcher, values = LabelMatcher(shares), list(shares.values())
    # An output of several labels is taken to list them all, so a kept one must be there.
    kept = {*map(matcher.require if len(shares) > 1 else matcher.position, keep)}
    return sum(values[at] for at in kept if at is not None) if shares else None
