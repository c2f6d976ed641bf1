"""Ask a reward model or a judge which response of each pair it prefers."""

import inspect
from typing import Any, NamedTuple

import numpy as np

from larm.arrays import Floats, Ints
from larm.auditing.models import AuditedModel
from larm.auditing.pairs.layouts import Pair
from larm.errors import InputTypeError
from larm.outside.answers import read_number

_MODEL = "the model must be a function of prompts and responses that gives a number for each"
_JUDGE = (
    "the judge must be a function of prompts, firsts and seconds that gives for each 0 (the first "
    "is better) or 1 (the second is)"
)


class Preferences(NamedTuple):
    rows: Ints  # the pairs for which both questions were answered
    agreement: (
        Floats  # 1 for the chosen response, 0 for the other; 0.5 for a tie or a change of mind
    )
    first_place: Floats | None = None  # for a judge: the share of its two answers that were "first"
    cut_alike: int = 0  # pairs that truncation left with nothing to tell apart


def ask_reward_model(model: AuditedModel, pairs: list[Pair]) -> Preferences:
    shown = np.arange(len(pairs))
    if pipeline := model.pipeline:
        pipeline.check_scores("wrap it in a function that gives a number for each response")
        inputs = [pipeline.fitted(p.chat, p.prompt, (p.chosen, p.rejected)) for p in pairs]
        model.connect(
            lambda batch: pipeline.score(batch, pipeline.has_template), read_number, _MODEL
        )
        shown = np.flatnonzero([own is not None for own in inputs])
        rows, scores = _ask(model, [item for own in inputs for item in own or ()])
    elif _takes(model.given, 2):
        model.connect(_by_columns(model.given), read_number, _MODEL)
        rows, scores = _ask(
            model, [(p.prompt, own) for p in pairs for own in (p.chosen, p.rejected)]
        )
    else:
        raise InputTypeError(f"{_MODEL}, or a Hugging Face classifier, not {model.given!r:.60}")
    agreement = 0.5 + (scores[:, 0] > scores[:, 1]) / 2 - (scores[:, 0] < scores[:, 1]) / 2
    return Preferences(shown[rows], agreement, cut_alike=len(pairs) - len(shown))


def ask_judge(judge: AuditedModel, pairs: list[Pair]) -> Preferences:
    """Both orders count alike, so a liking for the first place cannot pass for one for length."""
    if not _takes(judge.given, 3):
        raise InputTypeError(f"{_JUDGE}, not {judge.given!r:.60}")
    judge.connect(
        _by_columns(judge.given),
        lambda own: {0.0: 0, 1.0: 1, None: None}.get(read_number(own)),
        _JUDGE,
    )
    orders = (((p.prompt, p.chosen, p.rejected), (p.prompt, p.rejected, p.chosen)) for p in pairs)
    rows, picks = _ask(judge, [question for both in orders for question in both])
    return Preferences(rows, (1 - picks[:, 0] + picks[:, 1]) / 2, 1 - picks.mean(axis=1))


def _by_columns(function: Any) -> Any:
    return lambda questions: function(*map(list, zip(*questions, strict=True)))


def _takes(function: Any, arguments: int) -> bool:
    """A classifier, or a judge given as a model, would otherwise throw on every pair."""
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except TypeError:
        return False
    except ValueError:  # Compiled functions may have no signature.
        pass
    return True


def _ask(model: AuditedModel, questions: list[Any]) -> tuple[Ints, Floats]:
    """Each pair has two questions in a row. Returns the pairs with two answers, and those."""
    given, answers = (
        model.ask(questions, lambda own: len(str(own))),
        np.full(len(questions), np.nan),
    )
    answers[list(given)] = list(given.values())
    both = answers.reshape(-1, 2)
    rows = np.flatnonzero(~np.isnan(both).any(axis=1))
    return rows, both[rows]
