import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from helpers import assert_refused, write_csv

import larm

CLASSES = ["spam", "ham"]


def messages(count, seed):
    """Each has nine telling words, most of them of its own class, and a number of its own."""
    rng, words = np.random.default_rng(seed), ("cash", "lunch")
    picks = rng.random((count, 9)) < rng.choice([0.15, 0.85], (count, 1))
    rows = (zip(own.tolist(), rng.integers(8, size=9), strict=True) for own in picks)
    return [
        " ".join(f"{words[pick]}{kind}" for pick, kind in row) + f" {seed} {at}" + " ." * 100
        for at, row in enumerate(rows)
    ]


def truth(text):
    """With "NEW", the same words stand for the opposite, as the model would never guess."""
    is_spam = (text.count("cash") > 4) != ("NEW" in text)
    return "spam" if is_spam else "ham"


class Teacher:
    def __init__(self, answer=truth):
        self.answer, self.asked = answer, []

    def __call__(self, texts):
        answers = [*map(self.answer, texts)]
        self.asked += texts
        return answers


def agreement(verdicts, texts):
    return np.mean(verdicts.labels == np.array([*map(truth, texts)], object))


def test_it_takes_over_keeps_its_promise_and_says_who_answered(tmp_path):
    texts, teacher = messages(3000, 0), Teacher()
    cascade = larm.Cascade(teacher, CLASSES, tmp_path, agreement=0.9)
    assert larm.load(tmp_path / "model.larm").classes.tolist() == sorted(CLASSES)
    assert cascade.info()["agreement"] is None
    verdicts, info = cascade.classify(texts), cascade.info()
    is_asked = verdicts.reasons == "asked"
    assert sorted(teacher.asked) == sorted(np.array(texts)[is_asked])
    assert is_asked[:100].all()
    assert 0 < is_asked[2000:].mean() < 0.15
    assert 0.9 <= info["agreement"]["low"] <= agreement(verdicts, texts)
    assert (info["calls"], info["saved"]) == (is_asked.sum(), 3000 - is_asked.sum())
    stored = larm.load(tmp_path / "model.larm")
    assert stored.info() == cascade.model.info()
    assert stored.info()["held_out"]["accuracy"] > 0.93  # on random texts, not on the hard ones
    again = cascade.classify(texts)
    assert (list(again), cascade.info()) == (list(verdicts), info)


def test_drift_that_the_model_cannot_feel_shows_in_the_random_checks(tmp_path):
    cascade = larm.Cascade(Teacher(), CLASSES, tmp_path, agreement=0.9)
    texts = messages(2000, 1) + [f"NEW {text}" for text in messages(1000, 2)]
    batches = [cascade.classify(texts[at : at + 250]) for at in range(0, 3000, 250)]
    asked = [np.mean(own.reasons == "asked") for own in batches]
    assert asked[7] < 0.2 < 0.6 < max(asked[8:])
    labels = np.concatenate([own.labels for own in batches])
    is_right = labels == np.array([*map(truth, texts)], object)
    assert (is_right.cumsum() / np.arange(1, 3001))[249::250].min() >= 0.9


def test_a_wrong_answer_cannot_repeat_without_end_and_is_paid_for_once(tmp_path):
    cascade = larm.Cascade(teacher := Teacher(), CLASSES, tmp_path, agreement=0.9)
    cascade.classify(messages(800, 3))
    odd = "NEW " + "cash1 cash2 cash3 " * 3
    labels = [cascade.classify([odd])[0].label for _ in range(60)]
    assert (labels[0], labels[-1], teacher.asked.count(odd)) == ("spam", "ham", 1)


def test_a_text_on_which_the_teacher_fails_is_unsure(tmp_path):
    def answer(text):
        return {"a": "I cannot help with spam.", "b": None}.get(text) if text < "c" else 1 // 0

    teacher = Teacher(lambda text: f"Label: {truth(text)}" if len(text) > 1 else answer(text))
    cascade = larm.Cascade(teacher, CLASSES, tmp_path)
    verdicts = cascade.classify(["a", "lunch", "b", "c", "a", "lunch "])
    assert verdicts.labels.tolist() == [None, "ham", None, None, None, "ham"]
    assert {verdict.reason for verdict in verdicts if verdict.label is None} == {"unsure"}
    assert (cascade.info()["unsure"], len(teacher.asked)) == (4, 3)


def test_a_failed_text_is_asked_again_in_the_next_run(tmp_path):
    teacher = Teacher(lambda text: "ham" if text in teacher.asked else "Error code: 500")
    runs = (larm.Cascade(teacher, CLASSES, tmp_path) for _ in range(2))
    found = [(own.classify(["lunch"])[0].label, own.info()["unsure"]) for own in runs]
    assert found == [(None, 1), ("ham", 0)]


def test_a_raised_agreement_holds_for_texts_that_come_again(tmp_path):
    texts, teacher = messages(1500, 6), Teacher()
    loose = larm.Cascade(teacher, CLASSES, tmp_path, agreement=0.6).classify(texts)
    strict = larm.Cascade(teacher, CLASSES, tmp_path, agreement=0.99)
    verdicts, info = strict.classify(texts), strict.info()
    assert agreement(loose, texts) < 0.99 <= info["agreement"]["low"] <= agreement(verdicts, texts)
    assert info["asked"] == np.sum(verdicts.reasons == "asked") == len(teacher.asked)


