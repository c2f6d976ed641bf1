from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from helpers import Rows
from scipy.special import softmax
from scipy.stats import binom

import larm
from larm.arrays import frozen
from larm.engine.boundary import fit_shifts
from larm.engine.long_texts import LengthGuard
from larm.engine.loop import Trace
from larm.engine.probabilities import fit_temperature
from larm.engine.thresholds import (
    allowed_losses,
    choose_thresholds,
    first_stops,
    rows_needed,
    sureness_cutoffs,
)
from larm.evaluation.measures import evaluate


def random_walks(rng, labels, steps=12):
    """A two-class trace whose evidence drifts towards the label, and which entries are losses."""
    walks = np.cumsum(rng.normal(0.5 * (2 * labels[:, None] - 1), 1, (len(labels), steps)), axis=1)
    choices = (walks > 0).astype(np.int32)
    is_loss = (choices != labels[:, None]) & (choices[:, -1:] == labels[:, None])
    starts, words = np.arange(len(labels) + 1) * steps, np.zeros(walks.size, np.int32)
    stop_scores = np.abs(walks).astype(np.float32).ravel()
    return Trace(starts, words, stop_scores, choices.reshape(-1, 1)), is_loss.ravel()


def lost(trace, is_loss, thresholds):
    return is_loss[first_stops(trace, frozen(thresholds))]


def test_a_hundredth_takes_299_texts():
    assert rows_needed(0.01) == 299
    assert allowed_losses(np.array([0, 298, 299]), 0.01).tolist() == [-1, -1, 0]


@pytest.mark.parametrize("texts", [300, 1000, 50_000])
def test_allowed_losses_pass_the_binomial_test(texts):
    assert binom.cdf(allowed_losses(np.array(texts), 0.02), texts, 0.02) <= 0.05


def test_the_tolerance_holds_on_new_texts():
    rng = np.random.default_rng(0)
    new_trace, new_is_loss = random_walks(rng, rng.integers(2, size=50_000))
    losses = []
    for _ in range(100):
        labels = rng.integers(2, size=500)
        thresholds = choose_thresholds(*random_walks(rng, labels), np.array([0.02]), labels, 2)
        losses.append(lost(new_trace, new_is_loss, thresholds[0]).mean())
    assert np.mean(np.array(losses) > 0.02) <= 0.05
    assert np.mean(losses) > 0.005  # It does stop.


def test_thresholds_are_the_last_to_pass_on_a_walk_from_strict_to_loose():
    rng = np.random.default_rng(1)
    trace, is_loss = random_walks(rng, rng.integers(2, size=2000))
    threshold = choose_thresholds(trace, is_loss, np.array([0.03]))[0]
    assert lost(trace, is_loss, threshold).sum() == allowed_losses(np.array(2000), 0.03)
    assert lost(trace, is_loss, np.nextafter(threshold, 0)).sum() == 31


def test_stopping_on_the_common_class_gets_stricter_to_guard_a_rare_one():
    rng = np.random.default_rng(2)
    labels = (np.arange(5000) < 150).astype(int)
    trace, is_loss = random_walks(rng, labels)
    trace.stop_scores[trace.answers[:, 0] == 0] *= (
        3  # As a model does that has seen few of class 1.
    )
    thresholds = choose_thresholds(trace, is_loss, np.array([0.01]), labels, 2)[0]
    assert thresholds[0] > thresholds[1]
    assert not lost(trace, is_loss, thresholds)[:150].any()


def test_a_rare_class_keeps_its_recall_on_real_text(train, test):
    rare = [row for row, label in enumerate(train.labels) if label == "tech"][:120]
    rows = rare + [row for row, label in enumerate(train.labels) if label != "tech"]
    texts, labels = [train.texts[r] for r in rows], [train.labels[r] == "tech" for r in rows]
    model = larm.Classifier().fit(texts, labels).model_
    results = evaluate(model, test.texts, [label == "tech" for label in test.labels])
    assert results["share_read"] < 0.8
    assert results["classes"][1]["recall"] >= results["classes"][1]["recall_whole"] - 0.03


def test_stopping_beats_a_cut_that_reads_as_much(model, test):
    results = evaluate(model, *test, tolerance=0.05)
    assert results["share_read"] <= results["share_read_cut"] < results["share_read"] + 0.003
    assert results["accuracy"] > results["accuracy_cut"]


