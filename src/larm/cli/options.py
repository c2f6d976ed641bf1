"""The arguments and flags that several commands share."""

import json
import sys
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from larm.errors import InputError
from larm.files import is_url
from larm.tables.table import Source

# A name that may be a URL is a string: a Path would lose a slash of it.
ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model's file or URL.")]
ModelOutput = Annotated[str, Option("--output", "-o", metavar="MODEL", help="The file to write.")]
RowsOutput = Annotated[
    str | None,
    Option(
        "--output", "-o", metavar="FILE", help="A .jsonl, .csv, .tsv or .parquet file to write."
    ),
]
Data = Annotated[
    Source,
    Argument(metavar="DATA", help="A file, folder, quoted glob or URL, or - for standard input."),
]
TextColumns = Annotated[
    list[str] | None,
    Option(
        "--text",
        metavar="COLUMN",
        help="The text's column, by name, position or path (a.0.b). Several are joined.",
    ),
]
LabelColumn = Annotated[
    str | None,
    Option("--label", metavar="COLUMN", help="The label's column. Repeat it if each has its own."),
]
MultiLabel = Annotated[
    str | None, Option(metavar="SEPARATOR", help="What stands between a cell's several labels.")
]
TOLERANCE_HELP = "The share of texts that stopping early may cost. 0 reads whole texts."
Tolerance = Annotated[float | None, Option(help=TOLERANCE_HELP, show_default="the model's")]
Precision = Annotated[
    float | None, Option(metavar="P", help="Answer only where this share of the answers is right.")
]
Threads = Annotated[int | None, Option(min=1, help="Threads to use.", show_default="all cores")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
ReportPath = Annotated[
    str | None, Option(metavar="FILE.html", help="Also write a report with plots.")
]
Seed = Annotated[int, Option(min=0, help="The same seed and data give the same result.")]
Vectors = Annotated[
    str | None,
    Option(metavar="SOURCE", help="A GloVe or word2vec text file, or a Hugging Face model."),
]
Settings = Annotated[
    list[str] | None,
    Option("--setting", metavar="NAME=VALUE", help="A setting of the reader, such as hidden=128."),
]


def parse_settings(given: list[str] | None) -> dict[str, Any]:
    """Values are JSON where they can be: 3, 0.5, [0.01, 0.1], null. Anything else is a string."""
    settings: dict[str, Any] = {}
    for item in given or []:
        name, equals, value = item.partition("=")
        if not equals:
            raise InputError(f"--setting takes NAME=VALUE, not {item!r}")
        if (name := name.replace("-", "_")) in settings:
            raise InputError(f"--setting {name} is given twice: give it once")
        try:
            settings[name] = json.loads(value)
        except (ValueError, RecursionError):
            settings[name] = value
    return settings


def is_import(name: str) -> bool:
    module = name.rpartition(":")[0]
    return len(module) > 1 and not (is_url(name) or Path(name).exists())  # nor is a drive letter


def imported(name: str, flag: str) -> Any:
    module, _, attribute = name.rpartition(":")
    if not module:
        raise InputError(f"{flag} takes module:name, as in judges.py:compare, not {name!r}")
    file = Path(module)
    sys.path.insert(0, str(file.parent.absolute()))
    try:
        return attrgetter(attribute)(import_module(file.name.removesuffix(".py")))
    except Exception as error:  # The module is the user's code.
        raise InputError(
            f"{flag} {name} could not be loaded: {type(error).__name__}: {error}"
        ) from None


def refuse_beside(flag: str, value: object, **others: object) -> None:
    for other, given in others.items():
        if value is not None and given is not None:
            raise InputError(f"--{other} does not go with --{flag}: leave one of them out")
