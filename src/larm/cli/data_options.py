"""The flags with which every command is told how to read its data."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

from larm.errors import InputError
from larm.files import entry
from larm.tables.table import Source


def _flag(kind: Any, explanation: str, *names: str, metavar: str | None = None) -> Any:
    panel = "Reading DATA (guessed unless given)"
    return Annotated[
        kind | None,
        Option(
            *names, help=explanation, metavar=metavar, rich_help_panel=panel, show_default=False
        ),
    ]


_FLAGS = {
    "format": _flag(str, "csv (with any delimiter), json, fasttext or lines.", metavar="NAME"),
    "encoding": _flag(
        str, "Such as cp1252, if it is not UTF-8 and has no byte-order mark.", metavar="NAME"
    ),
    "delimiter": _flag(str, "One character, or tab.", metavar="CHARACTER"),
    "quote": _flag(str, '", \', none, or backslash for \\" inside quotes.', metavar="QUOTE"),
    "header": _flag(
        bool, "Whether the first row holds the columns' names.", "--header/--no-header"
    ),
    "sheet": _flag(str, "The sheet of a workbook.", metavar="NAME"),
    "skip_bad_rows": _flag(bool, "Go on past malformed rows, and report each.", "--skip-bad-rows"),
}
_MORE = Annotated[list[str] | None, Argument(hidden=True, metavar="COLUMN")]


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags to a command, and pass its `data` argument as a Source.

    Its `label` is a tuple if that flag was repeated.
    """

    @wraps(command)
    def with_flags(data: str, more: list[str] | None, **arguments: Any) -> None:
        folders = [name for name in more or () if (own := entry(name)) and own.is_folder]
        if columns := [name for name in more or () if name not in folders]:  # --text title body
            if not arguments["text"]:
                raise InputError(
                    f"{columns[0]!r} is one argument too many: give one DATA, or a folder for each "
                    "class, and repeat flags. A quoted glob names several files"
                )
            arguments["text"] = [*arguments["text"], *columns]
        if "label" in arguments:
            names = tuple(arguments["label"] or ())
            arguments["label"] = names[0] if len(names) == 1 else names or None
        flags = {name: arguments.pop(name) for name in _FLAGS}
        command(data=Source(data, more=tuple(folders), **flags), **arguments)

    parameters = dict(inspect.signature(command).parameters)
    for name, kind in ("data", str), ("label", list[str] | None):
        if own := parameters.get(name):
            about = own.annotation.__metadata__[0]
            parameters[name] = own.replace(annotation=Annotated[kind, about])
    for name, annotation in {**_FLAGS, "more": _MORE}.items():
        parameters[name] = inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
        )
    with_flags.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    with_flags.__annotations__ = {name: p.annotation for name, p in parameters.items()}
    return with_flags