def test_the_temperature_is_recovered():
    rng = np.random.default_rng(3)
    scores, evidence = rng.normal(size=(30_000, 3)), rng.uniform(1, 200, 30_000)
    truth = 0.96 * softmax(scores * (np.exp(0.5) * evidence**0.3)[:, None], axis=1) + 0.04 / 3
    labels = (truth.cumsum(axis=1) < rng.random((30_000, 1))).sum(axis=1)
    fitted = fit_temperature(scores, evidence, scores[np.arange(30_000), labels], np.ones(30_000))
    assert fitted.level == pytest.approx(0.5, abs=0.2)
    assert fitted.slope == pytest.approx(0.3, abs=0.05)
    assert fitted.doubt == pytest.approx(0.04, abs=0.01)


def test_one_early_error_does_not_end_the_search_for_a_precision():
    sureness, is_right = (
        np.tile(np.arange(1000, dtype=np.float32), (2, 1)),
        np.ones((2, 1000), bool),
    )
    is_right[:, [*range(200), 999]] = False
    cutoff = sureness_cutoffs(sureness, is_right, np.array([0.95]))[0]
    assert 170 < cutoff < 200


def joined(rows, times, seed=0):
    rng, labels = np.random.default_rng(seed), np.array(rows.labels)
    others = (rng.choice(np.flatnonzero(labels == label), times - 1) for label in labels)
    return [" ".join(rows.texts[at] for at in (row, *own)) for row, own in enumerate(others)]


def noisy(count, seed):
    """Each word points to the label a little more often than away from it."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=count)
    sides = (rng.random((count, 60)) < 0.62) == labels[:, None]
    words = np.char.add(np.where(sides, "a", "b"), rng.integers(400, size=sides.shape).astype(str))
    return Rows([*map(" ".join, words)], labels.tolist())


def test_the_tolerance_holds_on_longer_texts():
    model, test = larm.Classifier(tolerance=0.03).fit(*noisy(4000, 0)).model_, noisy(2000, 1)
    calibration = replace(model.contents.calibration, guard=LengthGuard())
    unguarded = larm.Model(replace(model.contents, calibration=calibration))
    for times in 2, 3, 10, 30:
        texts = joined(test, times)
        lost = [evaluate(own, texts, test.labels)["share_lost"] for own in (model, unguarded)]
        assert lost[0] <= 0.03 < lost[1] + 0.01
        assert lost[0] < lost[1]
    read = [evaluate(own, *test)["share_read"] for own in (model, unguarded)]
    assert read[0] < read[1] + 0.05


def test_the_guard_treats_a_string_and_its_utf_8_alike(model, test):
    texts = [
        filler * 300 + text for text in test.texts[:80] for filler in (" é", " 中", " 😀", " ")
    ]
    texts = [text[1:] + text for text in texts]
    as_strings, as_arrow = (model.classify(own).words_read for own in (texts, pa.array(texts)))
    assert np.array_equal(as_strings, as_arrow)


def test_stopping_that_saves_little_must_be_asked_for(cli, tmp_path):
    texts, labels = noisy(3000, 0)
    model = larm.Classifier().fit([" ".join(text.split()[:10]) for text in texts], labels).model_
    assert (model.tolerance, model.info()["held_out"]["share_read"]) == (0.01, 1)
    assert set(model.classify(texts).reasons) == {"end"}
    assert "sure" in model.classify(texts, 0.01).reasons
    model.save(tmp_path / "model")
    assert "reads whole texts" in cli("info", tmp_path / "model").stdout


def test_a_rare_class_is_found_on_held_out_rows():
    def thinned(seed):
        rows = noisy(12_000, seed)
        kept = [at for at, label in enumerate(rows.labels) if label or at % 30 == 0]
        return Rows([rows.texts[at] for at in kept], [rows.labels[at] for at in kept])

    model, test = larm.Classifier().fit(*thinned(0)).model_, thinned(1)
    calibration = model.contents.calibration
    link = calibration.link._replace(shifts=frozen(0 * calibration.link.shifts))
    unshifted = larm.Model(replace(model.contents, calibration=replace(calibration, link=link)))
    new, old = (evaluate(own, *test, 0) for own in (model, unshifted))
    assert new["classes"][0]["recall"] > old["classes"][0]["recall"] + 0.1
    assert new["accuracy"] >= old["accuracy"]
    held_out = model.info()["held_out"]
    assert held_out["commonest_share"] == pytest.approx(0.97, abs=0.01)
    assert [own["label"] for own in held_out["weakest"]] == [0]


def test_a_very_rare_class_is_answered_where_that_is_all_but_free():
    labels = np.repeat([0, 1, 2], [50_000, 50_000, 100])
    scores = np.random.default_rng(0).normal(2.0 * np.eye(3)[labels] + [1, 0, -3])
    shifts = fit_shifts(scores, labels, np.ones(len(labels)), np.bincount(labels) / len(labels))
    answers = (scores + shifts).argmax(axis=1)
    assert np.mean(answers[labels == 2] == 2) > 0.2
    assert np.mean(answers == labels) > 0.919
