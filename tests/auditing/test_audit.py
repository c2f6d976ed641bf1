import json

import fasttext
import numpy as np
import pandas as pd
import pytest
from fasttext_models import lines, trained
from helpers import assert_refused, with_a_length_gap, words, write_csv
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from tiny_transformers import tiny_bert

import larm
import larm.fasttext
from larm.text.cropping import shared_lengths


@pytest.fixture(scope="module")
def gapped(train):
    return with_a_length_gap(train)


@pytest.fixture(scope="module")
def gapped_test(test):
    return with_a_length_gap(test)


def by_length(texts):
    return ["sport" if len(text.split()) < 50 else "other" for text in texts]


def about(model, rows, **options):
    return larm.audit(*rows, model, **{"max_calls": 5000, **options}).to_dict()["model"]


def of_lengths(lengths, labels, **options):
    return larm.audit([""] * len(labels), labels, length=lengths, **options).to_dict()["data"]


def test_a_gap_is_predictive_and_its_lack_of_overlap_is_said(gapped):
    data = larm.audit(*gapped).to_dict()["data"]
    assert (data["finding"], data["overlap"]) == ("predictive", 0)
    assert "cannot tell a shortcut from a real signal" in data["summary"]


@pytest.mark.parametrize("seed", range(10))
def test_shuffled_labels_give_no_finding(gapped, seed):
    labels = np.random.default_rng(seed).permutation(gapped.labels)
    assert (
        larm.audit(gapped.texts, labels, length="characters").to_dict()["data"]["finding"] == "none"
    )


def test_length_alone_scores_what_the_overlap_allows():
    rng, labels = np.random.default_rng(0), np.arange(20_000) % 8 == 0
    data = of_lengths(pd.Series(rng.normal(10 - 2 * labels, 2), name="notes"), labels)
    assert data["unit"] == "notes"
    assert data["overlap"] == pytest.approx(0.617, abs=0.03)
    assert data["balanced_accuracy"]["low"] < 1 - 0.617 / 2 < data["balanced_accuracy"]["high"]


def test_a_class_in_the_middle_and_groups_that_cancel_out_are_found():
    rng, labels = np.random.default_rng(1), np.arange(2000) % 2
    groups = rng.integers(2, size=2000)
    middle = np.where(labels, 50, 100 * groups) + rng.normal(size=2000)
    assert of_lengths(middle, labels)["finding"] == "predictive"
    data = of_lengths(rng.normal(10 + 5 * (labels ^ groups)), labels, by=groups)
    assert [data["finding"], *(g["finding"] for g in data["groups"])] == [
        "none",
        *["predictive"] * 2,
    ]


def test_too_few_rows_give_unknown():
    found = larm.audit(["a", "b c"], ["sport", "other"], by_length).to_dict()
    assert found["data"]["finding"] == found["model"]["finding"] == "unknown"


@pytest.mark.parametrize(
    "wrap",
    [
        lambda label: label,
        lambda label: {"label": label.upper(), "score": 1},
        lambda label: [{"label": "x", "score": 0}, {"label": label, "score": 1}],
        lambda label: {"sequence": "", "labels": [label, "x"], "scores": [0.9, 0.1]},
        lambda label: (f"__label__{label}",),
        lambda label: {"other": 0.3, "sport": 0.3} | {label: 0.7},
        lambda label: [0.7, 0.3] if label == "other" else [0.3, 0.7],
        lambda label: f"<think>Hm.</think>The category is {label}.",
    ],
)
def test_a_length_rule_is_caught_on_data_with_the_same_gap(gapped_test, wrap):
    found = about(lambda texts: [*map(wrap, by_length(texts))], gapped_test)
    assert (found["accuracy"], found["finding"]) == (1, "relies")


def lopsided(model, rows):
    """The model's answers are right where they go with length, and wrong elsewhere."""
    sport = [t for t, label in zip(*rows, strict=True) if label == "sports"][:80]
    other = [t for t, label in zip(*rows, strict=True) if label != "sports"][:80]
    texts = [text[:150] for text in sport] + [text[:900] for text in other]
    return texts, ["sport", "other"] * 80


