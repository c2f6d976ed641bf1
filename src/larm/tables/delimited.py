"""CSV and TSV. A bad quote never merges or drops rows in silence."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow
import pyarrow.compute as kernels
import pyarrow.csv as arrow_csv

from larm.errors import InputError, notice, warn
from larm.tables.batches import Batch, Columnar, quotes_and_controls
from larm.tables.decoding import Lines
from larm.tables.dialect import ONE_COLUMN, Dialect, Trial, guess_dialect
from larm.tables.header import Layout, Row
from larm.tables.lines import read_lines
from larm.tables.profiles import NUMBER, Profile
from larm.tables.table import HEAD_ROWS, MOST_CELL_CHARACTERS, Source, Table, too_long

_HEAD_LINES = 1000
_MANY_LINES = 6
_INCH_MARK = re.compile(r'\d"')
_THOUSANDS = re.compile(r"\d{1,3},\d{3}[ ,]")
_NAMES = re.compile(r'[\w"]+([,;|\t][\w"][\w "]*)+\s*')


def read_delimited(blocks: Iterator[Lines], source: Source) -> Table:
    first, lines = list[Lines](), list[str]()
    for block in blocks:
        first.append(block)
        lines += _lines_of(block, source)
        is_bare_header = len(lines) == 1 and _NAMES.fullmatch(lines[0])  # Only a row can show it.
        if len(lines) >= _HEAD_LINES or (source.is_live and not is_bare_header):
            break
    if not lines and source.is_labelled:
        raise InputError(f"{source.name} is empty: it has no rows")
    if declared := lines and re.fullmatch(r'"?sep=(.)"?\1*\s*', lines[0], re.IGNORECASE):
        source, lines = replace(source, delimiter=source.delimiter or declared[1]), lines[1:]
    trial = guess_dialect(lines[:_HEAD_LINES], source)
    delimiter, quote, _ = trial.dialect
    if delimiter == ONE_COLUMN and source.is_labelled:
        raise InputError(
            f"{source.name} has one text a line, and no labels. Give a table with a column of "
            "labels, or lines with __label__; if it has columns, name their --delimiter."
        )
    if delimiter == ONE_COLUMN and not (trial.has_header or source.is_called_csv or source.header):
        notice(f"{source.name} is read as one text a line; --format csv overrides this")
        return read_lines(chain(first, blocks), source)
    if source.quote is None and quote != '"':
        notice(f"{source.name} is read as with --quote {quote}")
    reader = _Reader(lines, 2 if declared else 1, blocks, trial, source)
    head = [*reader.rows()]
    while len(head) < HEAD_ROWS and not source.is_live and reader.read_on():
        head += reader.rows()
    layout = Layout(head, source, "line", delimiter)
    schema = pyarrow.schema(dict.fromkeys(layout.columns, pyarrow.string()))
    batches = reader.batches(head[layout.start :], layout, schema)
    has_header = layout.header is not None
    return Table(source, batches, layout.columns, has_header, schema, delimiter=delimiter)


def _lines_of(block: Lines, source: Source) -> list[str]:
    return [line.decode() for line in block.checked(source).splitlines(keepends=True)]


def _parse_if_plain(
    content: bytes, dialect: Dialect, layout: Layout, schema: pyarrow.Schema
) -> pyarrow.RecordBatch | None:
    """Arrow is several times as fast as `csv`, but takes a bad quote in silence.

    So it gets only blocks in which each line is a whole row, and nothing is odd.
    """
    if dialect.quote not in ('"', "none") or dialect.skips_spaces or ord(dialect.delimiter) > 127:
        return None
    codes = np.frombuffer(content, np.uint8)
    found = codes[places := quotes_and_controls(codes)]
    quotes, returns, ends = (places[found == code] for code in b'"\r\n')
    if dialect.quote == '"':
        edges = [*f'"\r\n{dialect.delimiter}'.encode()]
        beside = codes.take(np.append(quotes[::2] - 1, quotes[1::2] + 1), mode="clip")
        if len(quotes) % 2 or not np.isin(beside, edges).all():
            return None
    try:
        table = arrow_csv.read_csv(
            pyarrow.py_buffer(content),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=schema.names
            ),
            arrow_csv.ParseOptions(
                delimiter=dialect.delimiter, quote_char=dialect.quote == '"' and '"'
            ),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=schema),
        )
    except pyarrow.ArrowInvalid:
        return None
    if len(table) != len(ends) or content[-1:] != b"\n" or np.any(codes[returns + 1] != ord("\n")):
        return None
    arrow, header = table.combine_chunks().to_batches()[0], layout.header or [None]
    # Such a row may be blank, or the header again.
    odd = pyarrow.array(["", (header[0] or "").lstrip()])
    return None if kernels.is_in(kernels.utf8_ltrim_whitespace(arrow[0]), odd).true_count else arrow


class _RowsInCellError(csv.Error):
    """Valid CSV, but a quote that was left open has swallowed rows."""


class _Reader:
    def __init__(
        self, lines: list[str], line: int, blocks: Iterator[Lines], trial: Trial, source: Source
    ) -> None:
        self._waiting, self._line, self._blocks, self._source = deque(lines), line, blocks, source
        self._dialect: Dialect = trial.dialect
        self._width = len(trial.rows[0]) if trial.rows else 1
        self._taken: list[str] = []  # the lines of the record being read
        # Columns by which a line can be recognised as a row: numbers, or a few known values.
        profiles = {at: Profile.of(trial.rows[1:], at) for at in range(min(self._width, 20))}
        self._marks = {
            at: p for at, p in profiles.items() if p.is_numeric or p.words < 2 or p.repeats
        }
        self._is_warned = False
        long_cells = sum("\n" in "".join(row) for row in trial.rows)
        self._has_long_cells = long_cells > max(3, len(trial.rows) / 10)

    def batches(self, head: list[Row], layout: Layout, schema: pyarrow.Schema) -> Iterator[Batch]:
        def batch(found: list[Row]) -> Batch:
            rows = [*layout.regular(found)]
            columns = [[cells[at] for _, cells in rows] for at in range(len(schema))]
            arrow = pyarrow.record_batch(columns, schema=schema)
            return Columnar(self._source.name, "line", [number for number, _ in rows], arrow)

        yield batch(head)
        while self._waiting or (block := next(self._blocks, None)):
            if not self._waiting and block:
                content = block.checked(self._source)
                if arrow := _parse_if_plain(content, self._dialect, layout, schema):
                    first, self._line = self._line, self._line + len(arrow)
                    yield Columnar(self._source.name, "line", range(first, self._line), arrow)
                    continue
                self._waiting += _lines_of(block, self._source)
            yield batch([*self.rows()])
        layout.oddities.warn()

    def read_on(self) -> bool:
        if not self._waiting and (block := next(self._blocks, None)):
            self._waiting += _lines_of(block, self._source)
        return bool(self._waiting)

    def rows(self) -> Iterator[Row]:
        """The records that start in the waiting lines."""
        taken, end = self._taken, self._line + len(self._waiting)
        while self._line < end:
            try:
                for cells in self._dialect.reader(self._feed()):
                    if len(taken) > 1:
                        self._check_not_merged(cells)
                    yield self._line, cells
                    self._line += len(taken)
                    taken.clear()
                    if self._line >= end:
                        return
            except csv.Error as error:
                if (literal := self._recover(error)) is not None:
                    yield self._line, literal
                self._line += 1

    def _feed(self) -> Iterator[str]:
        while self._waiting or self.read_on():
            self._taken.append(self._waiting.popleft())
            yield self._taken[-1]

    def _check_not_merged(self, cells: list[str]) -> None:
        """An open quote that a later inch mark closes makes valid CSV, with rows inside a cell."""
        if self._source.quote:
            return
        lines = [line for line in self._taken if line.strip()]
        opened = next((at for at, cell in enumerate(cells) if "\n" in cell or "\r" in cell), 0)
        marks = [self._marks_in(line, opened) for line in lines]
        # The record's own id and label, outside the quotes, are no sign of a second row.
        has_swallowed = max(marks[0], default=0) > opened or min(marks[-1], default=opened) < opened
        is_marked = has_swallowed and marks[0] and marks[-1] and marks.count([]) < len(lines) / 2
        is_likely = is_marked or self._is_shaped_like_rows(lines)
        if is_likely and (all(marks) or not self._has_long_cells):
            last = self._line + len(self._taken) - 1
            raise _RowsInCellError(
                f"a quoted cell runs to line {last:,}, over lines that look like rows"
            )

    def _is_shaped_like_rows(self, lines: list[str]) -> bool:
        """For rows with no value to know them by. In prose, a space follows a comma."""
        delimiter = self._dialect.delimiter
        widths = [line.count(delimiter) - line.count(f"{delimiter} ") + 1 for line in lines]
        if _INCH_MARK.search(lines[-1]) and lines[-1].count('"') == 1:
            return min(widths) >= self._width > 1
        return self._width > 1 and len(lines) >= _MANY_LINES and set(widths) == {self._width}

    def _marks_in(self, line: str, opened: int) -> list[int]:
        """The columns before and after the quoted one whose usual values the line holds."""
        cells = line.rstrip("\r\n").split(self._dialect.delimiter)
        if len(cells) < max(self._width, 2):
            return []
        own = {at: cells[at if at < opened else at - self._width] for at in self._marks}
        is_number_cut = _THOUSANDS.match(line)
        return [
            at
            for at, profile in self._marks.items()
            if at != opened and not (is_number_cut and at == 0)
            if own[at] in profile.distinct
            or (profile.is_numeric and not profile.repeats and NUMBER.fullmatch(own[at]))
        ]

    def _recover(self, error: csv.Error) -> list[str] | None:
        """Go on after the record's first line. Returns its cells, unless it is skipped."""
        where, (line, *later) = f"{self._source.name}, line {self._line:,}", self._taken
        is_too_long = sum(map(len, self._taken)) > MOST_CELL_CHARACTERS
        is_escaped = '\\"' in self._taken[-1]
        self._waiting.extendleft(reversed(later))
        self._taken.clear()
        # Tab-separated files often have no quoting at all, so there a bad quote is plain text.
        cells = line.rstrip("\r\n").split(self._dialect.delimiter)
        if self._dialect.delimiter == "\t" and len(cells) == self._width and not self._source.quote:
            if not self._is_warned:
                warn(
                    f"{where}: a quote that opens no quoted cell was kept as text; "
                    "--quote none keeps all"
                )
            self._is_warned = True
            return cells
        if is_too_long and not self._source.skip_bad_rows:
            raise InputError(f"{where}: {too_long('Look there for a quote that is not closed')}")
        if isinstance(error, _RowsInCellError):
            problem = f"{error}. Close the quote. If the cell is right, say so with --quote '\"'"
        elif is_escaped:
            problem = "a quote is escaped with a backslash. Say so with --quote backslash"
        else:
            problem = (
                "a quote is not closed, or text follows the closing quote. Close it and double "
                "the quotes inside the cell; if quotes are plain text, use --quote none"
            )
        self._source.bad_row(f"{where}: {problem}.")
        return None
