import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_refused, with_a_length_gap, write_csv
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import larm
from larm.model.sketch import Sketch
from larm.text.texts import as_texts

WORDS = larm.Evidence(characters=False)
PAIR = ["good fine nice", "bad poor awful"]


def test_works_in_a_pipeline(openings, test):
    column = FunctionTransformer(lambda frame: frame["body"])
    pipeline = make_pipeline(column, larm.Classifier())
    pipeline.fit(pd.DataFrame({"body": openings.texts, "id": 0}), openings.labels)
    assert pipeline.score(pd.DataFrame({"body": test.texts, "id": 0}), test.labels) > 0.9


def test_works_in_a_parallel_grid_search(openings):
    grid = {"tolerance": [0, 0.3], "reader__max_size": ["15kB", None]}
    search = GridSearchCV(larm.Classifier(), grid, n_jobs=2, cv=2, scoring="neg_log_loss")
    assert search.fit(*openings).best_params_ == {"tolerance": 0, "reader__max_size": None}


def test_works_in_cross_val_predict(openings):
    probabilities = cross_val_predict(larm.Classifier(), *openings, cv=3, method="predict_proba")
    assert np.mean(np.unique(openings.labels)[probabilities.argmax(1)] == openings.labels) > 0.85


def test_clones_keep_settings_apart():
    first = larm.Classifier(larm.Evidence(max_size="1MB"))
    second = clone(first).set_params(reader__max_size="2MB")
    assert (first.get_params()["reader__max_size"], second.reader.max_size) == ("1MB", "2MB")
    with pytest.raises(ValueError, match="no setting 'hidden'"):
        first.set_params(reader__hidden=3)


def test_survives_pickle(openings, test):
    classifier = larm.Classifier().fit(*openings)
    copy = pickle.loads(pickle.dumps(classifier))
    assert np.array_equal(copy.predict_proba(test.texts), classifier.predict_proba(test.texts))


def test_the_tolerance_changes_without_a_new_fit(openings, test, tmp_path):
    classifier = larm.Classifier().fit(*openings).set_params(tolerance=0.1)
    expected = classifier.model_.classify(test.texts, 0.1).probabilities
    assert np.array_equal(classifier.predict_proba(test.texts), expected)
    classifier.save(tmp_path / "model")
    assert larm.load(tmp_path / "model").tolerance == 0.1


def test_whole_texts_are_read_unless_a_tolerance_is_given(model, train, test):
    classifier = larm.Classifier().fit(*train)
    assert (classifier.tolerance, classifier.model_.tolerance) == (None, 0.01)
    whole = model.classify(test.texts, 0)
    assert np.array_equal(classifier.predict(test.texts), whole.labels)
    assert np.array_equal(classifier.predict_proba(test.texts), whole.probabilities)


@pytest.mark.parametrize("tolerance", [None, 0.1])
@pytest.mark.parametrize("is_binary", [False, True])
def test_labels_probabilities_and_margins_agree(openings, test, tolerance, is_binary):
    labels = [label == "tech" for label in openings.labels] if is_binary else openings.labels
    classifier = larm.Classifier(WORDS, tolerance=tolerance).fit(openings.texts, labels)
    answers, margins = classifier.predict(test.texts), classifier.decision_function(test.texts)
    best = classifier.predict_proba(test.texts).argmax(axis=1)
    assert np.array_equal(classifier.classes_[best], answers)
    assert np.array_equal(margins > 0 if is_binary else margins.argmax(axis=1), best)