def test_a_gap_teaches_the_shortcut_and_ignore_length_removes_it(gapped, gapped_test, test):
    tfidf = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(*gapped)
    plain, mended = (larm.Classifier(ignore_length=flag).fit(*gapped) for flag in (False, True))
    assert about(tfidf, gapped_test)["finding"] in ("suspected", "relies")
    assert about(mended, gapped_test)["finding"] == "none"
    for model, is_advised in (plain, True), (mended, False):
        # Relabelled by length, these texts make any model look as if it relied on that.
        found = larm.audit(*lopsided(model, test), model, max_calls=2000)
        assert found.to_dict()["model"]["finding"] in ("suspected", "relies")
        assert ("--ignore-length" in str(found)) == is_advised


def test_a_bias_that_length_outweighs_is_caught_but_a_bias_alone_is_not(gapped, gapped_test):
    known = make_pipeline(TfidfVectorizer(binary=True, norm=None), LinearSVC(C=0.01))
    known.fit([text[:80] for text in gapped.texts], gapped.labels)

    def leaning(per_word):
        def answer(texts):
            lengths = np.array([len(text.split()) for text in texts])
            scores = known.decision_function(texts) - known[-1].intercept_ + 1 + per_word * lengths
            return np.where(scores > 0, "sport", "other")

        return {probe["name"]: probe["outcome"] for probe in about(answer, gapped_test)["probes"]}

    assert leaning(-0.05)["even_mix"] == "fail"
    assert leaning(0)["even_mix"] == "pass"


def test_a_sound_model_of_many_classes_passes(model, test):
    found = about(model, test)
    assert found["finding"] == "none"
    assert sum(band["rows"] for band in found["bands"]) == 500
    assert len(found["gap_tests"]) >= 3


def test_a_fasttext_model_is_audited_in_each_of_its_forms(tmp_path):
    path = str(trained(tmp_path / "model.bin", loss="ova"))
    texts, own = (
        [line.partition(" ")[2] for line in lines(3, 60, seed=1)],
        fasttext.load_model(path),
    )
    sets = [[name[-2:] for name in row] for row in own.predict(texts, k=-1, threshold=0.5)[0]]
    best = [row[0][-2:] for row in own.predict(texts)[0]]
    for model in own, larm.load(path), larm.fasttext.load_model(path):
        assert about(model, (texts, best), max_calls=500)["accuracy"] == 1
        assert about(model, (texts, sets), max_calls=500)["accuracy"] > 0.95


def test_truncation_is_not_called_a_pass(model, test):
    found = about(lambda texts: model.classify([text[:300] for text in texts], 0).labels, test)
    assert {probe["outcome"] for probe in found["probes"]} == {"truncated"}
    assert "not counted as passes" in found["summary"]


def test_errors_are_counted_and_the_cap_holds(gapped_test):
    given = []

    def fragile(texts):
        given.extend(texts)
        if any("£" in text for text in texts):
            raise OverflowError("too dear")
        return by_length(texts)

    found = about(fragile, gapped_test, max_calls=1000)
    assert found["calls"] == len(given) <= 1000
    assert found["error_messages"] == {"OverflowError: too dear": found["errors"]}


