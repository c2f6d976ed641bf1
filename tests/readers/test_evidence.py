import numpy as np
import pytest
from helpers import words
from sklearn.svm import LinearSVC

from larm.engine.running import whole_text_scores
from larm.text.texts import as_texts
from larm.text.tokenizer import tokenize
from larm.training.evidence import svm
from larm.training.evidence.features import extract


def scramble(value):
    return ((value ^ value >> 32) * 0xBF58476D1CE4E5B9) % 2**64


def keys_of(text):
    hashes = words(text)
    pairs = zip([0, *hashes], hashes, strict=False)
    return {scramble(h) for h in hashes} | {
        scramble(((first + 1) * 0x94D049BB133111EB + second) % 2**64) for first, second in pairs
    }


def test_the_compiled_step_is_the_formula(model, test):
    reader = model.contents.reader
    tensors = reader.tensors
    all_scores = whole_text_scores(reader, as_texts(test.texts[:20]), 5, threads=1)
    for text, scores in zip(test.texts, all_scores, strict=False):
        found = np.isin(tensors["keys"], np.array(list(keys_of(text)), np.uint64))
        sums = tensors["peaks"][found].astype(float) / 127 @ tensors["levels"][found]
        expected = sums / np.sqrt(tensors["masses"][found].astype(float).sum()) + tensors["bias"]
        assert scores == pytest.approx(expected, abs=1e-4)


def test_training_sees_the_features_that_reading_does(train):
    texts = train.texts * 2  # Every pair is in two texts.
    features = extract(tokenize(as_texts(texts)))
    for row in (0, 777, len(texts) - 1):
        ids = features.ids[features.bounds[row, 0] : features.bounds[row, -1]]
        assert sorted(features.keys[ids].tolist()) == sorted(keys_of(texts[row]))


def test_the_solver_agrees_with_liblinear(monkeypatch):
    monkeypatch.setattr(svm, "_CLOSE_ENOUGH", 1e-5)
    rng = np.random.default_rng(0)
    present, masses = rng.random((300, 40)) < 0.3, rng.uniform(0.5, 3, 40).astype(np.float32)
    labels = (present @ rng.normal(size=(40, 3))).argmax(axis=1) % 2
    dense = rng.normal(0, 0.3, (300, 2)).astype(np.float32)
    edges, costs = np.r_[0, present.sum(axis=1).cumsum()], rng.uniform(0.2, 1, 300)
    costs *= 90 / np.bincount(labels, costs)[labels]  # Now both solvers pull the bias towards 0.
    ids, starts, ends = present.nonzero()[1].astype("u4"), edges[:-1], edges[1:]
    norms, truth = svm.norms_of(ids, starts, ends, masses), labels[:, None].astype("i4")
    examples = svm.Examples(
        ids, starts, ends, truth, np.empty(0, "f4"), costs.astype("f4"), dense, norms
    )
    solution = svm.solve(svm.InMemory(examples), masses, range(2), np.full(2, 0.5), 2, rng)
    roots = np.sqrt(present @ masses)[:, None]
    matrix = np.hstack([present * np.sqrt(masses) / roots, dense])
    peer = LinearSVC(intercept_scaling=svm._BIAS_MASS**0.5, tol=1e-8).fit(matrix, labels, costs)
    scores = present @ solution.weights / roots + solution.bias + dense @ solution.dense_weights
    assert scores[:, 1] == pytest.approx(peer.decision_function(matrix), abs=0.005)
