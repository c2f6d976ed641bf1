"""Write a table's rows with fields added, as JSON Lines, CSV or Parquet."""

import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import pyarrow

from larm.errors import InputError, warn
from larm.files import UNPRINTABLE, PathLike, atomic_write, is_url, naming_errors
from larm.tables import printing
from larm.tables.batches import Batch, Columnar, Records
from larm.tables.columns import CARRIED
from larm.tables.decoding import compressing
from larm.tables.json_records import JsonLines
from larm.tables.table import Source, Table, check_width, format_suffix, names_in

# Takes a batch, and for each added field an array or a list with a value for each row.
Write: TypeAlias = Callable[[Batch, Mapping[str, Any]], None]
_WriteArrow: TypeAlias = Callable[[Batch, Any], None]

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")
_LONGEST_TYPE = 20_000  # characters; objects whose keys are data would make a column of each
_UNFIT = (pyarrow.ArrowException, OverflowError, ValueError, TypeError)


def output_format(path: PathLike | None) -> str:
    if path is None or (Path(path).exists() and not Path(path).is_file()):
        return ".jsonl"
    if (suffix := format_suffix(str(path))) not in _SUFFIXES:
        raise InputError(
            f"{path} must end in .jsonl, .csv, .tsv or .parquet, which sets its format"
        )
    return suffix


@contextmanager
def open_output(path: PathLike | None, table: Table, added: Any) -> Iterator[Write]:
    """Standard output, or a file that appears whole or not at all.

    The fields of the Arrow schema `added` come first, and keep their names.
    """
    suffix, names = output_format(path), _Names(table, added.names)
    with ExitStack() as stack:
        stack.enter_context(naming_errors(path or "standard output"))
        file = stack.enter_context(atomic_write(path)) if path else sys.stdout.buffer
        file = stack.enter_context(compressing(file, str(path)))
        if suffix == ".parquet":
            folder = None if is_url(str(path)) else Path(str(path)).absolute().parent
            write = stack.enter_context(_parquet_writer(file, table, added, names, folder))
        elif suffix in (".csv", ".tsv"):
            write = _csv_writer(file, table, added, names, "," if suffix == ".csv" else "\t")
        else:
            write = _json_writer(file, names, is_watched=not path or not Path(path).suffix)
        yield lambda batch, fields: write(batch, _as_arrow(fields, added)) if len(batch) else None


def write_columns(path: PathLike, columns: Mapping[str, Sequence[Any]]) -> None:
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    table = Table(Source(str(path)), iter([]), [*columns])
    with open_output(path, table, pyarrow.schema([])) as write:
        write(Records(str(path), "row", range(len(records)), records), {})


class _Names(dict[str, str]):
    """Each input column's name in the output: one that has an added field's name yields."""

    def __init__(self, table: Table, added: list[str]) -> None:
        self._added, self._taken = {name.casefold() for name in added}, {*table.columns}
        self._given = set[str]()
        for name in table.columns:
            self.__missing__(name)

    def __missing__(self, name: str) -> str:
        new = name
        while new.casefold() in self._added or new in self._given or (name != new in self._taken):
            new = CARRIED + new
        self[name] = new
        self._given.add(new)
        return new


def _as_arrow(fields: Mapping[str, Any], schema: Any) -> Any:
    def array(values: Any, kind: Any) -> Any:
        if pyarrow.types.is_struct(kind):
            return pyarrow.StructArray.from_arrays([*values.T], fields=[*kind])
        if pyarrow.types.is_fixed_size_list(kind):
            items = array(values.ravel(), kind.value_type)
            return pyarrow.FixedSizeListArray.from_arrays(items, type=kind)
        try:
            return pyarrow.array(values, kind)
        except _UNFIT:  # Labels beyond 64 bits are declared as strings.
            return pyarrow.array([printing.as_text(value) for value in values], kind)

    arrays = [*map(array, fields.values(), schema.types)]
    return pyarrow.RecordBatch.from_arrays(arrays, schema=schema)


def _json_writer(file: BinaryIO, names: _Names, is_watched: bool) -> _WriteArrow:
    def write(batch: Batch, added: Any) -> None:
        keys, columns = added.schema.names, added.columns
        if isinstance(batch, Columnar):
            keys = [*keys, *map(names.__getitem__, batch.arrow.schema.names)]
            content = printing.json_lines(keys, [*columns, *batch.arrow.columns])
        else:
            content = printing.spliced_lines(keys, columns, _own_json(batch, names))
        content = printing.on_their_lines(content)
        if file.isatty():
            lines = content.decode().replace("\t", " ").split("\n")
            shown = (UNPRINTABLE.sub(lambda m: f"\\u{ord(m[0]):04x}", line) for line in lines)
            content = "\n".join(shown).encode()
        file.write(content)
        if is_watched:  # A pipe's reader may be waiting.
            file.flush()

    return write


