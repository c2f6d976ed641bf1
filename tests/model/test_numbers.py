"""Whoever asks for numbers gets those of the whole text, in the reader's order."""

import copy
import pickle
from dataclasses import asdict, replace

import numpy as np
import pytest
from fasttext_models import lines, trained
from scipy.stats import spearmanr

import larm
from larm.engine.running import Runner, whole_text_scores
from larm.model.request import Request
from larm.text.texts import as_texts


def always_stopping(model):
    calibration = replace(model.contents.calibration, least_saving=0)
    return larm.Model(replace(model.contents, calibration=calibration))


def test_probabilities_are_the_whole_texts_and_the_other_fields_describe_the_stop(any_model, test):
    any_model, texts = always_stopping(any_model), test.texts[:60]
    early, whole = (
        any_model.classify(texts),
        Request(any_model.contents, whole=True).classify(texts),
    )
    assert early.words_read.sum() < whole.words_read.sum()
    expected = [*map(tuple, whole.probabilities.tolist())]
    assert [any_model.classify([text])[0].probabilities for text in texts] == expected
    assert [verdict.probabilities for verdict in early] == expected
    assert [early[at].probabilities for at in range(-60, 0)] == expected
    assert np.array_equal(early[5:9].probabilities, whole.probabilities[5:9])
    for k in 1, 3:
        assert all(map(np.array_equal, any_model.classify(texts).top(k), whole.top(k)))
    stops = [any_model.explain(text).verdict for text in texts[:10]]
    assert [replace(v, probabilities=()) for v in stops] == [
        replace(v, probabilities=()) for v in early[:10]
    ]


def test_a_named_tolerance_gives_the_numbers_at_the_stop(model, test):
    verdicts = model.classify(test.texts, model.tolerance)
    assert np.array_equal(verdicts.probabilities.max(axis=1), verdicts.confidences)
    assert np.array_equal(verdicts.confidences, model.classify(test.texts).confidences)


def test_nothing_is_read_twice_for_a_caller_who_wants_no_numbers(tagger, tags, monkeypatch):
    tagger = always_stopping(tagger)
    batch, one = tagger.classify(tags.texts), tagger.classify(tags.texts[:1])
    monkeypatch.delattr(Runner, "read")
    monkeypatch.delattr(Runner, "read_one")
    assert [verdict.labels for verdict in batch] == batch.label_sets
    assert one[0].confidence == batch[0].confidence == batch.confidences[0]


@pytest.mark.parametrize("keep", [vars, asdict, copy.copy, lambda v: pickle.loads(pickle.dumps(v))])
def test_a_verdict_is_complete_however_it_is_taken_apart(model, test, keep):
    kept, whole = keep(model.classify(test.texts[:2])[0]), model.classify(test.texts[:1], 0)[0]
    fields = kept if isinstance(kept, dict) else vars(kept)
    assert (fields.keys(), fields["probabilities"]) == (asdict(whole).keys(), whole.probabilities)


@pytest.mark.parametrize("positive", [0, 1])
def test_sure_texts_keep_the_readers_order(positive):
    rng = np.random.default_rng(0)

    def text(side, size):
        return " ".join(f"{'ab'[side]}{word}" for word in rng.permutation(3000)[:size])

    labels = [0, 1] * 400
    model = larm.Classifier().fit([text(side, 30) for side in labels], labels).model_
    texts = [text(side, size) for side in (0, 1) for size in range(100, 2600, 25)]
    scores = model.scores(texts, positive)
    raw = whole_text_scores(model.contents.reader, as_texts(texts), 2, 1)
    assert len(set(scores)) == len(texts)
    assert spearmanr(scores, raw[:, positive] - raw[:, 1 - positive]).statistic > 0.999


def test_scores_sum_the_kept_labels_or_are_an_expected_value(model, test, tmp_path):
    whole = model.classify(test.texts, 0).probabilities
    assert np.array_equal(model.scores(test.texts, ["tech", "Sports"]), whole[:, 3:].sum(axis=1))
    with pytest.raises(ValueError, match="name the labels"):
        model.scores(["a"])
    trained(tmp_path / "model.bin", label="__label__c")
    content = (tmp_path / "model.bin").read_bytes().replace(b"__label__cc", b"__label__1.")
    (tmp_path / "model.bin").write_bytes(content)
    graded, texts = larm.load(tmp_path / "model.bin"), [*lines(3, 20, seed=1)]
    expected = graded.classify(texts).probabilities @ [1.0, 1.1, 1.2]
    assert graded.scores(texts) == pytest.approx(expected)
