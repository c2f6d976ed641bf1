"""Dirty labels give the clean file's model."""

import json
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import assert_refused, write_csv

import larm
from larm.labels import LabelMatcher, LabelSets, match_key, matched
from larm.training.classes import settle_classes

WORDS = larm.Evidence(characters=False)
pytestmark = pytest.mark.filterwarnings("ignore::larm.LarmWarning")


def classes_of(*labels, stated=None):
    return settle_classes(Counter(labels), stated, are_lists=False).classes.tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "SPAM",
            " spam\t",
            "spam\u00a0",
            "\ufeffspam",
            "\uff53\uff50\uff41\uff4d",
            "spam.",
            "spam。",
        ),
        *('"spam"', "'Spam'", "“spam”", "«spam»", "`spam`", "*spam*", "_spam_", "__label__spam"),
        *("**spam**.", "**Spam.**", '"**spam**"'),
    ],
)
def test_a_spelling_joins_the_commonest(spelling):
    assert classes_of("spam", "spam", spelling, "ham") == ["ham", "spam"]
    assert LabelMatcher(["ham", "spam"]).position(spelling) == 1


@pytest.mark.parametrize(
    "labels",
    [
        ["C", "C#", "C++"],
        ["01", "1"],
        ["A", "A*"],
        ["*", "**", "***", "****", "*****"],
        [".", "...", "?", "!"],
        ["+", "-", "0"],
        [".NET", "NET"],
        ["3.1", "3.10"],
        ["wait", "wait..."],
        ["5'", '5"'],
        ["EU", "NA", "None"],
        ["-1", "0", "1"],
        [-1, 1],
        [-2, -1, 0, 1, 2],
        ["en", "nan", "zh"],
        ["cmn", "hak", "nan", "yue"],
        ["#1", "#help", "#news"],
        ["nan", "nl", "pt"],
        ["order", "order_status", "status"],
        ["1", "1-2", "2", "2-3", "3", "3-4", "4"],
        ["ar", "br", "ca", "en-GB", "en-US", "es", "es-AR", "fr", "fr-CA", "pt", "pt-BR"],
        ["Drink", "Food", "Food and Drink"],
    ],
    ids=str,
)
def test_these_stay_classes(labels):
    assert classes_of(*labels) == sorted(labels)


@pytest.mark.parametrize(
    "placeholder",
    [
        "#N/A",
        "#VALUE!",
        "#DIV/0!",
        "#NAME?",
        "#NV",
        "Err:502",
        "#N/A N/A",
        "1.#QNAN",
        "-nan",
        "(blank)",
        "nan",
        "NaN",
        "<NA>",
        "NULL",
        "",
        "-1",
        "-1.0",
        -1,
    ],
)
@pytest.mark.parametrize("names", [["neg", "pos"], ["no", "yes"], ["billing", "login"]], ids=str)
def test_a_placeholder_is_no_class(placeholder, names):
    assert classes_of(*names, placeholder) == names


@pytest.mark.parametrize(
    "labels",
    [
        [0, 1, 2, -1],
        ["0", "1", "2", "-1"],
        [1, 2, -1],
        [0, 1, -100],
        [0, 1, -9999],
        ["a", "b", "N/A"],
        ["a", "b", "?"],
    ],
    ids=str,
)
def test_what_may_be_either_is_asked_about(labels):
    with pytest.raises(ValueError, match="may be a class or mark rows without a label"):
        classes_of(*labels)
    assert classes_of(*labels, stated=labels[:-1]) == labels[:-1]
    assert classes_of(*labels, stated=labels) == sorted(labels)


def test_numbers_are_one_class_however_they_are_written():
    assert classes_of("1", "1", "1.0", "0") == ["0", "1"]
    assert classes_of("+1", "1", "-0.0", "0", "\u22121", *["-1"] * 2) == ["-1", "0", "1"]
    assert LabelSets.of(pd.Series([1, None, 2], dtype="Int64")).classes.dtype.kind == "i"
    assert classes_of(1, "1.0", 0.0) == ["0", "1"]
    assert LabelSets.of([1, 1.0, 2]).classes.tolist() == [1, 2]
    assert classes_of(0, 1, 2, stated=["0", "1"]) == [0, 1]


def test_stated_classes_override_both_rules():
    assert classes_of("us", "US", "nan", stated=["us", "US", "nan"]) == ["US", "nan", "us"]
    assert classes_of("spam", "SPAM", "ham", "other", stated=["Spam", "Ham"]) == ["Ham", "Spam"]
    with pytest.raises(ValueError, match=r"no row has the class 'spma'.* 'spam'"):
        classes_of("spam", "ham", "eggs", stated=["spma", "ham", "eggs"])


