"""Preference files: tell them from labelled ones, and read their columns."""

import ast
import json
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from larm.auditing.pairs.layouts import NOT_A_RESPONSE, Chat, as_string_or_chat
from larm.errors import InputError, LarmWarning
from larm.tables.chunks import read_chunks
from larm.tables.columns import Chooser
from larm.tables.opening import open_table
from larm.tables.table import (
    HEAD_ROWS,
    Source,
    Tally,
    announce_columns,
    is_blank,
    simplified,
)

# The usual names of each flag's column, simplified, and the likeliest first.
_NAMES = {
    "--prompt": ("prompt", "question", "instruction", "conversations", "input"),
    "--chosen": ("chosen", "chosenresponse", "responsechosen", "textchosen"),
    "--rejected": ("rejected", "rejectedresponse", "responserejected", "textrejected"),
}
_RESPONSES = "--chosen", "--rejected"
_WRITTEN_CHAT = re.compile(r"""\s*\[\s*\{\s*["'](role|content|from|value)["']\s*:""")


@dataclass(frozen=True)
class _Copy(Source):
    original: str = ""

    @property
    def name(self) -> str:
        return self.original


@contextmanager
def rereadable(source: Source) -> Iterator[Source]:
    """The columns decide how the rows are read, and a pipe can be opened only once."""
    path = Path(source.path)
    if source.path != "-" and not path.is_fifo():
        yield source
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / path.name
        with copy.open("wb") as file:
            file.writelines(read_chunks(source))
        yield replace(_Copy(**asdict(source)), path=str(copy), original=source.name)


def holds_pairs(source: Source) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LarmWarning)  # Reading it will say the same.
        with open_table(_expecting(source)) as table:
            next(table.rows, None)  # JSON's columns come with its rows.
    names = set(map(simplified, table.columns))
    has_both = all(names.intersection(_NAMES[flag]) for flag in _RESPONSES)
    return has_both and not names >= {"text", "label"}


def read_pairs(source: Source, told: dict[str, str | None]) -> dict[str, list[Any]]:
    """The columns by flag: --chosen, --rejected, and any --prompt and --by."""
    with open_table(_expecting(source, *filter(None, told.values()))) as table:
        rows = list(table.rows)
    if not rows:
        raise InputError(f"{table.name} has no rows")
    chooser = Chooser(table, [cells for _, cells in rows[:HEAD_ROWS]])
    places = {flag: chooser.find(name, flag) for flag, name in told.items() if name}
    for flag, names in _NAMES.items():
        if found := [at for name in names for at in chooser.called({name})]:
            places.setdefault(flag, found[0])
        elif flag in _RESPONSES and flag not in places:
            raise chooser.unsettled(f"has no column {names[0]!r}", flag)
    if places["--chosen"] == places["--rejected"]:
        raise InputError("one column cannot be both responses: check --chosen and --rejected")
    announce_columns(
        {
            flag[2:] + " response" * (flag != "--prompt"): [chooser.names[places[flag]]]
            for flag in _NAMES
            if flag in places
        }
    )
    getters, tally = {flag: chooser.getter(at) for flag, at in places.items()}, Tally(table)
    columns: dict[str, list[Any]] = {flag: [] for flag in places}
    for number, cells in rows:
        row = {flag: get(cells) for flag, get in getters.items()}
        try:
            row |= {flag: _parsed(row[flag], flag) for flag in _NAMES if flag in row}
        except InputError as error:
            source.bad_row(f"{table.where(number)}: {error}.")
            continue
        if not all(row[flag] for flag in _RESPONSES):
            tally.note("pairs have an empty response, and were kept", number)
        for flag, cell in row.items():
            columns[flag].append(cell)
    for flag in _RESPONSES:
        if columns[flag] and not any(columns[flag]):
            name = chooser.names[places[flag]]
            raise InputError(f"{table.name} has nothing in the column {name!r}: check {flag}")
    tally.warn()
    return columns


def _expecting(source: Source, *others: str) -> Source:
    return replace(source, expected=(*_NAMES["--chosen"], *_NAMES["--rejected"], *others))


def _parsed(cell: Any, flag: str) -> str | Chat:
    """In CSV a list of messages is written as JSON, or by pandas as Python."""
    if is_blank(cell):
        return ""
    if isinstance(cell, str) and _WRITTEN_CHAT.match(cell):
        for parse in json.loads, ast.literal_eval:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                cell = parse(cell.strip())
                break
        else:
            raise InputError(
                f"the {flag[2:]} cell starts as a list of messages, but is neither JSON nor "
                "Python: save the data as JSON Lines or Parquet"
            )
    parsed = as_string_or_chat(cell if isinstance(cell, list | dict | bytes) else str(cell))
    if parsed is None:
        raise InputError(f"the {flag[2:]} cell is {cell!r:.60}: {NOT_A_RESPONSE}")
    return parsed