@pytest.mark.parametrize("is_generator", [False, True])
def test_one_exception_ends_neither_batching_nor_the_run(is_generator):
    texts, labels = marked(np.random.default_rng(0).integers(5, 100, 1000), ["yes", "no"] * 500)
    texts[500], sizes = "+ £" + " +" * 50, []

    def each(batch):
        sizes.append(len(batch))
        for text in batch:
            yield by_marks([text])[0] * (1 // (text != texts[500]))

    found = about(each if is_generator else lambda batch: [*each(batch)], (texts, labels))
    assert (found["finding"], found["rows"], found["errors"]) == ("none", 999, 1)
    assert sum(sizes) == found["calls"] > 15 * len(sizes)


def test_an_async_model_is_audited(gapped_test):
    async def model(texts):
        return by_length(texts)

    assert about(model, gapped_test, max_calls=500) == about(by_length, gapped_test, max_calls=500)


@pytest.mark.parametrize(("is_rare", "outcome"), [(False, "suspect"), (True, "pass")])
def test_a_class_that_cropping_loses_and_repeating_brings_back_is_suspect(is_rare, outcome):
    """Unless it is as scarce on whole texts: then the model only falls back on the common class."""
    lengths = np.random.default_rng(0).integers(20, 100, 1000)
    texts, labels = marked(lengths, ["yes", "no"] * 500)
    texts = [f"{at // 2 % 10} {text}" for at, text in enumerate(texts)]

    def model(batch):
        is_missed = [
            (int(text[0]) < 4 and len(text.split()) < 30) or (is_rare and int(text[0]) > 5)
            if text.count(text[0]) == sum(map(str.isdigit, text))
            else False
            for text in batch
        ]
        return np.where(is_missed, "no", by_marks(batch))

    found = about(model, (texts, labels), max_calls=20_000)
    outcomes = {probe["name"]: probe["outcome"] for probe in found["probes"]}
    assert (outcomes["repeat"], outcomes["crop"]) == ("pass", outcome)
    assert is_rare or found["finding"] == "suspected"


def by_marks(texts):
    return ["yes" if text.count("+") > text.count("-") else "no" for text in texts]


def marked(lengths, labels):
    """Texts whose every word tells the class."""
    return [" ".join("+-"[y == "no"] * n) for n, y in zip(lengths, labels, strict=True)], labels


@pytest.mark.parametrize(
    ("throws", "finding"),
    [
        (lambda text, at: False, "none"),
        (lambda text, at: at % 50 == 7, "none"),
        (lambda text, at: len(text) > 150, "unknown"),
        (lambda text, at: len(text) < 30, "unknown"),
    ],
)
def test_failures_that_go_with_length_never_give_none(throws, finding):
    lengths = np.random.default_rng(0).integers(5, 100, 600)
    texts, labels = marked(lengths, ["yes", "no"] * 300)
    texts = [f"{text} {at}" for at, text in enumerate(texts)]

    def model(batch):
        if any(throws(text, int("0" + text.rpartition(" ")[2].strip("+-"))) for text in batch):
            raise RuntimeError("no")
        return by_marks(batch)

    found = about(model, (texts, labels))
    assert found["finding"] == finding
    assert ("go with length" in found["summary"]) == (finding == "unknown")


def test_falling_back_on_the_common_class_is_no_reliance(train, test):
    def binary(rows):
        return [(text, label == "sports") for text, label in zip(*rows, strict=True)]

    rare = [row for at, row in enumerate(binary(train)) if not row[1] or at % 2]
    model = make_pipeline(TfidfVectorizer(), LinearSVC(C=0.5)).fit(*zip(*rare, strict=True))
    rows = [row for at, row in enumerate(binary(test)) if row[1] or at % 3 == 0]
    texts = [" ".join(text.split()[: 5 + at % 9 * (at % 17)]) for at, (text, _) in enumerate(rows)]
    found = about(model, (texts, [label for _, label in rows]))
    assert {probe["outcome"] for probe in found["probes"]} == {"pass"}


@pytest.mark.parametrize(
    ("error_rate", "rows", "finding"),
    [
        (lambda length: 0.3 if 30 < length < 90 else 0.05, 2000, "suspected"),
        (lambda length: 0.15, 2000, "none"),
        (lambda length: length / 400, 2000, "none"),
        (lambda length: 0.15, 100, "unknown"),
    ],
)
def test_errors_that_gather_near_a_gap_are_suspect(error_rate, rows, finding):
    rng, labels = np.random.default_rng(0), ["yes", "no"] * (rows // 2)
    lengths = [rng.integers(10, 50) if y == "yes" else rng.integers(60, 120) for y in labels]
    other = {"yes": "no", "no": "yes"}
    seeming = [
        other[y] if rng.random() < error_rate(n) else y
        for n, y in zip(lengths, labels, strict=True)
    ]

    found = about(by_marks, (marked(lengths, seeming)[0], labels))
    near = next(probe for probe in found["probes"] if probe["name"] == "near_gap")
    assert (
        near["outcome"] == {"suspected": "suspect", "none": "pass", "unknown": "not_run"}[finding]
    )
    assert found["finding"] == finding


@pytest.mark.parametrize("reply", [None, "Error code: 429", "I cannot help with that."])
def test_a_refusal_is_a_failure_and_no_sign_of_reliance(model, test, reply):
    def flaky(texts):
        labels = model.classify(texts, tolerance=0).labels
        return [reply if rng.random() < 0.3 else label for label in labels]

    rng = np.random.default_rng(0)
    found = about(flaky, test)
    assert (found["finding"], found["other_labels"]) == ("none", {})
    assert found["errors"] == pytest.approx(0.3 * found["calls"], rel=0.1)


@pytest.mark.parametrize("task", ["text-classification", "zero-shot-classification"])
def test_a_pipeline_answers_long_texts_and_the_truncation_is_told(task, tmp_path):
    from transformers import pipeline

    names = ["no", "yes"] if task == "text-classification" else ["neutral", "entailment"]
    model = pipeline(task, str(tiny_bert(tmp_path, names)))
    texts = ["good " * (1 + 10 * at) for at in range(12)]
    found = about(model, (texts, ["yes", "no"] * 6), max_calls=500)
    assert (found["rows"], found["errors"], found["other_labels"]) == (12, 0, {})
    assert found["truncation"]["texts"] >= 5
    assert "truncated to the 64 tokens" in found["summary"]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (lambda text: "sport", {}, "one label for each"),
        (lambda texts: ["LABEL_1"] * len(texts), {}, "translates them"),
        (5, {}, "must be a larm model"),
        (None, {"length": "pages"}, "length must be"),
        (None, {"by": [1]}, "500 texts but 1 groups"),
    ],
)
def test_misuse_says_what_to_do(gapped_test, model, options, message):
    with pytest.raises(ValueError, match=message):
        larm.audit(*gapped_test, model, **options)


