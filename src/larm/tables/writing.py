"""Write columns as JSON Lines, CSV or Parquet, a batch at a time."""

import csv
import gzip
import io
import json
import math
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from json.encoder import encode_basestring
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from larm.base.errors import InputError
from larm.base.files import atomic_write
from larm.tables.profile import NUMBER

Write: TypeAlias = Callable[[dict[str, Sequence[Any]]], None]

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
_LINE_BREAKS = ("\x85", "\u2028", "\u2029")  # to some readers of lines


def output_format(path: Path | None) -> str:
    if path is None or (path.exists() and not path.is_file()):
        return ".jsonl"
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _SUFFIXES:
        raise InputError(
            f"{path} must end in .jsonl, .csv, .tsv or .parquet, which sets its format"
        )
    return suffix


@contextmanager
def open_output(path: Path | None, arrow_types: dict[str, Any]) -> Iterator[Write]:
    """Standard output, or a file that appears whole or not at all."""
    suffix = output_format(path)
    with ExitStack() as stack:
        file: Any = stack.enter_context(atomic_write(path)) if path else sys.stdout.buffer
        if path and path.suffix.lower() == ".gz":
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        if suffix == ".parquet":
            from larm.tables.parquet import parquet_writer

            yield _with_fixed_columns(
                stack.enter_context(parquet_writer(file, arrow_types, _as_text))
            )
        elif suffix in (".csv", ".tsv"):
            yield _with_fixed_columns(_csv_writer(file, "," if suffix == ".csv" else "\t"))
        else:
            yield lambda columns: _write_json_lines(file, columns)


def _with_fixed_columns(write: Write) -> Write:
    names: list[str] = []

    def checked(columns: dict[str, Sequence[Any]]) -> None:
        names.extend([] if names else columns)
        if late := set(columns) - set(names):
            raise InputError(
                f"the field {min(late)!r} first appears late in the input: write .jsonl, "
                "which can hold that"
            )
        write(columns)

    return checked


def _write_json_lines(file: BinaryIO, columns: dict[str, Sequence[Any]]) -> None:
    # A column at a time is several times faster than json.dumps for each row.
    keys = (encode_basestring(name).replace("%", "%%") for name in columns)
    template = "{" + ", ".join(f"{key}: %s" for key in keys) + "}\n"
    text = "".join(map(template.__mod__, zip(*map(_as_json, columns.values()), strict=True)))
    for character in _LINE_BREAKS:
        text = text.replace(character, f"\\u{ord(character):04x}")
    file.write(text.encode(errors="backslashreplace"))  # A lone surrogate becomes its JSON escape.


def _as_json(values: Sequence[Any]) -> Iterator[str]:
    types = set(map(type, values))
    if types == {str}:
        return map(encode_basestring, values)
    if types == {int} or (types == {float} and math.isfinite(sum(values))):
        return map(repr, values)
    return (json.dumps(_finite(value), ensure_ascii=False, default=str) for value in values)


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_finite, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _as_text(value: Any) -> str | None:
    if isinstance(value, dict | list):
        return next(_as_json([value]))
    return None if value is None else str(value).encode(errors="backslashreplace").decode()


def _csv_writer(file: BinaryIO, delimiter: str) -> Write:
    is_first = True

    def write(columns: dict[str, Sequence[Any]]) -> None:
        nonlocal is_first
        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter)
        writer.writerows([_inert(list(columns))] if is_first else [])
        writer.writerows(zip(*map(_inert, columns.values()), strict=True))
        file.write(text.getvalue().encode(errors="backslashreplace"))
        is_first = False

    return write


def _inert(values: Sequence[Any]) -> Sequence[Any]:
    """A leading apostrophe makes a spreadsheet show a formula as text. Numbers need none."""
    types = set(map(type, values))
    if types <= {int, float}:
        return values
    texts = values if types == {str} else [_as_text(value) or "" for value in values]
    return [f"'{t}" if _FORMULA.match(t) and not NUMBER.fullmatch(t) else t for t in texts]
