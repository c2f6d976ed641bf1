"""The cascade on an LLM's recorded answers: its calls and its promise, beside BARGAIN's."""

import csv
import gzip
import tempfile
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from common import parser, print_header, print_row

import larm
from larm.arrays import Array, Bools

AGREEMENT, BATCH = 0.95, 500
SAMPLES = (0.05, 0.1, 0.2)  # of the texts, which BARGAIN's proxy is trained on


class Stream(NamedTuple):
    texts: Array
    llm: Array
    truth: Array

    def shuffled(self, seed: int) -> "Stream":
        rows = np.random.default_rng(seed).permutation(len(self.texts))
        return Stream._make(column[rows] for column in self)


def column(name: str, *paths: Path) -> Array:
    csv.field_size_limit(2**30)
    cells = []
    for path in paths:
        with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
            cells += [row[name] for row in csv.DictReader(file)]
    return np.array(cells, object)


def streams(data: Path) -> dict[str, Callable[[int], Stream]]:
    reviews, recorded = data / "imdb/train.csv.gz", data / "imdb/train_llm.csv.gz"
    imdb = Stream(column("text", reviews), column("llm", recorded), column("label", reviews))
    posts = data / "forum_hate/train.csv.gz", data / "forum_hate/test.csv.gz"
    forum = Stream._make(column(name, *posts) for name in ("text", "llm", "label"))
    # Hate stands for the negative class, so that the topic changes and the classes stay.
    hateful = [np.where(np.isin(own, ("yes", "hate")), "negative", "positive") for own in forum[1:]]
    renamed = Stream(forum.texts, *(own.astype(object) for own in hateful))

    def switching(seed: int) -> Stream:
        parts = zip(imdb.shuffled(seed), renamed.shuffled(seed), strict=True)
        return Stream._make(np.r_[first[: len(second)], second] for first, second in parts)

    return {"imdb": imdb.shuffled, "forum_hate": forum.shuffled, "imdb, then forum_hate": switching}


def with_larm(stream: Stream, seed: int) -> tuple[Array, Bools]:
    recorded = dict(zip(map(hash, stream.texts), stream.llm, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        cascade = larm.Cascade(
            lambda texts: [recorded[hash(text)] for text in texts],
            sorted(set(stream.llm)),
            folder,
            AGREEMENT,
            random_state=seed,
        )
        starts = range(0, len(stream.texts), BATCH)
        batches = [cascade.classify(stream.texts[at : at + BATCH]) for at in starts]
    reasons = np.concatenate([batch.reasons for batch in batches])
    return np.concatenate([batch.labels for batch in batches]), reasons == "asked"


def with_bargain(stream: Stream, seed: int, share: float) -> tuple[Array, Bools]:
    """It needs a proxy, and all texts at once. Its target allows for the proxy's training texts."""
    from BARGAIN import BARGAIN_A, Oracle, Proxy

    first = int(share * len(stream.texts))
    classifier = larm.Classifier(ignore_length=False).fit(stream.texts[:first], stream.llm[:first])
    probabilities = classifier.predict_proba(stream.texts[first:])

    class Model(Proxy):  # type: ignore[misc]
        def get_preds_and_scores(self, rows: Array, _: Any) -> tuple[Array, Array]:
            return classifier.classes_[probabilities[rows].argmax(1)], probabilities[rows].max(1)

    class Recorded(Oracle):  # type: ignore[misc]
        def oracle_func(self, row: int, guess: str) -> tuple[bool, str]:
            return stream.llm[row] == guess, stream.llm[row]

    target, oracle = 1 - (1 - AGREEMENT) / (1 - share), Recorded(verbose=False, max_workers=1)
    bargain = BARGAIN_A(Model(verbose=False), oracle, target, delta=0.05, verbose=False, seed=seed)
    labels, is_asked = bargain.process(range(first, len(stream.texts)), return_oracle_usage=True)
    return np.r_[stream.llm[:first], labels], np.r_[np.ones(first, bool), is_asked]


def measured(runs: Iterable[tuple[Stream, Array, Bools]]) -> Array:
    """For each run: calls, those in the last third, agreement, accuracy, and the LLM's accuracy."""
    return np.array(
        [
            [
                is_asked.mean(),
                is_asked[-len(is_asked) // 3 :].mean(),
                np.mean(labels == stream.llm),
                np.mean(labels == stream.truth),
                np.mean(stream.llm == stream.truth),
            ]
            for stream, labels, is_asked in runs
        ]
    )


def report(name: str, method: str, figures: Array, is_stream: bool = True) -> None:
    calls, late, agreement, accuracy, llm = (f"{100 * own:.1f}" for own in figures.mean(axis=0))
    broken = f"{np.sum(figures[:, 2] < AGREEMENT)} of {len(figures)}"
    print_row(name, method, calls, late if is_stream else "-", agreement, broken, accuracy, llm)


def main() -> None:
    options = parser(__doc__, has_sets=False)
    options.add_argument("--shuffles", type=int, default=20)
    options.add_argument("--first-seed", type=int, default=0, help="the defaults were set from 100")
    options.add_argument("--only", help="one stream's name")
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.shuffles)
    titles = "calls, %", "in the last third", "agreement", "promise broken", "accuracy", "the LLM's"
    print_header("stream", "method", *titles)
    for name, shuffled in streams(arguments.data).items():
        if arguments.only not in (None, name):
            continue
        runs = [(shuffled(seed), seed) for seed in seeds]
        report(name, "larm", measured((own, *with_larm(own, seed)) for own, seed in runs))
        if ", then " not in name:
            tried = {
                share: measured((own, *with_bargain(own, seed, share)) for own, seed in runs)
                for share in SAMPLES
            }
            best = min(tried, key=lambda share: tried[share][:, 0].mean())
            report(name, f"BARGAIN, trained on {best:.0%}", tried[best], is_stream=False)


if __name__ == "__main__":
    main()
