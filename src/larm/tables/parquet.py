"""Parquet, in and out, a batch at a time."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, BinaryIO

import pyarrow
import pyarrow.compute
import pyarrow.parquet

from larm.errors import InputError
from larm.files import REQUEST_BYTES, is_url
from larm.tables.batches import BATCH_BYTES, BATCH_ROWS, Batch, Columnar, lookup
from larm.tables.table import (
    MOST_CELL_CHARACTERS,
    ROW_BYTES,
    Source,
    Table,
    check_width,
    too_long,
    unique_names,
)

_MOST_BYTES = 32_000_000  # of a batch whose strings repeat, and of a row group that is written
_VALUE_BYTES = 8
# Where reading and writing differ in name. Arrow has none for Hadoop's LZ4, which Spark writes.
_CODECS = {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4", "UNKNOWN": "lz4"}
_SPARKS_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_SPARKS_TYPES = {"bool": "boolean", "int64": "long", "uint64": "long", "double": "double"}


def read_parquet(raw: BinaryIO, source: Source) -> Table:
    check = partial(source.check_expansion, packed := raw.seek(0, os.SEEK_END))
    with _explaining(source):
        # Spark's timestamps hold microseconds, and years that nanoseconds cannot.
        file = pyarrow.parquet.ParquetFile(
            raw,
            buffer_size=REQUEST_BYTES if is_url(source.path) else BATCH_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",
        )
        check_width(file.metadata.num_columns, source.name)
        groups = [*map(file.metadata.row_group, range(file.num_row_groups))]
        check(sum(group.total_byte_size + ROW_BYTES * group.num_rows for group in groups))
        schema = file.schema_arrow
    if len(set(schema.names)) < len(schema):
        fields = map(pyarrow.Field.with_name, schema, unique_names(schema.names))
        schema = pyarrow.schema(fields, schema.metadata)
    done = 0

    def batches() -> Iterator[Batch]:
        nonlocal done
        unpacked = 0
        with _explaining(source):
            for at, group in enumerate(groups):
                usual = BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
                rows = min(BATCH_ROWS, usual, _MOST_BYTES // _row_bytes(file, raw, at, check))
                for arrow in file.iter_batches(max(rows, 1), [at], use_threads=False):
                    arrow.validate(full=True)
                    check(unpacked := unpacked + sum(map(_unpacked_size, arrow.columns)))
                    numbers, done = range(done + 1, done + 1 + len(arrow)), done + len(arrow)
                    arrow = pyarrow.RecordBatch.from_arrays(arrow.columns, schema=schema)
                    yield _within_limit(Columnar(source.name, "row", numbers, arrow), source)

    table = Table(source, batches(), schema.names, True, schema, file.metadata, _classes(schema))
    table.position = lambda: packed * done // max(file.metadata.num_rows, 1)
    return table


def _classes(schema: Any) -> dict[str, list[str]]:
    """Hugging Face stores class numbers, and their names in the metadata."""
    about = _stored(schema, b"huggingface")
    return {
        column: [*map(str, names)]
        for column in (schema.names if about else ())
        for place in ("names", "feature.names", "0.names")
        if isinstance(names := lookup(about, f"info.features.{column}.{place}"), list)
    }


def _stored(schema: Any, key: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads((schema.metadata or {}).get(key, b""))


def _within_limit(batch: Columnar, source: Source) -> Columnar:
    is_large = batch.size() > MOST_CELL_CHARACTERS and not source.is_corpus
    for row, record in enumerate(batch.records if is_large else []):
        if any(len(str(cell)) > MOST_CELL_CHARACTERS for cell in record.values()):
            raise InputError(f"{batch.where(row)}: {too_long('Split or drop that row')}")
    return batch


def _unpacked_size(column: Any) -> int:
    """Arrow holds a category's string once, and Python once for each row."""
    is_shared = "dictionary<" in str(column.type)
    return sum(len(str(cell)) for cell in column) if is_shared else column.get_total_buffer_size()


