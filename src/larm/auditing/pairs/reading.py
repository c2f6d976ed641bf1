"""Preference files: tell them from labelled ones, and read their columns."""

from typing import Any

from larm.auditing.pairs.layouts import NOT_A_RESPONSE, as_string_or_chat, joined_prompt
from larm.errors import InputError
from larm.tables.columns import Chooser, announce_columns
from larm.tables.table import Oddities, Table, is_blank, simplified

# The usual names of each column, simplified, and the likeliest first.
_RESPONSES = {
    "--chosen": ("chosen", "chosenresponse", "responsechosen", "textchosen"),
    "--rejected": ("rejected", "rejectedresponse", "responserejected", "textrejected"),
}
_PROMPT_PARTS = {  # in the order in which a model gets them
    "system": ("system", "systemprompt"),
    "history": ("history", "context"),
    "--prompt": (
        "prompt",
        "question",
        "instruction",
        "query",
        "conversations",
        "conversation",
        "messages",
    ),
    "input": ("input",),
}
RESPONSE_NAMES = tuple(name for names in _RESPONSES.values() for name in names)


def holds_pairs(table: Table) -> bool:
    names = set(map(simplified, table.columns))
    return all(map(names.intersection, _RESPONSES.values())) and not names >= {"text", "label"}


def read_pairs(table: Table, told: dict[str, str | None]) -> dict[str, list[Any]]:
    """The columns by flag: --chosen, --rejected, --prompt, and any --by."""
    if not table.head:
        raise InputError(f"{table.name} has no rows")
    places, oddities = _places(Chooser(table), told), Oddities()
    parts = [part for part in _PROMPT_PARTS if part in places and part != "system"]
    columns: dict[str, list[Any]] = {flag: [] for flag in (*_RESPONSES, "--prompt", "--by")}
    for batch in table.batches:
        for at, cells in enumerate(zip(*map(batch.cells, places.values()), strict=True)):
            row = dict(zip(places, cells, strict=True))
            try:
                row |= {key: _parsed(row[key], places[key]) for key in row if key != "--by"}
            except InputError as error:
                table.source.bad_row(f"{batch.where(at)}: {error}.")
                continue
            if not all(row[flag] for flag in _RESPONSES):
                oddities.note("pairs have an empty response, and were kept", batch.where(at))
            row["--prompt"] = joined_prompt(
                row.get("system", ""), [row[p] for p in parts if row[p]]
            )
            for flag, column in columns.items():
                column.append(row.get(flag))
    for flag in _RESPONSES:
        if columns[flag] and not any(columns[flag]):
            raise InputError(
                f"{table.name} has nothing in the column {places[flag]!r}: check {flag}"
            )
    oddities.warn()
    return {flag: column for flag, column in columns.items() if flag != "--by" or flag in places}


def _places(chooser: Chooser, told: dict[str, str | None]) -> dict[str, str]:
    places = {flag: chooser.find(name, flag) for flag, name in told.items() if name}
    for key, names in (_RESPONSES if "--prompt" in places else _RESPONSES | _PROMPT_PARTS).items():
        found = [own for name in names for own in chooser.called({name})]
        if found := [own for own in found if own not in places.values() or key in _RESPONSES]:
            places.setdefault(key, found[0])
        elif key in _RESPONSES and key not in places:
            raise chooser.unsettled(f"has no column {names[0]!r}", key)
    if places["--chosen"] == places["--rejected"]:
        raise InputError("one column cannot be both responses: check --chosen and --rejected")
    prompt = [places[part] for part in _PROMPT_PARTS if part in places]
    announce_columns({"prompt": prompt} | {f"{f[2:]} response": [places[f]] for f in _RESPONSES})
    return places


def _parsed(cell: Any, column: str) -> Any:
    if is_blank(cell) or cell == "[]":
        return ""
    parsed = as_string_or_chat(cell if isinstance(cell, list | dict | bytes) else str(cell))
    if parsed is None:
        raise InputError(f"the cell of {column!r} is {cell!r:.60}: {NOT_A_RESPONSE}")
    return parsed
