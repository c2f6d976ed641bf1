"""`larm filter` from zstd to zstd, against a plain loop of zstandard, orjson and fastText.

The corpus is web_wcxb's pages, again and again in a new order, each time cut to a random run of
at least 60% of its lines. Words that occur only once in the set are spelt anew in each copy, so
that a cache meets new words as often as it would in further pages.
"""

import filecmp
import io
import json
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
import orjson
import zstandard
from common import LARM, load, measured, parser, print_header, print_row
from fasttext_models import two_class_model

import larm
from larm.corpus.recipe import Step
from larm.corpus.sampling import with_stopping
from larm.corpus.scoring import Scorer
from larm.corpus.shards import find_shards
from larm.model.criterion import Criterion
from larm.tables.table import Source
from larm.tasks import silent

SHARDS, PEER_SHARDS, KEPT, TOLERANCE = 20, 2, 0.1, 0.01
LANGUAGES = "fasttext_models/lid.176.ftz"


def documents(pages: list[str]) -> Iterator[str]:
    rng, source = np.random.default_rng(0), "\0".join(p.replace("\0", "") for p in pages).encode()
    words = Counter(source.replace(b"\0", b" ").split())
    matches = re.finditer(rb"(?<![^\s\0])[^\s\0]*?([a-z]{3})[^\s\0]*", source)
    rare = np.array([match.start(1) for match in matches if words[match[0]] == 1])
    content = np.frombuffer(source, np.uint8).copy()
    while True:
        content[rare[:, None] + np.arange(3)] = rng.integers(97, 123, (len(rare), 3))
        copies = content.tobytes().decode().split("\0")
        for at in rng.permutation(len(copies)):
            lines = copies[at].split("\n")
            size = round(len(lines) * rng.uniform(0.6, 1))
            start = rng.integers(len(lines) - size + 1)
            yield "\n".join(lines[start : start + size])


def write_corpus(folder: Path, pages: list[str], megabytes: int) -> list[Path]:
    folder.mkdir()
    texts, numbers = documents(pages), count()
    paths = [folder / f"{at:02}.jsonl.zst" for at in range(SHARDS)]
    for path in paths:
        with zstandard.open(path, "wb") as file:
            size = 0
            while size < 1e6 * megabytes / SHARDS:
                number = next(numbers)
                record = {"id": number, "url": f"https://example.com/{number}", "text": next(texts)}
                size += file.write(orjson.dumps(record) + b"\n")
    return paths


def plain_loop(shards: list[Path], score: Callable[[str], float], cutoff: float) -> float:
    """MB for each CPU-second, without start-up."""
    start, size = time.process_time(), 0
    for path in shards:
        with zstandard.open(path, "rb") as file, zstandard.open(io.BytesIO(), "wb") as output:
            for line in io.BufferedReader(file, 1 << 20):
                size, record = size + len(line), orjson.loads(line)
                if (found := score(record["text"])) >= cutoff:
                    output.write(orjson.dumps(record | {"score": found}) + b"\n")
    return size / 1e6 / (time.process_time() - start)


def peer_score(model: Any, label: str) -> Callable[[str], float]:
    def score(text: str) -> float:
        """The best label is enough, since the cutoffs are above a half."""
        labels, probabilities = model.predict(text.replace("\n", " "))
        return float(probabilities[0]) if labels[0] == f"__label__{label}" else 0.0

    return score


