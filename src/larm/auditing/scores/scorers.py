"""A number for each text, from a model of any make."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from larm.auditing.models import AuditedModel, as_function, larm_model
from larm.labels import LabelMatcher
from larm.model.criterion import Criterion
from larm.outside.answers import Parser, read_number
from larm.outside.caller import Caller, Failure
from larm.outside.huggingface import evaluating
from larm.outside.pipelines import Pipeline
from larm.outside.prose import number_in

_TRIAL_TEXTS = 4
_CONTRACT = (
    "the model must answer a list of texts with a number for each; or with probabilities, if keep "
    "(--keep) names the labels to score by"
)


def connect_scorer(model: AuditedModel, keep: list[Any] | None) -> None:
    given, pipeline = model.given, model.pipeline
    function: Any = None
    if own := larm_model(given):
        return model.connect(Criterion.of(own.contents, keep).scores, read_number, _CONTRACT)
    classes = [*map(str, getattr(given, "classes_", []))]
    if pipeline and (
        keep or (len(pipeline.labels) > 1 and None not in map(number_in, pipeline.labels))
    ):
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


def gives_scores(given: Any, rows: Sequence[Mapping[str, Any]]) -> bool:
    """Whether a model answers with numbers that are no labels of these first rows of a table."""
    if given is None or not rows:
        return False
    if own := larm_model(given):
        if own.contents.decision.target != "label":
            return own.contents.decision.target == "score"
        answers = own.classes.tolist()
    elif pipeline := Pipeline.of(given):
        if len(answers := pipeline.labels) == 1:
            return True
    else:
        outputs: list[Any] = []
        texts = [max(map(str, row.values()), key=len) for row in rows[:_TRIAL_TEXTS]]
        with evaluating(given):
            Caller(as_function(given), "the model must give an answer for each text").call(
                texts, lambda _, found: outputs.extend(found)
            )
        answers = [
            n for own in outputs if not isinstance(own, Failure) for n in Parser().shares(own)
        ]
    if not answers or not all(
        re.fullmatch(r"(__label__)?-?[\d.]+(e-?\d+)?", str(n)) for n in answers
    ):
        return False
    for name in rows[0]:
        cells = {str(row.get(name)) for row in rows}
        matcher = LabelMatcher(cells)
        found = sum(matcher.position(answer) is not None for answer in answers)
        if 2 * found >= len(answers) and len(cells) <= max(len(rows) / 2, 2):
            return False
    return True
