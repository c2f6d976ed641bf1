"""`larm.audit_pairs`: the audit's two questions, about preferences."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from larm.auditing.audit import Audit, counted_lengths, split_into_groups
from larm.auditing.calls import MAX_CALLS, Calls
from larm.auditing.pairs.layouts import as_pairs
from larm.auditing.pairs.preferences import ask_judge, ask_reward_model
from larm.auditing.pairs.questions import examine_pairs, examine_preferences
from larm.auditing.pairs.wording import describe_pairs, describe_preferences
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
    if model is not None and judge is not None:
        raise InputError("give a model or a judge, not both: each gets an audit of its own")
    if not isinstance(length, str) or length not in ("words", "characters"):
        raise InputError(f'for pairs, length must be "words" or "characters", not {length!r:.40}')
    pairs, calls = as_pairs(chosen, rejected, prompts), Calls(max_calls)
    responses = as_texts([text for pair in pairs for text in (pair.chosen, pair.rejected)])
    lengths = counted_lengths(length, responses).reshape(-1, 2)
    data = examine_pairs(lengths) | {"unit": length}
    data["groups"] = [
        {"group": group, **examine_pairs(lengths[rows])}
        for group, rows in split_into_groups(by, len(pairs), "pair")
    ]
    results = {"data": data | describe_pairs(data), "model": None}
    if model is not None or judge is not None:
        rows = np.random.default_rng(random_state).permutation(len(pairs))[: calls.most // 2]
        ask, asked = (ask_reward_model, model) if judge is None else (ask_judge, judge)
        preferences = ask(asked, [pairs[row] for row in rows], calls)
        found = calls.accounted(examine_preferences(preferences, lengths[rows]))
        found["kind"] = "reward model" if judge is None else "judge"
        results["model"] = found | describe_preferences(found)
    return Audit(results, lengths.ravel(), np.tile(["chosen", "rejected"], len(pairs)))
