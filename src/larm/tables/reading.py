"""Texts, labels and scores from a user's data: what the commands call."""

import sys
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from larm.errors import InputError, notice
from larm.files import absolute
from larm.labels import Columns, Label, is_list, of_one_type
from larm.tables.batches import Batch, as_list, picked
from larm.tables.cells import LabelReader, ScoreReader
from larm.tables.columns import Chooser, announce_columns
from larm.tables.misplaced import misplaced_texts
from larm.tables.opening import open_table
from larm.tables.table import Oddities, Source, Table

# The guesses for labelled rows rest on a sample from all through the head, which may be sorted.
_SAMPLE, _HEAD_ROWS, _HEAD_BYTES = 5000, 200_000, 100_000_000
_TEXTLESS_ROWS, _FEW_STRAYS = 100, 2  # of a batch: those that are searched, and those that pass
_UNSET = Columns()


class Labelled(NamedTuple):
    texts: list[str]
    labels: list[Any]  # for each text a Label, or a tuple of them, or a score
    columns: Columns  # as chosen
    extras: dict[str, list[Any]]  # by flag; and each row's "file" and "line", if asked for


def expecting(source: Source, *names: str | Sequence[str] | None) -> Source:
    """With names that would show a row to be the header."""
    flat = chain.from_iterable([own] if isinstance(own, str) else own or () for own in names)
    return replace(source, expected=(*source.expected, *flat))


@contextmanager
def stream_texts(
    data: Source | Table, told: Columns, remembered: Columns = _UNSET, most_rows: int = sys.maxsize
) -> Iterator[tuple[Table, Iterator[tuple[Batch, Any]]]]:
    """Every batch and its texts, a list or an Arrow array, in order and in constant memory."""

    def batches() -> Iterator[tuple[Batch, Any]]:
        rows, has_text = 0, False
        for batch in (part for whole in table.batches for part in whole.parts(most_rows)):
            batch, texts = _with_texts(batch, paths, table.source, not told.text)
            rows, has_text = rows + len(batch), has_text or any(map(str.strip, as_list(texts)))
            yield batch, texts
        if rows > 1 and len(table.columns) > 1 and not has_text:
            raise chooser.unsettled(f"has no text in {' + '.join(map(repr, paths))}", "--text")

    if isinstance(data, Source):
        data = replace(expecting(data, told.text, remembered.text), is_labelled=False, is_live=True)
    with _opened(data) as table:
        if table.source.more:
            raise InputError(f"give one DATA, not {table.name}: a quoted glob names several")
        chooser = Chooser(table)
        paths = chooser.text(told.text, remembered.text)
        announce_columns({"text": paths})
        yield table, batches()


def read_texts(data: Source | Table, told: Columns, remembered: Columns = _UNSET) -> list[str]:
    with stream_texts(data, told, remembered) as (_, batches):
        return [text for _, texts in batches for text in as_list(texts)]


def _opened(data: Source | Table) -> AbstractContextManager[Table]:
    return open_table(data) if isinstance(data, Source) else nullcontext(data)


def _with_texts(
    batch: Batch, paths: Sequence[str], source: Source, is_guess: bool
) -> tuple[Batch, Any]:
    """Without the bad rows, if those are to be skipped."""
    texts, problems = batch.texts(paths)
    if is_guess and isinstance(texts, list) and not all(texts):
        rows = [row for row, text in enumerate(texts) if not (text or row in problems)]
        strays = [*misplaced_texts(batch, paths, texts, rows[:_TEXTLESS_ROWS])]
        if len(strays) > _FEW_STRAYS:
            raise InputError(f"{strays[0][1]} If not, leave out the last of those.")
    if not problems:
        return batch, texts
    for problem in problems.values():
        source.bad_row(problem)
    rows = [row for row in range(len(batch)) if row not in problems]
    return batch.take(rows), picked(texts, rows)


def read_labelled(data: Source | Table, *arguments: Any, **options: Any) -> Labelled:
    """All of `stream_labelled` at once."""
    return joined([*stream_labelled(data, *arguments, **options)])


def joined(batches: Sequence[Labelled]) -> Labelled:
    """The labels get one type, and are tuples in all rows if in the last."""
    sets = [own if is_list(own) else (own,) for batch in batches for own in batch.labels]
    labels, last = of_one_type([*chain.from_iterable(sets)]), batches[-1]
    remaining = iter(labels)
    return Labelled(
        [text for batch in batches for text in batch.texts],
        [tuple(islice(remaining, len(own))) for own in sets] if is_list(last.labels[0]) else labels,
        last.columns,
        {name: [cell for batch in batches for cell in batch.extras[name]] for name in last.extras},
    )


