"""The results of `larm test`, for any kind of model."""

from typing import Any

from larm.errors import InputError
from larm.evaluation.labels import LabelTest
from larm.evaluation.scores import ScoreTest
from larm.model.model import Model
from larm.model.request import Request
from larm.text.texts import as_texts


def new_test(
    model: Model,
    texts: Any,
    truth: Any,
    tolerance: float | None = None,
    threads: int | None = None,
    precision: float | None = None,
    as_scores: bool = False,
) -> LabelTest | ScoreTest:
    """`truth` has a label, a tuple of them or a score for each text.

    `as_scores` measures the expected value of a classifier's numbers.
    """
    Request(model.contents, tolerance, precision).announced()
    if not len(texts := as_texts(texts)):
        raise InputError("there are no rows to test on")
    if as_scores or model.contents.decision.target == "score":
        return ScoreTest(model.contents, texts, truth, threads)
    return LabelTest(model.contents, texts, truth, tolerance, threads, precision)


def evaluate(model: Model, texts: Any, truth: Any, *options: Any, **named: Any) -> dict[str, Any]:
    return new_test(model, texts, truth, *options, **named).results
