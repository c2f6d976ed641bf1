import ctypes
import mmap
import pickle
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import accuracy, run_python, words
from hypothesis import given
from hypothesis import strategies as st

import larm


def test_stops_early_and_stays_accurate(model, test):
    early, whole = model.classify(test.texts), model.classify(test.texts, tolerance=0)
    assert accuracy(whole, test.labels) > 0.96
    assert accuracy(early, test.labels) > accuracy(whole, test.labels) - 0.01
    assert early.words_read.sum() < 0.4 * whole.words_read.sum()
    assert set(early.reasons) == {"sure", "end"}
    assert set(whole.reasons) == {"end"}
    assert whole.chars_read.tolist() == [len(text) for text in test.texts]


def test_a_looser_tolerance_reads_less(model, test):
    read = [model.classify(test.texts, t).words_read.sum() for t in (0, 0.005, 0.02, 0.1, 0.9)]
    assert read == sorted(set(read), reverse=True)


@pytest.mark.parametrize("prefix", ["", "é ", "中文 ", "😀 \ud800 ", "e\u0301 "])
def test_the_verdict_is_that_of_the_characters_read(model, test, prefix):
    texts = [prefix + text for text in test.texts[:50]]
    for text, verdict in zip(texts, model.classify(texts, 0.01), strict=True):
        opening = text[: verdict.chars_read]
        assert len(words(opening)) == verdict.words_read
        assert model.classify([opening], tolerance=0)[0].probabilities == verdict.probabilities


def test_the_unread_tail_is_never_touched(model):
    page = mmap.PAGESIZE
    memory = mmap.mmap(-1, 2 * page)
    memory.write(
        (b"The striker scored twice and the coach praised his team after the match. " * 500)[:page]
    )
    buffer = pa.py_buffer(memory)
    offsets = pa.py_buffer(np.array([0, 2 * page], np.int32))
    text = pa.Array.from_buffers(pa.string(), 1, [None, offsets, buffer])
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(buffer.address + page), page, 0) == 0
    verdict = model.classify(text)[0]  # Touching the second page would crash.
    assert (verdict.label, verdict.reason) == ("sports", "sure")


def test_a_text_gets_one_verdict_in_any_batch_and_on_any_threads(model, test):
    texts = ["", *test.texts, "?"]
    alone = [model.classify([text])[0] for text in texts]
    for threads in (1, 2, 5):
        assert list(model.classify(texts * 6, threads=threads)) == alone * 6
    assert list(model.classify(texts[::-1])) == alone[::-1]


@pytest.mark.parametrize(
    "container",
    [
        tuple,
        iter,
        np.array,
        lambda texts: np.array(texts, object).reshape(-1, 1),
        lambda texts: pd.Series(texts, index=range(len(texts), 0, -1)),
        lambda texts: pd.Series(texts, dtype=object),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pd.Series(texts, dtype=pd.ArrowDtype(pa.string())),
        lambda texts: pd.DataFrame({"body": texts}),
        pl.Series,
        lambda texts: pl.Series(texts, dtype=pl.Categorical),
        lambda texts: pl.DataFrame({"body": texts}),
        pa.array,
        lambda texts: pa.array(["skipped", *texts], pa.large_string())[1:],
        lambda texts: pa.array(texts, pa.string_view()),
        lambda texts: pa.array(texts).dictionary_encode(),
        lambda texts: pa.chunked_array([texts[:3], [], texts[3:]], pa.string()),
        lambda texts: pa.table({"body": texts}),
    ],
)
def test_every_container_gives_the_same_verdicts(model, test, container):
    texts = ["", "日本 😀 £5 " + test.texts[0], *test.texts[:20]]
    assert list(model.classify(container(texts))) == list(model.classify(texts))


@given(st.text(st.characters(), max_size=60), st.integers(0, 400))
def test_probabilities_are_finite_and_sum_to_one(model, test, noise, length):
    verdict = model.classify([noise + test.texts[0][:length]], 0.01)[0]
    assert sum(verdict.probabilities) == pytest.approx(1, abs=1e-12)
    assert min(verdict.probabilities) > 0
    assert verdict.label == model.classes[np.argmax(verdict.probabilities)]
    assert verdict.confidence == max(verdict.probabilities)


