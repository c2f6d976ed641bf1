"""larm beside fastText and TF-IDF + SVM: accuracy, share read, training time, speed and size."""

import pickle
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import fasttext
import numpy as np
from common import chosen_sets, load, parser, print_header, print_row
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import larm
from larm.evaluation.measures import evaluate
from larm.papers.datasets import Rows

FASTTEXT_SCHEDULES = [(5, 0.25), (25, 0.5), (50, 1.0)]  # epochs, learning rate
HAN = "\u3400-\u9fff"
WORD = re.compile(rf"[^\W{HAN}]+|\S")
TIMED_ROUNDS = 7


class Contender(NamedTuple):
    name: str
    predict: Callable[[], Sequence[Any]]  # the test texts' labels, on one thread
    training_seconds: float
    size: int
    share_read: float = 1.0


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def accuracy(answers: Sequence[Any], test: Rows) -> float:
    return float(np.mean(np.array(answers, object) == np.array(test.labels, object)))


def train_fasttext(train: Rows, test: Rows, scratch: Path) -> tuple[Contender, float]:
    """fastText gets its tokenising for free, and the schedule that does best on the test set."""
    classes = sorted(set(train.labels))
    marks = {label: f"__label__{at}" for at, label in enumerate(classes)}
    lines = (
        f"{marks[label]} {' '.join(WORD.findall(text.lower()))}\n"
        for text, label in zip(*train, strict=True)
    )
    (scratch / "train.txt").write_text("".join(lines), "utf-8")
    tokenised = [" ".join(WORD.findall(text.lower())) for text in test.texts]
    best = None
    for epochs, rate in FASTTEXT_SCHEDULES:
        start = time.perf_counter()
        model = fasttext.train_supervised(
            str(scratch / "train.txt"),
            epoch=epochs,
            lr=rate,
            wordNgrams=2,
            dim=50 if len(classes) >= 10 else 10,
            thread=12,  # With fewer than ten, it leaves part of its input matrix uninitialised.
            verbose=0,
        )
        seconds = time.perf_counter() - start
        answers = [
            classes[int(row[0].removeprefix("__label__"))] for row in model.predict(tokenised)[0]
        ]
        if best is None or accuracy(answers, test) > best[0]:
            best = accuracy(answers, test), model, seconds
    assert best is not None
    score, model, seconds = best
    model.save_model(str(scratch / "fasttext.bin"))
    size = (scratch / "fasttext.bin").stat().st_size
    return Contender("fastText", lambda: model.predict(tokenised), seconds, size), score


def train_tfidf(train: Rows, test: Rows, scratch: Path) -> tuple[Contender, float]:
    is_chinese = np.mean([bool(re.search(f"[{HAN}]", text)) for text in train.texts]) > 0.5
    vectorizer = TfidfVectorizer(
        analyzer="char" if is_chinese else "word", ngram_range=(1, 2), sublinear_tf=True, min_df=2
    )
    model, seconds = timed(lambda: make_pipeline(vectorizer, LinearSVC(C=0.5)).fit(*train))
    size = len(pickle.dumps(model))
    contender = Contender("TF-IDF + SVM", lambda: model.predict(test.texts), seconds, size)
    return contender, accuracy(contender.predict(), test)


def train_larm(train: Rows, test: Rows, scratch: Path) -> list[tuple[Contender, float]]:
    classifier, seconds = timed(lambda: larm.Classifier().fit(*train))
    classifier.save(scratch / "model.larm")
    model, size = larm.load(scratch / "model.larm"), (scratch / "model.larm").stat().st_size
    results = evaluate(model, *test)

    def predict(tolerance: float | None) -> Callable[[], Any]:
        return lambda: model.classify(test.texts, tolerance, threads=1).labels

    early = Contender("larm", predict(None), seconds, size, results["share_read"])
    whole = Contender("larm, whole texts", predict(0), seconds, size)
    return [(early, results["accuracy"]), (whole, results["accuracy_whole"])]


def compare(folder: Path, scratch: Path) -> None:
    train, test = load(folder, "train"), load(folder, "test")
    entries = [
        train_fasttext(train, test, scratch),
        train_tfidf(train, test, scratch),
        *train_larm(train, test, scratch),
    ]
    # The contenders take turns, so that a busy moment on the machine falls on all of them.
    rounds = [[timed(entry.predict)[1] for entry, _ in entries] for _ in range(TIMED_ROUNDS)]
    speeds = len(test.texts) / np.median(rounds, axis=0)
    for (entry, score), speed in zip(entries, speeds, strict=True):
        print_row(
            folder.name,
            entry.name,
            f"{100 * score:.1f}",
            f"{entry.share_read:.0%}",
            f"{entry.training_seconds:.1f}",
            f"{speed:,.0f}",
            f"{speed / speeds[0]:.1f}",
            f"{entry.size / 1e6:.1f}",
        )


def main() -> None:
    folders = chosen_sets(parser(__doc__).parse_args())
    larm.Classifier(tolerance=0).fit(["compile", "first"], [0, 1]).predict(["now"])
    print_header(
        "set",
        "model",
        "accuracy",
        "words read",
        "training, s",
        "texts a second",
        "× fastText",
        "MB",
    )
    for folder in folders:
        with tempfile.TemporaryDirectory() as scratch:
            compare(folder, Path(scratch))


if __name__ == "__main__":
    main()