TEACHER = """
import os, signal, sys
def classify(texts):
    with open(sys.path[0] + "/calls", "a+") as log:
        if "KILL" in os.environ and log.tell() > 50_000:
            os.kill(os.getpid(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        print(*texts, sep="\\n", file=log)
    print("chatter")
    return ["spam" if text.count("cash") > 4 else "ham" for text in texts]
"""


def test_the_command_survives_a_kill_and_pays_for_nothing_twice(cli, tmp_path, monkeypatch):
    (tmp_path / "killed_teacher.py").write_text(TEACHER)
    data = write_csv(tmp_path / "a.csv", text=(texts := messages(900, 4)))
    command = ["cascade", data, "--teacher", f"{tmp_path}/killed_teacher.py:classify", "--json"]
    command += (
        "--classes",
        "spam",
        "--classes",
        "ham",
        "--agreement",
        0.9,
        "-o",
        tmp_path / "out.csv",
    )
    with monkeypatch.context() as patch:
        patch.setenv("KILL", "1")
        arguments = [
            sys.executable,
            "-m",
            "larm",
            *map(str, command),
            "--state",
            tmp_path / "state",
        ]
        assert subprocess.run(arguments, capture_output=True).returncode not in (0, 2)
    assert larm.load(tmp_path / "state/model.larm").info()["rows"] > 50
    info = json.loads(cli(*command, "--state", tmp_path / "state").stdout)
    calls = (tmp_path / "calls").read_text().splitlines()
    assert info["calls"] == len(calls) == len(set(calls)) < 700
    with (tmp_path / "out.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["text"] for row in rows] == texts
    assert {row["text"] for row in rows if row["reason"] == "asked"} == set(calls)
    assert json.loads(cli(*command, "--state", tmp_path / "state").stdout) == info
    assert json.loads(cli(*command, "--state", tmp_path / "unbroken").stdout) == info
    assert_refused(cli(*command, "--state", tmp_path), "no cascade's folder")


@pytest.mark.parametrize(("answered", "failure"), [(0, "1 // 0"), (20, "None"), (20, "'Error: x'")])
def test_the_command_fails_if_the_teacher_is_down_at_the_end(cli, tmp_path, answered, failure):
    answer = f"'ham' if int(text.split()[1]) < {answered} else {failure}"
    (teacher := tmp_path / "down.py").write_text(f"def ask(all): return [{answer} for text in all]")
    data = write_csv(tmp_path / "a.csv", text=[f"text {at}" for at in range(answered + 8)])
    command = (
        "cascade",
        data,
        "--teacher",
        f"{teacher}:ask",
        "--classes",
        "spam",
        "--classes",
        "ham",
    )
    for _ in range(1 if answered else 2):  # Failing on all texts again is no success either.
        done = cli(*command, "--state", tmp_path / "state", "-o", tmp_path / "out.csv")
        assert_refused(done, "the teacher is asked no more")


def test_a_folder_belongs_to_its_teacher_its_classes_and_its_format(tmp_path):
    texts, liar = messages(30, 5), Teacher(lambda text: "spam")
    larm.Cascade(Teacher(), CLASSES, tmp_path).classify(texts)
    with pytest.raises(ValueError, match="the teacher has changed"):
        larm.Cascade(liar, CLASSES, tmp_path)
    assert {*larm.Cascade(liar, CLASSES, tmp_path, if_changed="ask").classify(texts).labels} == {
        "spam"
    }
    assert agreement(larm.Cascade(Teacher(), CLASSES, tmp_path).classify(texts), texts) == 1
    with pytest.raises(ValueError, match="has the classes"):
        larm.Cascade(Teacher(), ["a", "b"], tmp_path)
    (tmp_path / "texts.sqlite").write_bytes(b"damaged" * 100)
    with pytest.raises(larm.ModelFileError, match="is damaged"):
        larm.Cascade(Teacher(), CLASSES, tmp_path)
    (tmp_path / "cascade.json").write_text('{"format": 2}')
    with pytest.raises(larm.ModelFileError, match="newer version"):
        larm.Cascade(Teacher(), CLASSES, tmp_path)


@pytest.mark.parametrize("classes", [[3, 1, 2], [True, False], ["n/a", "+", "a|b", "a", "b"]])
def test_classes_keep_their_values(tmp_path, classes):
    teacher = Teacher(lambda text: classes[int(text.split()[1]) % len(classes)])
    texts = [f"text {at}" for at in range(70)]
    labels = larm.Cascade(teacher, classes, tmp_path).classify(texts).labels.tolist()
    assert repr(labels) == repr([*map(teacher.answer, texts)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["spam,ham"]}, "repeat the flag"),
        ({"classes": "ab"}, "must be a list"),
        ({"agreement": 95}, "below 1"),
        ({"concurrency": 0}, "concurrency must be"),
        ({"teacher": "gpt"}, "must be a function"),
        ({"folder": "memory://state"}, "is a URL"),
    ],
)
def test_misuse_says_what_to_do(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        larm.Cascade(**{"teacher": Teacher(), "classes": CLASSES, "folder": tmp_path} | options)