@pytest.mark.parametrize("tolerance", [0, 0.01, 0.05])
def test_confidence_matches_accuracy(model, test, tolerance):
    verdicts = model.classify(test.texts, tolerance)
    assert verdicts.confidences.mean() == pytest.approx(accuracy(verdicts, test.labels), abs=0.03)


@pytest.mark.parametrize("text", ["", " \n", "zzqx vvkj qqqzx jjxq zzzzq", "\U0010ffff"])
def test_no_known_word_gives_the_priors(model, train, text):
    verdict = model.classify([text])[0]
    shares = [train.labels.count(label) / len(train.labels) for label in model.classes]
    assert verdict.reason == "no_evidence"
    assert verdict.probabilities == pytest.approx(shares)
    assert verdict.label == model.classes[np.argmax(shares)]
    assert verdict.chars_read == len(text)


def test_chinese_is_classified_and_normal_forms_agree():
    texts = [
        "很好吃",
        "非常好吃",
        "味道很好",
        "太难吃了",
        "难吃，很慢",
        "送餐太慢",
        "café délicieux",
    ]
    model = larm.Classifier(tolerance=0).fit(texts, [1, 1, 1, 0, 0, 0, 1]).model_
    assert model.classify(["好味道", "太慢了"]).labels.tolist() == [1, 0]
    composed, decomposed = model.classify(["CAFÉ", unicodedata.normalize("NFD", "café")])
    assert composed.probabilities == decomposed.probabilities
    assert (composed.chars_read, decomposed.chars_read) == (4, 5)


def test_verdicts_are_a_sequence(model, test):
    verdicts = model.classify(test.texts[:5])
    assert list(verdicts[1:3]) == [verdicts[1], verdicts[-3]]
    assert type(verdicts[0].words_read) is int
    assert list(pickle.loads(pickle.dumps(verdicts))) == list(verdicts)
    assert model.classify([]).probabilities.shape == (0, 5)


def test_a_model_cannot_be_changed(model):
    with pytest.raises(AttributeError):
        model.tolerance = 0.5
    with pytest.raises(ValueError, match="read-only"):
        model.classes[0] = "other"


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("one text", "not one string"),
        (None, "must be a list"),
        ({"a", "b"}, "must be in order"),
        (["a", None], r"position 1 is missing \(None\)"),
        (["a", "b", float("nan")], r"position 2 is missing \(nan\)"),
        (pd.Series(["a", None]), "position 1 is missing"),
        (pl.Series(["a", None]), "position 1 is missing"),
        (pa.chunked_array([["a"], ["b", None]]), "position 2 is missing"),
        (pa.array([1]), "position 0 is of type int"),
        ([b"a"], "decode it"),
        ([["a", "b"]], "join its parts"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), "pass the text column"),
        (pl.DataFrame({"a": ["x"], "b": ["y"]}), "pass the text column"),
    ],
)
def test_bad_texts_say_what_to_do(model, texts, message):
    with pytest.raises(ValueError, match=message):
        model.classify(texts)


@pytest.mark.parametrize("tolerance", [-0.1, 1, 5, float("nan"), "0.01", True])
def test_a_bad_tolerance_is_refused(model, tolerance):
    with pytest.raises(ValueError, match="tolerance must be a share"):
        model.classify(["a"], tolerance)


@pytest.mark.parametrize("threads", [0, -1, 1.5])
def test_a_bad_thread_count_is_refused(model, threads):
    with pytest.raises(ValueError, match="threads must be"):
        model.classify(["a"], threads=threads)


def test_predicting_imports_no_training_library(news):
    code = (
        "import sys, larm; larm.load(sys.argv[1]).classify(['a']);"
        "print({'sklearn', 'torch', 'scipy.stats', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    assert run_python(code, news / "news.larm") == "set()"
