"""Ask a reward model or a judge which response of each pair it prefers."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from larm.arrays import Floats, Ints
from larm.auditing.calls import Calls
from larm.auditing.huggingface import Pipeline, as_pipeline, is_instance
from larm.auditing.pairs.layouts import Pair
from larm.errors import InputError, InputTypeError

_Question: TypeAlias = tuple[Pair, tuple[str, ...]]  # with the responses that are shown

_MODEL = "the model must be a function of prompts and responses that gives a number for each"
_JUDGE = (
    "the judge must be a function of prompts, firsts and seconds that gives for each 0 (the first "
    "is better) or 1 (the second is)"
)


class Preferences(NamedTuple):
    rows: Ints  # the pairs for which both questions were answered
    # 1 for the chosen response, 0 for the other; 0.5 for a tie or a change of mind.
    agreement: Floats
    first_place: Floats | None = None  # for a judge: the share of its two answers that were "first"
    truncation: dict[str, Any] | None = None


def ask_reward_model(model: Any, pairs: list[Pair], calls: Calls) -> Preferences:
    if isinstance(model, str) or is_instance(model, "PreTrainedModel"):
        model = as_pipeline(model)
    pipeline = Pipeline(model) if is_instance(model, "TextClassificationPipeline") else None
    if pipeline:
        pipeline.check_scores()
    elif not _takes(model, 2):
        raise InputTypeError(f"{_MODEL}, or a Hugging Face sequence classifier, not {model!r:.60}")

    def score(batch: list[_Question]) -> Any:
        prompts, responses = [pair.prompt for pair, _ in batch], [text for _, (text,) in batch]
        if pipeline is None:
            return model(prompts, responses)
        chats = [[*pair.chat, {"role": "assistant", "content": text}] for pair, (text,) in batch]
        return pipeline.score(chats, prompts)

    questions: list[_Question] = [(p, (text,)) for p in pairs for text in (p.chosen, p.rejected)]
    rows, scores = _ask(score, questions, calls, _MODEL, lambda number: not np.isnan(number))
    agreement = 0.5 + (scores[:, 0] > scores[:, 1]) / 2 - (scores[:, 0] < scores[:, 1]) / 2
    return Preferences(rows, agreement, truncation=pipeline.truncation() if pipeline else None)


def ask_judge(judge: Any, pairs: list[Pair], calls: Calls) -> Preferences:
    """Both orders count alike, so a liking for the first place cannot pass for one for length."""
    if not _takes(judge, 3):
        raise InputTypeError(f"{_JUDGE}, not {judge!r:.60}")

    def compare(batch: list[_Question]) -> Any:
        firsts, seconds = ([texts[place] for _, texts in batch] for place in (0, 1))
        return judge([pair.prompt for pair, _ in batch], firsts, seconds)

    questions: list[_Question] = [
        (p, texts) for p in pairs for texts in ((p.chosen, p.rejected), (p.rejected, p.chosen))
    ]
    rows, picks = _ask(compare, questions, calls, _JUDGE, lambda number: number in (0, 1))
    return Preferences(rows, (1 - picks[:, 0] + picks[:, 1]) / 2, 1 - picks.mean(axis=1))


def _takes(function: Any, arguments: int) -> bool:
    """A classifier, or a judge given as a model, would otherwise throw on every pair."""
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except TypeError:
        return False
    except ValueError:  # Compiled functions may have no signature.
        pass
    return True


def _ask(
    function: Callable[[Any], Any],
    questions: list[_Question],
    calls: Calls,
    contract: str,
    is_valid: Callable[[float], bool],
) -> tuple[Ints, Floats]:
    """Each pair has two questions in a row. Returns the pairs with two answers, and those."""
    lengths = [len(pair.prompt) + sum(map(len, texts)) for pair, texts in questions]
    answers = np.full(len(questions), np.nan)
    for at, output in calls.ask(function, questions, lengths, contract).items():
        try:
            answers[at] = float(output.item() if hasattr(output, "item") else output)
        except (TypeError, ValueError, RuntimeError):  # PyTorch's, for several numbers
            answers[at] = np.nan
        if not is_valid(answers[at]):
            raise InputError(f"{contract}, but it gave {output!r:.60}")
    both = answers.reshape(-1, 2)
    rows = np.flatnonzero(~np.isnan(both).any(axis=1))
    return rows, both[rows]
