"""`larm train` on data that is larger than memory. Here the limits are made small."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import Rows, accuracy, assert_refused, with_a_length_gap, write_csv

import larm
from larm.model.sketch import Sketch
from larm.tasks import silent
from larm.text.texts import as_texts
from larm.text.tokenizer import tokenize
from larm.training.data import Folds
from larm.training.evidence.features import extract
from larm.training.evidence.trainer import plan_for
from larm.training.evidence.weighing import count_occurrences, counts_by_class, masses_of
from larm.training.on_disk import buckets, counting, rows
from larm.training.options import Options
from larm.training.rows import training_set

pytestmark = pytest.mark.filterwarnings("ignore::larm.LarmWarning")


@pytest.fixture
def train_on_disk(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "MOST_IN_MEMORY", 0)
    monkeypatch.setattr(buckets, "PART", 20_000)
    monkeypatch.setattr(buckets, "SAMPLE", 200_000)
    monkeypatch.setattr(buckets, "_BUCKETS", 16)

    def run(data, *flags, **options):
        if isinstance(data, Rows):
            data = write_csv(tmp_path / "data.csv", text=data.texts, label=data.labels)
        done = cli("train", data, "-o", tmp_path / "model.larm", *flags, **options)
        done.model = None if done.returncode else larm.load(tmp_path / "model.larm")
        return done

    return run


def test_shards_sorted_by_label_train_as_well_as_in_memory(
    train_on_disk, train, test, model, tmp_path
):
    (tmp_path / "shards").mkdir()
    for label in set(train.labels):
        texts = [text for text, own in zip(*train, strict=True) if own == label]
        write_csv(tmp_path / f"shards/{label}.csv", body=texts, topic=[label] * len(texts))
    on_disk = train_on_disk(tmp_path / "shards", "--label", "topic").model
    info, whole = on_disk.info(), on_disk.classify(test.texts, 0)
    assert (info["rows"], info["classes"]) == (len(train.texts), model.classes.tolist())
    assert info["columns"]["text"] == ["body"]
    assert 300 < info["held_out"]["rows"] < 600
    assert np.mean(whole.labels == model.classify(test.texts, 0).labels) > 0.99
    early = on_disk.classify(test.texts, 0.05)
    assert early.words_read.sum() < 0.5 * whole.words_read.sum()
    assert accuracy(early, test.labels) > accuracy(whole, test.labels) - 0.05


def test_validation_rows_take_the_place_of_the_sample(train_on_disk, openings, test, tmp_path):
    texts, labels = test.texts + openings.texts[:2], test.labels + openings.labels[:2]
    held = write_csv(tmp_path / "held.csv", text=texts, label=labels)
    done = train_on_disk(openings, "--validation", held, "--class-weight", "balanced")
    assert "2 validation texts are also training texts" in done.stderr
    reached = accuracy(done.model.classify(test.texts, 0), test.labels)
    assert done.model.info()["held_out"]["accuracy_whole"] == pytest.approx(reached, abs=0.002)


def test_copies_are_held_out_together(train_on_disk, openings):
    labels = np.random.default_rng(0).choice(["a", "b"], 400).tolist()
    texts = openings.texts[:400]
    model = train_on_disk(Rows(texts + [text.upper() for text in texts] * 4, labels * 5)).model
    held_out = model.info()["held_out"]
    assert held_out["rows"] <= 400
    assert held_out["accuracy_whole"] < 0.6
    assert accuracy(model.classify(texts, 0), labels) > 0.95


def test_characters_are_learnt_and_a_seed_gives_one_file(train_on_disk, openings, test, tmp_path):
    flags = "--setting", "characters=true"
    on_disk, first = train_on_disk(openings, *flags).model, (tmp_path / "model.larm").read_bytes()
    in_memory = larm.Classifier(larm.Evidence(characters=True)).fit(*openings).model_
    for ending in "", "q":  # With the second, no word is known.
        texts = [f"{ending} ".join(text.split()[:30]) for text in test.texts]
        answers = [model.classify(texts, 0) for model in (on_disk, in_memory)]
        assert accuracy(answers[0], test.labels) > accuracy(answers[1], test.labels) - 0.02 > 0.7
    train_on_disk(openings, *flags)
    assert (tmp_path / "model.larm").read_bytes() == first


def test_several_labels_may_first_show_late_in_a_pipe(train_on_disk, monkeypatch):
    monkeypatch.setattr("larm.tables.batches.BATCH_BYTES", 1000)
    sets = [[1], [2]] * 200 + [[1, 2], []] * 200
    words = {1: "red", 2: "round"}
    lines = (
        json.dumps({"text": f"a {' '.join(map(words.get, own))} thing {at}", "label": own})
        for at, own in enumerate(sets)
    )
    model = train_on_disk("-", stdin="\n".join(lines)).model
    answers = model.classify(["a red round thing", "a round thing", "a thing"], 0).label_sets
    assert [sorted(own) for own in answers] == [[1, 2], [2], []]


def test_length_is_ignored_by_default(train_on_disk, train):
    data = with_a_length_gap(train)
    done = train_on_disk(data)
    assert "--no-ignore-length" in done.stderr
    model = done.model
    short = [" ".join(text.split()[:15]) for text in data.texts]
    assert model.info()["ignore_length"]
    assert accuracy(model.classify(short, 0), data.labels) > 0.97


def test_dirty_labels_are_cleaned_and_left_out_of_the_sketch(train_on_disk, openings):
    forms = "{}", "{}", "{}", "**{}**", "{}.", "#N/A"
    labels = [forms[at % 6].format(label) for at, label in enumerate(openings.labels)]
    done = train_on_disk(Rows(openings.texts, labels), "--setting", "characters=false")
    kept = [text for at, text in enumerate(openings.texts) if at % 6 < 5]
    assert "skipped 133" in done.stderr
    assert done.model.classes.tolist() == sorted(set(openings.labels))
    assert done.model.info()["rows"] == len(kept)
    assert np.array_equal(done.model.contents.sketch.hashes, Sketch().adding(as_texts(kept)).hashes)


@pytest.mark.parametrize("flags", [(), ("--ignore-length",)])
def test_scores_are_learnt_as_in_memory(train_on_disk, ratings, new_ratings, flags):
    rows, new = ratings, new_ratings
    on_disk = train_on_disk(rows, "--score", "label", *flags).model
    in_memory = larm.Regressor(ignore_length=bool(flags)).fit(*rows)
    errors = [
        np.std(own - new.labels)
        for own in (on_disk.scores(new.texts), in_memory.predict(new.texts))
    ]
    assert errors[0] < errors[1] + 0.05 < 0.6 * np.std(new.labels)
    assert on_disk.info()["scale"] == [0, 5]


def test_marks_among_scores_are_skipped(train_on_disk, ratings, new_ratings):
    dirty = [own if at % 9 else -999 for at, own in enumerate(ratings.labels)]
    model = train_on_disk(ratings._replace(labels=dirty), "--score", "label").model
    assert model.info()["scale"] == [0, 5]
    errors = model.scores(new_ratings.texts) - new_ratings.labels
    assert np.sqrt(np.mean(errors**2)) < 0.7 * np.std(new_ratings.labels)


def test_the_cost_falls_with_the_rows(openings):
    """From half a million rows on, their sum stays the same."""
    (data, _), rng = training_set(*openings, Options()), np.random.default_rng(0)
    settings, folds = larm.Evidence(characters=False), Folds(data, 5, rng)
    sums = [
        n * plan_for(data, settings, folds, rng, silent, n).method.cost
        for n in (10**5, 10**6, 10**8)
    ]
    assert sums[0] < sums[1] == pytest.approx(sums[2], rel=0.01)


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        (Rows(["some text"] * 300, [f"id{at}" for at in range(300)]), "300 different labels"),
        (Rows(["some text"] * 9, ["spam"] * 9), "only one class, 'spam'"),
        (Rows([""] * 10, ["spam", "ham"] * 5), "no text in"),
    ],
)
def test_bad_data_is_refused(train_on_disk, data, phrase):
    assert_refused(train_on_disk(data, "--text", "text"), phrase)


def test_a_temp_dir_must_exist(train_on_disk, openings, tmp_path):
    assert_refused(train_on_disk(openings, "--temp-dir", tmp_path / "none"), "--temp-dir", "none")


@pytest.mark.skipif(os.name != "posix", reason="it limits the size of files")
def test_a_full_disk_is_named_and_nothing_is_left(news, tmp_path):
    code = """
