"""`larm.audit_scores`: does a score just measure length?"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from larm.arrays import Ints
from larm.auditing.driver import (
    MAX_CALLS,
    Audit,
    Telling,
    checked_numbers,
    counted_lengths,
    interval,
    run_audit,
)
from larm.auditing.models import AuditedModel
from larm.auditing.scores.questions import (
    ScoreProber,
    ScorerFindings,
    TrueScoreFindings,
    examine_scores,
)
from larm.auditing.scores.scorers import AuditedScorer
from larm.auditing.scores.wording import CORRELATION, TERMS, tell_scorer, tell_scores
from larm.errors import InputError
from larm.labels import is_list
from larm.text.texts import as_texts
from larm.text.tokenizer import count_words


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
        score = AuditedScorer(model, self._keep).score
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
