"""Write rows in their shard's own format, with fields appended. A name with dots is nested."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO, TypeAlias

import orjson

from larm.errors import InputError
from larm.tables.batches import Batch, Columnar
from larm.tables.decoding import compressing
from larm.tables.table import Table

# Takes a batch, and for each field a list with a value for each row.
Append: TypeAlias = Callable[[Any, Mapping[str, list[Any]]], None]
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[][{},:]')


@contextmanager
def appending(
    file: BinaryIO, name: str, table: Table, examples: Mapping[str, Any]
) -> Iterator[Append]:
    """The file's `name` sets its compression. `examples` has a value of each field's type."""
    if not table.footer:
        with compressing(file, name) as packed:
            yield lambda batch, fields: packed.write(_json_lines(batch.lines, fields))
        return
    import pyarrow

    from larm.tables.parquet import write_parquet

    def extended(arrow: Any, fields: Mapping[str, list[Any]]) -> Any:
        rows = pyarrow.StructArray.from_arrays(arrow.columns, fields=[*arrow.schema])
        for name, values in fields.items():
            column = pyarrow.array(values, pyarrow.scalar(examples[name]).type)
            rows = _with_column(rows, name.split("."), column)
        return pyarrow.RecordBatch.from_struct_array(rows)

    none = pyarrow.RecordBatch.from_pylist([], table.schema)
    refuse_taken(Columnar(table.name, "row", [], none), [*examples])
    schema = extended(none, {name: [] for name in examples}).schema
    with (
        compressing(file, name) as out,
        write_parquet(out, schema, table, {}) as write,
    ):
        yield lambda batch, fields: write(extended(batch.arrow, fields))


def refuse_taken(batch: Batch, names: list[str]) -> None:
    """No field is overwritten: neither one of these, nor one that they would be put into."""
    rows = [_outline(batch.arrow.schema)] if isinstance(batch, Columnar) else batch.records
    for name in names:
        first, *inner = name.split(".")
        for row, record in enumerate(rows):
            if name in record or (first in record and not _is_free(record[first], inner)):
                where = batch.file if isinstance(batch, Columnar) else batch.where(row)
                raise InputError(
                    f"{where} has a field {name!r} already, or no object to put it in, and none is "
                    "overwritten: name the new one with --score-field"
                )


def _outline(fields: Any) -> dict[str, Any]:
    return {f.name: _outline(f.type) if str(f.type).startswith("struct") else 0 for f in fields}


def _is_free(value: Any, path: list[str]) -> bool:
    if not (path and isinstance(value, dict)):
        return bool(path) and value is None
    return path[0] not in value or _is_free(value[path[0]], path[1:])


def _with_column(rows: Any, path: list[str], column: Any) -> Any:
    import pyarrow

    fields, columns = ([], []) if rows is None else ([*rows.type], [*rows.flatten()])
    at = next((at for at, field in enumerate(fields) if field.name == path[0]), len(fields))
    if len(path) > 1:
        column = _with_column(columns[at] if at < len(fields) else None, path[1:], column)
        # In a row without the object, its other members are missing too.
        members = [member.with_nullable(True) for member in column.type]
        column = pyarrow.StructArray.from_arrays(column.flatten(), fields=members)
    fields[at : at + 1], columns[at : at + 1] = [pyarrow.field(path[0], column.type)], [column]
    return pyarrow.StructArray.from_arrays(columns, fields=fields)


def _json_lines(lines: list[bytes], fields: Mapping[str, list[Any]]) -> bytes:
    for name, values in fields.items():
        path = [orjson.dumps(key) for key in name.split(".")]
        lines = [_with_member(*pair, path) for pair in zip(lines, map(orjson.dumps, values))]  # noqa: B905
    return b"".join(line if line.endswith(b"\n") else line + b"\n" for line in lines)


def _with_member(record: bytes, value: bytes, path: list[bytes]) -> bytes:
    """All of the record's own bytes stay."""
    key, *inner = path
    if inner and (place := _place_of(record, json.loads(key))):
        old = record[place] if b"{" in record[place] else b"{}"
        return record[: place.start] + _with_member(old, value, inner) + record[place.stop :]
    end, comma = record.rindex(b"}"), b"," if b'"' in record else b""
    value = _with_member(b"{}", value, inner) if inner else value
    return b"".join((memoryview(record)[:end], comma, key, b":", value, record[end:]))


def _place_of(record: bytes, name: str) -> slice | None:
    """Where a member's value is. Of a repeated key, parsers take the last."""
    depth, start, place, before = 0, 0, None, slice(0)
    for token in _TOKEN.finditer(record):
        mark = record[token.start() : token.start() + 1]
        if depth == 1 and mark == b":" and json.loads(record[before]) == name:
            start = token.end()
        elif depth == 1 and start and mark in b",}":
            place, start = slice(start, token.start()), 0
        depth, before = depth + (mark in b"[{") - (mark in b"]}"), slice(*token.span())
    return place
