"""Read a CSV file, plain or gzip, row by row."""

import csv
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from larm.errors import InputError


@dataclass
class Table:
    name: str
    columns: list[str]
    rows: Iterator[list[str]]

    def position(self, column: str, flag: str) -> int:
        names = [name.strip().casefold() for name in self.columns]
        if names.count(column.casefold()) != 1:
            raise InputError(
                f"{self.name} needs one column named {column!r}, and has "
                f"{', '.join(map(repr, self.columns)):.300}: name the column with {flag}"
            )
        return names.index(column.casefold())

    def texts(self, columns: list[str] | None) -> Iterator[tuple[str, list[str]]]:
        """Each row with its text: the named columns, joined."""
        positions = [self.position(column, "--text") for column in columns or ["text"]]
        return ((" ".join(row[at] for at in positions), row) for row in self.rows)


@contextmanager
def open_table(path: str) -> Iterator[Table]:
    """The path "-" is standard input."""
    name = "standard input" if path == "-" else path
    with ExitStack() as stack:
        raw = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        is_gzip = raw.peek(2).startswith(b"\x1f")  # type: ignore[union-attr]
        text = io.TextIOWrapper(
            gzip.GzipFile(fileobj=raw) if is_gzip else raw, "utf-8-sig", newline=""
        )
        rows = _rows(stack.enter_context(text), name)
        if (columns := next(rows, None)) is None:
            raise InputError(f"{name} is empty: it needs a header row, such as label,text")
        yield Table(name, columns, rows)


def read_labelled(
    path: str, text_columns: list[str] | None, label_column: str | None
) -> tuple[list[str], list[str]]:
    with open_table(path) as table:
        label_at = table.position(label_column or "label", "--label")
        rows = [(text, row[label_at].strip()) for text, row in table.texts(text_columns)]
    for number, (_, label) in enumerate(rows, 1):
        if not label:
            raise InputError(f"{table.name}, row {number}: the label is empty: fill it in")
    return [text for text, _ in rows], [label for _, label in rows]


def _rows(file: TextIO, name: str) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    reader, width = csv.reader(file, strict=True), None
    try:
        for row in reader:
            if not row and width != 1:
                continue
            width = width or len(row)
            if row and len(row) != width:
                raise csv.Error(f"{len(row)} fields, where the header has {width}")
            yield row or [""]
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num}: {error}: check its quotes") from None
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text: save it as CSV in UTF-8") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is a damaged gzip file: {error}") from None
