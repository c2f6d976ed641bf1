"""The model that learns from the teacher's answers."""

import warnings

import numpy as np

from larm.arrays import Floats
from larm.errors import LarmWarning
from larm.labels import Label, as_classes
from larm.model.criterion import is_unscored
from larm.model.model import Model
from larm.model.request import Request
from larm.model.verdicts import Verdicts
from larm.training.options import Options
from larm.training.train import Given, train

MOST_ROWS = 50_000  # the latest
HELD_OUT_SHARE, _MOST_HELD_OUT, _FEWEST_HELD_OUT = 0.1, 300, 30
_GROWTH, _FEWEST_NEW, _MOST_NEW = 0.15, 60, 1000  # answers between two trainings


def is_due(taught: int, learnt: int) -> bool:
    return taught - learnt >= min(max(_GROWTH * learnt, _FEWEST_NEW), _MOST_NEW)


def learn(
    asked: list[tuple[str, int, bool]], classes: list[Label], seed: int
) -> tuple[Model, list[str]]:
    """A model of all the classes, and the texts that it was measured on.

    Those are the latest random ones: the hard cases would understate it.
    """
    held = [row for row, (*_, is_random) in enumerate(asked) if is_random][:_MOST_HELD_OUT]
    # Each class's name is a text of it, so there is a model before there is an answer.
    texts = np.array([*(text for text, *_ in asked), *map(str, classes * 2)], object)
    labels = as_classes([*(classes[label] for _, label, _ in asked), *classes * 2])
    is_held = np.isin(np.arange(len(texts)), held if len(held) >= _FEWEST_HELD_OUT else [])
    validation = (texts[is_held], labels[is_held]) if is_held.any() else None
    options = Options(ignore_length=False, classes=classes, seed=seed, has_hard_cases=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LarmWarning)  # of rare classes and few rows, at first
        model = train(Given(texts[~is_held], labels[~is_held], validation=validation), options)
    return model, texts[is_held].tolist()


def guess(model: Model, texts: list[str]) -> tuple[Verdicts, Floats]:
    """With each text's risk: the model's probability that it errs, or 1 if it knows no word."""
    verdicts = Request(model.contents, whole=True).classify(texts)
    return verdicts, np.where(is_unscored(verdicts), 1, 1 - verdicts.confidences)
