"""The extremes: ten million rows, 20,000 classes, and a small file."""

import csv
import os
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import LARM, accuracy, load, measured, parser, print_header, print_row

import larm
from larm.papers.datasets import Rows

IN_MEMORY = """
import larm, pyarrow.csv, sys
table = pyarrow.csv.read_csv(sys.argv[1])
larm.Classifier().fit(table["text"], table["label"].to_pylist()).save(sys.argv[2])
"""
TITLES = "CPU seconds", "µs a row", "peak MB", "file MB", "accuracy, whole texts"


def recombined(rows: Rows, count: int, seed: int = 0) -> Rows:
    """New texts from two halves of one class.

    Real data is not so easy: so each text gets a made-up word, and one in 20 a random label.
    """
    rng, words = np.random.default_rng(seed), [text.split() for text in rows.texts]
    heads = [" ".join(own[: len(own) // 2]) for own in words]
    tails = [" ".join(own[len(own) // 2 :]) for own in words]
    labels = np.array(rows.labels)
    members = {label: np.flatnonzero(labels == label) for label in set(labels)}
    texts, firsts = [], rng.integers(len(words), size=count)
    for first, draw, name in zip(firsts, rng.random(count), rng.zipf(1.1, count), strict=True):
        peers = members[labels[first]]
        texts.append(f"{heads[first]} n{name:x} {tails[peers[int(draw * len(peers))]]}")
    is_random = rng.random(count) < 0.05
    return Rows(texts, np.where(is_random, rng.choice(labels, count), labels[firsts]).tolist())


def made_up(classes: int, rows_each: int, seed: int) -> Rows:
    """Each class has six words, shared with a few others. A text has three, and one at random."""
    own = np.random.default_rng(0).integers(2 * classes, size=(classes, 6))
    rng, labels = np.random.default_rng(seed), np.arange(classes).repeat(rows_each)
    words = np.c_[rng.permuted(own[labels], axis=1)[:, :3], rng.zipf(1.2, len(labels)) % 26**4]
    letters = rng.permuted(words, axis=1)[..., None] * 7919 // 26 ** np.arange(4) % 26 + ord("a")
    texts = [b" ".join(map(bytes, text)).decode() for text in letters.tolist()]
    return Rows(texts, [f"c{label}" for label in labels])


def write(rows: Rows, path: Path) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(*rows, strict=True)])
    return path


def print_training(name: str, rows: int, command: list[object], test: Rows, model: Path) -> None:
    before = sum(os.times()[2:4])
    _, memory = measured(*command, model)
    seconds = sum(os.times()[2:4]) - before
    share_right = accuracy(larm.load(model).classify(test.texts, 0).labels, test)
    costs = f"{seconds:,.0f}", f"{1e6 * seconds / rows:,.0f}", f"{memory:,.0f}"
    print_row(name, *costs, f"{model.stat().st_size / 1e6:.1f}", f"{100 * share_right:.1f}")


def many_rows(train: Rows, test: Rows, scratch: Path) -> None:
    print_header("ag_news, recombined", *TITLES)
    shards, model = scratch / "shards", scratch / "large.larm"
    shards.mkdir()
    for millions in range(1, 11):
        shard = write(recombined(train, 1_000_000, millions), shards / f"{millions}.csv")
        if millions == 1:
            command: list[object] = [sys.executable, "-c", IN_MEMORY, shard]
            print_training("1 million rows, in memory", 1_000_000, command, test, model)
        if millions in (1, 10):
            command = [*LARM, "train", shards, "--temp-dir", scratch, "-o"]
            name = f"{millions} million rows, larm train"
            print_training(name, millions * 1_000_000, command, test, model)


def many_classes(jobs: Path, scratch: Path) -> None:
    print_header("larm train", *TITLES)
    for name, (train, test) in {
        "jobs_onet": (load(jobs, "train"), load(jobs, "test")),
        "made up": (made_up(20_000, 4, seed=1), made_up(20_000, 1, seed=2)),
    }.items():
        command = [*LARM, "train", write(train, scratch / "classes.csv"), "-o"]
        title = f"{name}: {len(set(train.labels)):,} classes, {len(train.labels):,} rows"
        print_training(title, len(train.labels), command, test, scratch / "classes.larm")


def sizes(train: Rows, test: Rows) -> None:
    print_header("max_size", "MB", "accuracy")
    for size in (None, "2MB", "500kB"):
        classifier = larm.Classifier(larm.Evidence(max_size=size)).fit(*train)
        megabytes = len(pickle.dumps(classifier.model_)) / 1e6
        print_row(size or "default", f"{megabytes:.2f}", f"{100 * classifier.score(*test):.1f}")


def main() -> None:
    folder = parser(__doc__, has_sets=False).parse_args().data / "ag_news"
    train, test = load(folder, "train"), load(folder, "test")
    sizes(train, test)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        many_rows(train, test, scratch)
        many_classes(folder.with_name("jobs_onet"), scratch)


if __name__ == "__main__":
    main()
