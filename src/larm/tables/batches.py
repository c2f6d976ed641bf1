"""Some rows of one file: as Arrow's columns, or as records. A path such as `a.0.b` names a cell."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self, TypeAlias

import numpy as np

from larm.arrays import Array, Ints

Record: TypeAlias = dict[str, Any]
Problems: TypeAlias = dict[int, str]  # what is wrong with rows, by their place in the batch

BATCH_ROWS, BATCH_BYTES = 8192, 1 << 20
_LISTED_ITEMS, _LISTED_KEYS, _LISTED_LEVELS = 2, 100, 8


@dataclass
class Batch(ABC):
    file: str
    unit: str  # line, row, record or file
    numbers: Sequence[int]  # where each row starts, from 1

    def __len__(self) -> int:
        return len(self.numbers)

    def where(self, row: int) -> str:
        return f"{self.file}, {self.unit} {self.numbers[row]:,}"

    @property
    @abstractmethod
    def records(self) -> list[Record]:
        """A row that cannot be parsed is an empty record."""

    @abstractmethod
    def take(self, rows: Sequence[int]) -> Self:
        """These rows, which are in order."""

    @abstractmethod
    def size(self) -> int:
        """Roughly, in bytes."""

    def parts(self, most: int) -> Iterator[Self]:
        rows = range(len(self))
        for start in rows[::most]:
            yield self if len(self) <= most else self.take(rows[start : start + most])

    def exact(self) -> list[Record]:
        """The records, fit to be written again."""
        return self.records

    def cells(self, path: str) -> list[Any]:
        if "." in path:
            return [lookup(record, path) for record in self.records]
        return [record.get(path) for record in self.records]

    def texts(self, paths: Sequence[str]) -> tuple[Any, Problems]:
        """Each row's cells, joined: a list or an Arrow array. A row with a problem has ""."""
        columns, problems = [_with_lists_joined(self.cells(path)) for path in paths], Problems()
        if len(columns) == 1 and set(map(type, columns[0])) <= {str}:
            return columns[0], problems
        texts = [""] * len(self)
        for row, cells in enumerate(zip(*columns, strict=True)):
            try:
                texts[row] = " ".join(filter(None, map(_as_text, cells, paths)))
            except ValueError as error:
                problems[row] = f"{self.where(row)}: {error}."
        return texts, problems


@dataclass
class Records(Batch):
    """Of JSON, a workbook or a folder of texts, where a column's cells may differ in type."""

    values: list[Record]

    @property
    def records(self) -> list[Record]:
        return self.values

    def take(self, rows: Sequence[int]) -> Self:
        return replace(self, numbers=picked(self.numbers, rows), values=picked(self.values, rows))

    def size(self) -> int:
        return size_of(self.values)


@dataclass
class Columnar(Batch):
    """Of CSV, plain lines or Parquet. Only the cells that are asked for become Python's objects."""

    arrow: Any  # a RecordBatch

    @cached_property
    def records(self) -> list[Record]:
        rows = zip(*map(as_list, self.arrow.columns), strict=True)
        return [dict(zip(self.arrow.schema.names, row, strict=True)) for row in rows]

    def take(self, rows: Sequence[int]) -> Self:
        """Arrow's `take` lacks some types, such as string views. Slices and joins have them all."""
        import pyarrow

        places = np.asarray(rows, int)
        firsts = np.flatnonzero(np.diff(places, prepend=-2) > 1)
        runs = zip(places[firsts].tolist(), np.diff(firsts, append=len(rows)).tolist(), strict=True)
        parts = [self.arrow.slice(*run) for run in runs] or [self.arrow.slice(0, 0)]
        arrow = parts[0] if len(parts) == 1 else pyarrow.concat_batches(parts)
        return replace(self, numbers=picked(self.numbers, rows), arrow=arrow)

    def size(self) -> int:
        return int(self.arrow.get_total_buffer_size())

    def cells(self, path: str) -> list[Any]:
        for name, column in zip(self.arrow.schema.names, self.arrow.columns, strict=True):
            if name == path:
                return as_list(column)
        for name, column in zip(self.arrow.schema.names, self.arrow.columns, strict=True):
            if path.startswith(f"{name}."):
                return [lookup(cell, path[len(name) + 1 :]) for cell in as_list(column)]
        return [None] * len(self)

    def texts(self, paths: Sequence[str]) -> tuple[Any, Problems]:
        columns = [self.arrow.column(path) for path in paths if path in self.arrow.schema.names]
        if len(columns) == len(paths) == 1 and str(columns[0].type) in ("string", "large_string"):
            return columns[0].fill_null("") if columns[0].null_count else columns[0], {}
        return super().texts(paths)


