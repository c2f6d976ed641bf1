"""Unlabelled texts, validation rows, doubts and a precision. Teachers are in test_teachers.py."""

import csv
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import Rows, accuracy, assert_refused, with_a_length_gap, write_csv

import larm


@pytest.fixture(scope="module")
def short(train):
    return Rows([text[:300] for text in train.texts], train.labels)


@pytest.fixture(scope="module")
def short_test(test):
    return Rows([text[:300] for text in test.texts], test.labels)


def fit(*rows, unlabelled=None, validation=None, **options):
    classifier = larm.Classifier(larm.Evidence(characters=False), **{"tolerance": 0} | options)
    return classifier.fit(*rows, unlabelled=unlabelled, validation=validation).model_


def test_self_training_gains_and_reports_true_accuracy(short, short_test):
    few = short.part(slice(60))
    model = fit(*few, unlabelled=iter(short.texts), tolerance=0.01)
    reached = accuracy(verdicts := model.classify(short_test.texts), short_test.labels)
    assert reached > 0.88 > 0.8 > accuracy(fit(*few).classify(short_test.texts), short_test.labels)
    facts = model.info()
    assert facts["held_out"]["rows"] == 60
    assert facts["held_out"]["accuracy"] == pytest.approx(reached, abs=0.1)
    assert 1500 < facts["unlabelled"]["self_trained"] <= len(short.texts) - 60
    assert pickle.loads(pickle.dumps(model)).info() == facts
    # Sixty rows cannot check a tolerance, but the unlabelled texts can.
    whole = model.classify(short_test.texts, 0)
    assert verdicts.words_read.sum() < 0.9 * whole.words_read.sum()
    assert np.mean(verdicts.labels != whole.labels) <= 0.01


def test_self_training_is_dropped_where_it_hurts(short):
    """The unlabelled texts lack one class, so self-training takes others for it."""
    labels = np.array(short.labels)
    texts, is_known = np.array(short.texts, object), np.isin(labels, ["business", "politics"])
    rows = texts[is_known][:200], labels[is_known][:200]
    only_one = [*texts[labels == "business"], *texts[~is_known]]
    with pytest.warns(larm.LarmWarning, match="Self-training was dropped, since it hurts"):
        model = fit(*rows, unlabelled=only_one)
    assert model.info()["unlabelled"]["self_trained"] == 0
    assert accuracy(model.classify(texts[is_known][200:]), labels[is_known][200:]) > 0.88


def test_random_labels_get_no_credit_from_unlabelled_texts(short, recwarn):
    labels = np.random.default_rng(0).integers(2, size=200)
    model = fit(short.texts[:200], labels, unlabelled=short.texts)
    assert model.info()["held_out"]["accuracy"] < 0.62
    assert model.classify(short.texts[200:]).confidences.mean() < 0.65


def test_unlabelled_texts_of_natural_lengths_help_to_ignore_length(train, test):
    gapped = with_a_length_gap(train.part(slice(150)))
    natural = [" ".join(t.split()[: 12 + at % 100]) for at, t in enumerate(train.texts[150:])]
    is_sport = np.array(test.labels) == "sports"
    reverse = [
        " ".join(t.split()[: 100 if s else 15]) for t, s in zip(test.texts, is_sport, strict=True)
    ]
    alone, helped = (
        accuracy(
            fit(*gapped, unlabelled=texts, ignore_length=True).classify(reverse),
            np.where(is_sport, "sport", "other"),
        )
        for texts in (None, natural)
    )
    assert helped > max(alone + 0.02, 0.95)


@pytest.mark.parametrize("unlabelled", [["good day"], ["good day", "bad day", "", "a", "\ud800"]])
def test_a_handful_of_texts_is_enough(unlabelled, recwarn):
    model = fit(["good fine", "bad poor"], [1, 0], unlabelled=unlabelled)
    assert model.classify(["fine", "poor"]).labels.tolist() == [1, 0]


