"""Few labels with unlabelled texts and teachers, a stated precision, doubts, and the length gap."""

import tempfile
import warnings
from bisect import bisect_left
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import accuracy, load, parser, print_header, print_row

import larm
from larm.arrays import Floats
from larm.engine.calibration import PRECISIONS
from larm.evaluation.measures import new_test
from larm.papers.datasets import Rows
from larm.papers.length.amazon import Gap
from larm.training.doubts import find_doubts
from larm.training.teaching.encoder import load_encoder

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DRAWS = 3


class Remembering:
    """An encoder that embeds each text once, for all the draws."""

    def __init__(self, name: str) -> None:
        self.encoder, self.known = load_encoder(name), dict[str, Floats]()

    def encode(self, texts: list[str]) -> Floats:
        if new := [text for text in texts if text not in self.known]:
            self.known.update(zip(new, self.encoder.encode(new), strict=True))
        return np.array([self.known[text] for text in texts])


def points(*shares: Any) -> list[str]:
    return [f"{100 * share:.1f}" for share in shares]


def scored(model: larm.Model, test: Rows, tolerance: float | None = None) -> float:
    return accuracy(model.classify(test.texts, tolerance).labels, test)


def few_labels(data: Path) -> None:
    titles = "alone", "with unlabelled texts", "reported as held out", "mean confidence"
    print_header("set", "labelled rows", "teacher", *titles)
    minilm = Remembering(MINILM)
    for name, count, teacher in (
        ("banking77", 770, None),
        ("banking77", 770, minilm),
        ("ag_news", 200, None),
        ("ag_news", 1000, minilm),
    ):
        train, test, figures = load(data / name, "train"), load(data / name, "test"), []
        for seed in range(DRAWS):
            few = train.take(np.random.default_rng(seed).permutation(len(train.texts))[:count])
            alone = larm.Classifier().fit(*few).model_
            model = larm.Classifier(teacher=teacher).fit(*few, unlabelled=train.texts).model_
            told = (
                model.info()["held_out"]["accuracy"],
                model.classify(test.texts).confidences.mean(),
            )
            figures.append((scored(alone, test), scored(model, test), *told))
        print_row(
            name, f"{count:,}", "MiniLM" if teacher else "none", *points(*np.mean(figures, 0))
        )


def budget(data: Path) -> None:
    print_header("set", "calls", "as many random rows", "larm's choice", "reported as agreement")
    for name, calls in ("ag_news", 2000), ("banking77", 2000):
        train, test = load(data / name, "train"), load(data / name, "test")
        truth = dict(zip(*train, strict=True))
        with tempfile.TemporaryDirectory() as folder:
            options: dict[str, Any] = {"max_calls": calls, "answers": Path(folder, "answers.jsonl")}
            teacher = larm.Classifier(
                teacher=lambda texts, t=truth: [*map(t.get, texts)], **options
            )
            model = teacher.fit(train.texts).model_
        plain = larm.Classifier().fit(*train.take(range(calls))).model_
        figures = scored(plain, test), scored(model, test), model.info()["held_out"]["agreement"]
        print_row(name, f"{calls:,}", *points(*figures))


def abstaining(model: larm.Model, test: Rows, tolerance: float, asked: float) -> Any:
    measured: Any = new_test(model, *test, tolerance)
    return measured.abstaining(asked)


def precision(data: Path) -> None:
    print_header("set", "tolerance", "precision asked", "answered", "precision reached")
    for name in "banking77", "ag_news":
        model = larm.Classifier().fit(*load(data / name, "train")).model_
        test = load(data / name, "test")
        for tolerance, asked in (0.01, 0.95), (0.01, 0.97), (0, 0.97), (0.01, 0.99):
            found = abstaining(model, test, tolerance, asked).values()
            print_row(name, tolerance, *points(asked, *found))


def out_of_scope(data: Path) -> None:
    def part(rows: Rows, is_out: bool) -> Rows:
        return rows.take(np.flatnonzero((np.array(rows.labels) == "oos") == is_out))

    train, test = load(data / "clinc150", "train"), load(data / "clinc150", "test")
    model = larm.Classifier().fit(*part(train, False)).model_
    print_header(
        "set", "tolerance", "precision asked", "in scope answered", "out of scope answered"
    )
    for tolerance in 0.01, 0:

        def answered(is_out: bool, asked: float, tolerance: float = tolerance) -> float:
            found = abstaining(model, part(test, is_out), tolerance, asked)
            return float(found["share_answered"])

        asked = PRECISIONS[
            bisect_left(PRECISIONS, True, key=lambda p: answered(False, p) < 0.9) - 1
        ]
        figures = asked, answered(False, asked), answered(True, asked)
        print_row("clinc150", tolerance, *points(*figures))


def doubts(data: Path) -> None:
    print_header("set", "labels flipped", "flipped, of as many top doubts")
    texts, labels = load(data / "banking77", "train")
    (classes, codes), found = np.unique(labels, return_inverse=True), []
    for rng in map(np.random.default_rng, range(DRAWS)):
        flipped, noisy = rng.permutation(len(codes))[: len(codes) // 20], codes.copy()
        noisy[flipped] = (codes[flipped] + rng.integers(1, len(classes), len(flipped))) % len(
            classes
        )
        top = find_doubts(texts, noisy.tolist()).rows[: len(flipped)]
        found.append(np.isin(top, flipped).mean())
    print_row("banking77", *points(len(flipped) / len(codes), np.mean(found)))


def length_gap(data: Path) -> None:
    train, test = (load(data / "amazon_reviews", part) for part in ("train", "test"))
    gap, half = Gap(train), len(train.texts) // 2
    gapped, tests = gap.split(train)[0], gap.tests(test)
    fewer = gap.split(train.take(range(half)))[0]
    print_header("labelled, with the gap", "ignore_length", "unlabelled", *tests)
    for rows, is_ignored, name, unlabelled in (
        (gapped, False, "none", None),
        (gapped, True, "none", None),
        (gapped, True, "the training file", train.texts),
        (fewer, True, "none", None),
        (fewer, True, "its other half", train.texts[half:]),
    ):
        model = larm.Classifier(ignore_length=is_ignored).fit(*rows, unlabelled=unlabelled).model_
        figures = points(*(scored(model, own) for own in tests.values()))
        print_row(f"{len(rows.texts):,}", "yes" if is_ignored else "no", name, *figures)


TABLES: list[Callable[[Path], None]] = [
    few_labels,
    budget,
    precision,
    out_of_scope,
    doubts,
    length_gap,
]


def main() -> None:
    options = parser(__doc__, has_sets=False)
    options.add_argument("--only", nargs="+", choices=[table.__name__ for table in TABLES])
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    for table in TABLES:
        if not arguments.only or table.__name__ in arguments.only:
            table(arguments.data)


if __name__ == "__main__":
    main()