def in_batches(file: str, unit: str, rows: Iterator[tuple[int, Record]]) -> Iterator[Batch]:
    numbers, records, size = [], [], 0
    for number, record in rows:
        numbers.append(number)
        records.append(record)
        if (size := size + size_of(record)) >= BATCH_BYTES or len(records) == BATCH_ROWS:
            yield Records(file, unit, numbers, records)
            numbers, records, size = [], [], 0
    if records:
        yield Records(file, unit, numbers, records)


def picked(values: Sequence[Any], rows: Sequence[int]) -> list[Any]:
    return [values[row] for row in rows]


def size_of(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(size_of, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str | bytes) else 1


def as_list(column: Any) -> list[Any]:
    """A value that Python has no object for, such as a date before year 1, is given in print."""
    if isinstance(column, list):
        return column
    try:
        cells: list[Any] = column.to_pylist()
    except (OverflowError, ValueError):
        if half := len(column) // 2:
            return as_list(column[:half]) + as_list(column[half:])
        if str(column.type).startswith("struct"):
            members = zip(column.type, column.flatten(), strict=True)
            return [{field.name: as_list(member)[0] for field, member in members}]
        if "list" in str(column.type).partition("<")[0]:
            return [as_list(column.flatten())]
        return [" ".join(column.to_string()[1:-1].split())]
    if str(column.type).startswith("map<string,"):
        return [None if cell is None else dict(cell) for cell in cells]
    return cells


def quotes_and_controls(codes: Array) -> Ints:
    """Where they are among bytes. One comparison finds both, once quote and space change places."""
    return np.flatnonzero(codes ^ np.uint8(ord('"') ^ ord(" ")) <= ord(" "))


def split_into_strings(content: bytes, end: bytes) -> Any:
    """An Arrow array of the pieces, each of which is followed by the byte `end`."""
    import pyarrow

    ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord(end))
    offsets = np.append(0, ends - np.arange(len(ends))).astype(np.int32)
    buffers = map(pyarrow.py_buffer, (offsets, content.replace(end, b"")))
    return pyarrow.StringArray.from_buffers(len(ends), *buffers)


def _with_lists_joined(cells: list[Any]) -> list[Any]:
    """A column of paragraphs or tokens. Among strings, a list is a bad cell."""
    if any(isinstance(cell, str) for cell in cells):
        return cells
    are_parts = (isinstance(cell, list) and set(map(type, cell)) <= {str} for cell in cells)
    return [" ".join(cell) if own else cell for cell, own in zip(cells, are_parts, strict=True)]


def _as_text(cell: Any, path: str) -> str:
    if isinstance(cell, list | dict):
        kind = "a list" if isinstance(cell, list) else "an object"
        raise ValueError(f"{path!r} holds {kind}, not a text: name a path in it with --text")
    if isinstance(cell, bytes):
        return cell.decode()
    return "" if cell is None or cell != cell else str(cell)  # pandas writes NaN for no text.


def lookup(value: Any, path: str) -> Any:
    """The value at a path, or None. A key that holds a dot itself is found too."""
    if isinstance(value, list):
        position, dot, rest = path.partition(".")
        if not (position.removeprefix("-").isdecimal() and len(position) < 10):
            return None
        item = value[int(position)] if -len(value) <= int(position) < len(value) else None
        return lookup(item, rest) if dot else item
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    dot_at = -1
    while (dot_at := path.find(".", dot_at + 1)) >= 0:
        if (found := lookup(value.get(path[:dot_at]), path[dot_at + 1 :])) is not None:
            return found
    return None


def paths_in(value: Any, levels: int = _LISTED_LEVELS) -> Iterator[str]:
    """The paths of the values inside. A list of plain values is one value."""
    items: Any = ()
    if isinstance(value, dict):
        items = islice(value.items(), _LISTED_KEYS)
    elif isinstance(value, list) and value and isinstance(value[0], dict | list):
        items = enumerate(value[:_LISTED_ITEMS])
    for key, inner in items if levels else ():
        yield from [f"{key}.{path}" for path in paths_in(inner, levels - 1)] or [str(key)]


def ticked(value: Any) -> list[str] | None:
    """The keys that are set in a one-hot or many-hot object. None for any other value."""
    if not isinstance(value, dict) or not all(v in (0, 1, None) for v in value.values()):
        return None
    return [key for key, is_set in value.items() if is_set]
