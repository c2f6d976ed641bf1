"""larm, and the classifiers that it is compared with."""

import pickle
import re
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import fasttext
import numpy as np
from common import BUILD, accuracy, in_turns, timed
from joblib import Memory
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import larm
from larm.papers.datasets import Rows

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_HAN = "\u3400-\u9fff"
_WORD = re.compile(rf"[^\W{_HAN}]+|\S")
_SCHEDULES = (5, 0.25), (25, 0.5), (50, 1.0)  # epochs, rate
_SLOW_SAMPLE = 1000  # Slow peers are timed on so many texts, and once.


class Contender(NamedTuple):
    name: str
    model: Any
    predict: Callable[[list[str]], Any]  # the part that is timed
    training_seconds: float
    size: int
    prepare: Callable[[list[str]], list[str]] = list
    to_labels: Callable[[Any], Any] = list

    def labels(self, texts: list[str]) -> Any:
        return self.to_labels(self.predict(self.prepare(texts)))

    def accuracy(self, test: Rows) -> float:
        return 100 * accuracy(self.labels(test.texts), test)


def speeds(fast: Sequence[Contender], slow: Sequence[Contender], texts: list[str]) -> list[float]:
    """Texts a second. The first runs before each of the others, so none finds its model warm."""
    first, *others = (partial(c.predict, c.prepare(texts)) for c in fast)
    turns = in_turns([work for other in others for work in (first, other)])
    seconds = np.r_[turns[::2].mean(), turns[1::2]]
    sample = texts[:_SLOW_SAMPLE]
    return [
        *(len(texts) / seconds),
        *(len(sample) / timed(partial(c.predict, sample))[1] for c in slow),
    ]


def train_larm(train: Rows) -> tuple[Contender, Contender]:
    """Stopping early, and on whole texts with all their probabilities."""
    larm.Classifier(tolerance=0).fit(["compile", "first"], [0, 1]).predict(["now"])
    classifier, seconds = timed(lambda: larm.Classifier().fit(*train))
    model, size = classifier.model_, len(pickle.dumps(classifier.model_))
    early = Contender("larm", model, lambda t: model.classify(t, threads=1).labels, seconds, size)
    whole = early._replace(
        name="larm, whole texts",
        predict=lambda t: model.classify(t, 0, threads=1).probabilities,
        to_labels=lambda probabilities: model.classes[probabilities.argmax(axis=1)],
    )
    return early, whole


def tokenised(texts: list[str]) -> list[str]:
    return [" ".join(_WORD.findall(text.lower())) for text in texts]


def train_fasttext(train: Rows, **settings: Any) -> Contender:
    marks = {label: "__label__" + "_".join(str(label).split()) for label in set(train.labels)}
    labels = {mark: label for label, mark in marks.items()}
    settings = {"wordNgrams": 2, "dim": 50 if len(marks) >= 10 else 10} | settings
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for text, label in zip(tokenised(train.texts), train.labels, strict=True):
            print(marks[label], text, file=file)
        file.flush()
        # With fewer than ten threads, it leaves part of its input matrix uninitialised.
        model, seconds = timed(
            lambda: fasttext.train_supervised(file.name, thread=12, verbose=0, **settings)
        )
        model.save_model(file.name)
        size = Path(file.name).stat().st_size

    def to_labels(answers: Any) -> list[Any]:
        return [labels[row[0]] if row else None for row in answers[0]]

    return Contender("fastText", model, model.predict, seconds, size, tokenised, to_labels)


@Memory(BUILD, verbose=0).cache  # type: ignore[untyped-decorator]
def best_schedule(train: Rows, test: Rows) -> dict[str, float]:
    """For fastText. Choosing on the test set flatters it."""
    schedules = [{"epoch": epochs, "lr": rate} for epochs, rate in _SCHEDULES]
    return max(schedules, key=lambda schedule: train_fasttext(train, **schedule).accuracy(test))


def train_tfidf(train: Rows, characters: bool = False) -> Contender:
    is_chinese = np.mean([bool(re.search(f"[{_HAN}]", text)) for text in train.texts]) > 0.5
    counting = partial(TfidfVectorizer, sublinear_tf=True, min_df=2)
    features = counting(analyzer="char" if is_chinese else "word", ngram_range=(1, 2))
    if characters:
        features = make_union(features, counting(analyzer="char_wb", ngram_range=(2, 5)))
    model, seconds = timed(lambda: make_pipeline(features, LinearSVC(C=0.5)).fit(*train))
    return Contender("TF-IDF + SVM", model, model.predict, seconds, len(pickle.dumps(model)))


def train_model2vec(train: Rows) -> Contender:
    from model2vec import StaticModel
    from model2vec.distill import distill

    if not (folder := BUILD / "model2vec").exists():
        distill(MINILM).save_pretrained(folder)
    static = StaticModel.from_pretrained(folder)
    embed = partial(static.encode, use_multiprocessing=False)
    return _with_linear_head("model2vec", embed, static.embedding.nbytes, train)


def train_minilm(train: Rows) -> Contender:
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(1)
    network = SentenceTransformer(MINILM, device="cpu")
    size = sum(weights.nbytes for weights in network.parameters())
    return _with_linear_head("MiniLM", network.encode, size, train)


def _with_linear_head(
    name: str, embed: Callable[[list[str]], Any], size: int, train: Rows
) -> Contender:
    head = make_pipeline(StandardScaler(), LogisticRegression(C=0.03, max_iter=500))
    seconds = timed(lambda: head.fit(embed(train.texts).astype("f4"), train.labels))[1]
    return Contender(name, head, lambda t: head.predict(embed(t).astype("f4")), seconds, size)
