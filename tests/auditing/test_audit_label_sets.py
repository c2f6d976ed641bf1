import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import write_csv
from tiny_transformers import tiny_bert

import larm
from larm.engine.decisions import LabelSet

TAGS = ("bread", "cheese", "wine")


def tagged(count=1500, wine_if=None):
    """Each tag is one word of its texts. `wine_if` ties that tag to the length."""
    rng, texts, labels = np.random.default_rng(0), [], []
    for length in rng.integers(5, 60, count).tolist():
        own = [tag for tag in TAGS if rng.random() < 0.3]
        if wine_if:
            own = [tag for tag in own if tag != "wine"] + ["wine"] * wine_if(length)
        texts.append(" ".join(own + ["and"] * (length - len(own))))
        labels.append(own)
    return texts, labels


def sound(texts):
    return [tuple(tag for tag in TAGS if tag in text) for text in texts]


def wine_over(words):
    return lambda texts: [
        {*own, "wine"} if len(text.split()) > words else own
        for text, own in zip(texts, sound(texts), strict=True)
    ]


def wine_over_30(texts):
    return wine_over(30)(texts)


def test_the_data_names_the_label_that_length_gives_away():
    assert larm.audit(*tagged()).to_dict()["data"]["finding"] == "none"
    texts, labels = tagged(wine_if=lambda length: length > 32)
    data = larm.audit(texts, pd.Series(labels), by=[0, 1] * 750).to_dict()["data"]
    assert [data["finding"], *(group["finding"] for group in data["groups"])] == ["predictive"] * 3
    assert [row["rows"] for row in data["classes"]] == [
        sum(tag in own for own in labels) for tag in TAGS
    ]
    assert data["balanced_accuracy"]["value"] == pytest.approx((0.5 + 0.5 + 1) / 3, abs=0.03)
    assert "tells 'wine' from the other texts" in data["summary"]


@pytest.mark.parametrize(
    ("model", "wine_if", "finding"),
    [
        (sound, None, "none"),
        (sound, lambda length: length > 30, "none"),
        (wine_over(30), None, "relies"),
        (wine_over(30), lambda length: length > 30, "relies"),
        (wine_over(100), None, "relies"),  # longer than any text of the data
        (
            lambda texts: [
                own[: 3 * (len(t) < 120)] for t, own in zip(texts, sound(texts), strict=True)
            ],
            None,
            "relies",
        ),
    ],
)
def test_a_label_that_comes_or_goes_with_length_is_caught(model, wine_if, finding):
    found = larm.audit(*tagged(wine_if=wine_if), model, max_calls=4000).to_dict()["model"]
    assert (found["finding"], found["errors"]) == (finding, 0)
    assert found["calls"] <= 4000
    assert model is not sound or found["accuracy"] == 1


def test_a_rare_label_on_longer_texts_is_no_gap():
    texts, labels = tagged()
    texts, labels = [t.replace("wine", "and") for t in texts], [{*own} - {"wine"} for own in labels]
    for at, length in enumerate([10] * 12 + [58] * 22):
        texts[at], labels[at] = "wine " * (at % 3 > 0) + "and " * length, {"wine"}
    assert larm.audit(texts, labels, sound).to_dict()["model"]["finding"] == "none"


def test_a_larm_model_is_asked_for_all_its_labels(model, test):
    calibration = replace(model.contents.calibration, decision=LabelSet(False, cutoff=0.01))
    several = larm.Model(replace(model.contents, calibration=calibration))
    labels = several.classify(test.texts, tolerance=0).label_sets
    assert max(map(len, labels)) > 1
    assert (
        larm.audit(test.texts, labels, several, max_calls=2000).to_dict()["model"]["accuracy"] == 1
    )


def test_a_pipeline_gives_the_labels_that_reach_a_half(tmp_path):
    from transformers import pipeline

    model = pipeline(
        "text-classification", str(tiny_bert(tmp_path, TAGS)), function_to_apply="sigmoid"
    )
    texts = ["good " * at + "the bad one" for at in range(12)]
    labels = [[e["label"] for e in row if e["score"] >= 0.5] for row in model(texts, top_k=None)]
    assert larm.audit(texts, labels, model, max_calls=500).to_dict()["model"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("labels", "model", "message"),
    [
        ([["a"], "b"], None, "give a list for each"),
        ([[], []], None, "there is no label"),
        ([["a"], [None]], None, "is missing"),
        ([[0, 1, 1], [1, 0, 0]], None, "zeros and ones"),
        ([[0], [1, 2]], lambda texts: [[0, 1, 0, 1]] * len(texts), "zeros and ones"),
        ([["a"], ["b"]], lambda texts: [("x", "y")] * len(texts), "translates them"),
    ],
)
def test_misuse_says_what_to_do(labels, model, message):
    with pytest.raises(ValueError, match=message):
        larm.audit(["one", "two"], labels, model)


def test_the_command_reads_lists_and_separated_labels(cli, tmp_path):
    texts, labels = zip(*(row for row in zip(*tagged(), strict=True) if row[1]), strict=True)
    expected = larm.audit(texts, labels, wine_over_30).to_dict()
    lines = pd.DataFrame({"text": texts, "labels": labels}).to_json(orient="records", lines=True)
    table = write_csv(tmp_path / "a.csv", text=texts, label=[*map("|".join, labels)])
    flags = "--model", f"{__file__}:wine_over_30", "--json", "--report", tmp_path / "r"
    for data in ["-"], [table, "--multi-label", "|"]:
        assert json.loads(cli("audit", *data, *flags, stdin=lines).stdout) == expected
    assert "wine, repeat" in (tmp_path / "r").read_text("utf-8")
