"""The classifiers that larm is compared with."""

import pickle
import re
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import fasttext
import numpy as np
from common import accuracy, timed
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from larm.papers.datasets import Rows

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_HAN = "\u3400-\u9fff"
_WORD = re.compile(rf"[^\W{_HAN}]+|\S")
_SCHEDULES = {50_000: (5, 0.25), 15_000: (25, 0.5), 0: (50, 1.0)}  # from rows: epochs, rate


class Contender(NamedTuple):
    name: str
    model: Any
    predict: Callable[[list[str]], Any]
    training_seconds: float
    size: int
    prepare: Callable[[list[str]], list[str]] = list  # is not timed


def tokenised(texts: list[str]) -> list[str]:
    return [" ".join(_WORD.findall(text.lower())) for text in texts]


def train_fasttext(train: Rows, tune_on: Rows | None = None) -> Contender:
    """With the schedule for its number of rows, or the one that does best on `tune_on`."""

    def fit(epochs: int, rate: float) -> Contender:
        model, seconds = timed(
            lambda: fasttext.train_supervised(
                file.name,
                epoch=epochs,
                lr=rate,
                wordNgrams=2,
                dim=50 if len(set(train.labels)) >= 10 else 10,
                thread=12,  # With fewer than ten, it leaves part of its input matrix uninitialised.
                verbose=0,
            )
        )
        with tempfile.NamedTemporaryFile() as saved:
            model.save_model(saved.name)
            size = Path(saved.name).stat().st_size
        return Contender("fastText", model, partial(predict, model), seconds, size, tokenised)

    def predict(model: Any, texts: list[str]) -> list[Any]:
        return [labels[row[0]] for row in model.predict(texts)[0]]

    marks = {label: "__label__" + "_".join(str(label).split()) for label in set(train.labels)}
    labels = {mark: label for label, mark in marks.items()}
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for text, label in zip(tokenised(train.texts), train.labels, strict=True):
            print(marks[label], text, file=file)
        file.flush()
        if tune_on is None:
            return fit(*next(s for rows, s in _SCHEDULES.items() if len(train.labels) >= rows))
        texts, fitted = tokenised(tune_on.texts), (fit(*s) for s in _SCHEDULES.values())
        return max(fitted, key=lambda contender: accuracy(contender.predict(texts), tune_on))


def train_tfidf(train: Rows) -> Contender:
    is_chinese = np.mean([bool(re.search(f"[{_HAN}]", text)) for text in train.texts]) > 0.5
    vectorizer = TfidfVectorizer(
        analyzer="char" if is_chinese else "word", ngram_range=(1, 2), sublinear_tf=True, min_df=2
    )
    model, seconds = timed(lambda: make_pipeline(vectorizer, LinearSVC(C=0.5)).fit(*train))
    return Contender("TF-IDF + SVM", model, model.predict, seconds, len(pickle.dumps(model)))


def train_minilm(train: Rows, is_static: bool) -> Contender:
    """A linear head on the mean of MiniLM's outputs, or, if static, of its input embeddings."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer: Any = AutoTokenizer.from_pretrained(MINILM)
    network = AutoModel.from_pretrained(MINILM).requires_grad_(False)
    table = network.get_input_embeddings().weight
    torch.set_num_threads(1)

    def embed(texts: list[str]) -> Any:
        if is_static:
            ids = tokenizer(texts, truncation=True, max_length=512)["input_ids"]
            starts = torch.tensor([0, *map(len, ids[:-1])]).cumsum(0)
            flat = torch.from_numpy(np.concatenate(ids))
            return torch.nn.functional.embedding_bag(flat, table, starts).numpy()
        vectors, order = np.empty((len(texts), table.shape[1])), np.argsort([*map(len, texts)])
        for rows in np.array_split(order, 1 + len(texts) // 64):
            batch = tokenizer(
                [texts[row] for row in rows],
                padding=True,
                truncation=True,
                max_length=256,
                return_tensors="pt",
            )
            mask = batch["attention_mask"][..., None]
            vectors[rows] = ((network(**batch)[0] * mask).sum(1) / mask.sum(1)).numpy()
        return vectors

    head = make_pipeline(StandardScaler(), LogisticRegression(C=0.03, max_iter=500))
    seconds = timed(lambda: head.fit(embed(train.texts), train.labels))[1]
    size = table.nbytes if is_static else sum(p.nbytes for p in network.parameters())
    name = "static embeddings" if is_static else "MiniLM"
    return Contender(name, head, lambda texts: head.predict(embed(texts)), seconds, size)
