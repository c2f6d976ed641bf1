import json

import numpy as np
import pytest
from helpers import accuracy, feeds, write_csv
from sklearn.base import clone

import larm
from larm.engine.thresholds import alarm_thresholds
from larm.evaluation.measures import evaluate


@pytest.fixture(scope="module")
def guard(train):
    openings = [text[:300] for text in train.texts]
    rows = feeds(train, 600, seed=0)
    quiet = [text for text, label in zip(openings, train.labels, strict=True) if label != "sports"]
    classifier = larm.Classifier(larm.Watch("wanted", false_alarms=0.08))
    return classifier.fit(rows.texts + quiet, rows.labels + ["quiet"] * len(quiet)).model_


def test_an_item_is_found_wherever_it_stands(guard, test):
    first, last = (guard.classify(feeds(test, 600, 1, place).texts[1::2]) for place in (0, 4))
    recalls = [np.mean(verdicts.reasons == "alarm") for verdicts in (first, last)]
    assert min(recalls) > 0.85
    assert recalls[0] == pytest.approx(recalls[1], abs=0.05)
    assert np.median(first.words_read) < 60 < 200 < np.median(last.words_read)


def test_only_a_watched_label_stops_it(watcher, test):
    verdicts = watcher.classify(test.texts)
    is_watched = np.isin(verdicts.labels, ["sports", "tech"])
    assert set(verdicts.reasons[is_watched]) == {"alarm"}
    assert set(verdicts.reasons[~is_watched]) == {"end"}
    assert np.array_equal(np.isin(verdicts.top(1)[0][:, 0], ["sports", "tech"]), is_watched)
    assert accuracy(verdicts, test.labels) > 0.88
    assert verdicts.confidences.mean() == pytest.approx(accuracy(verdicts, test.labels), abs=0.05)


def test_false_alarms_stay_within_their_share(watcher, test):
    is_other = ~np.isin(test.labels, ["sports", "tech"])
    assert np.mean(watcher.classify(test.texts).reasons[is_other] == "alarm") <= 0.03


def test_false_alarms_are_a_rate_for_each_stretch(guard, test):
    quiet = feeds(test, 3000, seed=4).texts[::2]
    long = [" ".join(quiet[at::150]) for at in range(150)]
    short, joined = (evaluate(guard, own, ["quiet"] * len(own))["alarms"] for own in (quiet, long))
    assert 0 < short["false_alarms"] <= 0.08
    assert joined["false_alarms"] == pytest.approx(short["false_alarms"], rel=0.3)


def test_an_item_scores_the_same_however_late_and_a_stream_agrees(guard, test):
    wanted = [text[:300] for text, label in zip(*test, strict=True) if label == "sports"][:20]
    early, late = ([f"{'zzz ' * words}{text}" for text in wanted] for words in (32, 32_000))
    assert np.array_equal(guard.scores(early, "wanted"), guard.scores(late, "wanted"))
    assert np.mean(guard.classify(late).reasons == "alarm") > 0.8
    for text, verdict in zip(late[:3], guard.classify(late), strict=False):
        stream = guard.stream()
        stream.feed(text[:2500])
        stream = guard.resume(stream.to_bytes())
        assert (stream.feed(text[2500:]) or stream.close()).words_read == verdict.words_read


def test_a_weak_label_gets_its_share_of_the_false_alarms():
    rng = np.random.default_rng(0)
    thresholds = alarm_thresholds(rng.normal([0, 5], [0.1, 2], (5000, 2)), 0.02)
    fires = rng.normal([0, 5], [0.1, 2], (100_000, 2)) > thresholds
    assert 0.012 < fires.any(axis=1).mean() < 0.02
    assert fires.mean(axis=0).min() > 0.005


def test_the_last_words_can_fire_and_an_empty_text_cannot():
    texts, labels = ["all is well", "all is calm", "fire"] * 3, [0, 0, 1] * 3
    with pytest.warns(larm.LarmWarning, match="false alarms may exceed 0.01"):
        model = larm.Classifier(larm.Watch(1)).fit(texts, labels, [1, 1, 9] * 3).model_
    fire, empty = model.classify(["fire", ""])
    assert (fire.label, fire.reason, empty.label, empty.reason) == (1, "alarm", 0, "no_evidence")
    assert empty.confidence == max(empty.probabilities)


def test_a_neutral_text_does_not_fire_where_the_classes_lie_far_apart():
    texts = [f"the {word} number {at}" for at in range(400) for word in ("calm", "fire")]
    model = larm.Classifier(larm.Watch(1)).fit(texts, [0, 1] * 400).model_
    assert model.classify(["the", "the fire"]).reasons.tolist() == ["end", "alarm"]


def test_a_tolerance_is_refused(watcher):
    assert watcher.tolerance is None
    for call in (lambda: watcher.classify(["a"], 0), lambda: watcher.stream(0.01)):
        with pytest.raises(ValueError, match="takes no tolerance"):
            call()


def test_it_is_an_estimator(openings, tmp_path):
    classifier = clone(larm.Classifier(larm.Watch("tech"))).set_params(reader__false_alarms=0.05)
    classifier.fit(*openings).save(tmp_path / "model")
    loaded = larm.load(tmp_path / "model")
    assert (loaded.info()["watch"], loaded.info()["false_alarms"]) == (["tech"], 0.05)
    assert np.array_equal(
        loaded.classify(openings.texts).labels, classifier.predict(openings.texts)
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (larm.Watch("spam"), "choose from 'a', 'b'"),
        (larm.Watch(["a", "b"]), "every label is watched"),
        (larm.Watch([]), "name the label"),
        (larm.Watch("a", false_alarms=5), "must be a share"),
    ],
)
def test_bad_settings_say_what_to_do(settings, message):
    with pytest.raises(ValueError, match=message):
        larm.Classifier(settings).fit(["one", "two"], ["a", "b"])


def test_the_commands_train_and_measure_it(cli, train, test, tmp_path):
    rows, new = feeds(train, 700, seed=2), feeds(test, 400, seed=3)
    model, data = tmp_path / "model", write_csv(tmp_path / "a.csv", text=rows[0], label=rows[1])
    assert "watches for" in cli("train", data, "-o", model, "--watch", "wanted").stdout
    data = write_csv(tmp_path / "b.csv", text=new.texts, label=new.labels)
    alarms = json.loads(cli("test", model, data, "--json").stdout)["alarms"]
    fired = larm.load(model).classify(new.texts).reasons == "alarm"
    assert alarms["recall"] == fired[1::2].mean()
    assert alarms["false_alarms"] == pytest.approx(fired[::2].mean(), rel=0.15)
    assert sum(band["rows"] for band in alarms["false_alarms_by_length"]) == 200
    shown = cli("test", model, data, "--report", tmp_path / "report.html").stdout
    assert "False alarms by length" in shown