def stream_labelled(
    data: Source | Table,
    told: Columns = _UNSET,
    remembered: Columns = _UNSET,
    extras: dict[str, str] | None = None,
    *,
    multi_label: bool | None = None,
    separator: str | None = None,
    score: bool = False,
    classes: list[Label] | None = None,
    numbered: bool = False,
) -> Generator[Labelled, None, None]:
    """The rows that have a label, in batches and in bounded memory. Labels have their cells' types.

    Args:
        extras: Further columns, by the flag of each.
        multi_label: Labels are tuples. Without it, they are from the first batch with several on.
        score: The label's column holds scores.
        classes: A model's. Class numbers become the file's names for them if it knows those.
    """
    extras, separator = extras or {}, remembered.separator if separator is None else separator
    if isinstance(data, Source):
        data = expecting(data, *told[:2], *remembered[:2], *extras.values())
    for table, folder in _labelled_tables(data, told, remembered, score):
        head = _head_of(table)
        chooser = Chooser(table, _sample_of(head, table))
        wanted = {flag: chooser.find(name, flag) for flag, name in extras.items()}
        paths, names = chooser.text_and_label(
            told, remembered, {*wanted.values()}, score, has_label=not folder
        )
        columns = Columns(paths, names[0] if len(names) == 1 else names or None, separator)
        reader: LabelReader | ScoreReader
        if score:
            reader = ScoreReader(table, chooser, names[0])
        else:
            reader = LabelReader(table, chooser, names, separator, classes, bool(multi_label))
            reader.look_ahead(head if names else ())
        sieve = _Sieve(chooser.voids(names), needs_text=score)
        for batch in chain((head.popleft() for _ in range(len(head))), table.batches):
            batch, texts = _with_texts(batch, paths, table.source, not told.text)
            texts, labels = as_list(texts), [folder] * len(batch) if folder else reader.read(batch)
            rows = sieve.rows_that_count(batch, texts, labels)
            further = {flag: picked(batch.cells(name), rows) for flag, name in wanted.items()}
            if numbered:
                further |= {"file": [batch.file] * len(rows), "line": picked(batch.numbers, rows)}
            if rows:
                yield Labelled(picked(texts, rows), picked(labels, rows), columns, further)
        if not sieve.labelled:
            raise InputError(f"{table.name}: no row that counts has a value in {columns.label!r}")
        if sieve.empty == sieve.labelled or (sieve.empty > sieve.labelled / 2 and not told.text):
            problem = f"has no text in {' + '.join(map(repr, paths))} in {sieve.empty:,} rows"
            raise chooser.unsettled(f"{problem} of {sieve.labelled:,}", "--text")
        sieve.oddities.warn()
        if isinstance(reader, LabelReader):
            reader.finish()


def _labelled_tables(
    data: Source | Table, told: Columns, remembered: Columns, score: bool
) -> Iterator[tuple[Table, str | None]]:
    """The one table; or that of each folder, with the folder's name as the class of its rows."""
    source = data if isinstance(data, Source) else data.source
    if not (folders := source.paths if source.more else ()):
        with _opened(data) as table:
            if score or not Chooser(table).leaves_classes_to_folders(told, remembered):
                yield table, None
                return
            folders = tuple(table.subfolders)
    names = [absolute(folder).rpartition("/")[2] for folder in folders]
    if told.label or score or len(set(names)) < len(names):
        raise InputError(
            "of several folders, each is a class by its name: give different names, and no column "
            "of labels or scores. A quoted glob reads them as one table"
        )
    notice(f"Each folder is a class: {', '.join(map(repr, names))}")
    for folder, name in zip(folders, names, strict=True):
        with open_table(replace(source, path=folder, more=(), is_labelled=False)) as table:
            yield table, name


def _head_of(table: Table) -> deque[Batch]:
    head, rows, size = deque[Batch](), 0, 0
    while rows < _HEAD_ROWS and size < _HEAD_BYTES:
        if (batch := next(table.batches, None)) is None:
            break
        head.append(batch)
        rows, size = rows + len(batch), size + batch.size()
    if not rows:
        raise InputError(f"{table.name} has no rows")
    return head


def _sample_of(head: deque[Batch], table: Table) -> list[dict[str, Any]]:
    step = 1 + sum(map(len, head)) // _SAMPLE
    parts = (batch.take(range(0, len(batch), step)).records for batch in head)
    return [*filter(None, chain.from_iterable(parts))] or table.head


class _Sieve:
    """A score without a text is likely a spreadsheet's total, and would bend the scale."""

    def __init__(self, voids: dict[str, set[str]], needs_text: bool) -> None:
        self._voids, self._needs_text = voids, needs_text
        self.oddities, self.labelled, self.empty = Oddities(), 0, 0

    def rows_that_count(self, batch: Batch, texts: list[str], labels: list[Any]) -> list[int]:
        why = {row: "without a label" for row, own in enumerate(labels) if own is None}
        for name, void in self._voids.items():
            marks = enumerate(str(cell).strip().lower() for cell in batch.cells(name))
            why |= {row: f"with {name} = {mark}" for row, mark in marks if mark in void}
        empty = [row for row, text in enumerate(texts) if not (text.strip() or row in why)]
        self.labelled, self.empty = self.labelled + len(batch) - len(why), self.empty + len(empty)
        for row in empty:
            if self._needs_text:
                why[row] = "without a text"
            else:
                self.oddities.note("rows have no text, and were kept", batch.where(row))
        for row in sorted(why):
            self.oddities.note(f"rows {why[row]} were skipped", batch.where(row))
        return [row for row in range(len(batch)) if row not in why]