def test_validation_rows_give_the_figures(short, short_test):
    texts, labels = short_test.texts + short.texts[:3], short_test.labels + short.labels[:3]
    with pytest.warns(larm.LarmWarning, match="validation texts are also training texts"):
        model = fit(*short.part(slice(100)), validation=(texts, labels))
    distinct = dict(zip(short_test.texts, short_test.labels, strict=True))
    held_out = model.info()["held_out"]
    assert held_out["rows"] == pytest.approx(len(distinct), abs=8)
    reached = accuracy(model.classify([*distinct]), list(distinct.values()))
    assert held_out["accuracy"] == pytest.approx(reached, abs=0.01)


def test_validation_takes_several_labels():
    texts, labels = ["red apple", "red car", "green apple"], [["r", "a"], ["r"], ["a"]]
    with pytest.warns(larm.LarmWarning, match="one or two rows"):
        model = fit(texts, [*labels[:2], ["a", "g"]], validation=(["a red bus"], [["r"]]))
    assert (model.info()["multi_label"], model.info()["held_out"]["rows"]) == (True, 1)


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({"unlabelled": "one text"}, [0, 1], "unlabelled: texts must be a list"),
        ({"unlabelled": ["c", None]}, [0, 1], "unlabelled: the text at position 1 is missing"),
        ({"unlabelled": ["c"]}, [["x", "y"], ["y"]], "not multi-label data"),
        ({"unlabelled": ["c"]}, None, "no labelled rows"),
        ({"validation": ["c", "d"]}, [0, 1], r"a pair, \(texts, labels\)"),
        ({"validation": (["c"], [0, 1])}, [0, 1], "1 texts but 2 labels"),
        ({"validation": (["c"], [7])}, [0, 1], "validation: the model has none of these"),
        ({"validation": (["A"], [0])}, [0, 1], "also a training text"),
        ({"validation": (["c"], [["x", "y"]])}, ["x", "y"], "several labels"),
        ({"max_calls": 5}, [0, 1], "name a teacher"),
        ({"teacher": 5}, [0, 1], "teacher must be"),
        ({"teacher": len, "max_calls": 0}, [0, 1], "1 or more"),
    ],
)
def test_bad_input_is_told_its_cause(options, labels, message, recwarn):
    with pytest.raises(ValueError, match=message):
        fit(["a", "b"], labels, **options)


def test_a_classifier_from_the_first_release_can_be_fitted_again(short):
    path = Path(__file__).parents[1] / "released/pickles-0.1.0/evidence-classifier.pickle"
    classifier = pickle.loads(path.read_bytes())
    assert [classifier.get_params()[n] for n in ("teacher", "max_calls", "answers")] == [None] * 3
    with pytest.raises(ValueError, match="larm calibrate"):
        classifier.model_.classify(["a"], precision=0.9)
    assert len(classifier.set_params(tolerance=0).fit(*short.part(slice(50))).classes_) == 5


def test_the_command_takes_more_files_and_class_weights(cli, short, short_test, tmp_path, recwarn):
    data = write_csv(tmp_path / "a.csv", team=short.labels[:60], body=short.texts[:60])
    held = write_csv(tmp_path / "b.csv", body=short_test.texts, team=short_test.labels)
    (pile := tmp_path / "c.jsonl").write_text(
        "".join(json.dumps({"text": "x", "body": text}) + "\n" for text in short.texts[:400])
    )
    flags = "--validation", held, "--unlabelled", pile, "--class-weight", "balanced"
    done = cli("train", data, "-o", tmp_path / "m", "--label", "team", *flags)
    assert "self-trained on" in done.stdout
    expected = larm.Classifier(class_weight="balanced")
    expected.fit(*short.part(slice(60)), unlabelled=short.texts[:400], validation=short_test)
    assert np.array_equal(
        larm.load(tmp_path / "m").classify(short.texts).probabilities,
        expected.predict_proba(short.texts),
    )
    assert_refused(cli("train", data, "-o", held, *flags), "also an input")