def _own_json(batch: Batch, names: _Names) -> list[bytes]:
    """A line keeps its bytes, unless it is no strict JSON or a key that must yield is in doubt."""
    renamed = [key for key in names_in(batch.records, batch.file) if names[key] != key]
    lines, anew = [b""] * len(batch), {*range(len(batch))}
    if isinstance(batch, JsonLines):
        lines, anew = [*batch.lines], {*batch.loose}
        for key in renamed:
            old, new = printing.as_json(key), printing.as_json(names[key])
            for row in (row for row, record in enumerate(batch.records) if key in record):
                if len(pieces := lines[row].split(old)) == 2 and pieces[1].startswith(b":"):
                    lines[row] = new.join(pieces)
                else:
                    anew.add(row)
    for row, record in zip(rows := sorted(anew), batch.take(rows).exact(), strict=True):
        lines[row] = printing.as_json({names[key]: value for key, value in record.items()})
    return lines


def _columns_of(batch: Batch, order: list[str]) -> list[Any]:
    """Arrow's arrays, or lists."""
    is_columnar = isinstance(batch, Columnar)
    records = [] if is_columnar else batch.exact()
    own = batch.arrow.schema.names if isinstance(batch, Columnar) else names_in(records, batch.file)
    if late := {*own}.difference(order):
        raise InputError(
            f"the field {min(late)!r} first appears late in the input: write .jsonl, which can "
            "hold that"
        )
    if isinstance(batch, Columnar):
        return [*map(batch.arrow.column, order)]
    return [[record.get(name) for record in records] for name in order]


def _csv_writer(file: BinaryIO, table: Table, added: Any, names: _Names, mark: str) -> _WriteArrow:
    def write(batch: Batch, arrow: Any) -> None:
        columns = [*_flattened(arrow).values(), *_columns_of(batch, table.columns)]
        file.write(printing.csv_lines(columns, mark))

    none = pyarrow.RecordBatch.from_pylist([], added)
    header = [*_flattened(none), *map(names.__getitem__, table.columns)]
    file.write(printing.csv_lines([[name] for name in header], mark))
    return write


def _flattened(arrow: Any) -> dict[str, Any]:
    """A ranking or an object gets a column for each item, named by its path."""
    flat: dict[str, Any] = {}
    for name, column in zip(arrow.schema.names, arrow.columns, strict=True):
        if pyarrow.types.is_struct(kind := column.type):
            flat |= {f"{name}.{f.name}": own for f, own in zip(kind, column.flatten(), strict=True)}
        elif pyarrow.types.is_fixed_size_list(kind):
            items, size = column.flatten(), kind.list_size
            flat |= {f"{name}.{at}": items[at::size] for at in range(size)}
        elif pyarrow.types.is_list(kind):
            flat[name] = [tuple(labels) for labels in column.to_pylist()]
        else:
            flat[name] = column
    return flat


@contextmanager
def _parquet_writer(
    file: BinaryIO, table: Table, added: Any, names: _Names, folder: Path | None
) -> Iterator[_WriteArrow]:
    """A column keeps its known type, else takes one that fits all its values, else is text.

    Only the last batch settles that, so batches without types wait in a temporary file.
    """
    from larm.tables.parquet import write_parquet

    kinds = {f.name: f.type for f in table.schema or ()} or dict.fromkeys(table.columns)
    changed = set[str]()

    def typed(name: str, values: Any) -> Any:
        if isinstance(values, list) and kinds[name] == pyarrow.string():
            if name not in changed and not {str, type(None)}.issuperset(map(type, values)):
                changed.add(name)
                warn(f"no type of Parquet fits all of {name!r}, so it is text; .jsonl keeps types")
            values = [*map(printing.as_text, values)]
        try:
            return pyarrow.array(values, kinds[name]) if isinstance(values, list) else values
        except _UNFIT:
            raise InputError(f"{name!r} changes its type in the input: write .jsonl") from None

    @contextmanager
    def writer() -> Iterator[_WriteArrow]:
        def write_typed(batch: Batch, arrow: Any) -> None:
            columns = map(typed, kinds, _columns_of(batch, [*kinds]))
            write(pyarrow.record_batch([*arrow.columns, *columns], schema.names))

        own = table.schema or pyarrow.schema(kinds)
        schema = pyarrow.schema([*added, *(field.with_name(names[field.name]) for field in own)])
        with write_parquet(file, schema, table, names) as write:
            yield write_typed

    def wait(batch: Batch, arrow: Any) -> None:
        records = batch.exact()
        for name in names_in(records, batch.file):
            kinds[name] = _widened(kinds.get(name), [record.get(name) for record in records])
        check_width(len(kinds), table.name)
        pickle.dump((Records(batch.file, batch.unit, batch.numbers, records), arrow), waiting)

    if table.schema:
        with writer() as write_now:
            yield write_now
        return
    with tempfile.TemporaryFile(dir=folder) as waiting:
        yield wait
        # Parquet has no object without fields.
        kinds |= {n: pyarrow.string() for n, k in kinds.items() if not k or "struct<>" in str(k)}
        size, _ = waiting.tell(), waiting.seek(0)
        with writer() as write_later:
            while waiting.tell() < size:
                write_later(*pickle.load(waiting))


def _widened(kind: Any, values: Sequence[Any]) -> Any:
    with suppress(*_UNFIT):
        if len(str(pyarrow.infer_type(values))) <= _LONGEST_TYPE:
            both = kind or pyarrow.null(), pyarrow.array(values).type
            schemas = [pyarrow.schema({"column": one}) for one in both]
            return pyarrow.unify_schemas(schemas, promote_options="permissive").types[0]
    return pyarrow.string()
