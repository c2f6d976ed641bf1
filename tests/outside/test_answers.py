from dataclasses import dataclass
from enum import Enum

import numpy as np
import pydantic
import pytest

from larm.outside.answers import Parser, read_number
from larm.outside.prose import is_plain

CLASSES = ["business", "sports", "card_arrival", "other"]


class Topic(Enum):
    SPORTS = "sports"


class Structured(pydantic.BaseModel):
    reasoning: str
    category: Topic


@dataclass
class Result:
    label: str


def named(output, classes=CLASSES):
    labels = Parser(classes).answer(output).labels
    return labels[0] if labels and labels[0] in classes else None


@pytest.mark.parametrize(
    "output",
    [
        " **Sports.**\n",
        "<think>Is it business? No.</think>\n\nsports",
        "Is it business? No.</think>sports",
        '{"label": "sports"}',
        '```json\n{"reason": "not business", "category": "Sports", "confidence": 0.9}\n```',
        "```\nsports\n```",
        "Here you go: {'section': 'sports', 'why': 'a match'}",
        '{"label": "sports", "reason": "cut short by max_tok',
        '["sports"]',
        "Label: sports",
        "**Category:** Sports\nReason: it is about a club's business.",
        "<answer>sports</answer>",
        "The category is sports.",
        'The correct label is "sports". It is not business.',
        "I would classify this as sports.",
        "Sports\n\nThe other reading would be business.",
        {"label": "sports", "score": 0.9},
        [{"label": "business", "score": 0.1}, {"label": "sports", "score": 0.9}],
        {"sequence": "", "labels": ["sports", "other"], "scores": [0.9, 0.1]},
        {"business": 0.3, "sports": 0.7},
        np.array([0.3, 0.7, 0, 0], np.float32),
        [0, 1, 0, 0],
        ("__label__sports", "__label__other"),
        ("sports", 0.9),
        Topic.SPORTS,
        Structured(reasoning="no business", category=Topic.SPORTS),
        Result("sports"),
        "[THINK]Or business?[/THINK]sports",
        {"role": "assistant", "content": "The category is sports.", "refusal": None},
        {"sports": True, "business": False},
    ],
)
def test_the_one_class_is_found(output):
    assert named(output) == "sports"


@pytest.mark.parametrize(
    "output",
    [
        None,
        "",
        float("nan"),
        "I'm sorry, but I can't help with that. Try some other text.",
        "As an AI, I do not follow sports.",
        "<think>It may be sports, but",
        "<think>sports</think>",
        "It is either sports or business.",
        "Label: sports or business",
        "This is not about sports.",
        "Label: weather\nReason: it mentions sports.",
        "It is about transports.",
        "winter sports",
        '["sports", "business"]',
        '{"error": {"message": "Your business plan has expired."}}',
        "RateLimitError: the business tier allows 60 calls a minute",
        {"role": "assistant", "content": None, "refusal": "sports"},
        "I must decline to discuss sports betting.",
        "Please provide the sports article.",
        "Sports is not the topic.",
        "sports: no",
        {"sports": True, "business": True},
        [1, 1, 0, 0],
        [0.7, 0.3],
        [-1.2, 3.4, 0.1, 0.2],
    ],
)
def test_anything_else_names_no_class(output):
    assert named(output) is None


@pytest.mark.parametrize(
    ("output", "classes", "expected"),
    [
        ("The intent is Card Arrival.", CLASSES, "card_arrival"),
        ("This message is not spam.", ["spam", "not spam"], "not spam"),
        ("This message is spam.", ["spam", "not spam"], "spam"),
        ("It looks non-toxic to me.", ["toxic", "clean"], None),
        ("I have no idea.", ["yes", "no"], None),
        ("No, it is harmless.", ["yes", "no"], "no"),
        ("This deserves a B, I think.", ["A", "B"], "B"),
        ("I would give it 4 out of 5.", [1, 2, 3, 4, 5], 4),
        ("I would give it 4.5 stars.", [1, 2, 3, 4, 5], None),
        ('{"label": 1, "score": 0.8}', [0, 1], 1),
        ('{"answer": false}', [False, True], False),
        ({"answer": 0.2, "question": 0.8}, ["answer", "question"], "question"),
        ("这条新闻属于体育类。", ["体育", "财经"], "体育"),
        ("Error: the disk is full.", ["error", "info"], "error"),
        ("The language is C++.", ["C", "C++"], "C++"),
    ],
)
def test_classes_of_awkward_names(output, classes, expected):
    assert named(output, classes) == expected


def test_probabilities_are_kept_and_sets_take_the_likely_labels():
    parser = Parser(["a", "b", "c"])
    assert parser.answer([0.2, 0.7, 0.1])[:2] == (["b", "a", "c"], [0.7, 0.2, 0.1])
    for output in [0.6, 0.1, 0.9], {"a": 0.6, "c": 0.9, "b": 0.4}, ("A", "c"), '["a", "c"]':
        assert parser.label_set(output) == ["a", "c"]
    assert parser.label_set(None) == []
    assert Parser([0, 1]).label_set([0, 1]) == [0, 1]


@pytest.mark.parametrize(
    ("output", "number"),
    [
        (np.float32(3.5), 3.5),
        ("4.", 4),
        ("-0,5", -0.5),
        ("Score: 4/5", 4),
        ("<think>2 or 3?</think>3", 3),
        ("It has 2 flaws and 10 merits.\n\nEducational score: 4", 4),
        ('```json\n{"reason": "top 10", "quality_score": 2}\n```', 2),
        ({"label": "LABEL_0", "score": -2.5}, -2.5),
        ({"label": "4 stars", "score": 0.6}, 4),
        ({"1": 0.25, "5": 0.75}, 4),
        ({"__label__1": 0.5, "__label__4": 0.5}, 2.5),
        ([{"label": "1", "score": 0.5}, {"label": "2", "score": 0.5}], 1.5),
        ("Score: 4\nConfidence score: 0.9", 4),
        ({"clarity_score": 1, "score": 4}, 4),
        ({"role": "assistant", "content": "Score: 4"}, 4),
        ("Error code: 429", None),
        ("HTTP 500 Internal Server Error", None),
        ({"error": 429}, None),
        ("3 or 4", None),
        ("I cannot rate this from 0 up.", None),
        (float("nan"), None),
        ([0.2, 0.8], None),
        (None, None),
    ],
)
def test_the_one_number_is_found(output, number):
    assert read_number(output) == number


def test_plain_labels_are_told_from_replies():
    plain = (
        "Sci/Tech",
        "not spam",
        "U.S.",
        3,
        "First-Line Supervisors of Police and Detectives",
        "IT",
    )
    assert all(map(is_plain, plain))
    replies = (
        "Label: a",
        "The category is a.",
        '{"a": 1}',
        '["a"]',
        "<think></think>a",
        "I cannot say",
    )
    assert not any(map(is_plain, replies))
