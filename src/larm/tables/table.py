"""A user's data as named columns and a stream of batches, whatever its format; and its limits."""

import re
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, TypeVar

from larm.errors import InputError, warn

if TYPE_CHECKING:  # `larm --help` needs no NumPy.
    from larm.tables.batches import Batch, Record

HEAD_ROWS = 500  # Guesses are made from so many rows.
COMPRESSIONS = {".gz": "gz", ".zst": "zst", ".zstd": "zst", ".bz2": "bz2", ".xz": "xz"}

# Far above real use, so that a broken or hostile file fails quickly.
MOST_CELL_CHARACTERS = 64_000_000  # also for a line, and a JSON record
MOST_COLUMNS = 20_000
MOST_EXPANSION = 100
ROW_BYTES = 200  # what the shortest row takes in memory
_FREE_BYTES = 256_000_000

_Part = TypeVar("_Part", bound=Sized)


@dataclass(frozen=True)
class Source:
    """A file, folder, glob, URL or "-", and what the user said of it. None is left to a guess."""

    path: str
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    header: bool | None = None
    sheet: str | None = None
    skip_bad_rows: bool | None = None
    more: tuple[str, ...] = ()  # further folders; then each folder is a class
    expected: tuple[str, ...] = ()  # column names that would show a row to be the header
    is_labelled: bool = True  # If not, one text a line is possible too.
    is_live: bool = False  # a pipe whose rows are wanted as they come
    is_corpus: bool = False  # a shard to filter: JSON Lines or Parquet, of any size unpacked

    @property
    def paths(self) -> tuple[str, ...]:
        return self.path, *self.more

    @property
    def name(self) -> str:
        return "standard input" if self.path == "-" else " and ".join(self.paths)

    @property
    def is_called_csv(self) -> bool:
        return self.format == "csv" or format_suffix(self.path) in (".csv", ".tsv")

    def bad_row(self, message: str) -> None:
        """Returns only if the row is to be skipped."""
        if not self.skip_bad_rows:
            raise InputError(f"{message} --skip-bad-rows goes on without such rows.") from None
        warn(f"skipped {message}")

    def take_head(self, parts: Iterator[_Part], rows: int = HEAD_ROWS) -> list[_Part]:
        """Enough parts to guess from; of a live pipe, what has arrived."""
        head = []
        for part in parts:
            head.append(part)
            if (rows := rows - len(part)) <= 0 or (self.is_live and len(part)):
                break
        return head

    def check_expansion(self, packed: int, unpacked: int) -> None:
        if unpacked > max(_FREE_BYTES, MOST_EXPANSION * packed) and not self.is_corpus:
            raise InputError(
                f"{self.name} unpacks to over {_FREE_BYTES // 10**6} MB in memory and over "
                f"{MOST_EXPANSION} times its size, which real text does not. If it is sound, "
                "unpack it or save it as plain CSV."
            )


@dataclass
class Table:
    source: Source
    batches: Iterator["Batch"]
    declared: list[str] | None = None  # the columns, unless each row names its own
    has_header: bool = True
    schema: Any = None  # Arrow's, if the batches are Columnar
    footer: Any = None  # the metadata of a Parquet file
    class_names: dict[str, list[str]] = field(default_factory=dict)  # of columns of class numbers
    delimiter: str | None = None
    subfolders: list[str] = field(default_factory=list)  # of shards; they may be classes
    position: Callable[[], int] = int  # how many bytes of the file have been read

    @property
    def name(self) -> str:
        return self.source.name

    @cached_property
    def head(self) -> list["Record"]:
        """The first rows. `batches` still starts with them."""
        parts = (batch.take(range(min(len(batch), HEAD_ROWS))).records for batch in self._first)
        return [*islice(filter(None, chain.from_iterable(parts)), HEAD_ROWS)]

    @cached_property
    def columns(self) -> list[str]:
        """Later rows of JSON may have more."""
        if self.declared:
            return self.declared
        return names_in([r for batch in self._first for r in batch.records], self.name) or ["text"]

    @cached_property
    def _first(self) -> list["Batch"]:
        first = self.source.take_head(self.batches)
        self.batches = chain(first, self.batches)
        return first


class Oddities:
    """Counts what is odd about rows, to warn once of each kind."""

    def __init__(self) -> None:
        self._found: dict[str, tuple[str, int]] = {}

    def note(self, oddity: str, where: str) -> None:
        first, count = self._found.get(oddity, (where, 0))
        self._found[oddity] = first, count + 1

    def warn(self) -> None:
        for oddity, (first, count) in self._found.items():
            warn(f"{first} and on: {count:,} {oddity}")


def names_in(records: Sequence["Record"], where: str) -> list[str]:
    names = [*dict.fromkeys(chain.from_iterable(records))]
    check_width(len(names), where)
    return names


def check_width(columns: int, where: str) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{where} has over {MOST_COLUMNS:,} columns: save fewer")


def too_long(advice: str) -> str:
    return f"a cell or line is over the limit of {MOST_CELL_CHARACTERS:,} characters. {advice}."


def format_suffix(path: str | PurePath) -> str:
    """The suffix before that of any compression."""
    name = PurePath(str(path).lower())
    return PurePath(name.stem).suffix if name.suffix in COMPRESSIONS else name.suffix


def simplified(name: object) -> str:
    """A column's name without regard to case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold()) or str(name).strip()


def unique_names(cells: Sequence[Any]) -> list[str]:
    """A column without a name is named by its position, and so is a second of the same name."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = ("" if cell is None else str(cell).strip()) or f"column{position}"
        while name in names:
            name += f"_{position}"
        names[name] = None
    return list(names)


def is_blank(cell: Any) -> bool:
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())
