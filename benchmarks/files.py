"""Time and memory of `larm predict`, at a usual size and at ten times that."""

import gzip
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import openpyxl
import pyarrow.parquet
from common import LARM, measured, print_header, print_row

import larm

TEXT = "The parcel came late, and the box was torn. " * 5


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


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model, data = Path(scratch, "model"), Path(scratch, "data")
        larm.Classifier(tolerance=0).fit(["late parcel", "torn box"], [0, 1]).save(model)
        print_header("input", "seconds", "at ten times", "peak MB", "at ten times")
        for name, write in CASES.items():
            figures = []
            for times in (1, 10):
                write(times, data)
                figures.append(measured(*LARM, "predict", model, data))
            seconds, memory = zip(*figures, strict=True)
            print_row(name, *(f"{s:.1f}" for s in seconds), *(f"{m:,.0f}" for m in memory))


if __name__ == "__main__":
    main()