@pytest.mark.parametrize(
    ("label", "stated", "message"),
    [
        ("a|b", None, "look like several"),
        ("a|b", ["a", "b"], "look like several"),
        ("['a', 'b']", None, "look like lists"),
    ],
)
def test_combinations_are_no_classes(label, stated, message):
    with pytest.raises(ValueError, match=message):
        classes_of("a", "b", label, stated=stated)
    assert len(classes_of("a", "b", label, stated=["a", "b", label])) == 3


@pytest.mark.parametrize(
    "separator", [*"\r\u3001\uff0c^~_:", r"\n", "::", " and ", "-", "__label__"]
)
def test_the_advice_on_combinations_works(cli, openings, tmp_path, separator):
    labels = [separator.join(names) for names in ("a", "b", "c", "ab", "ac", "bc")] * 5
    data = write_csv(tmp_path / "data.csv", text=openings.texts[:30], label=labels)
    command = "train", data, "-o", tmp_path / "m"
    assert_refused(cli(*command), f"--multi-label {separator!r}")
    assert cli(*command, "--multi-label", repr(separator)[1:-1]).returncode == 0
    assert larm.load(tmp_path / "m").classes.tolist() == ["a", "b", "c"]


def test_combinations_inside_lists_are_no_classes():
    with pytest.raises(ValueError, match="split the lists at ';' too"):
        larm.Classifier().fit(["red", "ball", "red ball"], [["a"], ["b"], ["a;b"]])


def test_a_class_takes_one_recall_however_it_is_spelt():
    with pytest.raises(ValueError, match="names the class 'A' twice"):
        larm.Classifier(recall={"a": 0.01, "A": 0.5}).fit(["red", "ball"], ["a", "b"])


def test_a_long_label_is_matched_quickly():
    assert match_key('"' * 100_000) == '"' * 100_000


def test_labels_are_matched_to_a_models_classes():
    with pytest.warns(larm.LarmWarning) as said:
        labels, rows = matched(["B.", "#N/A", "c", None, "a"], np.array(["a", "b"], object))
    assert (labels.tolist(), rows.tolist()) == (["b", "c", "a"], [0, 2, 4])
    assert labels.classes.tolist() == ["a", "b", "c"]
    assert "never saw" in str(said[0].message)


def test_sets_are_cleaned_label_by_label():
    texts = ["red ball", "red", "ball", "plain", "unknown"]
    sets = [["red", "round", "RED"], ["red", "nan"], ["round"], [], ["#N/A"]]
    facts = larm.Classifier().fit(texts, sets).model_.info()
    assert (facts["classes"], facts["rows"]) == (["red", "round"], 4)


@pytest.fixture(scope="module")
def dirty(openings):
    """Rows with dirty labels, and the same rows clean."""
    forms = "{}", "{}", "{}", "**{}**", " {}.", "'{}'", "#N/A", "-1"
    texts, labels = openings.part(slice(400))
    written = [
        forms[at % 8].format(own if at % 7 else own.upper()) for at, own in enumerate(labels)
    ]
    kept = [at for at in range(400) if at % 8 < 6]
    return (texts, written), ([texts[at] for at in kept], [labels[at] for at in kept])


def test_fit_gives_the_clean_model_and_says_so_once(dirty):
    (texts, labels), clean = dirty
    column = pd.Series(labels).replace("#N/A", np.nan)  # as pandas reads it
    with pytest.warns(larm.LarmWarning, match="merged .* skipped 100") as said:
        classifier = larm.Classifier(WORDS, tolerance=0).fit(texts, column)
    assert len(said) == 1
    expected = larm.Classifier(WORDS, tolerance=0).fit(*clean)
    assert pickle.dumps(classifier.model_) == pickle.dumps(expected.model_)
    assert classifier.score(texts, column) == expected.score(*clean)


def test_the_commands_read_them_alike(cli, dirty, tmp_path):
    (texts, labels), clean = dirty
    data, model = write_csv(tmp_path / "data.csv", text=texts, label=labels), tmp_path / "m"
    doubts = "--doubts", tmp_path / "doubts.csv"
    done = cli("train", data, "-o", model, "--setting", "characters=false", *doubts)
    assert done.stderr.count("Among the labels") == 1
    assert larm.load(model).classes.tolist() == sorted(set(clean[1]))
    results = json.loads(cli("test", model, data, "--json").stdout)
    assert (results["rows"], results["accuracy_whole"] > 0.99) == (300, True)


def test_the_advice_on_a_doubtful_label_works(cli, openings, tmp_path):
    data = write_csv(tmp_path / "data.csv", text=openings.texts[:40], label=[0, 1, 2, -1] * 10)
    command = "train", data, "-o", tmp_path / "m", "--doubts", tmp_path / "doubts.csv"
    assert_refused(cli(*command), "--classes '0' --classes '1' --classes '2'", "--classes='-1'")
    flags = [f"--classes={label}" for label in (0, 1, 2, -1)]
    for count in 3, 4:
        assert cli(*command, *flags[:count]).returncode == 0
        assert len(larm.load(tmp_path / "m").classes) == count
