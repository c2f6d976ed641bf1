"""JSON Lines, arrays, and the shapes in which APIs and pandas put a table into one object."""

import codecs
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import orjson

from larm.errors import InputError, notice
from larm.tables.batches import Batch, Problems, Record, in_batches, lookup, picked
from larm.tables.columns import names_a_column
from larm.tables.decoding import Lines, decode, not_in, read_blocks
from larm.tables.table import MOST_CELL_CHARACTERS, Source, Table, too_long, unique_names

_MOST_DEPTH = 100
_TOO_LONG = too_long("Save the data as JSON Lines, with one record a line")
_NO_OBJECT = 'a row must be an object, such as {"text": "..."}.'
_SPACE = re.compile("[ \t\r\n\x1a\0]*")
_LONGEST_WORD = 20  # An error this near the buffer's end may be a value that was cut in two.
_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+\\?')  # up to its closing quote
_EXACT = json.JSONDecoder(parse_constant=lambda _: None)  # JSON has no NaN.


@dataclass
class JsonLines(Batch):
    """A record is parsed only if it is asked for, and can be written from its own bytes."""

    lines: list[bytes]  # an empty one was over the limit
    loose: set[int] = field(default_factory=set, init=False)  # rows that are no strict JSON
    _problems: Problems = field(default_factory=dict, init=False)

    @cached_property
    def records(self) -> list[Record]:
        records = []
        for row, line in enumerate(self.lines):
            try:
                record = orjson.loads(line)
            except orjson.JSONDecodeError:  # Python writes NaN, and half a surrogate pair.
                self.loose.add(row)
                record = self._exact(row)
            if type(record) is not dict:
                self._problems[row], record = f"{self.where(row)}: {_NO_OBJECT}", {}
            records.append(record)
        return records

    def exact(self) -> list[Record]:
        """orjson rounds an integer beyond 64 bits."""
        records = [*map(self._exact, range(len(self)))]
        if self._problems:
            raise InputError(self._problems[min(self._problems)])
        return records

    def take(self, rows: Sequence[int]) -> Self:
        part = replace(self, numbers=picked(self.numbers, rows), lines=picked(self.lines, rows))
        if "records" in vars(self) and self._problems.keys().isdisjoint(rows):
            part.records = picked(self.records, rows)
            part.loose = {at for at, row in enumerate(rows) if row in self.loose}
        return part

    def size(self) -> int:
        return sum(map(len, self.lines))

    def cells(self, path: str) -> list[Any]:
        cells = super().cells(path)
        for row in range(len(cells)) if float in set(map(type, cells)) else ():
            if type(cells[row]) is float and abs(cells[row]) >= 2**63:
                cells[row] = lookup(self._exact(row), path)
        return cells

    def texts(self, paths: Sequence[str]) -> tuple[Any, Problems]:
        texts, problems = super().texts(paths)
        return texts, dict(sorted((problems | self._problems).items()))

    def _exact(self, row: int) -> Any:
        try:
            if not (text := self.lines[row].decode().strip()):
                raise ValueError(_TOO_LONG)
            value, end = _parse_exactly(text, 0)
            if end < len(text):
                raise json.JSONDecodeError("Extra data", text, end)
        except ValueError as error:
            self._problems[row], value = f"{self.where(row)}: {_explained(error)}", {}
        return value


def read_json(head: bytes, chunks: Iterator[bytes], source: Source) -> Table:
    """`head` is the first of the chunks."""
    batches: Iterator[Batch]
    if source.is_corpus or _has_a_record_a_line(head):
        batches = (_lines_of(block, source) for block in read_blocks(chunks))
    else:
        values = _Parser(decode(chunks, Source(source.path)), source).values()
        batches = in_batches(source.name, "line", _records(values, source, "line"))
    first = [] if source.is_corpus else source.take_head(batches, 2)
    records = [r for batch in first for r in batch.records] if sum(map(len, first)) == 1 else []
    if not (records and _tables_inside(records[0], source)):
        return Table(source, chain(first, batches))
    found = _tables_inside(next(filter(None, first)).exact()[0], source)
    if len(found) > 1:
        raise InputError(
            f"{source.name} holds several arrays of records, {', '.join(map(repr, found))}: "
            "save one of them as a file of its own"
        )
    ((name, inner),) = found.items()
    notice(f"Reading the records in {repr(name) if name else 'the one object'} of {source.name}")
    rows = _records(enumerate(inner, 1), source, "record")
    return Table(source, in_batches(source.name, "record", rows))


def _has_a_record_a_line(head: bytes) -> bool:
    first, _, rest = head.lstrip().partition(b"\n")
    first = first.rstrip()
    if first.startswith(b"[") or b"\r" in first:
        return False
    is_whole = first.startswith(b"{") and (first.endswith(b"}") or (len(first) > 1 and not rest))
    return is_whole or (rest.startswith(b'{"') and not first.endswith((b"[", b",")))


def _lines_of(block: Lines, source: Source) -> JsonLines:
    # Files that were joined keep their byte-order marks.
    lines = [line.removeprefix(codecs.BOM_UTF8) for line in io.BytesIO(block.content)] or [b""]
    batch = JsonLines(source.name, "line", range(block.first, block.first + len(lines)), lines)
    if any(map(bytes.isspace, lines)):
        return batch.take([row for row, line in enumerate(lines) if not line.isspace()])
    return batch


