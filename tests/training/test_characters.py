"""Character n-grams, the choice of a fit, and sparse rows."""

import pickle
import random

import numpy as np
import pyarrow
import pytest
from helpers import Rows, accuracy
from hypothesis import given
from hypothesis import strategies as st

import larm
from larm.training.evidence import fitter

# Made-up languages, whose words never repeat: only their spelling tells them apart.
SYLLABLES = {
    "first": "ka ki ku ta to na ni ma mo ra",
    "second": "sch ung ei ch ver ie be ten ü ße",
    "third": "ов ни ст ра ко ен ть ло пр ай",
    "fourth": "ka to ei be ia ou ez qu on ré",
}


def sentences(count, seed):
    rng, labels = random.Random(seed), list(SYLLABLES) * (count // len(SYLLABLES))
    pools = (SYLLABLES[label].split() for label in labels)
    texts = [
        " ".join("".join(rng.choices(p, k=6)) for _ in range(rng.randint(2, 9))) for p in pools
    ]
    return Rows(texts, labels)


def fitted(rows, characters="auto"):
    return larm.Classifier(larm.Evidence(characters=characters)).fit(*rows).model_


@pytest.fixture(scope="module")
def speller():
    return fitted(sentences(1200, 0))


def test_unknown_words_are_judged_by_their_spelling(speller):
    test = sentences(400, 1)
    assert speller.info()["chosen"]["characters"] is True
    assert accuracy(speller.classify(test.texts), test.labels) > 0.97
    assert accuracy(fitted(sentences(1200, 0), False).classify(test.texts), test.labels) < 0.4


def test_long_texts_do_without_characters(model):
    assert model.info()["chosen"]["characters"] is False


def test_case_and_normal_form_make_no_difference(speller):
    forms = ["schüßeung quréez", "SCHÜSSEUNG QURÉEZ", "schu\u0308ßeung qure\u0301ez"]
    found = speller.classify(forms, 0).probabilities
    assert (found == found[0]).all()
    assert (speller.classify(pyarrow.array(forms), 0).probabilities == found).all()


def test_explanations_stay_by_word(speller):
    explanation = speller.explain("kakito schungver овнист", 0)
    assert [word.text for word in explanation.words] == ["kakito", "schungver", "овнист"]
    assert explanation.words[0].probabilities[0] > 0.5


PIECES = [*" ".join(SYLLABLES.values()).split(), " ", " ", ". ", "\u0301", "猫", "😀", "ka" * 20]


@given(
    st.lists(st.sampled_from(PIECES), max_size=120), st.integers(1, 40), st.sampled_from([0, 0.05])
)
def test_a_word_may_be_cut_anywhere_and_resumed(speller, pieces, size, tolerance):
    text, stream = "".join(pieces), speller.stream(tolerance)
    for start in range(0, len(text), size):
        stream.feed(text[start : start + size])
        stream = speller.resume(stream.to_bytes()) if start % 3 == 0 else stream
    assert stream.close() == speller.classify([text, text], tolerance)[1]


def test_sparse_rows_answer_as_dense_ones_do(openings, test, monkeypatch):
    dense = fitted(openings, False).classify(test.texts, 0)
    monkeypatch.setattr(fitter, "MOST_DENSE_CLASSES", 2)
    model = pickle.loads(pickle.dumps(fitted(openings, False)))
    tensors = model.contents.reader.tensors
    assert len(tensors["levels"]) == tensors["counts"].sum() < 5 * len(tensors["keys"])
    assert np.mean(model.classify(test.texts, 0).labels == dense.labels) > 0.98