def run(output: Path, *arguments: object) -> tuple[float, float, float, dict[str, Any]]:
    """The whole command's CPU-seconds, seconds and peak memory, and its summary."""
    shutil.rmtree(output, ignore_errors=True)
    command = [*LARM, "filter", *map(str, arguments), "-o", str(output), "--json"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, memory = measured(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    summary = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return sum(after[:2]) - sum(before[:2]), seconds, memory, summary


def outside_the_sample(criterion: Criterion, corpus: Path, pages: list[str]) -> tuple[str, str]:
    """The pages are in no shard."""
    step = Step("", min_score=criterion.min_score, tolerance=TOLERANCE)
    scorers, shards = [Scorer(step, criterion, ("text",))], find_shards([str(corpus)], [])[:5]
    early = with_stopping(scorers, shards, Source("", is_corpus=True), silent).criterion
    texts = [*islice(documents(pages), 5 * len(pages))]
    whole, kept = criterion.judge(texts).is_kept, early.judge(texts).is_kept
    return f"{np.mean(whole != kept):.2%}", f"{np.mean(~kept[whole]):.2%}"


def print_recipe(data: Path, corpus: Path, pages: list[str], rounds: int) -> None:
    """Language, then the better half by quality, then all but the most toxic tenth."""
    folder, sample = corpus.parent, [*islice(documents(pages), len(pages))]
    cuts = {}
    for name, source, label, share in (
        ("quality", "web_wcxb", "article", 0.5),
        ("toxicity", "forum_hate", "yes", 0.9),
    ):
        texts, labels = load(data / source, "train")
        model = larm.Classifier().fit(texts, [own == label for own in labels]).model_
        model.save(folder / f"{name}.larm")
        cuts[name] = float(np.quantile(model.scores(sample, True), share))
    steps: list[dict[str, object]] = [
        {"model": str(data.absolute() / LANGUAGES), "keep": "en", "min_score": 0.65},
        {"model": str(folder / "quality.larm"), "keep": "True", "min_score": cuts["quality"]},
        {"model": str(folder / "toxicity.larm"), "keep": "True", "max_score": cuts["toxicity"]},
    ]
    recipe = ""
    for step, name in zip(steps, ("language", *cuts), strict=True):
        step["score_field"] = name
        recipe += "[[step]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in step.items())
    (folder / "recipe.toml").write_text(recipe, "utf-8")

    def chained() -> float:
        seconds, source = 0.0, corpus
        for step in steps:
            model, *flags = (f"--{key.replace('_', '-')}={value}" for key, value in step.items())
            output = folder / str(step["score_field"])
            seconds += run(output, model.removeprefix("--model="), source, *flags, "--threads=1")[0]
            source = output
        return seconds

    once = folder / "once", folder / "recipe.toml", corpus, "--threads=1"
    chain, one = np.median([[chained(), (last := run(*once))[0]] for _ in range(rounds)], axis=0)
    names = [path.name for path in corpus.iterdir()]
    is_same = filecmp.cmpfiles(once[0], folder / "toxicity", names, shallow=False)[0] == names
    kept = ", ".join(f"{step['kept'] / step['rows']:.0%}" for step in last[3]["steps"])
    print_header("kept by each step", "three commands, CPU s", "recipe", "share", "same bytes")
    print_row(kept, f"{chain:.1f}", f"{one:.1f}", f"{one / chain:.2f}", "yes" if is_same else "no")


def main() -> None:
    options = parser(__doc__, has_sets=False)
    options.add_argument("--megabytes", type=int, default=1000, help="of the corpus, unpacked")
    options.add_argument("--rounds", type=int, default=1, help="of which the median counts")
    arguments = options.parse_args()
    data, megabytes = arguments.data, arguments.megabytes
    pages, other_pages = (load(data / "web_wcxb", part).texts for part in ("train", "test"))
    models = [
        ("two classes", two_class_model(data), "hq"),
        ("lid.176.ftz", data / LANGUAGES, "en"),
    ]
    rows, stopping = list[list[str]](), list[list[str]]()
    with tempfile.TemporaryDirectory() as scratch:
        shards = write_corpus(corpus := Path(scratch, "corpus"), pages, megabytes)
        floor = plain_loop(shards, lambda text: len(text) % 10, 9)
        for name, path, label in models:
            model, output = larm.load(path), Path(scratch, "output")
            scores = model.scores([*islice(documents(pages), len(pages))], label)
            cutoff = float(np.quantile(scores, 1 - KEPT))
            score = peer_score(fasttext.load_model(str(path)), label)
            job = output, path, corpus, "--keep", label, "--min-score", cutoff
            rounds = []
            for _ in range(arguments.rounds):
                peer = plain_loop(shards[:PEER_SHARDS], score, cutoff)
                cpu, one, memory, summary = run(*job, "--threads", 1)
                rounds.append([peer, cpu, one, memory, *run(*job, "--threads", 2)[1:3]])
            peer, cpu, one, memory, two, memory_of_two = np.median(rounds, axis=0)
            speeds = f"{peer:.1f}", f"{megabytes / cpu:.0f}", f"{megabytes / cpu / peer:.1f}"
            share, memories = (
                summary["kept"] / summary["rows"],
                f"{memory:.0f}; {memory_of_two:.0f}",
            )
            rows.append([name, f"{share:.1%}", *speeds, f"{one / two:.2f}", memories])
            cpu, _, memory, summary = run(*job, "--threads", 1, "--tolerance", TOLERANCE)
            criterion = Criterion.of(model.contents, label, cutoff)
            losses = outside_the_sample(criterion, corpus, other_pages)
            read, speed = f"{summary['share_read']:.0%}", f"{megabytes / cpu:.0f}"
            stopping.append([name, read, speed, f"{memory:.0f}", *losses])
            print(name, "is done", file=sys.stderr)
        print_recipe(data, corpus, pages, arguments.rounds)
    speeds = "plain loop, MB/s", "larm filter, MB/s", "times"
    print_header("model", "kept", *speeds, "two cores, times one", "memory on one; two, MB")
    for row in [*rows, ["none: the floor", "10%", f"{floor:.0f}", "", "", "", ""]]:
        print_row(*row)
    losses = "decisions that differ", "kept texts lost"
    print_header(f"`--tolerance {TOLERANCE}`", "text read", "MB/s", "memory, MB", *losses)
    for row in stopping:
        print_row(*row)


if __name__ == "__main__":
    main()