def _records(
    values: Iterator[tuple[int, Any]], source: Source, unit: str
) -> Iterator[tuple[int, Record]]:
    for at, (number, value) in enumerate(values):
        if isinstance(value, dict | str):
            yield number, value if isinstance(value, dict) else {"text": value}
        elif isinstance(value, list) and not at:
            raise InputError(
                f"{source.name}, {unit} {number:,} is a list, so its fields have no names. Save "
                'the rows as objects, such as {"text": "..."}; in pandas, that is orient="records".'
            )
        else:
            source.bad_row(f"{source.name}, {unit} {number:,}: {_NO_OBJECT}")


class _Parser:
    """JSON whose records are not bound to lines."""

    def __init__(self, texts: Iterator[str], source: Source) -> None:
        self._texts, self._source = texts, source
        self._buffer, self._at, self._line = "", 0, 1

    def values(self) -> Iterator[tuple[int, Any]]:
        """The items of one array, or values that follow each other."""
        if self._peek() != "[":
            while self._peek():
                yield self._line, self._value()
            return
        self._at += 1
        separator = "," if self._peek() != "]" else self._take()
        while separator == "," and self._peek():
            yield self._line, self._value()
            separator = self._take()
        if separator != "]" or self._peek():
            raise self._error(ValueError("expected one array, closed by ], or one object a line"))

    def _take(self) -> str:
        character = self._peek()
        self._at += 1
        return character

    def _peek(self) -> str:
        """The next character after any space, or "" at the end."""
        while True:
            self._advance(_SPACE.match(self._buffer, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def _value(self) -> Any:
        while True:
            try:
                value, end = _parse_exactly(self._buffer, self._at)
            except json.JSONDecodeError as error:
                string = _STRING.match(self._buffer, error.pos)
                is_cut = (string.end() if string else error.pos) > len(self._buffer) - _LONGEST_WORD
                if not (is_cut and self._read_more()):
                    raise self._error(error) from None
            except ValueError as error:
                raise self._error(error) from None
            else:
                self._advance(end)
                return value

    def _advance(self, to: int) -> None:
        self._line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """At least double what is waiting, so that a long record is parsed a few times only."""
        pieces = [self._buffer[self._at :]]
        if len(pieces[0]) > MOST_CELL_CHARACTERS:
            raise self._error(ValueError(_TOO_LONG))
        added = 0
        while added <= len(pieces[0]) and (text := next(self._texts, None)) is not None:
            pieces.append(text)
            added += len(text)
        self._buffer, self._at = "".join(pieces), 0
        return added > 0

    def _error(self, error: ValueError) -> InputError:
        return InputError(f"{self._source.name}, line {self._line:,}: {_explained(error)}")


def _parse_exactly(text: str, at: int) -> tuple[Any, int]:
    too_deep = ValueError(f"nested over {_MOST_DEPTH} deep.")
    try:
        value, end = _EXACT.raw_decode(text, at)
    except RecursionError:
        raise too_deep from None
    level = [value] if end - at > 2 * _MOST_DEPTH else []
    for _ in range(_MOST_DEPTH + 1):
        if not (inner := [v for v in level if type(v) in (dict, list)]):
            return value, end
        level = [*chain.from_iterable(v.values() if type(v) is dict else v for v in inner)]
    raise too_deep


def _explained(error: ValueError) -> str:
    if isinstance(error, UnicodeError):
        return not_in("utf-8")
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg.removesuffix(' at')}). Mend that record."
    return str(error)


def _tables_inside(value: Any, source: Source) -> dict[str, list[Any]]:
    if not isinstance(value, dict) or not value:
        return {}
    if any(isinstance(lookup(value, name), str) for name in ("text", *source.expected)):
        return {}  # a record
    if records := _from_columns(value, source):
        return {"": records}
    arrays, level = dict[str, list[Any]](), {"": value}
    while level and not arrays:  # the outermost
        inner = {f"{path}.{key}": v for path, found in level.items() for key, v in found.items()}
        arrays = {p[1:]: v for p, v in inner.items() if type(v) is list and v and _is_record(v[0])}
        level = {path: v for path, v in inner.items() if isinstance(v, dict)}
    if named := {p: v for p, v in arrays.items() if names_a_column(v[0], source)}:
        return named
    if names_a_column((key for key, v in value.items() if isinstance(v, str)), source):
        return {}
    longest = max(map(len, arrays.values()), default=0)
    return {path: v for path, v in arrays.items() if len(v) == longest}


def _is_record(item: Any) -> bool:
    return isinstance(item, dict) and "role" not in item  # A chat is one record.


def _from_columns(value: dict[str, Any], source: Source) -> list[Any] | None:
    """The records of a DataFrame that pandas wrote by columns, by index or split; or of lists."""
    parts = list(value.values())
    if isinstance(names := value.get("columns"), list) and isinstance(value.get("data"), list):
        names = unique_names(names)
        if all(isinstance(row, list) and len(row) == len(names) for row in value["data"]):
            return [dict(zip(names, row, strict=True)) for row in value["data"]]
    if all(type(part) is dict and part.keys() == parts[0].keys() for part in parts):
        if names_a_column(value, source) or all(map(str.isdecimal, parts[0])):
            return [{name: part[row] for name, part in value.items()} for row in parts[0]]
        return parts if len(parts) > 1 or next(iter(value)).isdecimal() else None
    if all(type(part) is list and len(part) == len(parts[0]) for part in parts) and not any(
        isinstance(item, dict) for item in parts[0][:1]
    ):
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    return None
