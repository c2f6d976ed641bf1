"""The same models in larm, fastText and fasttext-turbo: one thread, CPU time, the same texts."""

import gzip
import json
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
from common import BUILD, LARM, load, measured, parser, print_header, print_row, ratio

import larm
import larm.fasttext

_TURBO = """
import json, sys, time, timeit, fasttext
model, texts = fasttext.load_model(sys.argv[1]), json.load(sys.stdin)
works = lambda: model.predict(texts), lambda: [model.predict(text) for text in texts]
rounds = range(int(sys.argv[2]))
print([[timeit.timeit(work, timer=time.process_time, number=1) for work in works] for _ in rounds])
"""


def two_class_model(data: Path) -> Path:
    """The shape of DCLM's and Dolma's quality filters: 100 dimensions and word pairs."""
    path = BUILD / "two_classes.bin"
    if not path.exists():
        BUILD.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as lines:
            for text, label in zip(*load(data / "web_wcxb", "train"), strict=True):
                print(f"__label__{'hq' if label == 'article' else 'lq'}", *text.split(), file=lines)
            lines.flush()
            # Each thread fills in a tenth of the matrix, so fewer would leave zeros.
            model = fasttext.train_supervised(lines.name, wordNgrams=2, lr=1, thread=12, verbose=0)
        model.save_model(str(path.with_suffix(".draft")))
        path.with_suffix(".draft").replace(path)
    return path


def documents(data: Path) -> dict[str, list[str]]:
    """Each on one line, as fastText needs them."""
    with gzip.open(data / "web_cc" / "docs.jsonl.gz") as lines:
        crawled = [json.loads(line)["text"] for line in lines]
    sets = {
        "web_wcxb": load(data / "web_wcxb", "test").texts,
        "web_cc": crawled,
        "lid_lingua": load(data / "lid_lingua", "test").texts,
    }
    return {name: [text.replace("\n", " ") for text in texts] for name, texts in sets.items()}


def turbo_seconds(model: Path, texts: list[str], rounds: int) -> list[float]:
    """fasttext-turbo installs under fastText's own name, so it has an environment to itself."""
    python = BUILD / "turbo" / "bin" / "python"
    if not python.exists():
        venv.create(draft := BUILD / "turbo-draft", clear=True, with_pip=True)
        install = [f"{draft}/bin/python", "-m", "pip", "install", "--quiet", "fasttext-turbo"]
        subprocess.run(install, check=True, stdout=sys.stderr)
        draft.rename(BUILD / "turbo")
    command = [str(python), "-c", _TURBO, str(model), str(rounds)]
    times = json.loads(subprocess.check_output(command, input=json.dumps(texts).encode()))
    return list(np.median(times, axis=0))


def compare(title: str, theirs: Path, ours: Path, sets: dict[str, list[str]], rounds: int) -> None:
    """larm's model is opened anew for each pass, so that its word cache starts empty."""

    def seconds(
        work: Callable[[Any, list[str]], Any], texts: list[str], model: Any = None
    ) -> float:
        if model is None:
            model = larm.fasttext.load_model(ours)
            model.predict("a")
            model.predict(["a", "a"])
        start = time.process_time()
        work(model, texts)
        return time.process_time() - start

    peer = fasttext.load_model(str(theirs))
    works = [lambda model, texts: model.predict(texts), lambda m, ts: [m.predict(t) for t in ts]]
    for name, texts in sets.items():
        times = [
            [(seconds(w, texts, peer), seconds(w, texts)) for w in works] for _ in range(rounds)
        ]
        (peer_batch, batch), (peer_single, single) = np.median(times, axis=0)
        turbo_batch, turbo_single = turbo_seconds(theirs, texts, rounds)
        labels = larm.fasttext.load_model(ours).predict(texts)[0]
        same = np.mean([a == b for a, b in zip(labels, peer.predict(texts)[0], strict=True)])
        speed = f"{sum(len(text.encode()) for text in texts) / 1e6 / batch:,.0f}"
        ratios = (
            peer_batch / batch,
            turbo_batch / batch,
            peer_single / single,
            turbo_single / single,
        )
        print_row(title, name, *map(ratio, ratios), speed, f"{same:.1%}")


def main() -> None:
    options = parser(__doc__, has_sets=False)
    options.add_argument("--rounds", type=int, default=3)
    arguments = options.parse_args()
    data, rounds = arguments.data, arguments.rounds
    sets, lid = documents(data), data / "fasttext_models" / "lid.176.ftz"
    original, converted = two_class_model(data), BUILD / "two_classes.larm"
    for _ in range(2):  # The first may compile.
        seconds, memory = measured(*LARM, "convert", original, "-o", converted)
    print_header("converted", "from, MB", "to, MB", "seconds", "peak memory, MB")
    sizes = (f"{path.stat().st_size / 1e6:,.0f}" for path in (original, converted))
    print_row("two classes", *sizes, f"{seconds:.1f}", f"{memory:,.0f}")

    times = "batches, × fastText", "× turbo", "one text a call, × fastText", "× turbo"
    print_header("model", "texts", *times, "MB/s", "same label")
    pages = {name: sets[name] for name in ("web_wcxb", "web_cc")}
    compare("two classes", original, converted, pages, rounds)
    compare("lid.176.ftz", lid, lid, sets, rounds)


if __name__ == "__main__":
    main()