def test_a_recall_is_met_by_the_estimator_and_the_command(cli, train, test, tmp_path):
    texts, new = ([text[:60] for text in rows.texts] for rows in (train, test))
    is_tech = np.array(test.labels) == "tech"
    plain, aimed = (
        larm.Classifier(WORDS, recall=recall).fit(texts, train.labels)
        for recall in (None, {"Tech": 0.95})
    )
    found = [np.mean(own.predict(new)[is_tech] == "tech") for own in (plain, aimed)]
    assert found[0] < 0.9 < 0.95 <= found[1]
    data = write_csv(tmp_path / "data.csv", text=texts, label=train.labels)
    command = "train", data, "-o", tmp_path / "m", "--setting", "characters=false", "--recall"
    assert "precision" in cli(*command, "tech=0.95").stdout
    assert np.array_equal(larm.load(tmp_path / "m").classify(new, 0).labels, aimed.predict(new))
    assert_refused(cli(*command, "tech=0.999"), "takes 2,995 distinct held-out texts")
    assert_refused(cli(*command, "tekk=0.9"), "'tekk'", "'tech'")
    assert_refused(cli(*command, "tech"), "LABEL=SHARE")
    assert_refused(cli(*command, "tech=95"), "above 0 and below 1")


def test_the_sketch_holds_the_texts_that_were_trained_on(train):
    gapped = with_a_length_gap(train.part(slice(400)))
    labels, weights = ["#N/A", *gapped.labels[1:]], [1, 0] + [1] * 398
    with pytest.warns(larm.LarmWarning):
        model = larm.Classifier().fit(gapped.texts, labels, weights).model_
    assert model.info()["ignore_length"]
    expected = Sketch().adding(as_texts(gapped.texts[2:]))
    assert np.array_equal(model.contents.sketch.hashes, expected.hashes)


def test_needs_fitting_first(tmp_path):
    with pytest.raises(NotFittedError):
        larm.Classifier().predict(["a"])
    with pytest.raises(NotFittedError):
        larm.Classifier().save(tmp_path / "model")


def test_class_weights_favour_a_class(openings, test):
    def answered(class_weight):
        classifier = larm.Classifier(tolerance=0, class_weight=class_weight)
        labels = [label == "tech" for label in openings.labels]
        return classifier.fit(openings.texts, labels).predict([t[:60] for t in test.texts]).sum()

    assert answered(None) < answered("balanced") < answered({True: 100})


@pytest.mark.parametrize("has_validation", [False, True])
def test_balanced_weights_find_a_rare_class(openings, test, has_validation):
    rare = [at for at, label in enumerate(openings.labels) if label == "tech"][:30]
    rows = [at for at, label in enumerate(openings.labels) if label != "tech" or at in rare]
    texts, labels = [openings.texts[at] for at in rows], [at in rare for at in rows]
    new, truth = [text[:100] for text in test.texts], np.array(test.labels) == "tech"
    validation = (new[::2], truth[::2]) if has_validation else None
    classifier = larm.Classifier(tolerance=0, class_weight="balanced")
    found = classifier.fit(texts, labels, validation=validation).predict(new[1::2])
    assert found[truth[1::2]].mean() > 0.6
    assert found[~truth[1::2]].mean() < 0.3


def test_sample_weights_settle_a_conflict():
    for weights, expected in ([9, 1], "a"), ([1, 9], "b"):
        classifier = larm.Classifier(tolerance=0).fit(["same", "same"], ["a", "b"], weights)
        assert classifier.predict(["same"])[0] == expected


def test_rows_without_weight_are_ignored_and_only_ratios_matter(openings):
    plain = larm.Classifier().fit(*openings.part(slice(400)))
    weighted = larm.Classifier().fit(*openings, sample_weight=[1000] * 400 + [0] * 400)
    assert pickle.dumps(weighted.model_) == pickle.dumps(plain.model_)


@pytest.mark.parametrize(
    "labels",
    [
        ["01", "1"],
        ["", "é\x00"],
        ["0" * 64, "\ud800"],
        [-1, 7],
        [1, 2**70],
        [0.5, 1.0],
        [False, True],
        np.array([3, 200], np.uint8),
        np.array([0.1, 0.2], np.float32),
        pd.Series([2, 10], dtype="category"),
        pl.Series(["a", "b"]),
    ],
)
def test_labels_keep_their_value_and_type(labels, tmp_path):
    classifier = larm.Classifier(tolerance=0).fit(PAIR, labels)
    classifier.save(tmp_path / "model")
    verdicts = larm.load(tmp_path / "model").classify(PAIR)
    expected = labels if isinstance(labels, list) else np.asarray(labels).tolist()
    assert [(v.label, type(v.label)) for v in verdicts] == [(e, type(e)) for e in expected]
    assert verdicts.labels.dtype == getattr(labels, "dtype", None) or not isinstance(
        labels, np.ndarray
    )