import resource, larm.cli, larm.training.on_disk.rows as rows
rows.MOST_IN_MEMORY = 0
resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
larm.cli.main()"""
    flags = "-o", tmp_path / "model.larm", "--temp-dir", tmp_path
    command = [sys.executable, "-c", code, "train", news / "train.csv", *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    assert_refused(done, f"a temporary file in {tmp_path}", "--temp-dir")
    assert list(tmp_path.iterdir()) == []


def test_counts_by_class_give_the_masses_of_memory(openings, monkeypatch):
    features = extract(tokenize(as_texts(openings.texts)))
    monkeypatch.setattr(counting, "_MOST_COUNTS", 2 * len(features.keys))
    truth, used = np.unique(openings.labels, return_inverse=True)[1][:, None], np.arange(700)
    counts = count_occurrences(features, used)
    parts = [(features, part, truth) for part in np.split(used, 2)]
    on_disk, in_memory = (
        masses_of(features, counts, len(used), by_class)
        for by_class in (
            counting.counts_by_class(lambda: parts, len(counts), 5),
            counts_by_class(features, used, truth, 5),
        )
    )
    np.testing.assert_allclose(on_disk, in_memory, rtol=1e-4)


def test_class_weights_and_vectors_count(train_on_disk, tmp_path):
    """Each animal and vehicle is in one text, so only its vector tells what it is."""
    kinds = ["pet", "car", "car", "car"] * 310
    lines = [f"w{at} {int(kind == 'pet')} {int(kind == 'car')}" for at, kind in enumerate(kinds)]
    (vectors := tmp_path / "vectors.txt").write_text("\n".join(lines))
    texts = [f"w{at}" for at in range(len(kinds))]
    flags = "--class-weight", "balanced", "--vectors", vectors, "--setting", "characters=false"
    model = train_on_disk(Rows(texts[:1200], kinds[:1200]), "--text", "text", *flags).model
    assert model.classify([""]).probabilities[0] == pytest.approx([0.5, 0.5])
    assert model.classify(texts[1200:]).labels.tolist() == kinds[1200:]
