"""The command line at the extremes: a million rows, 500 classes, a small file, a cold start."""

import csv
import pickle
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import LARM, in_turns, load, measured, parser, print_header, print_row
from contenders import tokenised, train_fasttext

import larm
from larm.papers.datasets import Rows

FASTTEXT = """
import fasttext, itertools, sys
model = fasttext.load_model(sys.argv[1])
with open(sys.argv[2]) as source, open(sys.argv[3], "w") as target:
    while lines := [line[:-1] for line in itertools.islice(source, 10_000)]:
        target.writelines(f"{a[0]} {b[0]}\\n" for a, b in zip(*model.predict(lines)))
"""
TRIVIAL = """
import numba, numpy
@numba.njit(cache=True)
def total(values): return values.sum()
total(numpy.ones(3))
"""


def recombined(rows: Rows, count: int, groups: int = 1) -> Rows:
    """New texts from two halves of one class. Each class may be dealt into several."""
    rng, words = np.random.default_rng(0), [text.split() for text in rows.texts]
    labels = np.array([f"{label}{at % groups}" for at, label in enumerate(rows.labels)])
    members = {label: np.flatnonzero(labels == label) for label in set(labels)}
    texts, firsts = [], rng.integers(len(words), size=count)
    for first, draw in zip(firsts, rng.random(count), strict=True):
        peers = members[labels[first]]
        head, tail = words[first], words[peers[int(draw * len(peers))]]
        texts.append(" ".join(head[: len(head) // 2] + tail[len(tail) // 2 :]))
    return Rows(texts, labels[firsts].tolist())


def write(rows: Rows, path: Path) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(*rows, strict=True)])
    return path


def training(train: Rows, million: Rows, scratch: Path) -> None:
    print_header("larm train", "seconds", "µs a row", "peak MB", "file MB")
    for name, rows in {
        "a million rows": million,
        "100,000 rows": million.take(range(100_000)),
        "50,000 rows, 500 classes": recombined(train, 50_000, 500 // len(set(train.labels))),
        "the training file": train,
    }.items():
        data, model = write(rows, scratch / "train.csv"), scratch / "model.larm"
        seconds, memory = measured(*LARM, "train", data, "-o", model)
        per_row, size = 1e6 * seconds / len(rows.labels), model.stat().st_size / 1e6
        print_row(name, f"{seconds:.1f}", f"{per_row:.0f}", f"{memory:,.0f}", f"{size:.1f}")


def predicting(train: Rows, million: Rows, scratch: Path) -> None:
    """Both get the same file of tokenised lines. larm also gets the CSV, as it is."""
    lines, model, peer = scratch / "lines.txt", scratch / "model.larm", scratch / "peer.bin"
    lines.write_text("".join(f"{text}\n" for text in tokenised(million.texts)), "utf-8")
    train_fasttext(train).model.save_model(str(peer))
    predict, output = partial(measured, *LARM, "predict", model), scratch / "out.jsonl"
    print_header("a million rows, file to file", "seconds", "peak MB")
    for name, (seconds, memory) in {
        "fastText's Python predict, lines": measured(
            sys.executable, "-c", FASTTEXT, peer, lines, output
        ),
        "larm predict, the same lines": predict(lines, "-o", output),
        "larm predict, CSV": predict(write(million, scratch / "rows.csv"), "-o", output),
    }.items():
        print_row(name, f"{seconds:.1f}", f"{memory:,.0f}")


def starting(text: str, scratch: Path) -> None:
    (scratch / "trivial.py").write_text(TRIVIAL)
    (scratch / "one.txt").write_text(text, "utf-8")
    model = scratch / "model.larm"
    code = "import larm, sys; larm.load(sys.argv[1]).classify(['one text'])"
    commands: dict[str, list[object]] = {
        "a trivial cached Numba program": [sys.executable, scratch / "trivial.py"],
        "larm.load, then classify": [sys.executable, "-c", code, model],
        "larm predict": [*LARM, "predict", model, scratch / "one.txt"],
    }
    rounds = [[measured(*command)[0] for command in commands.values()] for _ in range(7)]
    print_header("one text from process start", "seconds")
    for name, seconds in zip(commands, np.median(rounds, axis=0), strict=True):
        print_row(name, f"{seconds:.2f}")
    loaded = larm.load(model)
    huge = text + " " + "and so on. " * 900_000
    times = in_turns([partial(loaded.classify, [given]) for given in (text + " ", huge)], 1001)
    print(f"\nA sentence: {1e6 * times[0]:.1f} µs. With 10 MB after it: {1e6 * times[1]:.1f} µs.")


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
    million = recombined(train, 1_000_000)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        training(train, million, scratch)
        predicting(train, million, scratch)
        verdicts = larm.load(scratch / "model.larm").classify(test.texts)
        starting(test.texts[verdicts.reasons.tolist().index("sure")], scratch)


if __name__ == "__main__":
    main()