def test_labels_stay_text_in_the_report(gapped_test, tmp_path):
    names = {"sport": "<script>alert(1)</script>", "other": r"_$\frac$ 中"}
    labels = [names[label] for label in gapped_test.labels]
    found = larm.audit(gapped_test.texts, labels, lambda t: [names[x] for x in by_length(t)])
    found.save(tmp_path / "audit.html")
    page = (tmp_path / "audit.html").read_text("utf-8")
    assert "<script" not in page
    assert "500 texts" in page
    assert "The mean of the classes" in page
    assert "&lt;script&gt;" in page
    assert "http" not in page.replace("http-equiv", "").partition("base64,")[0]


def test_the_command_is_a_gate(cli, gapped_test, tmp_path):
    data = write_csv(tmp_path / "data.csv", text=gapped_test.texts, label=gapped_test.labels)
    gate = "audit", data, "--model", f"{__file__}:by_length", "--fail-on"
    failed = cli(*gate, "suspected", "--json")
    assert (failed.returncode, json.loads(failed.stdout)["model"]["finding"]) == (1, "relies")
    passed = cli(*gate, "unknown")
    assert (passed.returncode, "relies on length" in passed.stdout) == (0, True)
    assert_refused(cli("audit", data, "--model", "absent:model"), "could not be loaded")
    assert_refused(cli("audit", data, "--fail-on", "relies"), "give --model")


def test_equalized_texts_keep_their_order_and_their_own_words(gapped):
    texts = larm.equalize_lengths(pd.Series(gapped.texts), iter(gapped.labels))
    assert larm.audit(texts, gapped.labels).to_dict()["data"]["overlap"] > 0.95
    for before, after, label in zip(gapped.texts, texts, gapped.labels, strict=True):
        remaining = iter(words(before))
        assert all(word in remaining for word in words(after))
        assert label == "other" or len(after) > 0.8 * len(before)
    with pytest.raises(ValueError, match="2 texts but 1 labels"):
        larm.equalize_lengths(["a", "b"], [0])


def test_cropping_drops_the_sentences_that_only_long_texts_have():
    long = [f"{'So it went on. ' * n}It was bad. {'So it went on. ' * n}" for n in range(1, 31)]
    texts = larm.equalize_lengths(long + ["It was good."] * 30, [0] * 30 + [1] * 30)
    assert texts == ["It was bad."] * 30 + ["It was good."] * 30


@given(st.lists(st.text("ab .\n。中é\u0301'", max_size=80), max_size=8))
def test_any_texts_are_cropped_to_their_shared_lengths(texts):
    labels = np.arange(len(texts)) % 2
    wanted = shared_lengths(np.array([len(words(text)) for text in texts], int), labels)
    assert [len(words(text)) for text in larm.equalize_lengths(texts, labels)] == wanted.tolist()


@given(st.lists(st.tuples(*[st.integers(1, 500)] * 3), min_size=20, max_size=40))
def test_shared_lengths_are_alike_in_every_class_and_never_longer(rows):
    lengths = np.array(rows)
    shared = shared_lengths(lengths.ravel(), np.arange(lengths.size) % 3).reshape(-1, 3)
    assert np.all(shared <= lengths)
    assert np.all(np.sort(shared, axis=0) == np.sort(lengths, axis=0).min(axis=1, keepdims=True))
