import json
from functools import lru_cache, partial

import numpy as np
import pytest
from helpers import run_python
from sklearn.dummy import DummyClassifier

import larm
from larm.outside.answer_file import digest
from larm.outside.asker import Asker
from larm.outside.fingerprint import Fingerprint


def answer(texts, setting):
    return [str(setting) for _ in texts]


def closure(setting):
    return lambda texts: answer(texts, setting)


class Client:
    __slots__ = ("_setting", "api_key", "asked")

    def __init__(self, setting, api_key=""):
        self._setting, self.api_key, self.asked = setting, api_key, []

    def __call__(self, texts):
        self.asked += texts
        return answer(texts, self._setting)


def defined(source):
    """As in a notebook."""
    exec(source, namespace := {"__name__": "__main__", "lru_cache": lru_cache})
    return namespace["teacher"]


def differences(first, second):
    return Fingerprint.of(first).differences(Fingerprint.of(second))


@pytest.mark.parametrize(
    "make", [lambda s: partial(answer, setting=s), closure, Client, lambda s: Client(s).__call__]
)
@pytest.mark.parametrize(
    "settings",
    [
        (["a", "b"], ["a", "c"]),
        (0.2, 0.7),
        ({"model": "small"}, {"model": "large"}),
        ({"a text": 1}, {"a text": 2}),
        ({"a"}, {"b"}),
        (np.arange(5000), np.r_[:2500, 0, 2501:5000]),
        (len, max),
        [DummyClassifier().fit([[0]], [label]) for label in "ab"],
    ],
)
def test_teachers_that_differ_in_what_is_bound_to_them_are_told_apart(make, settings):
    assert differences(*map(make, settings))
    assert not differences(make(settings[0]), make(settings[0]))


def test_an_edit_is_seen_wherever_it_is_but_a_comment_or_a_key_is_none():
    source = (
        "PROMPT, unused = 'Sort', 1\n@lru_cache\ndef one(text): return PROMPT + text[:100]\n"
        "def teacher(texts, end='.'): return [one(text) + end for text in texts]"
    )

    def after(old, new):
        return differences(defined(source), defined(source.replace(old, new)))

    assert after("Sort", "Rank") == ["one.PROMPT"]
    assert after("100", "200") == ["one.its code"]
    assert after("+ end", "* end") == ["its code"]
    assert after("'.'", "'!'") == ["its defaults"]
    assert after(", 1\n", ", 2  # a note\n\n") == []
    assert not differences(Client("a", api_key="old"), Client("a", api_key="new"))


def test_a_prompt_counts_whatever_its_name():
    source = (
        "TIMEOUT, KINDS = 5, {'password_reset': 'Forgot', 'timeout': 'Hangs'}\n"
        "def ask_with_retries(text): return 'Sort' + text, KINDS, TIMEOUT\n"
        "def teacher(texts): return [*map(ask_with_retries, texts)]"
    )
    edited = (defined(source.replace(old, "9")) for old in ("Sort", "Forgot", "Hangs", "5"))
    assert [len(differences(defined(source), own)) for own in edited] == [1, 1, 1, 0]


def test_a_fingerprint_is_the_same_in_every_process(news):
    code = (
        "import larm, re, sys, threading; from larm.outside.fingerprint import Fingerprint\n"
        "model, held = larm.load(sys.argv[1]), [{'a', 'b'}, re.compile('a'), threading.Lock()]\n"
        "def teacher(texts): return held, model, texts[0] in {'x', 'y', 'z'}\n"
        "print(Fingerprint.of(teacher).digest())"
    )
    assert run_python(code, news / "news.larm") == run_python(code, news / "news.larm")


def asked(teacher, path, if_changed="stop"):
    asker = Asker(teacher, path, [], if_changed=if_changed)
    asker.ask([text for text in "xy" if digest(text) not in asker.file.answers])
    return [own.labels[0] for own in asker.file.answers.values()]


def test_on_a_change_the_user_chooses(tmp_path):
    path, first, second = tmp_path / "answers.jsonl", Client("a", "sk-secret"), Client("b")
    assert asked(first, path) == asked(first, path) == ["a", "a"]  # Its own tally is no change.
    with pytest.raises(ValueError, match=r'differs in _setting. .*"reuse".*"ask"'):
        asked(second, path)
    assert asked(second, path, "reuse") == asked(second, path) == ["a", "a"]
    assert second.asked == []
    assert asked(second, path, "ask") == asked(second, path, "ask") == ["b", "b"]
    assert asked(first, path) == ["a", "a"]  # Nothing that was paid for is lost.
    assert first.asked == second.asked == ["x", "y"]
    assert "secret" not in path.read_text()


def test_a_file_of_the_last_release_opens_and_is_then_tied_to_its_teacher(tmp_path):
    reply = "<think>Or new?</think>old"
    line = {"sha256": digest("x"), "labels": [reply], "probabilities": [1.0], "error": None}
    (path := tmp_path / "answers.jsonl").write_text(json.dumps(line) + "\n")
    with pytest.warns(larm.LarmWarning, match="do not say who gave them"):
        assert asked(Client("a"), path) == ["old", "a"]
    with pytest.raises(ValueError, match="has changed"):
        asked(Client("b"), path)
