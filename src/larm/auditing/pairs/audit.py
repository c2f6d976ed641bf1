"""`larm.audit_pairs`: the audit's two questions, about preferences."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from larm.arrays import Ints
from larm.auditing.driver import MAX_CALLS, Audit, Telling, counted_lengths, interval, run_audit
from larm.auditing.models import AuditedModel
from larm.auditing.pairs.layouts import Pair, as_pairs
from larm.auditing.pairs.preferences import ask_judge, ask_reward_model
from larm.auditing.pairs.questions import (
    PairFindings,
    PreferenceFindings,
    examine_pairs,
    examine_preferences,
)
from larm.auditing.pairs.wording import TERMS, tell_pairs, tell_preferences
from larm.errors import InputError
from larm.text.texts import as_texts


def audit_pairs(
    chosen: Iterable[Any],
    rejected: Iterable[Any],
    prompts: Iterable[Any] | None = None,
    model: Any = None,
    judge: Any = None,
    *,
    length: str = "words",
    by: Iterable[Any] | None = None,
    max_calls: int = MAX_CALLS,
    random_state: int = 0,
) -> Audit:
    """Ask whether length wins in these preferences, and whether a model likes it more than they do.

    Args:
        chosen: For each pair, the preferred response: a string, or a list of chat messages. A
            conversation that it shares with the rejected one is taken as the prompt.
        rejected: The other response, likewise.
        prompts: A string or a list of messages for each pair.
        model: A reward model: `model(prompts, responses)` gives a number for each. Or a Hugging
            Face sequence classifier, its pipeline, or its name.
        judge: In place of a model: `judge(prompts, firsts, seconds)` gives for each 0 if the first
            is better and 1 if the second is. It is asked in both orders.
        length: "words" or "characters".
        by: A group for each pair. The data question is then also answered within each group.
        max_calls: The most questions that the model or judge is asked. A pair takes two.
        random_state: The same seed gives the same audit.
    """
    examiner = PairExaminer(as_pairs(chosen, rejected, prompts), length, judge is not None)
    return run_audit(examiner, one_of(model, judge), by, max_calls, random_state)


def one_of(model: Any, judge: Any) -> Any:
    if model is not None and judge is not None:
        raise InputError("give a model or a judge, not both: each gets an audit of its own")
    return model if judge is None else judge


class PairExaminer:
    row, terms = "pair", TERMS
    target: str | None = "preference"

    def __init__(self, pairs: list[Pair], unit: str, is_judge: bool) -> None:
        self._pairs, self._ask = pairs, ask_judge if is_judge else ask_reward_model
        self.rows, self.unit, self.kind = len(pairs), unit, "judge" if is_judge else "reward model"
        responses = as_texts([text for pair in pairs for text in (pair.chosen, pair.rejected)])
        self._lengths = counted_lengths(unit, responses).reshape(-1, 2)

    def examine_data(self, rows: Ints) -> PairFindings:
        return examine_pairs(self._lengths[rows])

    def examine_model(self, model: AuditedModel, rng: np.random.Generator) -> PreferenceFindings:
        rows = rng.permutation(self.rows)[: model.max_calls // 2]
        preferences = self._ask(model, [self._pairs[row] for row in rows])
        return examine_preferences(preferences, self._lengths[rows])

    def tell_data(self, found: PairFindings, model: Any) -> Telling:
        return tell_pairs(found, self._lengths, self.unit)

    def tell_model(self, found: PreferenceFindings, model: Any) -> Telling:
        return tell_preferences(found)

    def figure_of(self, found: PairFindings) -> tuple[str, str]:
        return "the longer wins", interval(found.longer_wins)
