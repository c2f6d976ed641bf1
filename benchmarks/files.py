"""Time and memory of `larm predict`, at two sizes; and its speed beside fastText's."""

import csv
import gzip
import json
import sys
import tempfile
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import fasttext
import numpy as np
import openpyxl
import orjson
import pyarrow.parquet
from common import LARM, load, measured, parser, print_header, print_row, ratio

import larm

TEXT = "The parcel came late, and the box was torn. " * 5
PEER = """
import sys, fasttext
model = fasttext.load_model(sys.argv[1])
with open(sys.argv[2], encoding="utf-8") as lines, open(sys.argv[3], "w") as output:
    while batch := lines.readlines(1 << 20):
        found = zip(*model.predict([line[:-1] for line in batch]))
        output.writelines(f"{labels[0]} {shares[0]}\\n" for labels, shares in found)
"""


def as_csv(rows: int, text: str = TEXT) -> bytes:
    return ("id,text\n" + "".join(f'{row},"{row} {text}"\n' for row in range(rows))).encode()


def as_json(rows: int, depth: int = 0) -> bytes:
    nested = json.loads("[" * depth + "0" + "]" * depth)
    return json.dumps([{"text": f"{row} {TEXT}", "more": nested} for row in range(rows)]).encode()


def write_sheet(rows: int, path: Path) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in range(rows + 1):
        sheet.append([row, f"{row} {TEXT}"] if row else ["id", "text"])
    book.save(path)


def write_parquet(rows: int, path: Path) -> None:
    pyarrow.parquet.write_table(pyarrow.table({"text": [f"{n} {TEXT}" for n in range(rows)]}), path)


CASES: dict[str, Callable[[int, Path], object]] = {
    "CSV, 20,000 rows": lambda n, path: path.write_bytes(as_csv(20_000 * n)),
    "gzip, 20,000 rows": lambda n, path: path.write_bytes(gzip.compress(as_csv(20_000 * n), 1)),
    "JSON array, 20,000 rows": lambda n, path: path.write_bytes(as_json(20_000 * n)),
    "Parquet, 20,000 rows": lambda n, path: write_parquet(20_000 * n, path),
    "xlsx, 10,000 rows": lambda n, path: write_sheet(10_000 * n, path),
    "one cell of 4 MB": lambda n, path: path.write_bytes(as_csv(1, TEXT * 18_000 * n)),
    "5,000 records nested 9 deep": lambda n, path: path.write_bytes(as_json(5000, 9 * n)),
}


def print_growth(model: Path, data: Path) -> None:
    larm.Classifier(tolerance=0).fit(["late parcel", "torn box"], [0, 1]).save(model)
    print_header("input", "seconds", "at ten times", "peak MB", "at ten times")
    for name, write in CASES.items():
        figures = []
        for times in (1, 10):
            write(times, data)
            figures.append(measured(*LARM, "predict", model, data))
        seconds, memory = zip(*figures, strict=True)
        print_row(name, *(f"{s:.1f}" for s in seconds), *(f"{m:,.0f}" for m in memory))


def print_speed(news: Path, folder: Path, rows: int, rounds: int) -> None:
    """File to file, on one thread, start-up included. fastText always gets the plain lines."""
    train, texts = (
        load(news, "train"),
        [" ".join(text.split()) for text in load(news, "test").texts],
    )
    larm.Classifier().fit(*train).save(folder / "model")
    with (folder / "train").open("w", encoding="utf-8") as file:
        file.writelines(
            f"__label__{y} {' '.join(x.split())}\n" for x, y in zip(*train, strict=True)
        )
    peer = fasttext.train_supervised(
        str(folder / "train"), dim=10, wordNgrams=2, thread=12, verbose=0
    )
    peer.save_model(str(folder / "peer"))
    numbered = [*enumerate(islice(cycle(texts), rows))]
    (folder / "lines").write_text("".join(f"{text}\n" for _, text in numbered), "utf-8")
    with (folder / "CSV").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *numbered])
    with (folder / "JSON Lines").open("wb") as packed:
        packed.writelines(orjson.dumps({"id": at, "text": text}) + b"\n" for at, text in numbered)
    output = folder / "out.jsonl"
    commands: dict[str, list[object]] = {
        "fastText": [sys.executable, "-c", PEER, folder / "peer", folder / "lines", output]
    }
    for name in "lines", "CSV", "JSON Lines":
        commands[name] = [*LARM, "predict", folder / "model", folder / name, "-o", output]
        commands[name] += "--threads", 1

    def run(command: list[object]) -> tuple[float, float]:
        output.unlink(missing_ok=True)
        return measured(*command)

    found = np.median([[*map(run, commands.values())] for _ in range(rounds)], axis=0)
    print_header(f"{rows:,} rows", "seconds", "times fastText", "peak MB")
    for name, (seconds, memory) in zip(commands, found, strict=True):
        name = name if name == "fastText" else f"`larm predict` from {name}"
        print_row(name, f"{seconds:.1f}", ratio(found[0, 0] / seconds), f"{memory:,.0f}")


def main() -> None:
    options = parser(__doc__, has_sets=False)
    options.add_argument("--rows", type=int, default=1_000_000, help="for the speed")
    options.add_argument("--rounds", type=int, default=3)
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_speed(arguments.data / "ag_news", Path(scratch), arguments.rows, arguments.rounds)
        print_growth(Path(scratch, "model"), Path(scratch, "data"))


if __name__ == "__main__":
    main()