def test_too_few_rows_read_whole_texts_and_say_why(openings):
    with pytest.warns(larm.LarmWarning, match="takes 299 distinct held-out texts .* had 100"):
        model = larm.Classifier().fit(*openings.part(slice(100))).model_
    assert set(model.classify(openings.texts).reasons) == {"end"}
    assert "sure" in model.classify(openings.texts, 0.1).reasons
    with pytest.warns(larm.LarmWarning, match="a tolerance of 0.001"):
        model.classify(["a"], 0.001)


def test_copies_of_a_text_do_not_flatter_the_held_out_figures(openings):
    noise = np.random.default_rng(0).integers(2, size=400).tolist()
    model = larm.Classifier().fit(openings.texts[:400] * 3, noise * 3).model_
    assert model.info()["held_out"]["rows"] <= 400
    assert model.info()["held_out"]["accuracy_whole"] < 0.6


@pytest.mark.parametrize("size", [20_000, 100_000])
def test_the_file_fits_max_size(train, tmp_path, size):
    larm.Classifier(larm.Evidence(max_size=size)).fit(*train).save(tmp_path / "model")
    assert 0.6 * size < (tmp_path / "model").stat().st_size <= size


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (PAIR, ["a", "a"], "only one class, 'a'"),
        ([], [], "no rows"),
        (PAIR, ["a", "b", "c"], "2 texts but 3 labels"),
        ("ab", ["a", "b"], "not one string"),
        (PAIR, "ab", "not one string"),
        (PAIR, None, "labels must be a list"),
        (["a", None], [0, 1], "position 1 is missing"),
        (["", " "], [0, 1], "every text is empty"),
        (PAIR, [["a"], "b"], "position 1 holds 'b': give a list for each"),
        (PAIR, pd.Series([["a"], ["b", None]]), "label at position 1 is missing"),
        (PAIR, [[], []], "there is no label"),
        (PAIR, [["a"], []], "only one class, 'a'"),
        (PAIR, [[0, 1], [1, 0]], "every text has the same labels"),
        (PAIR, [[0, 1, 1], [1, 0, 0]], "row of zeros and ones"),
        (PAIR, [["a"], [*map(str, range(251))]], "251 labels"),
        (PAIR, np.eye(2), "multi-label"),
        (PAIR, ["a", None], "label at position 1 is missing"),
        (PAIR, np.array([np.nan, 1]), "label at position 0 is missing"),
        (PAIR, [b"a", b"b"], "plain strings"),
    ],
)
def test_bad_training_data_says_what_to_do(texts, labels, message):
    with pytest.raises(ValueError, match=message):
        larm.Classifier().fit(texts, labels)


@pytest.mark.parametrize(
    ("settings", "weights", "message"),
    [
        ({"reader": "bert"}, None, "reader must be 'evidence'"),
        ({"reader": larm.Evidence(max_size="big")}, None, "max_size must be"),
        ({"reader": larm.Evidence(max_size=100)}, None, "too small"),
        ({"ignore_length": "yes"}, None, 'must be "auto", True or False'),
        ({"classes": "ab"}, None, "not one string"),
        ({"classes": ["a", "a"]}, None, "two or more different"),
        ({"recall": 0.9}, None, "a share for a label"),
        ({"recall": {"a": 0.9}, "reader": larm.Watch("a")}, None, "false_alarms"),
        ({"class_weight": "even"}, None, "class_weight must be"),
        ({"class_weight": {"c": 2}}, None, "names 'c'"),
        ({}, [1], "one number for each"),
        ({}, [1, -1], "none of them negative"),
        ({}, [0, 0], "no row with a weight"),
    ],
)
def test_bad_settings_say_what_to_do(settings, weights, message):
    with pytest.raises(ValueError, match=message):
        larm.Classifier(**settings).fit(PAIR, ["a", "b"], weights)
