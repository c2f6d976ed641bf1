import json
import pickle

import numpy as np
import pytest
from helpers import Rows, accuracy, assert_refused

import larm
from larm.model.criterion import Criterion


@pytest.fixture(scope="module")
def drifted(test):
    """Texts that open on another subject than their own."""
    pairs = np.random.default_rng(0).integers(len(test.texts), size=(3000, 2)).tolist()
    texts = [f"{test.texts[a][:250]} {test.texts[b]}" for a, b in pairs]
    return Rows(texts, [test.labels[b] for _, b in pairs])


def disagreement(model, texts):
    return np.mean(model.classify(texts).labels != model.classify(texts, 0).labels)


def test_calibrating_without_labels_mends_drift(model, drifted):
    calibrated, rest = model.calibrate(drifted.texts[:1500]), drifted.texts[1500:]
    assert disagreement(model, rest) > 0.1
    assert disagreement(calibrated, rest) <= 0.01
    assert np.mean(calibrated.classify(rest).reasons == "sure") > 0.3
    assert list(calibrated.classify(rest[:50], 0)) == list(model.classify(rest[:50], 0))
    held_out = calibrated.info()["held_out"]
    assert (held_out["accuracy"], held_out["agreement_with"]) == (None, "whole texts")
    assert 0.99 <= held_out["agreement"] <= 1


def test_labels_refit_the_probabilities(model, test):
    rng = np.random.default_rng(0)
    noisy = [rng.choice(model.classes) if at % 3 == 0 else y for at, y in enumerate(test.labels)]
    verdicts = model.calibrate(test.texts, noisy).classify(test.texts)
    assert model.classify(test.texts).confidences.mean() > 0.9
    assert verdicts.confidences.mean() == pytest.approx(accuracy(verdicts, noisy), abs=0.04)


def test_the_lstm_is_calibrated_too(lstm, test):
    calibrated = pickle.loads(pickle.dumps(lstm.calibrate(test.texts, tolerance=0.1)))
    assert calibrated.tolerance == 0.1
    assert 0 < disagreement(calibrated, test.texts) <= 0.05


def test_what_cannot_be_calibrated_is_refused(model, watcher, test):
    with pytest.raises(ValueError, match=r"takes no calibration.*false_alarms"):
        watcher.calibrate(test.texts)
    with pytest.raises(ValueError, match=r"takes 299 distinct texts.*there are 20"):
        model.calibrate(test.texts[:20] * 50)
    with pytest.raises(ValueError, match="there are 0"):
        model.calibrate([])
    with pytest.raises(ValueError, match="500 texts but 3 labels"):
        model.calibrate(test.texts, test.labels[:3])
    with pytest.warns(larm.LarmWarning), pytest.raises(ValueError, match="none of these labels"):
        model.calibrate(test.texts, ["a", "b"] * 250)


def test_a_stream_keeps_its_own_thresholds_under_a_new_calibration(model, test):
    stream, text = model.stream(0.05), test.texts[0]
    stream.feed(text[:10])
    resumed = model.calibrate(test.texts, tolerance=0).resume(stream.to_bytes())
    assert resumed.feed(text[10:]) == model.classify([text], 0.05)[0]


@pytest.mark.parametrize("min_score", [None, 0.1, 0.9])
def test_stopping_protects_a_decision_to_keep(model, drifted, min_score):
    criterion = Criterion.of(model.contents, model.classes[[1, 3]], min_score)
    keeper = pickle.loads(pickle.dumps(criterion.stopping(drifted.texts[:1500], 0.02)))
    early, whole = (own.judge(drifted.texts[1500:]) for own in (keeper, criterion))
    assert np.mean(early.is_kept != whole.is_kept) <= 0.02
    assert np.mean(~early.is_kept[whole.is_kept]) <= 0.06
    assert early.chars_read.sum() < 0.8 * whole.chars_read.sum()


def test_the_command_takes_labels_only_when_told(cli, news, tmp_path):
    for flags, is_labelled in ((), False), (("--label", "label"), True):
        out = tmp_path / "new.larm"
        done = cli("calibrate", news / "news.larm", news / "test.csv", "-o", out, *flags)
        assert ("agreement with whole texts" in done.stdout) != is_labelled
        held_out = json.loads(cli("info", out, "--json").stdout)["held_out"]
        assert (held_out["accuracy"] is not None) == is_labelled
    few = cli("calibrate", news / "news.larm", news / "test.csv", "-o", out, "--tolerance", 0.001)
    assert_refused(few, "2,995 distinct texts")