def test_doubts_are_the_flipped_labels(cli, short, tmp_path):
    texts, labels = ["=" + " ".join(text.split()) for text in short.texts], list(short.labels)
    flipped = range(0, len(labels), 20)
    for row in flipped:
        labels[row] = "tech" if labels[row] == "sports" else "sports"
    data, out = write_csv(tmp_path / "a.csv", text=texts, label=labels), tmp_path / "doubts.csv"
    assert cli("train", data, "-o", tmp_path / "m", "--doubts", out).returncode == 0
    doubts = list(csv.DictReader(out.read_text("utf-8").splitlines()))[: len(flipped)]
    rows = [int(doubt["line"]) - 2 for doubt in doubts]
    assert [(d["text"], d["label"]) for d in doubts] == [("'" + texts[r], labels[r]) for r in rows]
    assert np.isin(rows, flipped).mean() > 0.85
    assert (
        np.mean([d["suggestion"] == short.labels[r] for d, r in zip(doubts, rows, strict=True)])
        > 0.85
    )
    assert_refused(cli("train", data, "-o", out, "--doubts", out), "two outputs")
    several = "--doubts", out, "--multi-label", "t"
    assert_refused(cli("train", data, "-o", tmp_path / "m", *several), "not multi-label data")


def test_test_gives_the_share_answered_and_the_precision_reached(cli, news, model, test, tmp_path):
    arguments = "test", news / "news.larm", news / "test.csv", "--precision", 0.99
    results = json.loads(cli(*arguments, "--json").stdout)
    verdicts = model.classify(test.texts, precision=0.99)
    is_answered = verdicts.reasons != "unsure"
    assert 0.7 < results["share_answered"] == is_answered.mean() < 1
    assert results["precision_reached"] == (verdicts.labels == test.labels)[is_answered].mean()
    assert results["precision_reached"] >= 0.985
    assert "answered" in cli(*arguments, "--report", tmp_path / "r.html").stdout
    assert "Precision against texts answered" in (tmp_path / "r.html").read_text("utf-8")


def test_an_unsure_text_is_read_to_its_end(model, test):
    early, whole = (model.classify(test.texts, t, precision=0.99) for t in (0.05, 0))
    is_unsure = early.reasons == "unsure"
    assert is_unsure.any()
    assert np.array_equal(early.words_read[is_unsure], whole.words_read[is_unsure])
    assert early.words_read.sum() < 0.7 * whole.words_read.sum()
    assert (early.labels == test.labels)[~is_unsure].mean() >= 0.985
    alone = [model.classify([text], 0.05, precision=0.99)[0] for text in test.texts]
    assert alone == list(early)


def test_texts_that_fit_no_class_are_unsure(short, short_test):
    known = np.flatnonzero(np.array(short.labels) != "sports")
    model = fit([short.texts[at] for at in known], [short.labels[at] for at in known])
    is_answered = model.classify(short_test.texts, precision=0.98).reasons != "unsure"
    is_foreign = np.array(short_test.labels) == "sports"
    assert is_answered[is_foreign].mean() < 0.25 < 0.7 < is_answered[~is_foreign].mean()


def test_a_precision_reads_whole_texts_after_calibrating_without_labels(model, test):
    calibrated = model.calibrate(test.texts, tolerance=0.05)
    with pytest.warns(larm.LarmWarning, match="reading whole texts.*without labels"):
        verdicts = calibrated.classify(test.texts, precision=0.9)
    assert verdicts.words_read.tolist() == model.classify(test.texts, 0).words_read.tolist()


def test_a_command_warns_of_a_precision_once(cli, short, tmp_path):
    fit(*short.part(slice(50))).save(path := tmp_path / "few.larm")
    rows = write_csv(tmp_path / "rows.csv", text=short.texts[50:90], label=short.labels[50:90])
    assert cli("test", path, rows, "--precision", 0.99).stderr.count("every text is unsure") == 1


def test_a_precision_that_cannot_be_shown_is_told(short):
    with pytest.warns(larm.LarmWarning, match="every text is unsure.* 299 sure answers"):
        verdicts = fit(*short.part(slice(50))).classify(short.texts[:2], precision=0.99)
    assert verdicts.labels.tolist() == [None, None]