def _row_bytes(file: Any, raw: Any, group: int, check: Callable[[int], None]) -> int:
    """What a row may take in memory. The file holds a repeated string once, and doesn't say."""
    about = file.metadata.row_group(group)
    columns = [about.column(at) for at in range(about.num_columns)]
    least = about.total_byte_size + _VALUE_BYTES * sum(column.num_values for column in columns)
    check(least)
    most = least
    for at, column in enumerate(columns):
        longest = file.schema.column(at).length or 0
        if column.physical_type == "BYTE_ARRAY":
            longest = column.total_uncompressed_size
            if "DELTA_BYTE_ARRAY" not in column.encodings and longest * BATCH_ROWS > _MOST_BYTES:
                longest = _longest_shared(raw, file.metadata, group, column)
        most += longest * column.num_values
        if column.num_values > about.num_rows:  # Even one row's list may be too large.
            per_row = longest * column.num_values // about.num_rows
            check(per_row)
    return 1 + int(most // max(about.num_rows, 1))


def _longest_shared(raw: Any, metadata: Any, group: int, column: Any) -> int:
    """The length of the longest string in a column's dictionary, which comes with any row."""
    if not column.has_dictionary_page:
        return 0
    names = [column.path_in_schema]
    with pyarrow.parquet.ParquetFile(
        raw, metadata=metadata, read_dictionary=names, buffer_size=1 << 20, pre_buffer=False
    ) as file:
        arrays = next(file.iter_batches(1, [group], names, use_threads=False)).columns
    lengths = [0]
    for array in arrays:
        if pyarrow.types.is_dictionary(array.type):
            longest = pyarrow.compute.max(pyarrow.compute.binary_length(array.dictionary))
            lengths.append(longest.as_py() or 0)
        elif pyarrow.types.is_struct(array.type):
            arrays += array.flatten()
        elif hasattr(array, "values"):
            arrays.append(array.values)
    return max(lengths)


@contextmanager
def _explaining(source: Source) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        if isinstance(error, InputError | MemoryError) or getattr(error, "filename", None):
            raise
        raise InputError(
            f"{source.name} cannot be read as Parquet ({error}): copy it again"
        ) from None


@contextmanager
def write_parquet(
    file: BinaryIO, schema: Any, table: Table, names: dict[str, str]
) -> Iterator[Callable[[Any], None]]:
    """Takes Arrow's batches, and writes as the table was written, whose columns got these names."""
    footer, waiting = table.footer, list[Any]()
    leaves = [footer.schema.column(at) for at in range(footer.num_columns)] if footer else []
    times = [
        leaf.physical_type == "INT96"
        for leaf in leaves
        if leaf.physical_type == "INT96" or leaf.logical_type.type == "TIMESTAMP"
    ]
    # Arrow writes all timestamps as INT96, or none. Beside others, INT96 becomes UTC, as in Spark.
    if any(times) and not all(times):
        are_instants = iter(times)
        schema = pyarrow.schema([_with_zones(field, are_instants) for field in schema])
    schema = schema.with_metadata(_metadata(schema, table, names))

    def flush() -> None:
        if waiting:
            writer.write_table(pyarrow.Table.from_batches(waiting))
        waiting.clear()

    def write(arrow: Any) -> None:
        try:
            waiting.extend([arrow.select(schema.names).cast(schema)] if len(arrow) else [])
        except (pyarrow.ArrowException, KeyError, ValueError):
            raise InputError(
                f"the columns of {table.name} change their names or types: write .jsonl"
            ) from None
        if sum(part.get_total_buffer_size() for part in waiting) >= _MOST_BYTES:
            flush()

    with pyarrow.parquet.ParquetWriter(
        file,
        schema,
        compression=_codec(footer),
        use_deprecated_int96_timestamps=bool(times) and all(times),
    ) as writer:
        yield write
        flush()


def _codec(footer: Any) -> str:
    """That of the largest column."""
    if not (footer and footer.num_row_groups and footer.num_columns):
        return "snappy"
    columns = map(footer.row_group(0).column, range(footer.num_columns))
    codec = max(columns, key=lambda column: column.total_uncompressed_size).compression
    return _CODECS.get(codec) or str(codec)


def _with_zones(field: Any, are_instants: Iterator[bool]) -> Any:
    kind, types = field.type, pyarrow.types
    inner = [_with_zones(kind.field(at), are_instants) for at in range(kind.num_fields)]
    if types.is_timestamp(kind) and next(are_instants, False):
        kind = pyarrow.timestamp(kind.unit, kind.tz or "UTC")
    elif types.is_struct(kind):
        kind = pyarrow.struct(inner)
    elif types.is_map(kind):
        kind = pyarrow.map_(*inner[0].type)
    elif types.is_list(kind):
        kind = pyarrow.list_(inner[0])
    return field.with_type(kind)


def _metadata(schema: Any, table: Table, names: dict[str, str]) -> dict[bytes, Any]:
    """Spark and Hugging Face believe their own copies of the schema."""
    if not table.footer:
        return {}
    metadata = dict(table.schema.metadata or {})
    if isinstance(fields := lookup(_stored(table.schema, _SPARKS_SCHEMA), "fields"), list):
        renamed = [field | {"name": names.get(field["name"], field["name"])} for field in fields]
        sparks = _sparks_type(pyarrow.struct(schema), {"fields": renamed})
        metadata[_SPARKS_SCHEMA] = json.dumps(sparks)
    if any(old != new for old, new in names.items()):
        about = _stored(table.schema, b"huggingface")
        if isinstance(features := lookup(about, "info.features"), dict):
            about["info"]["features"] = {names.get(n, n): own for n, own in features.items()}
            metadata[b"huggingface"] = json.dumps(about)
        metadata.pop(b"pandas", None)
    return metadata


def _sparks_type(kind: Any, known: Any) -> Any:
    """What Spark said of a column stays, since Arrow's type does not tell it all."""
    if pyarrow.types.is_struct(kind) and (known is None or lookup(known, "fields") is not None):
        old = {field["name"]: field for field in lookup(known, "fields") or []}
        fields = [old.get(f.name, {"name": f.name, "nullable": True, "metadata": {}}) for f in kind]
        fields = [
            entry | {"type": _sparks_type(field.type, entry.get("type"))}
            for entry, field in zip(fields, kind, strict=True)
        ]
        return {"type": "struct", "fields": fields}
    if known is None and kind.num_fields:
        element = _sparks_type(kind.value_type, None)
        return {"type": "array", "elementType": element, "containsNull": True}
    return known or _SPARKS_TYPES.get(str(kind), "string")
