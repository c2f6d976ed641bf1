"""Preference files: tell them from labelled ones, and read their columns."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from larm.auditing.pairs.layouts import NOT_A_RESPONSE, Chat, as_string_or_chat
from larm.errors import InputError
from larm.tables.columns import Chooser, announce_columns
from larm.tables.table import Oddities, Table, is_blank, simplified

# The usual names of each flag's column, simplified, and the likeliest first.
_NAMES = {
    "--prompt": ("prompt", "question", "instruction", "conversations", "input"),
    "--chosen": ("chosen", "chosenresponse", "responsechosen", "textchosen"),
    "--rejected": ("rejected", "rejectedresponse", "responserejected", "textrejected"),
}
_RESPONSES = "--chosen", "--rejected"
RESPONSE_NAMES = (*_NAMES["--chosen"], *_NAMES["--rejected"])
_WRITTEN_CHAT = re.compile(r"""\s*\[\s*\{\s*["'](role|content|from|value)["']\s*:""")


def holds_pairs(table: Table) -> bool:
    names = set(map(simplified, table.columns))
    has_both = all(names.intersection(_NAMES[flag]) for flag in _RESPONSES)
    return has_both and not names >= {"text", "label"}


def read_pairs(table: Table, told: dict[str, str | None]) -> dict[str, list[Any]]:
    """The columns by flag: --chosen, --rejected, and any --prompt and --by."""
    if not table.head:
        raise InputError(f"{table.name} has no rows")
    chooser = Chooser(table)
    places = {flag: chooser.find(name, flag) for flag, name in told.items() if name}
    for flag, names in _NAMES.items():
        if found := [own for name in names for own in chooser.called({name})]:
            places.setdefault(flag, found[0])
        elif flag in _RESPONSES and flag not in places:
            raise chooser.unsettled(f"has no column {names[0]!r}", flag)
    if places["--chosen"] == places["--rejected"]:
        raise InputError("one column cannot be both responses: check --chosen and --rejected")
    announce_columns(
        {
            flag[2:] + " response" * (flag != "--prompt"): [places[flag]]
            for flag in _NAMES
            if flag in places
        }
    )
    oddities = Oddities()
    rows = (
        (batch.where(at), dict(zip(places, cells, strict=True)))
        for batch in table.batches
        for at, cells in enumerate(zip(*map(batch.cells, places.values()), strict=True))
    )
    columns: dict[str, list[Any]] = {flag: [] for flag in places}
    for where, row in rows:
        try:
            row |= {flag: _parsed(row[flag], flag) for flag in _NAMES if flag in row}
        except InputError as error:
            table.source.bad_row(f"{where}: {error}.")
            continue
        if not all(row[flag] for flag in _RESPONSES):
            oddities.note("pairs have an empty response, and were kept", where)
        for flag, cell in row.items():
            columns[flag].append(cell)
    for flag in _RESPONSES:
        if columns[flag] and not any(columns[flag]):
            name = places[flag]
            raise InputError(f"{table.name} has nothing in the column {name!r}: check {flag}")
    oddities.warn()
    return columns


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
